; Assembled as one file, the models share their tables and routines.
.include "sine_kernels.s"
.include "digits_kernels.s"

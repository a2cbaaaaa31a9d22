nnc64_library(transform nnc64_fixed)

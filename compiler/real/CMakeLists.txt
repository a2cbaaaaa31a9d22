nnc64_library(real nnc64_graph nnc64_reference)
# The quantizer spends its time in these loops, and GCC vectorizes them only at this level.
target_compile_options(nnc64_real PRIVATE -O3)

nnc64_library(quantize nnc64_import nnc64_real)

nnc64_library(fixed nnc64_support)

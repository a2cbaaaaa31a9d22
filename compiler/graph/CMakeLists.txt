nnc64_library(graph nnc64_support)

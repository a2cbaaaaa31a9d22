nnc64_library(lower nnc64_graph nnc64_fixed)

nnc64_library(apps nnc64_graph nnc64_support)

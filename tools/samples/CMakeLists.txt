nnc64_library(samples nnc64_apps nnc64_graph nnc64_support stb)

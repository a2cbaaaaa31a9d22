nnc64_library(plan nnc64_place nnc64_select)

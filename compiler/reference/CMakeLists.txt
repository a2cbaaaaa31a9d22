nnc64_library(reference nnc64_graph)
find_path(GEMMLOWP_FOLDER gemmlowp/fixedpoint/fixedpoint.h REQUIRED)
target_include_directories(nnc64_reference SYSTEM PRIVATE ${GEMMLOWP_FOLDER})

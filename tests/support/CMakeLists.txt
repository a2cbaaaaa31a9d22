nnc64_library(test_support nnc64_support)
target_compile_definitions(nnc64_test_support PRIVATE NNC64_SOURCE_FOLDER="${PROJECT_SOURCE_DIR}")

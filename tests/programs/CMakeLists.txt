nnc64_test(programs nnc64_import nnc64_quantize nnc64_runner nnc64_samples nlohmann_json::nlohmann_json)
find_package(nlohmann_json REQUIRED)
add_dependencies(test_programs nnc64)
target_compile_definitions(test_programs PRIVATE NNC64_PROGRAM="$<TARGET_FILE:nnc64>")

find_package(nlohmann_json REQUIRED)
nnc64_test(text nnc64_llama nnc64_runner nnc64_samples nlohmann_json::nlohmann_json)
add_dependencies(test_text nnc64)
target_compile_definitions(test_text PRIVATE NNC64_PROGRAM="$<TARGET_FILE:nnc64>")

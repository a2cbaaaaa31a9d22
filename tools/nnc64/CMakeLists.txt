find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(nnc64 ${sources})
target_link_libraries(nnc64 PRIVATE nnc64_evaluate nnc64_import nnc64_coarsen nnc64_llama nnc64_runner nnc64_samples CLI11::CLI11 nlohmann_json::nlohmann_json)
set_target_properties(nnc64 PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
# CLI11 takes long to optimise and runs once.
set_source_files_properties(main.cpp PROPERTIES COMPILE_OPTIONS -O0
                                                COMPILE_DEFINITIONS NNC64_VERSION="${PROJECT_VERSION}")

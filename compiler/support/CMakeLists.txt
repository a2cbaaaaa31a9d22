nnc64_library(support)

set(runtime_folder ${PROJECT_SOURCE_DIR}/runtime6502)
file(GLOB_RECURSE runtime_files CONFIGURE_DEPENDS ${runtime_folder}/*)
add_custom_command(
  OUTPUT runtime_files.inc
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${runtime_folder} -DOUTPUT=runtime_files.inc
          -P ${PROJECT_SOURCE_DIR}/cmake/embed_runtime.cmake
  DEPENDS ${runtime_files} ${PROJECT_SOURCE_DIR}/cmake/embed_runtime.cmake)
target_sources(nnc64_support PRIVATE runtime_files.inc)
target_include_directories(nnc64_support PRIVATE ${CMAKE_CURRENT_BINARY_DIR})

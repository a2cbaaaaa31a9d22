nnc64_library(import nnc64_graph nnc64_reference)

find_package(FlatBuffers REQUIRED)
add_custom_command(
  OUTPUT tflite_generated.h
  COMMAND flatbuffers::flatc --cpp --scoped-enums --gen-object-api ${CMAKE_CURRENT_SOURCE_DIR}/tflite.fbs
  DEPENDS tflite.fbs)
target_sources(nnc64_import PRIVATE tflite_generated.h)
target_include_directories(nnc64_import SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(nnc64_import PUBLIC flatbuffers::flatbuffers)

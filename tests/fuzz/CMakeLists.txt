find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
add_library(nnc64_fuzzing STATIC exercise.cpp mutate.cpp onnx.cpp)
target_link_libraries(nnc64_fuzzing PUBLIC nnc64_import nnc64_lower nnc64_onnx nnc64_quantize nnc64_reference PRIVATE onnx_proto)

# tools/fuzz sets this, in a build folder of its own.
if(NNC64_FUZZER)
  add_executable(fuzzer fuzzer.cpp)
  target_link_libraries(fuzzer PRIVATE nnc64_fuzzing -fsanitize=fuzzer)
endif()

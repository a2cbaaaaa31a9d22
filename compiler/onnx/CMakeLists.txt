find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
nnc64_library(onnx nnc64_real nnc64_support)
target_link_libraries(nnc64_onnx PRIVATE onnx_proto)

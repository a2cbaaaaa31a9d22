find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
nnc64_test(onnx nnc64_onnx nnc64_samples onnx_proto)

find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
nnc64_test(onnx nnc64_fuzzing nnc64_quantize nnc64_samples onnx_proto)

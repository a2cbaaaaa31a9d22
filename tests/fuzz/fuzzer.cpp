// libFuzzer's entry points. Run it with tools/fuzz.

#include <algorithm>

#include "compiler/onnx/onnx.h"
#include "tests/fuzz/fuzzing.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const nnc64::ByteView file(data, size);
  if (nnc64::onnx::is_model({}, file)) {
    nnc64::testing::exercise_onnx(file);
  } else {
    nnc64::testing::exercise(file);
    nnc64::testing::exercise_quantizer(file);
  }
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const auto mutate =
      nnc64::onnx::is_model({}, {data, size}) ? nnc64::testing::mutate_onnx : nnc64::testing::mutate_model;
  const nnc64::Bytes model = random() % 2 == 0 ? mutate({data, size}, random) : nnc64::Bytes();
  if (model.empty() || model.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  std::ranges::copy(model, data);
  return model.size();
}

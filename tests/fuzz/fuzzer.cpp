// libFuzzer's entry points. Run it with tools/fuzz.

#include <algorithm>

#include "tests/fuzz/fuzzing.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t capacity);

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  nnc64::testing::exercise({data, size});
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t capacity, unsigned seed) {
  std::mt19937 random(seed);
  const nnc64::Bytes model =
      random() % 2 == 0 ? nnc64::testing::mutate_model({data, size}, random) : nnc64::Bytes();
  if (model.empty() || model.size() > capacity) return LLVMFuzzerMutate(data, size, capacity);
  std::ranges::copy(model, data);
  return model.size();
}

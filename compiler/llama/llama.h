#pragma once

// From a llama2.c checkpoint to a .tflite file that writes one token at a time. See docs/text.md.

#include <optional>

#include "compiler/llama/checkpoint.h"

namespace nnc64::llama {

inline constexpr int usual_context = 64;
inline constexpr int largest_context = 2048;

struct Quantized {
  Bytes file;
  int context = 0;
  int calibration_tokens = 0;
  // The share of further tokens after which both models have the same first choice.
  int compared_tokens = 0;
  double agreement = 0;
};

// `context` is how many positions attention sees. Errors leave out the file's name.
Quantized quantize(Checkpoint model, std::optional<int> context = {});

}  // namespace nnc64::llama

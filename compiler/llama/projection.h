#pragma once

// Arranges a layer's queries, keys and values so that int8 holds them well.

#include "compiler/llama/stories.h"

namespace nnc64::llama {

// RoPE's slowest pairs hardly move within the window, and serve the model mostly as a clock: a large, steady
// key makes the score fall with its age. Such a pair is not turned. Its key loses its mean, and what the mean
// did becomes a slope times sin(age * clock_frequency), which takes far smaller numbers.
struct Turning {
  Turning(const Sizes& sizes, int window);

  int pairs = 1;  // of a head, that are turned
  bool has_clock = false;
  double clock_frequency;
};

// Each output lies between -1 and 1. In order, they are
//   [turned pair][head, then key head][2]
//   with a clock: [head][the other elements], [key head][the other elements], and each head's slope
//   [key head][the value's elements]
struct Projection {
  Projection(const Sizes& sizes, const Turning& turning, const Matrix& attention_in, const LayerRecord& seen);

  Matrix weights;
  Values biases;
  float score_unit = 0;  // what 1 times 1 is worth in a score
  Values top_scores;     // as they then come out
  Values mixed_units;    // of each head's values
};

}  // namespace nnc64::llama

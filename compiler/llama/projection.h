#pragma once

// Arranges a layer's queries, keys and values so that int8 holds them well.

#include "compiler/llama/stories.h"

namespace nnc64::llama {

// How many of a head's pairs RoPE must turn. The others hardly move within the window, and serve the model
// mostly as a clock: a large, steady key makes the score fall with its age. Such a pair is not turned. Its
// key loses its mean, and what the mean did becomes one more term of the score: a slope times the key's age.
int turned_pairs(const Sizes& sizes, int window);

// Each output lies between -1 and 1. In order, they are
//   [turned pair][head, then key head][2]
//   [head][the other elements, then the slope if there are any]
//   [key head][the other elements]
//   [key head][the value's elements]
struct Projection {
  Projection(const Sizes& sizes, int turned, const Matrix& attention_in, const LayerRecord& seen);

  Matrix weights;
  Values biases;
  float score_unit = 0;  // what 1 times 1 is worth in a score; an age counts in 127ths
  Values top_scores;     // as they then come out
  Values mixed_units;    // of each head's values
};

}  // namespace nnc64::llama

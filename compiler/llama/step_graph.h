#pragma once

// One step of a transformer in TFLM's int8 operators. docs/text.md says which stands for what.

#include "compiler/graph/graph.h"
#include "compiler/llama/stories.h"

namespace nnc64::llama {

// How much of int8 the dense layers' inputs use. Such a layer adds once for each hex digit of an input.
struct Precision {
  // The root mean square of a norm's integers, as far as it has so many.
  float for_attention;
  float for_hidden;
  float for_logits;
  float largest_mixed;
};
inline constexpr Precision coarse{10, 8, 10, 40};
inline constexpr Precision fine{128, 128, 128, 127};

// Takes the token and its position, keeps the last `window` keys and values, and gives the logits. Its
// scales suit what `record` holds.
graph::Graph step_graph(const Checkpoint& model, const Record& record, int window,
                        const Precision& precision);

}  // namespace nnc64::llama

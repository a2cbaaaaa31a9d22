#pragma once

// One step of a transformer in TFLM's int8 operators. docs/text.md says which stands for what.

#include "compiler/graph/graph.h"
#include "compiler/llama/stories.h"

namespace nnc64::llama {

// Takes the token and its position, keeps the last `window` keys and values, and gives the logits. Its
// scales suit what `record` holds.
graph::Graph step_graph(const Checkpoint& model, const Record& record, int window);

}  // namespace nnc64::llama

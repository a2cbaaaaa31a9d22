#pragma once

// Norms are blind to a rotation of the residual stream, so one that is folded into the weights changes no
// logit and costs no cycle.

#include "compiler/llama/stories.h"

namespace nnc64::llama {

// Gathers the stream's weak directions in elements of their own, which then seldom need a second hex digit.
// The strong ones are spread over a third of the elements, so that no outlier sets the scale.
void rotate_stream(Checkpoint& model, const Record& record);

}  // namespace nnc64::llama

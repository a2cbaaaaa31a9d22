#pragma once

#include "compiler/quantize/draft.h"

namespace nnc64::quantize {

// A tensor has one scale, so a channel with a narrow range is left with few steps. Where that would hurt,
// this stretches the channels to one range, and shrinks the weights that read them to match. A layer's output
// is stretched by its own weights. A float input gets a MUL and an ADD, which stay in floats.
// Leaves: the function that the graph computes as it was, and `observed` up to date.
void balance(Draft& draft, const Samples& samples, ElementRanges& observed);

}  // namespace nnc64::quantize

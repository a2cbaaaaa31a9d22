#pragma once

#include "compiler/quantize/draft.h"

namespace nnc64::quantize {

// Turns a draft's floats into int8, with a scale for each channel of weights.
// Leaves: ports with the types and scales of `original`'s file, so that both take the same samples.
//         Tensors keep their names, and each operator has the `index` of the draft's that it stands for.
graph::Graph convert(const Draft& draft, const Ranges& ranges, const real::Model& original);

}  // namespace nnc64::quantize

#pragma once

// Float arithmetic on two 8-bit tensors, such as a DIV that the converter left between DEQUANTIZE and
// QUANTIZE.

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// The integer tensors that the floats of `last` follow from.
std::vector<int> float_sources(const graph::Graph& graph, const Operator& last);

// Writes the output of `last`, which turns floats into 8-bit elements. For each value of one source, the
// result is taken as a straight line in the other, with corrections.
void lower_float_pair(Lowering& lowering, const Operator& last);

}  // namespace nnc64::lower

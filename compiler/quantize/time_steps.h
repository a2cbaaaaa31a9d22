#pragma once

#include "compiler/quantize/ranges.h"

namespace nnc64::quantize {

// Gives the tensors that play one role in each step of an unrolled recurrent layer the hull of their ranges.
// The steps then have equal scales, so they can share their tables and their code on the 6502.
// An LSTM's cell is clipped to 8 either way.
void share_ranges_across_time(const graph::Graph& graph, Ranges& ranges);

}  // namespace nnc64::quantize

#pragma once

// Moves buffers that RAM cannot hold into the REU, and with them the tables of which only rows are read.
// Leaves: each step that used one is cut along its outer loops into tiles. A tile works on small buffers in
//         RAM, which a Copy fills before it and saves after it.
// Exact:  a tile's buffers hold every byte that it can touch, and tiles run in the step's own order.

#include <optional>

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Aims for `arena_bytes` of buffers in RAM. Fails if a step cannot be cut small enough.
std::optional<fixed::Program> spill(fixed::Program program, int arena_bytes, bool may_move_edges = false);

}  // namespace nnc64::transform

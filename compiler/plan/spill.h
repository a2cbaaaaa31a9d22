#pragma once

// Moves tensors that RAM cannot hold into the REU.
// Leaves: each step that used one is cut along its outer loops into tiles, which work on small buffers in
//         RAM that DMA fills before the tile and saves after it.
// Exact:  a tile's buffers hold every byte that it can touch, and tiles run in the step's own order.

#include <optional>
#include <vector>

#include "compiler/plan/attempt.h"

namespace nnc64::plan {

struct Spilled {
  fixed::Program program;
  std::vector<Traffic> traffic;  // for each step
  int bytes = 0;                 // in the REU
};

// Aims for an arena of `arena_bytes`. Fails if a step cannot be cut small enough, such as a sum over a
// whole tensor that is larger than that.
std::optional<Spilled> spill(const fixed::Program& program, int arena_bytes);

}  // namespace nnc64::plan

#pragma once

// Runs steps that use buffers in the REU on small copies of what they touch. Tiles that differ only in where
// they lie become turns of one repeat, and so share a kernel.

#include <map>
#include <vector>

#include "compiler/fixed/steps.h"

namespace nnc64::transform {

// What a step touches of each buffer in the REU.
std::map<int, fixed::Extent> touched_in_reu(const fixed::Program& program, const fixed::Step& step);

// A new buffer in RAM for a part of `whole`.
int add_tile_buffer(fixed::Program& program, int whole, int bytes);

// Appends each step with the Copy steps that fetch and store its parts. Returns the repeats that this needs.
std::vector<fixed::Repeat> append_tiles(fixed::Program& program, const std::vector<fixed::Step>& steps,
                                        bool may_repeat);

}  // namespace nnc64::transform

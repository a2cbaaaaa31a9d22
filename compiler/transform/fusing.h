#pragma once

// What the rewrites share that make one step of two.

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Whether step `first` and the next always run together, and nothing else uses the buffer that the first
// writes.
bool can_fuse(const fixed::Program& program, int first);

// Puts `whole` in the place of both. The tensor between them is no longer in memory.
void fuse(fixed::Program& program, int first, fixed::Step whole);

}  // namespace nnc64::transform

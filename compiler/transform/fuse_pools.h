#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Makes a pool part of the Dot before it, if its windows do not overlap and nothing else reads that Dot's
// output. An average pool must have a power of two of elements.
// Leaves: a Dot with a `pool`. Of a max pool it requantizes only the largest sums.
// Exact:  where no sum can overflow, an output never falls as its sum rises.
void fuse_pools(fixed::Program& program);

}  // namespace nnc64::transform

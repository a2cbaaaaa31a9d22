#pragma once

#include "compiler/fixed/program.h"

namespace nnc64::transform {

// Makes a max pool part of the Dot before it, if its windows do not overlap and nothing else reads that Dot's
// output. Leaves: a Dot with a `pool`, which requantizes only the largest sums. The tensor between the two is
// gone. Exact:  where no sum can overflow, an output never falls as its sum rises.
void fuse_pools(fixed::Program& program);

}  // namespace nnc64::transform

#pragma once

// Seeded random maps, with inputs on which the interpreter accepts them.

#include <map>

#include "compiler/fixed/program.h"

namespace nnc64::testing {

struct MapCase {
  fixed::Program program;  // of one step
  std::vector<std::map<int, Bytes>> inputs;
};

// `most_rounds` bounds the product of the loops and the reduction.
MapCase random_map(unsigned seed, int most_rounds);

}  // namespace nnc64::testing

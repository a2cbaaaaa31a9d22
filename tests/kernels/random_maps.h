#pragma once

// Seeded random maps, with inputs on which the interpreter accepts them.

#include <map>

#include "compiler/fixed/program.h"

namespace nnc64::testing {

struct StepCase {
  fixed::Program program;  // of one step
  std::vector<std::map<int, Bytes>> inputs;
};

// `most_rounds` bounds the product of the loops and the reduction.
StepCase random_map(unsigned seed, int most_rounds);

// How many to try: NNC64_RANDOM_MAPS, for a longer run than the usual.
int random_map_count();

}  // namespace nnc64::testing

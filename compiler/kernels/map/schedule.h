#pragma once

// When each node of a formula is evaluated, and how many of its bytes matter.

#include <vector>

#include "compiler/kernels/map/formula.h"

namespace nnc64::kernels::map {

struct Schedule {
  struct Entry {
    int width = 0;  // the low bytes that its users need; 0 if it has none
    int uses = 0;
    int tests = 0;  // the uses that want only its sign
    // The number of loops that must be open. Inside a reduction, one more than the map's own loops.
    int depth = 0;
    bool is_used_deeper = false;
    // The nodes, itself included, that are evaluated whenever it is, and outside any reduction it makes.
    std::vector<bool> needs;
  };

  explicit Schedule(const Formula& formula);

  std::vector<Entry> entries;
};

}  // namespace nnc64::kernels::map

#pragma once

// Picks one way to run each step: a knapsack in which some costs are shared. It goes through the steps, the
// costliest first, and keeps the fastest few partial choices of each size. So it sees savings that need
// several steps to move together, such as doing without a table.

#include <cstdint>
#include <functional>
#include <vector>

namespace nnc64::select {

struct Cost {
  int64_t cycles = 0;
  int bytes = 0;
  int workspace_bytes = 0;  // only the largest counts
  std::vector<int> shared;  // indices into Knapsack::shared_bytes; each counts once
};

struct Knapsack {
  std::vector<std::vector<Cost>> steps;  // at least one way for each
  std::vector<int> shared_bytes;
  // How many bytes too many these are; 0 or less if they fit. It never falls as they rise.
  std::function<int(int bytes, int workspace_bytes)> excess;
  // A byte is worth this share of the cycles that the fastest ways take together.
  double byte_price = 0;
};

struct Choice {
  std::vector<int> picks;
  int64_t cycles = 0;
  int bytes = 0;  // with the shared parts
  int workspace_bytes = 0;
  int excess = 0;  // if positive, nothing fits and this is the nearest miss
};

Choice choose(const Knapsack& knapsack);

}  // namespace nnc64::select

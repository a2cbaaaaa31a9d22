#pragma once

// Tries each way to make one site coarser, with all the others left as they are.

#include "compiler/coarsen/costs.h"
#include "compiler/coarsen/judge.h"

namespace nnc64::coarsen {

struct Option {
  Coarseness coarseness;
  double loss = 0;
  double damage = 0;
  std::vector<select::Cost> ways;
};

struct Trials {
  const Stage& plain;
  const Batch& held_out;  // as the plain draft leaves it
  int logits;
  const Judge& judge;
  double most_loss;
  std::span<const Site> sites;
};

// The options of the site after those in `earlier`. The plain one comes first. Left out are those that lose
// too much by themselves, and those that are finer than one which loses next to nothing.
std::vector<Option> next_options(const std::vector<std::vector<Option>>& earlier, const Trials& trials,
                                 Costs& costs);

}  // namespace nnc64::coarsen

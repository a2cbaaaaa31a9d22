#pragma once

// Places buffers in one arena. Each in turn takes the lowest offset that suits those already placed; a few
// orders are tried and the smallest result is kept. That is not optimal, but meets the lower bound on
// chains of layers.

#include <optional>
#include <vector>

#include "compiler/fixed/lifetimes.h"
#include "compiler/fixed/steps.h"

namespace nnc64::place {

using fixed::Extent;
using fixed::Lifetime;

struct ArenaRules {
  std::vector<bool> may_overlap;  // for each step: whether its output may lie on an input that dies there
  bool edges_low = false;         // inputs and outputs get the lowest offsets
  int spare_bytes = 0;            // worth spending so that fewer steps work in place
  std::vector<int> workspaces;    // if given, the bytes that each step needs at the start of the arena
};

struct Arena {
  std::vector<Lifetime> lifetimes;
  std::vector<std::optional<int>> offsets;  // for each buffer with a lifetime
  std::vector<bool> mirrored;               // for each step: it must run backwards
  std::vector<bool> in_place;               // for each step: its output shares bytes with an input
  int bytes = 0;
  int edges_end = 0;  // no input or output reaches past this offset
};

// Leaves: only steps that would otherwise make the arena larger work in place.
Arena place_buffers(const fixed::Program& program, std::vector<Lifetime> lifetimes, const ArenaRules& rules);

}  // namespace nnc64::place

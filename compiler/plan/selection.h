#pragma once

// Picks a way to run each step, for the fewest cycles within the memory.

#include <variant>

#include "compiler/plan/core_budget.h"
#include "compiler/plan/planner.h"

namespace nnc64::plan {

// Sizes that depend on the choice, and yet limit it.
struct Overheads {
  int core_bytes = 0;  // where steps are fetched, the core takes its RAM from their room
  int parts = 0;       // calls beyond one for each step
  int padding = 0;     // in whichever memory holds the kernels
};

struct Selection {
  std::vector<select::Way> ways;  // for each step
  int workspace_below = 0;        // how much of the workspace lies outside the arena
  place::Span data;               // where steps are fetched: all the RAM that they and the tensors may use
  int excess = 0;                 // the bytes too many, with the padding; if positive, no choice has fewer
  int64_t cycles_lost = 0;        // for lack of RAM
};

std::variant<Selection, Misfit> select_ways(const Problem& problem, const place::Frame& frame,
                                            const CoreBudget& core, const Overheads& overheads);

// A first guess, which saves writing groups of channels that their own calls then leave no room for.
Overheads likely_overheads(const Problem& problem, const place::Frame& frame, const CoreBudget& core);

// Where a step can be fetched to.
std::vector<place::Span> gaps_for_code(const Problem& problem, const Selection& selection, int step,
                                       int workspace_bytes);

// The blocks of a model before any kernel is chosen.
place::Blocks bare_blocks(const Problem& problem, const place::Frame& frame, int parts, int workspace_below);

// What the expansion has for kernels and the core.
int image_capacity(const fixed::Program& program, const place::Tensors& tensors, const place::Target& target,
                   const place::Limits& limits, int linked_bytes = 0);

Misfit::User layer_user(const fixed::Program& program, int layer, int bytes);

}  // namespace nnc64::plan

#pragma once

// Turns a selection into a plan, by giving everything its exact size and its address.

#include "compiler/plan/selection.h"

namespace nnc64::plan {

struct LaidOut {
  Plan plan;
  Overheads overheads;  // as they have turned out, but for the padding
  int ram_excess = 0;
  int image_excess = 0;
};

LaidOut lay_out(const Problem& problem, const place::Frame& frame, const Selection& selection);

// All that follows from the ways alone: no addresses, and no totals.
Plan draft_plan(const Problem& problem, const std::vector<select::Way>& ways);

// Adds up the cycles and bytes of the layers and of the whole.
void add_totals(Plan& plan);

}  // namespace nnc64::plan

#pragma once

// Plans one program for one target: selection picks the kernels, and placement gives the addresses.

#include <variant>

#include "compiler/place/placer.h"
#include "compiler/place/tensors.h"
#include "compiler/plan/plan.h"
#include "compiler/select/ways.h"

namespace nnc64::plan {

enum class Goal : uint8_t {
  speed,
  size,     // a kilobyte is worth half of the shortest time
  any_fit,  // only whether it fits matters
};

struct Problem {
  const select::Workload& workload;
  select::Catalogue& catalogue;
  const place::Tensors& tensors;
  const place::Target& target;
  const place::Limits& limits;
  Goal goal = Goal::speed;
};

// The kernels that can run a whole step.
std::vector<const select::Candidate*> wholes_of(const Problem& problem, int step);

using Outcome = std::variant<Plan, Misfit>;

// Turns away a model that is far too large, before any kernel is written.
std::optional<Misfit> plain_misfit(const fixed::Program& program, const place::Tensors& tensors,
                                   const place::Target& target, const place::Limits& limits);

// A plan with the program's steps and calls but without its assembly kernels, from which the size of
// everything around them can be learned. It is no larger with any choice of kernels.
Plan skeleton(const Problem& problem);

Outcome make_plan(const Problem& problem, const place::Frame& frame);

}  // namespace nnc64::plan

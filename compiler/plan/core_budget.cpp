#include "compiler/plan/core_budget.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "compiler/plan/selection.h"
#include "compiler/support/pages.h"

namespace nnc64::plan {

using select::Candidate;

namespace {

int largest_core_bytes(const Problem& problem, const place::Frame& frame, int least_bytes) {
  const auto room_beside = [&](int core_bytes) {
    place::Blocks blocks = bare_blocks(problem, frame, 0, 0);
    blocks.core.initialised.push_back({core_bytes});
    const place::Placement placement = place_blocks(problem.target, problem.limits, blocks);
    return placement.spare_bytes < 0 ? -1 : placement.spare_data_bytes;
  };
  const int wanted_room = std::max(room_beside(least_bytes) / 2, 0);
  int bytes = least_bytes;
  // A page is left for padding.
  while (room_beside(page_up(bytes + 1) + page_bytes) >= wanted_room) bytes = page_up(bytes + 1);
  return bytes;
}

}  // namespace

CoreBudget::CoreBudget(const Problem& problem, const place::Frame& frame) : problem_(&problem) {
  if (problem.target.loading != place::Loading::by_step) return;
  for (int step = 0; step < std::ssize(problem.workload.runs); ++step) {
    wholes_.push_back(wholes_of(problem, step));
    // A kernel's own bytes count for less, since it can be split.
    add(*std::ranges::min(wholes_.back(), {}, [&](const Candidate* whole) {
      return further_bytes(*whole) + whole->kernel->workspace_bytes + whole->bytes() / 4 + whole->reu_bytes();
    }));
  }
  // For speed, the compact runtime is tried only when RAM is short, so then the core stays at its least.
  const bool may_grow = !problem.catalogue.runtime().is_compact || problem.goal == Goal::size;
  most_bytes_ = may_grow ? largest_core_bytes(problem, frame, bytes_) : bytes_;
  // If the expansion runs out, each step must be able to fall back on its smallest kernel.
  for (const std::vector<const Candidate*>& wholes : wholes_) {
    const Candidate* smallest = std::ranges::min(
        wholes, {}, [](const Candidate* whole) { return whole->bytes() + whole->reu_bytes(); });
    if (allows(*smallest)) add(*smallest);
  }
  while (problem.goal == Goal::speed && add_best_bargain()) {
  }
}

int CoreBudget::further_bytes(const Candidate& candidate) const {
  int bytes = 0;
  for (const int index : candidate.shared) {
    const select::SharedPart& part = problem_->catalogue.shared_parts()[index];
    if (!part.is_in_reu && !parts_.contains(index)) bytes += part.bytes;
  }
  return bytes;
}

void CoreBudget::add(const Candidate& candidate) {
  bytes_ += further_bytes(candidate);
  parts_.insert(candidate.shared.begin(), candidate.shared.end());
}

// The fastest kernels that the core has all parts for. Each step counts twice, once with tables in the REU
// and once without, since the REU may not hold them.
int64_t CoreBudget::fewest_cycles() const {
  int64_t total = 0;
  for (size_t step = 0; step < wholes_.size(); ++step) {
    int64_t fewest[2] = {INT64_MAX, INT64_MAX};
    for (const Candidate* whole : wholes_[step]) {
      if (further_bytes(*whole) > 0) continue;
      fewest[0] = std::min(fewest[0], whole->rough_cycles());
      if (whole->kernel->reu_tables.empty()) fewest[1] = std::min(fewest[1], whole->rough_cycles());
    }
    total += (fewest[0] + (fewest[1] == INT64_MAX ? fewest[0] : fewest[1])) * problem_->workload.runs[step];
  }
  return total;
}

bool CoreBudget::add_best_bargain() {
  std::map<std::vector<int>, const Candidate*> by_parts;
  for (const std::vector<const Candidate*>& wholes : wholes_) {
    for (const Candidate* whole : wholes) {
      if (further_bytes(*whole) > 0 && allows(*whole)) by_parts.emplace(whole->shared, whole);
    }
  }
  const int64_t cycles = fewest_cycles();
  const Candidate* best = nullptr;
  double best_gain = 0;
  for (const auto& [parts, whole] : by_parts) {
    const auto before = std::pair(parts_, bytes_);
    add(*whole);
    const double gain = static_cast<double>(cycles - fewest_cycles()) / (bytes_ - before.second);
    std::tie(parts_, bytes_) = before;
    if (gain > best_gain) std::tie(best, best_gain) = std::pair(whole, gain);
  }
  if (best) add(*best);
  return best != nullptr;
}

}  // namespace nnc64::plan

#pragma once

// Where steps are fetched, the routines and tables that they share stay in RAM, and take that RAM from the
// room of every step. So which of them there may be is settled before the steps' ways are sought.

#include <set>
#include <vector>

#include "compiler/plan/planner.h"

namespace nnc64::plan {

class CoreBudget {
 public:
  // Starts from what small kernels need, and adds what gains the most cycles for each byte, as long as that
  // leaves the steps half of their room. If steps are not fetched, it allows everything.
  CoreBudget(const Problem& problem, const place::Frame& frame);

  [[nodiscard]] bool allows(const select::Candidate& candidate) const {
    return bytes_ + further_bytes(candidate) <= most_bytes_;
  }
  [[nodiscard]] int bytes() const { return bytes_; }

 private:
  [[nodiscard]] int further_bytes(const select::Candidate& candidate) const;
  [[nodiscard]] int64_t fewest_cycles() const;
  void add(const select::Candidate& candidate);
  bool add_best_bargain();

  const Problem* problem_;
  std::vector<std::vector<const select::Candidate*>> wholes_;  // for each step
  std::set<int> parts_;
  int bytes_ = 0;
  int most_bytes_ = INT32_MAX;
};

}  // namespace nnc64::plan

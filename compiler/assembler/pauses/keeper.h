#pragma once

// The routine that keeps a step's stack and zero page from one slice to the next.
//
// It has tiers, each of which keeps more than the one before. A check names the lowest that serves it, so
// that a pause where little is in use is quick.

#include <array>
#include <string>
#include <vector>

#include "compiler/assembler/pauses/zero_page_flow.h"

namespace nnc64::assembler {

// What is in use during a check.
struct InUse {
  int stack_bytes = 0;  // with the check's own
  ZeroPageBytes zero_page;

  [[nodiscard]] int tier() const;
};

class Keeper {
 public:
  static constexpr int tiers = 4;
  static constexpr int top_tier = tiers - 1;

  // A check that other steps share may get a higher tier from them. Then the keeper has all tiers, so that
  // its size and its slowest pause are the same in every model.
  void serve(const InUse& in_use, int tier, bool is_shared);
  // A pause forfeits the turns that the countdown with this label has paid for.
  void add_countdown(std::string label) { countdowns_.push_back(std::move(label)); }

  // What the step takes from a slice, beyond an idle pause: if the slice starts before it and may end at any
  // of its checks, or if it runs from a check of one tier to one of at most another.
  [[nodiscard]] int entering_cycles() const;
  [[nodiscard]] int resuming_cycles(int from_tier, int to_tier = top_tier) const;

  // Runs before the step.
  [[nodiscard]] std::string entering_code(const std::string& label) const;
  // A slice that starts at a check of each tier has spent `units`.
  [[nodiscard]] std::string code(const std::string& label, const std::array<int, tiers>& units) const;

 private:
  // What a tier and those below it keep.
  [[nodiscard]] InUse kept(int tier) const;
  [[nodiscard]] int rewinding_cycles() const;
  [[nodiscard]] int ending_cycles(int tier) const;
  [[nodiscard]] std::string rewinding_code() const;

  std::array<InUse, tiers> in_use_;
  int last_tier_ = 0;
  std::vector<std::string> countdowns_;
};

}  // namespace nnc64::assembler

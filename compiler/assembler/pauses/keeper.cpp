#include "compiler/assembler/pauses/keeper.h"

#include <algorithm>

#include "compiler/assembler/pauses/costs.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

// runtime6502/memory/slices.s keeps these for every step.
constexpr int common_stack_bytes = 4;
// Of stack and zero page together.
constexpr std::array<int, Keeper::top_tier> most_bytes_of_tier{10, 16, 26};

constexpr int tier_test_cycles = 6;
constexpr int jump_back_cycles = 3;

}  // namespace

int InUse::tier() const {
  const int bytes = stack_bytes + static_cast<int>(zero_page.count());
  return static_cast<int>(std::ranges::lower_bound(most_bytes_of_tier, bytes) - most_bytes_of_tier.begin());
}

void Keeper::serve(const InUse& in_use, int tier, bool is_shared) {
  in_use_[tier].stack_bytes = std::max(in_use_[tier].stack_bytes, in_use.stack_bytes);
  in_use_[tier].zero_page |= in_use.zero_page;
  last_tier_ = std::max(last_tier_, is_shared ? top_tier : tier);
}

InUse Keeper::kept(int tier) const {
  InUse all{common_stack_bytes, {}};
  for (int lower = 0; lower <= tier; ++lower) {
    all.stack_bytes = std::max(all.stack_bytes, in_use_[lower].stack_bytes);
    all.zero_page |= in_use_[lower].zero_page;
  }
  return all;
}

int Keeper::rewinding_cycles() const {
  return countdowns_.empty() ? 0 : 2 + 4 * static_cast<int>(countdowns_.size());
}

// A slice either pauses in the step or leaves it.
int Keeper::ending_cycles(int tier) const {
  const InUse all = kept(tier);
  return std::max(step_change_cycles, rewinding_cycles() + last_tier_ * tier_test_cycles +
                                          (all.stack_bytes - common_stack_bytes) * stack_saving_cycles +
                                          static_cast<int>(all.zero_page.count()) * zero_page_saving_cycles);
}

int Keeper::entering_cycles() const {
  return step_change_cycles + rewinding_cycles() + ending_cycles(top_tier);
}

int Keeper::resuming_cycles(int from_tier, int to_tier) const {
  const InUse all = kept(from_tier);
  const int bytes = all.stack_bytes - common_stack_bytes + static_cast<int>(all.zero_page.count());
  return bytes * restoring_cycles + jump_back_cycles + ending_cycles(to_tier);
}

std::string Keeper::rewinding_code() const {
  std::string lines = countdowns_.empty() ? "" : "lda #1\n";
  for (const std::string& countdown : countdowns_) lines += fmt::format("sta {}\n", countdown);
  return lines;
}

std::string Keeper::entering_code(const std::string& label) const {
  return rewinding_code() + fmt::format("lda #<{0}\nldx #>{0}\njsr slice_enter_step", label);
}

// It is entered with the stack pointer in X and the check's kind in Y.
std::string Keeper::code(const std::string& label, const std::array<int, tiers>& units) const {
  Text saving;
  saving.append(label + ":\n" + rewinding_code());
  std::string restoring = "jmp slice_go_on";
  for (int tier = 0; tier <= last_tier_; ++tier) {
    const InUse below = kept(tier - 1);
    const InUse all = kept(tier);
    Text back;
    back("@tier{}:", tier);
    for (int byte = all.stack_bytes - 1; byte >= below.stack_bytes; --byte) {
      saving("lda $0101+{0},x\nsta @stack{0}+1", byte);
      back("@stack{}: lda #0\npha", byte);
    }
    for (int address = 0; address < page_bytes; ++address) {
      if (!all.zero_page[address] || below.zero_page[address]) continue;
      saving("lda ${0:02x}\nsta @byte{0:02x}+1", address);
      back("@byte{0:02x}: lda #0\nsta ${0:02x}", address);
    }
    if (tier < last_tier_) saving("cpy #{}\nbcs @beyond{}", 2 * (tier + 1), tier);
    saving("lda #{0}\nldx #<@tier{1}\nldy #>@tier{1}\njmp slice_leave", units[tier], tier);
    if (tier < last_tier_) saving("@beyond{}:", tier);
    restoring.insert(0, back.str());
  }
  return saving.str() + restoring;
}

}  // namespace nnc64::assembler

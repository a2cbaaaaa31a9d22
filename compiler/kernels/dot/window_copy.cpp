#include "compiler/kernels/dot/window_copy.h"

#include <algorithm>
#include <numeric>

namespace nnc64::kernels::dot {
namespace {

constexpr int first_window_byte = 31;
// Larger windows are seldom blank.
constexpr int most_taps_tested_for_blank = 100;
constexpr int inputs_in_a_blank_test = 6;

}  // namespace

// The taps with the most weights get the zero page.
WindowCopy::WindowCopy(const DotGroup& group, int lowest)
    : group_(group), lowest_(lowest), inputs_(group.channels.taps) {
  std::vector<int> uses(inputs_.size());
  for (const Channel& channel : group.channels.all) {
    for (size_t tap = 0; tap < uses.size(); ++tap) uses[tap] += channel.weights[tap] != 0 ? 1 : 0;
  }
  std::vector<int> order(uses.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int tap) { return -uses[tap]; });
  int next_byte = first_window_byte;
  for (const int tap : order) {
    if (uses[tap] == 0) break;
    inputs_[tap] = next_byte < group.options.zero_page_bytes
                       ? fmt::format("zero_page+{}", next_byte++)
                       : fmt::format("workspace+{}", workspace_bytes_++);
    ++size_;
  }
  zero_page_bytes_ = std::max(next_byte, zero_page_bytes_);
}

bool WindowCopy::moves() const {
  return iterations(position_loops(group_.dot)) > 1 || !group_.dot.pool.empty();
}

int64_t WindowCopy::offset(const Channel& channel) const {
  return (lowest_ - group_.channels.input_zero_point) * channel.weight_sum();
}

bool WindowCopy::may_be_blank() const {
  return moves() && group_.channels.input_zero_point == lowest_ && group_.channels.clamp &&
         size_ <= most_taps_tested_for_blank;
}

void WindowCopy::emit_start(Walk& walk) const {
  if (moves()) walk.start(0, address_of(group_.dot.input));
}

void WindowCopy::emit_copy(Writer& code, Walk& walk) const {
  const bool has_table = !group_.dot.input_table.empty();
  if (has_table) group_.emit_input_table(code, lowest_);
  const std::vector<int> places = offsets(window_loops(group_.dot));
  for (size_t tap = 0; tap < inputs_.size(); ++tap) {
    if (inputs_[tap].empty()) continue;
    if (moves()) {
      walk.reach(0, places[tap]);
      code("lda ({}),y{}", input_place, has_table ? " / tax" : "");
    } else {
      code("{} {}{:+}", has_table ? "ldx" : "lda", address_of(group_.dot.input), places[tap]);
    }
    if (has_table) {
      code("lda {}_inputs,x", group_.label);
    } else if (lowest_ == INT8_MIN) {
      code("eor #$80");
    } else if (lowest_ != 0) {
      code("sec / sbc #{}", byte_of(lowest_, 0));
    }
    code("sta {}", inputs_[tap]);
  }
}

// A still holds the last input.
void WindowCopy::emit_blank_test(Writer& code, std::string_view not_blank) const {
  int tested = 0;
  for (const std::string& place : inputs_) {
    if (place.empty()) continue;
    code("ora {}", place);
    if (++tested % inputs_in_a_blank_test == 0 || tested == size_) code("bne {}", not_blank);
  }
}

}  // namespace nnc64::kernels::dot

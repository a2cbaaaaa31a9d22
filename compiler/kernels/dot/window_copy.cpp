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

void WindowCopy::emit_start(Writer& code, Walk& walk) const {
  if (!moves()) return;
  walk.start(0, address_of(group_.dot.input));
  if (!group_.is_lean) code("lda #0 / sta {}_page+1", group_.label);
}

// Y is the low byte of the window's address. The high one is in each read, and seldom changes. That is 3
// cycles faster than a read through the pointer, and 2 bytes longer.
void WindowCopy::emit_change_of_page(Writer& code, const std::vector<int>& places) const {
  code("ldy {1} / lda {1}+1 / {0}_page: cmp #0 / beq {0}_same_page / sta {0}_page+1", group_.label,
       input_place);
  int page = 0;
  for (size_t tap = 0; tap < inputs_.size(); ++tap) {
    if (inputs_[tap].empty()) continue;
    if (const int further = (places[tap] >> 8) - page; further != 0)
      code("clc / adc #{}", byte_of(further, 0));
    page = places[tap] >> 8;
    code("sta {}_read{}+2", group_.label, tap);
  }
  code("{}_same_page:", group_.label);
}

void WindowCopy::emit_copy(Writer& code, Walk& walk) const {
  const bool has_table = !group_.dot.input_table.empty();
  if (has_table) group_.emit_input_table(code, lowest_);
  const std::vector<int> places = offsets(window_loops(group_.dot));
  if (moves() && !group_.is_lean) emit_change_of_page(code, places);
  const std::string_view load = has_table ? "ldx" : "lda";
  for (size_t tap = 0; tap < inputs_.size(); ++tap) {
    if (inputs_[tap].empty()) continue;
    if (!moves()) {
      code("{} {}{:+}", load, address_of(group_.dot.input), places[tap]);
    } else if (group_.is_lean) {
      walk.reach(0, places[tap]);
      code("lda ({}),y{}", input_place, has_table ? " / tax" : "");
    } else {
      code("{}_read{}: {} a:{},y", group_.label, tap, load, byte_of(places[tap], 0));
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

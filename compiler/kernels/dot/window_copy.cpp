#include "compiler/kernels/dot/window_copy.h"

#include <algorithm>
#include <map>
#include <numeric>

namespace nnc64::kernels::dot {
namespace {

constexpr int first_window_byte = 31;
// Larger windows are seldom blank.
constexpr int most_taps_tested_for_blank = 100;
constexpr int inputs_in_a_blank_test = 6;
// Each saves 3 cycles, and knowing where a row starts takes about 20.
constexpr int least_kept_taps = 10;
constexpr int longest_sliding_row = 128;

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
  find_kept_taps();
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

// Along a row of positions, most of a window was in the one before it.
void WindowCopy::find_kept_taps() {
  const std::vector<Loop> positions = position_loops(group_.dot);
  if (group_.is_lean || positions.empty() || !group_.dot.pool.empty()) return;
  const std::vector<int> places = offsets(window_loops(group_.dot));
  const int stride = positions.back().strides.front();
  std::map<int, int> tap_at;
  for (int tap = 0; tap < std::ssize(places); ++tap) {
    if (!inputs_[tap].empty() && !tap_at.emplace(places[tap], tap).second) return;
  }
  std::vector<Kept> kept;
  for (const auto& [place, tap] : tap_at) {
    if (const auto earlier = tap_at.find(place + stride); earlier != tap_at.end())
      kept.push_back({tap, earlier->second});
  }
  if (std::ssize(kept) < least_kept_taps || positions.back().count > longest_sliding_row) return;
  if (stride < 0) std::ranges::reverse(kept);
  kept_ = std::move(kept);
}

std::vector<int> WindowCopy::taps(bool are_kept) const {
  std::vector<int> found;
  for (int tap = 0; tap < std::ssize(inputs_); ++tap) {
    if (!inputs_[tap].empty() && (std::ranges::count(kept_, tap, &Kept::tap) > 0) == are_kept)
      found.push_back(tap);
  }
  return found;
}

void WindowCopy::emit_start(Writer& code, Walk& walk) const {
  if (!moves()) return;
  walk.start(0, address_of(group_.dot.input));
  if (!group_.is_lean) code("lda #0 / sta {}_page+1", group_.label);
  if (!kept_.empty()) code("sta {}_left_in_row", group_.label);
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

void WindowCopy::emit_reads(Writer& code, Walk& walk, const std::vector<int>& wanted) const {
  const bool has_table = !group_.dot.input_table.empty();
  const std::vector<int> places = offsets(window_loops(group_.dot));
  const std::string_view load = has_table ? "ldx" : "lda";
  for (const int tap : wanted) {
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

// After a blank window the kept taps are blank too, and stay as they are.
void WindowCopy::emit_kept_taps(Writer& code, Walk& walk) const {
  const std::string& label = group_.label;
  code("dec {0}_left_in_row / bpl {0}_slide / lda #{1} / sta {0}_left_in_row", label,
       position_loops(group_.dot).back().count - 1);
  if (may_be_blank()) code("sta {}_was_filled", label);
  emit_reads(code, walk, taps(true));
  code("jmp {0}_kept / {0}_left_in_row: / .byte 0 / {0}_was_filled: / .byte 0 / {0}_slide:", label);
  if (may_be_blank()) code("lda {0}_was_filled / beq {0}_kept", label);
  for (const Kept& kept : kept_) code("lda {} / sta {}", inputs_[kept.earlier_tap], inputs_[kept.tap]);
  code("{}_kept:", label);
}

void WindowCopy::emit_copy(Writer& code, Walk& walk) const {
  if (!group_.dot.input_table.empty()) group_.emit_input_table(code, lowest_);
  if (moves() && !group_.is_lean) emit_change_of_page(code, offsets(window_loops(group_.dot)));
  if (!kept_.empty()) emit_kept_taps(code, walk);
  emit_reads(code, walk, taps(false));
}

// A still holds the last input.
void WindowCopy::emit_blank_test(Writer& code, std::string_view not_blank) const {
  const std::string& label = group_.label;
  const auto test = [&](const std::vector<int>& tested, std::string_view target) {
    for (size_t count = 1; count <= tested.size(); ++count) {
      code("ora {}", inputs_[tested[count - 1]]);
      if (count % inputs_in_a_blank_test == 0 || count == tested.size()) code("bne {}", target);
    }
  };
  if (kept_.empty()) return test(taps(false), not_blank);
  test(taps(false), label + "_filled");
  code("lda {0}_was_filled / beq {0}_is_blank / lda #0", label);
  test(taps(true), label + "_filled");
  code("beq {0}_is_blank / {0}_filled: sta {0}_was_filled / jmp {1} / {0}_is_blank: sta {0}_was_filled",
       label, not_blank);
}

}  // namespace nnc64::kernels::dot

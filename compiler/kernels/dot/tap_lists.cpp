// The layer's own part of the tap-lists kernel; runtime6502/dot/tap_lists.s explains the method.

#include <algorithm>
#include <cstdlib>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/weight_digits.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int taps_in_a_segment = 255;
constexpr int most_listed_taps = 16'000;
// With so many, and few zeros, the input buckets are both smaller and faster.
constexpr int channels_that_share_a_sort = 8;

// The worst cases of tap_lists.s.
constexpr int listed_tap_cycles = 36;
constexpr int listed_segment_cycles = 64;
constexpr int listed_step_cycles = 100;
constexpr int listed_page_cycles = 60;
constexpr int listed_channel_cycles = 260;

class TapLists {
 public:
  explicit TapLists(const DotGroup& group)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        segments_((channels_.taps + taps_in_a_segment - 1) / taps_in_a_segment),
        outputs_(group, code_),
        walk_(code_, label_, {label_ + "_read+1", outputs_.pointer(), label_ + "_write+1"}) {}

  Kernel generate() {
    for (const Channel& channel : channels_.all) add_channel(channel);
    code_("{}: lda #{} / sta lists_segment_count", label_, segments_);
    walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] { emit_window(); });
    code_("rts");
    walk_.emit_counters();
    code_("{0}_copy: / .passes {1} / {0}_read:", label_, longest_copy_);
    if (group_.dot.input_table.empty()) {
      code_("lda a:1,y / eor #$80");
    } else {
      code_("ldx a:1,y / lda {}_inputs,x", label_);
      group_.emit_input_table(code_, INT8_MIN);
    }
    code_("{0}_write: sta a:0,y / dey / bpl {0}_copy / rts", label_);
    outputs_.emit_rest();
    code_.weights(label_ + "_lists", lists_, group_.is_lean ? Alignment::anywhere : Alignment::on_page);
    return code_.finish(segments_ + channels_.taps);
  }

 private:
  static constexpr int copy_pointer = 2;

  void push(int byte) {
    if (lists_.size() % 256 == 255) lists_.push_back(0);
    lists_.push_back(byte);
  }

  int add_chain(const std::vector<Digit>& chain) {
    const int depth = depth_of(chain);
    // For each step down, each segment and each sign.
    std::vector<Bytes> lists(static_cast<size_t>(2 * depth * segments_));
    for (const auto [tap, value] : chain) {
      const int list =
          2 * ((depth - std::abs(value)) * segments_ + tap / taps_in_a_segment) + (value < 0 ? 1 : 0);
      lists[list].push_back(tap % taps_in_a_segment + 1);
    }
    for (const Bytes& list : lists) {
      for (const int entry : list) push(entry);
      push(0);
    }
    return depth;
  }

  void add_channel(const Channel& channel) {
    const WeightDigits digits =
        choose_digits(channel.weights, {.add = 18, .step = 90 + 55 * segments_, .high_chain = 0});
    const int high = add_chain(digits.high);
    const int low = add_chain(digits.low);
    depths_.push_back(high + 256 * low);
    slowest_ = std::max(slowest_,
                        digits.adds() * listed_tap_cycles +
                            (high + low) * (listed_step_cycles + segments_ * listed_segment_cycles) +
                            (digits.adds() + 2 * segments_ * (high + low) + 510) / 255 * listed_page_cycles);
  }

  void emit_window_copy() {
    std::vector<Loop> rows = window_loops(group_.dot);
    const Loop run{take_run(rows), {1, 0, 1}};
    longest_copy_ = std::min(run.count, 128);
    walk_.start(copy_pointer, fmt::format("workspace+{}", segments_));
    walk_.repeat(with_pointer(rows, copy_pointer, run.count), [&] {
      walk_.repeat_in_pieces(run, 128,
                             [&](int length) { code_("ldy #{} / jsr {}_copy", length - 1, label_); });
    });
    walk_.abandon(copy_pointer);
  }

  void emit_window() {
    emit_window_copy();
    ChannelTables& tables = outputs_.tables();
    const Requantizer& requantizer = outputs_.requantizer();
    const std::vector<int64_t> biases = channels_.for_each([&](int index) {
      return radix_255_bytes(requantizer.bias(index) -
                             (channels_.input_zero_point + 128) * channels_.all[index].weight_sum());
    });
    code_("lda #<{0}_lists / ldx #>{0}_lists / jsr lists_start / ldx #0", label_);
    code_("{}_each_sum: / .passes {}", label_, channels_.count());
    code_("lda {} / ldy {}", tables.operand("depths", depths_, 0), tables.operand("depths", depths_, 1));
    code_(".cycles {} / jsr lists_sum", slowest_ + listed_channel_cycles);
    code_("clc / lda sum_low / adc {} / bcc :+ / adc #0 / sec / : sta sum_low",
          tables.operand("constants", biases, 0));
    code_("lda sum_middle / adc {} / sta sum_middle", tables.operand("constants", biases, 1));
    code_("lda sum_high / adc {}", tables.operand("constants", biases, 2));
    if (requantizer.is_wide())
      code_("sta sum_high / lda lists_top / adc {}", tables.operand("constants", biases, 3));
    outputs_.emit_take(outputs_.radix_255_form());
    code_("inx / cpx #{} / bne {}_each_sum", byte_of(channels_.count(), 0), label_);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  int segments_;
  Writer code_;
  Outputs outputs_;
  Walk walk_;
  Bytes lists_;
  std::vector<int64_t>
      depths_;  // of each channel: the high chain's in the low byte, and the low chain's above it
  int slowest_ = 0;
  int longest_copy_ = 0;
};

}  // namespace

std::optional<Kernel> tap_lists_kernel(const DotGroup& group) {
  const Channels& channels = group.channels;
  if (group.dot.variable_weights || channels.taps > most_listed_taps) return std::nullopt;
  const bool is_sparse = 4 * channels.nonzero_weights() < int64_t{3} * channels.count() * channels.taps;
  if (!is_sparse && group.dot.input_table.empty() && channels.count() >= channels_that_share_a_sort)
    return std::nullopt;
  return TapLists(group).generate();
}

}  // namespace nnc64::kernels::dot

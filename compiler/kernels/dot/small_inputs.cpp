// Straight code for each channel, for inputs that are at most a few bits wide; narrow_sum.h has the method.
// Sums are then so short that a channel's outputs often fit a table of one page.
//
// Nothing bounds a model's own input. Where that is likely to be small all the same, the kernel tests it
// first, and leaves any other to a compact kernel.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/fixed/steps.h"
#include "compiler/kernels/dot/dot_kernels.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/narrow_sum.h"
#include "compiler/kernels/dot/pool_means.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/window_copy.h"

namespace nnc64::kernels {
namespace dot {
namespace {

constexpr int largest_small_input = 63;
constexpr int most_small_weights = 16'000;  // that are not zero
constexpr int64_t largest_word_value = 0xff00;
constexpr int longest_lean_table = 48;
// A table gains this many bytes at either end, if that saves a test.
constexpr int affordable_padding = 24;

// Whether inputs of the full range would drive most channels far past their clamps.
bool saturates(const Channels& channels) {
  constexpr double deviation_of_bytes = 74;
  if (!channels.clamp || !channels.follows_relu() || channels.input_bounds != fixed::InputBounds{})
    return false;
  const auto is_driven_far = [&](const Channel& channel) {
    const double norm = std::sqrt(
        std::inner_product(channel.weights.begin(), channel.weights.end(), channel.weights.begin(), 0.0));
    const double factor = std::ldexp(channel.multiplier.mantissa, channel.multiplier.shift - 31);
    return deviation_of_bytes * norm * factor > 1.5 * (channels.clamp->high - channels.clamp->low);
  };
  const auto live =
      std::ranges::count_if(channels.all, [](const Channel& channel) { return !channel.constant; });
  return 2 * std::ranges::count_if(channels.all, is_driven_far) > live;
}

// The values of a NarrowSum between which the output changes.
struct Slope {
  int64_t first = 0;
  int64_t last = 0;
};

struct SmallChannel {
  NarrowSum sum;
  int unit = 1;  // the common factor of the weights, which the sum leaves out
  std::optional<Slope> table;
};

class SmallInputs {
 public:
  SmallInputs(const DotGroup& group, int lowest, int largest)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        largest_(largest),
        window_(group, lowest),
        requantizer_(group, ChannelChoice::in_x, true),
        tables_(label_),
        walk_(code_, label_, {input_place, channels_.clamp ? output_place : group.output_pointer()}) {}

  std::optional<Kernel> generate(std::optional<Kernel> for_large_inputs) {
    for (int index = 0; index < channels_.count(); ++index) {
      plans_.push_back(plan(channels_.all[index], requantizer_.unit(index)));
      if (plans_.back().sum.most > largest_word_value) return std::nullopt;
    }
    const bool requantizes =
        !std::ranges::all_of(plans_, [](const auto& plan) { return plan.table.has_value(); });
    if (requantizes && requantizer_.is_wide()) return std::nullopt;
    if (group_.keeps_largest() && !std::ranges::all_of(channels_.all, rises)) return std::nullopt;

    const std::vector<Loop> positions = position_loops(group_.dot);
    tests_copy_ = for_large_inputs && positions.empty() && group_.dot.pool.empty();
    code_("{}:", label_);
    if (for_large_inputs && !tests_copy_) emit_input_test();
    if (requantizes) requantizer_.emit_start(code_);
    window_.emit_start(code_, walk_);
    if (group_.stores_through_pointer()) walk_.start(1, group_.output_address());
    if (group_.dot.pools_by_mean) code_("jsr {}_start_means", label_);
    walk_.repeat(positions, [&] { emit_position(); });
    code_("rts");
    walk_.emit_counters();
    if (group_.keeps_largest())
      code_("{0}_largest_low: / .res {1} / {0}_largest_high: / .res {1}", label_, channels_.count());
    if (group_.dot.pools_by_mean) emit_means(code_, group_);
    if (requantizes) emit_requantizer();
    tables_.emit(code_);
    if (for_large_inputs) code_.include(std::move(*for_large_inputs));
    return code_.finish(window_.workspace_bytes(), window_.zero_page_bytes());
  }

 private:
  [[nodiscard]] bool inlines() const { return !group_.is_lean && requantizer_.can_inline(); }

  [[nodiscard]] int8_t output(const Channel& channel, const SmallChannel& plan, int64_t value) const {
    // The bounds of a value are a little wider than those of the sums, beyond which TFLM might overflow.
    const int64_t sum = (value - plan.sum.offset) * plan.unit + window_.offset(channel);
    return channels_.output(channel, std::clamp(sum, channel.least, channel.most));
  }

  [[nodiscard]] int64_t least_value_above(const Channel& channel, const SmallChannel& plan, int level) const {
    int64_t low = 0;
    for (int64_t high = plan.sum.most + 1; low < high;) {
      const int64_t middle = (low + high) / 2;
      output(channel, plan, middle) > level ? high = middle : low = middle + 1;
    }
    return low;
  }

  [[nodiscard]] SmallChannel plan_with_unit(const Channel& channel, int unit) const {
    std::vector<int> weights(channel.weights.begin(), channel.weights.end());
    for (int& weight : weights) weight /= unit;
    return {narrow_sum(weights, window_.inputs(), largest_), unit};
  }

  [[nodiscard]] SmallChannel plan(const Channel& channel, int requantizer_unit) const {
    if (!channels_.clamp || !rises(channel)) return plan_with_unit(channel, requantizer_unit);
    const int unit = std::accumulate(channel.weights.begin(), channel.weights.end(), 0, std::gcd<int, int>);
    SmallChannel plan = plan_with_unit(channel, std::max(unit, 1));
    const int64_t last = least_value_above(channel, plan, output(channel, plan, plan.sum.most) - 1);
    const int64_t first = least_value_above(channel, plan, output(channel, plan, 0)) - 1;
    if (last - first < (group_.is_lean ? longest_lean_table : 256)) {
      plan.table = {std::min(first, last), last};
      return plan;
    }
    return unit == requantizer_unit ? plan : plan_with_unit(channel, requantizer_unit);
  }

  // Goes through all bytes between the first input and the last.
  void emit_input_test() {
    const fixed::Sweep sweep = fixed::sweep_of(fixed::Program{}, {group_.dot});
    const fixed::Extent extent = sweep.reads.front().whole(sweep.loops);
    Walk walk(code_, label_ + "_test", {input_place});
    walk.start(0, fmt::format("{}+{}", buffer_label(group_.dot.input.buffer), extent.low));
    walk.repeat_in_pieces({extent.bytes(), {1}}, 128, [&](int length) {
      code_("ldy #{} / : / .passes {} / lda ({}),y / eor #$80", length - 1, length, input_place);
      code_("cmp #{} / bcs {}_large / dey / bpl :-", largest_ + 1, label_);
    });
    code_("jmp {}_tested", label_);
    walk.emit_counters();
    code_("{}_tested:", label_);
  }

  void emit_position() {
    if (group_.keeps_largest()) {
      code_("lda #0 / ldx #{} / : / .passes {} / dex", byte_of(channels_.count(), 0), channels_.count());
      code_("sta {0}_largest_low,x / sta {0}_largest_high,x / bne :-", label_);
    }
    walk_.repeat(pool_loops(group_.dot), [&] { emit_window(); });
    if (group_.dot.pools_by_mean) {
      code_("ldx #{} / : / .passes {} / dex / txa / tay", byte_of(channels_.count(), 0), channels_.count());
      code_("jsr {}_mean / sta ({}),y / txa / bne :-", label_, output_place);
    }
    if (!group_.keeps_largest()) return;
    for (int index = 0; index < channels_.count(); ++index) {
      code_("lda {}_largest_low+{}", label_, index);
      if (plans_[index].sum.is_word()) code_("ldy {}_largest_high+{}", label_, index);
      emit_output(index);
    }
  }

  void emit_window() {
    window_.emit_copy(code_, walk_);
    if (tests_copy_) {
      for (const std::string& input : window_.inputs()) {
        if (!input.empty()) code_("ora {}", input);
      }
      code_("cmp #{} / bcs {}_large", largest_ + 1, label_);
    }
    if (window_.may_be_blank()) {
      window_.emit_blank_test(code_, label_ + "_not_blank");
      emit_blank();
      code_("jmp {0}_window_done / {0}_not_blank:", label_);
    }
    for (int index = 0; index < channels_.count(); ++index) {
      code_("{}_channel{}: / {}", label_, index, plans_[index].sum.code);
      group_.keeps_largest() ? emit_keep_largest(fmt::format("+{}", index), plans_[index].sum.is_word())
                             : emit_output(index);
    }
    code_("{}_window_done:", label_);
  }

  void emit_blank() {
    code_("ldx #{} / {}_blank: / .passes {} / dex", byte_of(channels_.count(), 0), label_, channels_.count());
    if (group_.keeps_largest()) {
      const auto values = channels_.for_each([&](int index) { return plans_[index].sum.offset; });
      code_("lda {} / ldy {}", tables_.operand("blank", values, 0), tables_.operand("blank", values, 1));
      code_("pha / cmp {0}_largest_low,x / tya / sbc {0}_largest_high,x / pla / bcc :+", label_);
      code_("sta {0}_largest_low,x / tya / sta {0}_largest_high,x / :", label_);
    } else {
      code_("txa / tay / lda {}", tables_.operand("blank", channels_.blank_outputs()));
      group_.dot.pools_by_mean ? emit_add_to_mean(code_, group_, ",x") : code_("sta ({}),y", output_place);
    }
    code_("txa / bne {}_blank", label_);
  }

  void emit_keep_largest(std::string_view index, bool is_word) {
    if (!is_word) return code_("cmp {0}_largest_low{1} / bcc :+ / sta {0}_largest_low{1} / :", label_, index);
    code_("cpy {0}_largest_high{1} / bcc :++ / bne :+ / cmp {0}_largest_low{1} / bcc :++", label_, index);
    code_(": sta {0}_largest_low{1} / sty {0}_largest_high{1} / :", label_, index);
  }

  void emit_output(int index) {
    const std::string label = fmt::format("{}_output{}", label_, index);
    plans_[index].table ? emit_lookup(index, label) : emit_requantization(index, label);
    if (group_.dot.pools_by_mean) return emit_add_to_mean(code_, group_, fmt::format("+{}", index));
    if (channels_.clamp) code_("ldy #{} / sta ({}),y", index, output_place);
  }

  void emit_lookup(int index, const std::string& label) {
    const SmallChannel& plan = plans_[index];
    const auto output_at = [&](int64_t value) {
      return byte_of(output(channels_.all[index], plan, value), 0);
    };
    auto [first, last] = *plan.table;
    if (first == last) return code_("lda #{}", output_at(first));
    // The slope must lie in one page.
    const int64_t shift = first >> 8 == last >> 8 ? 0 : 256 - (first & 0xff);
    const int64_t page_start = ((first + shift) & ~0xff) - shift;
    const int64_t page_end = std::min(page_start + 255, plan.sum.most);
    if (shift != 0) code_("clc / adc #{} / bcc :+ / iny / :", shift);
    const bool tests_low = first - page_start > affordable_padding;
    const bool tests_high = page_end - last > affordable_padding;
    const int64_t start = tests_low ? first : page_start;
    std::vector<int64_t> outputs;
    for (int64_t value = start; value <= (tests_high ? last : page_end); ++value)
      outputs.push_back(output_at(std::clamp(value, first, last)));

    if (plan.sum.is_word()) {
      code_("cpy #{1} / beq {0}_in_page / {0}_low: lda #{2} / bcc {0}", label, (first + shift) >> 8,
            output_at(first));
      code_("{0}_high: lda #{1} / jmp {0} / {0}_in_page:", label, output_at(last));
    }
    // Moving a value to the end of the table keeps it there.
    if (tests_low) code_("cmp #{0} / bcs :+ / lda #{0} / :", first - page_start);
    if (tests_high) code_("cmp #{0} / bcc :+ / lda #{0} / :", last - page_start);
    code_("tay / lda {}-{},y / {}:", tables_.table(fmt::format("outputs{}_", index), outputs),
          start - page_start, label);
  }

  void emit_requantization(int index, const std::string& label) {
    const NarrowSum& sum = plans_[index].sum;
    const int64_t constant =
        requantizer_.bias(index) + window_.offset(channels_.all[index]) / plans_[index].unit - sum.offset;
    code_("clc / adc #{} / sta math_a / {}", byte_of(constant, 0), sum.is_word() ? "tya" : "lda #0");
    code_("adc #{} / sta math_a+1 / lda #{} / adc #0", byte_of(constant, 1), byte_of(constant, 2));
    if (inlines()) return requantizer_.emit_inline(code_, tables_, SumForm::binary, index, label);
    code_("ldx #{} / tay / jsr {}_finish", index, label_);
  }

  void emit_requantizer() {
    code_.start_code();
    if (!inlines()) {
      code_("{}_finish:", label_);
      requantizer_.emit(code_, tables_, SumForm::binary);
      if (!channels_.clamp) group_.emit_sum_store(code_);
      code_("rts");
    }
    requantizer_.emit_side_path(code_, tables_);
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  int largest_;
  WindowCopy window_;
  Requantizer requantizer_;
  ChannelTables tables_;
  Writer code_;
  Walk walk_;
  std::vector<SmallChannel> plans_;
  bool tests_copy_ = false;  // for large inputs, where there is only one window
};

}  // namespace

std::optional<Kernel> small_inputs_kernel(const DotGroup& group) {
  const Channels& channels = group.channels;
  if (group.dot.variable_weights || channels.nonzero_weights() > most_small_weights) return std::nullopt;
  const auto [low, high] = channels.input_bounds;
  if (high - low <= largest_small_input) return SmallInputs(group, low, std::max(high - low, 1)).generate({});
  if (!saturates(channels)) return std::nullopt;
  DotGroup large = group;
  large.label += "_large";
  large.is_lean = true;
  std::optional<Kernel> for_large_inputs = tap_lists_kernel(large);
  if (!for_large_inputs) for_large_inputs = input_buckets_kernel(large);
  return SmallInputs(group, low, largest_likely_input).generate(std::move(for_large_inputs));
}

}  // namespace dot

bool expects_small_inputs(const fixed::Dot& layer) {
  return !layer.variable_weights && dot::saturates(dot::channels_of(layer));
}

}  // namespace nnc64::kernels

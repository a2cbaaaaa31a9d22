// At each position the window is copied, as unsigned bytes and as far as possible to zero page. Then each
// channel runs code of its own, by Horner's rule or by weight buckets, whichever is faster.

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/horner.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"
#include "compiler/kernels/dot/weight_buckets.h"

namespace nnc64::kernels::dot {
namespace {

// No machine has room for more.
constexpr int most_nonzero_weights = 6000;
// The input pointer is at dot_work, and the window follows it.
constexpr int first_window_byte = 26;
constexpr int horner_overhead_cycles = 125;
constexpr int call_cycles = 22;

class Unrolled {
 public:
  explicit Unrolled(const DotGroup& group)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        requantizer_(channels_, label_, group.options.compact_runtime),
        tables_(label_),
        walk_(code_, label_, {"dot_work", group.output_pointer()}) {}

  std::optional<Kernel> generate() {
    if (requantizer_.is_wide()) return std::nullopt;
    place_window();
    if (!choose_methods()) return std::nullopt;
    const std::vector<Loop> positions = position_loops(group_.dot);

    code_(".segment \"CODE\"\n{}:", label_);
    walk_.start(0, address_of(group_.dot.input));
    walk_.start(1, group_.output_address());
    walk_.repeat(positions, [&] { emit_position(positions.empty()); });
    code_("rts");
    walk_.emit_counters();
    emit_finish();
    tables_.emit(code_);
    kernel_.assembly = code_.str();
    kernel_.cycles = 26 + iterations(positions) * (position_cycles_ + 45);
    return kernel_;
  }

 private:
  // The taps with the most weights get the zero page. Those with none are not copied.
  void place_window() {
    std::vector<int> uses(channels_.taps);
    for (const Channel& channel : channels_.all) {
      for (int tap = 0; tap < channels_.taps; ++tap) uses[tap] += channel.weights[tap] != 0 ? 1 : 0;
    }
    std::vector<int> order(channels_.taps);
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, {}, [&](int tap) { return -uses[tap]; });
    inputs_.resize(channels_.taps);
    int next_byte = first_window_byte;
    for (const int tap : order) {
      if (uses[tap] == 0) break;
      inputs_[tap] = next_byte < group_.options.zero_page_bytes
                         ? fmt::format("zero_page+{}", next_byte++)
                         : fmt::format("workspace+{}", kernel_.workspace_bytes++);
    }
    kernel_.zero_page_bytes = std::max(next_byte, least_zero_page_bytes);
    const int in_zero_page = next_byte - first_window_byte;
    read_cycles_ = 4 - in_zero_page / std::max<double>(in_zero_page + kernel_.workspace_bytes, 1);
    position_cycles_ = int64_t{12} * in_zero_page + int64_t{13} * kernel_.workspace_bytes;
  }

  bool choose_methods() {
    // Horner's adds pay 6 cycles for a carry, and small inputs carry seldom.
    const double horner_add_cycles = read_cycles_ + 3 + 6 * (channels_.follows_relu() ? 0.15 : 0.5);
    for (const Channel& channel : channels_.all) {
      std::optional<WeightBuckets>& buckets = buckets_.emplace_back();
      if (channel.constant) {
        position_cycles_ += call_cycles;
        continue;
      }
      const bool horner_fits = channels_.taps - std::ranges::count(channel.weights, 0) <= most_horner_terms;
      buckets = choose_weight_buckets(channel.weights);
      if (!buckets && !horner_fits) return false;
      double cycles = buckets ? buckets->adds() * (read_cycles_ + 3.5) + buckets->overhead_cycles() : 0;
      const double horner_cycles =
          horner_digit_count(channel.weights) * horner_add_cycles + horner_overhead_cycles;
      if (horner_fits && (!buckets || horner_cycles < cycles + 20)) {
        buckets.reset();
        cycles = horner_cycles - 20;
      }
      position_cycles_ += static_cast<int>(cycles) + call_cycles + requantizer_.cycles();
    }
    return true;
  }

  void emit_position(bool is_only_position) {
    emit_window_copy(is_only_position);
    const bool skips_blanks = !is_only_position && channels_.follows_relu() && channels_.clamp;
    if (skips_blanks) emit_blank_window_test();
    for (int index = 0; index < channels_.count(); ++index) emit_channel(index);
    if (skips_blanks) code_("{}_position_done:", label_);
  }

  void emit_window_copy(bool is_only_position) {
    const std::vector<int> places = offsets(window_loops(group_.dot));
    for (int tap = 0; tap < channels_.taps; ++tap) {
      if (inputs_[tap].empty()) continue;
      if (is_only_position) {
        code_("lda {}{:+}", address_of(group_.dot.input), places[tap]);
      } else {
        const int ahead = places[tap] - walk_.displacement(0);
        if (ahead < 0 || ahead > 255) walk_.move(0, ahead);
        code_("ldy #{}\nlda (dot_work),y", places[tap] - walk_.displacement(0));
      }
      code_("eor #$80\nsta {}", inputs_[tap]);
    }
  }

  // A window that is all zero point, such as the background of a picture, has known outputs.
  void emit_blank_window_test() {
    constexpr int inputs_per_test = 8;
    code_("lda #0");
    int tested = 0;
    for (const std::string& input : inputs_) {
      if (input.empty()) continue;
      code_("ora {}", input);
      if (++tested % inputs_per_test == 0) code_("bne {}_not_blank", label_);
    }
    std::vector<int64_t> outputs;
    for (const Channel& channel : channels_.all) outputs.push_back(channels_.output(channel, 0));
    code_("bne {}_not_blank\nldx #{}\n: dex", label_, byte_of(channels_.count(), 0));
    code_("lda {1}\njsr {0}_store\ntxa\nbne :-", label_, tables_.operand("blank", outputs));
    code_("jmp {0}_position_done\n{0}_not_blank:", label_);
  }

  void emit_channel(int index) {
    const Channel& channel = channels_.all[index];
    code_("; channel {}", group_.first_channel + index);
    if (channel.constant) {
      return code_("lda #{}\nldx #{}\njsr {}_store", byte_of(*channel.constant, 0), index, label_);
    }
    const int weight_sum = std::reduce(channel.weights.begin(), channel.weights.end(), 0);
    const int64_t constant =
        requantizer_.bias(index) - int64_t{channels_.input_zero_point + 128} * weight_sum;
    if (buckets_[index]) {
      emit_weight_buckets(code_, *buckets_[index], inputs_, constant);
      code_("ldx #{}\ntay\njsr {}_finish", index, label_);
    } else {
      code_("ldx #{}", index);
      emit_horner(code_, channel.weights, inputs_, constant);
      code_("jsr {}", uses_buckets() ? requantizer_.binary_entry() : label_ + "_finish");
    }
  }

  void emit_finish() {
    code_(".segment \"CODE\"\n{}_finish:", label_);
    requantizer_.emit(code_, tables_, uses_buckets() ? SumForm::radix_255 : SumForm::binary, uses_buckets());
    group_.emit_store(code_);
    code_("rts");
    requantizer_.emit_side_paths(code_, tables_, false);
  }

  [[nodiscard]] bool uses_buckets() const {
    return std::ranges::any_of(buckets_, [](const auto& buckets) { return buckets.has_value(); });
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  Requantizer requantizer_;
  ChannelTables tables_;
  Text code_;
  Walk walk_;
  Kernel kernel_{.name = "unrolled"};
  std::vector<std::string> inputs_;                    // for each tap, where its copy lies
  std::vector<std::optional<WeightBuckets>> buckets_;  // for each channel that uses them
  double read_cycles_ = 0;
  int64_t position_cycles_ = 0;
};

}  // namespace

std::optional<Kernel> unrolled_kernel(const DotGroup& group) {
  int64_t nonzero_weights = 0;
  for (const Channel& channel : group.channels.all) {
    nonzero_weights += std::ssize(channel.weights) - std::ranges::count(channel.weights, 0);
  }
  if (group.dot.variable_weights || nonzero_weights > most_nonzero_weights) return std::nullopt;
  return Unrolled(group).generate();
}

}  // namespace nnc64::kernels::dot

// At each position the window is copied, as unsigned bytes and as far as possible to zero page. Then each
// channel runs code of its own: Horner's rule, triangular numbers or weight buckets, whichever is fastest.

#include <algorithm>
#include <numeric>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/horner.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/triangular.h"
#include "compiler/kernels/dot/walk.h"
#include "compiler/kernels/dot/weight_buckets.h"

namespace nnc64::kernels::dot {
namespace {

// No machine has room for more.
constexpr int most_nonzero_weights = 6000;

// Larger windows are seldom blank.
constexpr int most_taps_tested_for_blank = 100;

// The zero page from dot_work on.
constexpr const char* input_place = "dot_work";
constexpr const char* inline_output_place = "dot_work+2";
constexpr const char* triangular_sum = "dot_work+4";
constexpr int first_window_byte = 31;

enum class Method { constant, horner, triangular, buckets };

struct Choice {
  Method method = Method::constant;
  double cycles = 0;
  std::optional<WeightBuckets> buckets;
};

class Unrolled {
 public:
  Unrolled(const DotGroup& group, bool inlines)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        inlines_(inlines),
        positions_(position_loops(group.dot)),
        requantizer_(group),
        tables_(label_),
        walk_(code_, label_, {input_place, inlines ? inline_output_place : group.output_pointer()}) {}

  std::optional<Kernel> generate() {
    if (requantizer_.is_wide() || (inlines_ && !requantizer_.can_inline())) return std::nullopt;
    place_window();
    if (!choose_methods()) return std::nullopt;

    code_("{}:", label_);
    requantizer_.emit_start(code_);
    walk_.start(input, address_of(group_.dot.input));
    if (group_.stores_through_pointer()) walk_.start(output, group_.output_address());
    walk_.repeat(positions_, [&] { emit_position(); });
    code_("rts");
    walk_.emit_counters();
    code_.start_code();
    if (!inlines_) emit_finish();
    requantizer_.emit_side_path(code_, tables_);
    tables_.emit(code_);
    return code_.finish(kernel_.workspace_bytes, kernel_.zero_page_bytes);
  }

 private:
  enum Pointer { input, output };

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
      ++used_taps_;
    }
    kernel_.zero_page_bytes = std::max(next_byte, least_zero_page_bytes);
    read_cycles_ = 3 + kernel_.workspace_bytes / std::max<double>(used_taps_, 1);
  }

  [[nodiscard]] double triangular_cycles() const { return used_taps_ * (15.5 + 2 * read_cycles_) + 35; }

  // The faster of the methods that share nothing between channels.
  [[nodiscard]] std::optional<Choice> choose_alone(const Channel& channel) const {
    if (channel.constant) return Choice{};
    std::optional<Choice> best;
    if (std::optional<WeightBuckets> buckets = choose_weight_buckets(channel.weights)) {
      best = {Method::buckets, buckets->adds() * (read_cycles_ + 3.5) + buckets->overhead_cycles() + 15,
              buckets};
    }
    if (channels_.taps - std::ranges::count(channel.weights, 0) <= most_horner_terms) {
      // An add pays 6 cycles for a carry, and small inputs carry seldom.
      const double add_cycles = read_cycles_ + 3 + 6 * (channels_.follows_relu() ? 0.2 : 0.5);
      const double cycles = horner_digit_count(channel.weights) * add_cycles + 125;
      if (!best || cycles < best->cycles) best = {Method::horner, cycles};
    }
    return best;
  }

  bool choose_methods() {
    double triangular_gain = -triangular_cycles();
    for (const Channel& channel : channels_.all) {
      const std::optional<Choice> choice = choose_alone(channel);
      if (!choice) return false;
      choices_.push_back(*choice);
      triangular_gain += std::max(choice->cycles - triangular_cycles(), 0.0);
    }
    if (triangular_gain <= 0 || used_taps_ > most_triangular_terms || group_.is_lean) return true;
    for (Choice& choice : choices_) {
      if (choice.cycles > triangular_cycles()) choice = {Method::triangular, triangular_cycles()};
    }
    return true;
  }

  [[nodiscard]] bool uses(Method method) const {
    return std::ranges::any_of(choices_, [&](const Choice& choice) { return choice.method == method; });
  }

  void emit_position() {
    emit_window_copy();
    const bool skips_blanks = !positions_.empty() && channels_.follows_relu() && channels_.clamp &&
                              used_taps_ <= most_taps_tested_for_blank;
    if (skips_blanks) emit_blank_window_test();
    if (uses(Method::triangular)) emit_triangular_sum(code_, inputs_, triangular_sum);
    for (int index = 0; index < channels_.count(); ++index) emit_channel(index);
    if (skips_blanks) code_("{}_position_done:", label_);
  }

  void emit_window_copy() {
    const std::vector<int> places = offsets(window_loops(group_.dot));
    for (int tap = 0; tap < channels_.taps; ++tap) {
      if (inputs_[tap].empty()) continue;
      if (positions_.empty()) {
        code_("lda {}{:+}", address_of(group_.dot.input), places[tap]);
      } else {
        walk_.reach(input, places[tap]);
        code_("lda ({}),y", input_place);
      }
      code_("eor #$80 / sta {}", inputs_[tap]);
    }
  }

  // A window that is all zero point, such as the background of a picture, has known outputs.
  void emit_blank_window_test() {
    constexpr int inputs_per_test = 8;
    code_("lda #0");
    int tested = 0;
    for (const std::string& place : inputs_) {
      if (place.empty()) continue;
      code_("ora {}", place);
      if (++tested % inputs_per_test == 0) code_("bne {}_not_blank", label_);
    }
    code_("bne {}_not_blank / ldx #{} / : dex", label_, byte_of(channels_.count(), 0));
    if (inlines_) code_("txa / tay");
    code_("lda {}", tables_.operand("blank", channels_.blank_outputs()));
    code_("{}",
          inlines_ ? fmt::format("sta ({}),y", inline_output_place) : fmt::format("jsr {}_store", label_));
    code_("txa / bne :- / jmp {0}_position_done / {0}_not_blank:", label_);
  }

  void emit_channel(int index) {
    const Choice& choice = choices_[index];
    const std::string label = fmt::format("{}_channel{}", label_, index);
    const SumForm form = choice.method == Method::buckets ? SumForm::radix_255 : SumForm::binary;
    code_("{}:", label);
    emit_sum(index, label);
    if (inlines_) {
      if (choice.method != Method::constant) requantizer_.emit_inline(code_, tables_, form, index, label);
      return code_("ldy #{} / sta ({}),y", index, inline_output_place);
    }
    const std::string entry = choice.method == Method::constant                  ? label_ + "_store"
                              : form == SumForm::binary && uses(Method::buckets) ? requantizer_.binary_entry()
                                                                                 : label_ + "_finish";
    code_("ldx #{} / tay / jsr {} / {}_done:", index, entry, label);
  }

  void emit_sum(int index, const std::string& label) {
    const Channel& channel = channels_.all[index];
    const int64_t constant =
        requantizer_.bias(index) - (channels_.input_zero_point + 128) * channel.weight_sum();
    switch (choices_[index].method) {
      case Method::constant: return code_("lda #{}", byte_of(*channel.constant, 0));
      case Method::horner: return emit_horner(code_, channel.weights, inputs_, constant);
      case Method::triangular:
        return emit_triangular(code_, channel.weights, inputs_, constant, triangular_sum);
      case Method::buckets:
        return emit_weight_buckets(code_, *choices_[index].buckets, inputs_, constant,
                                   early_low_clamp(index, label));
    }
  }

  // Code that stores the low clamp and goes on to the next channel, where that is likely enough to test for.
  [[nodiscard]] std::string early_low_clamp(int index, const std::string& label) const {
    if (!requantizer_.often_clamps_low()) return "";
    if (inlines_) return fmt::format("jmp {}_low", label);
    return fmt::format("ldx #{} / jsr {}_low / jmp {}_done", index, label_, label);
  }

  void emit_finish() {
    code_("{}_finish:", label_);
    requantizer_.emit(code_, tables_, uses(Method::buckets) ? SumForm::radix_255 : SumForm::binary,
                      uses(Method::buckets));
    group_.emit_store(code_);
    code_("rts");
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  bool inlines_;
  std::vector<Loop> positions_;
  Requantizer requantizer_;
  ChannelTables tables_;
  Writer code_;
  Walk walk_;
  Kernel kernel_;
  std::vector<std::string> inputs_;  // for each tap, where its copy lies
  std::vector<Choice> choices_;      // for each channel
  int used_taps_ = 0;
  double read_cycles_ = 0;
};

std::optional<Kernel> unroll(const DotGroup& group, bool inlines) {
  int64_t nonzero_weights = 0;
  for (const Channel& channel : group.channels.all) {
    nonzero_weights += std::ssize(channel.weights) - std::ranges::count(channel.weights, 0);
  }
  if (group.dot.variable_weights || nonzero_weights > most_nonzero_weights) return std::nullopt;
  return Unrolled(group, inlines).generate();
}

}  // namespace

std::optional<Kernel> unrolled_kernel(const DotGroup& group) { return unroll(group, false); }
std::optional<Kernel> inlined_kernel(const DotGroup& group) { return unroll(group, true); }

}  // namespace nnc64::kernels::dot

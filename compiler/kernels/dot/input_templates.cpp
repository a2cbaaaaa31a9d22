// The layer's own part of the input-templates kernel; runtime6502/dot/templates.s explains the method.
//
// Y numbers the taps within a block of 256, and two tables give their columns of weights. From one block to
// the next the columns move by whole pages.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/kernels/dot/columns.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/outputs.h"

namespace nnc64::kernels::dot {
namespace {

// These follow runtime6502/dot/templates*.s.
constexpr int templates_zero_page_bytes = 105;
constexpr int inputs_between_flushes = 232;
constexpr int digits_between_flushes = 13 * 19;
constexpr int template_slots = 19;
constexpr int extend_cycles = 170;
constexpr int link_cycles = 2900;
constexpr int all_steps_cycles = 31 * 25 + 150;

constexpr int least_template_taps = 12;
constexpr int most_stretches = 255;
constexpr int block_taps = 256;

// Taps that lie side by side, within one block.
struct Stretch {
  int first_tap = 0;
  int count = 0;
  int offset = 0;  // of the first in the window
};

std::vector<Stretch> stretches_of(const fixed::Dot& dot) {
  std::vector<Stretch> stretches;
  int tap = 0;
  for (const int offset : offsets(window_loops(dot))) {
    if (tap % block_taps == 0 || stretches.back().offset + stretches.back().count != offset)
      stretches.push_back({tap, 0, offset});
    ++stretches.back().count;
    ++tap;
  }
  return stretches;
}

// The most that the low digits l can add, in units of 255. With S = the sum of l, the low chain's excess is
// 128 S. For any a > 0, l * w is at most (a l^2 + w^2 / a) / 2 if w is positive, and l^2 at most 15 l. That
// splits the bound into S / 2 + S / 2^shift, which all channels share, and a constant for each.
struct LowBound {
  int shift = 0;
  std::vector<int64_t> constants;

  explicit LowBound(const Channels& channels) {
    const std::vector<int64_t> squares = channels.for_each([&](int index) {
      int64_t sum = 0;
      for (const int weight : channels.all[index].weights) sum += weight > 0 ? weight * weight : 0;
      return sum;
    });
    // The two parts should be about equal, if a third of the inputs are not 0.
    const double mean_square =
        std::reduce(squares.begin(), squares.end(), 1.0) / channels.count() / channels.taps;
    const double best_factor = std::sqrt(mean_square / 37);
    shift = std::clamp(static_cast<int>(std::lround(std::log2(34 / best_factor))), 2, 7);
    const double factor = (0.5 + std::ldexp(1, -shift) - 128.0 / 255) * 510 / 15;
    // The rest covers the low parts of the high chain, the excess and the bias, and all rounding.
    for (const int64_t sum : squares)
      constants.push_back(static_cast<int64_t>(static_cast<double>(sum) / (510 * factor)) + 22);
  }
};

class InputTemplates {
 public:
  InputTemplates(const DotGroup& group, DigitSet digits)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        is_signed_(digits == DigitSet::balanced),
        stretches_(stretches_of(group.dot)),
        columns_(group),
        outputs_(group, code_),
        walk_(code_, label_,
              {label_ + (stretches_.size() == 1 ? "_read+1" : "_window"), outputs_.pointer()}) {}

  std::optional<Kernel> generate() {
    if (std::ssize(stretches_) > most_stretches) return std::nullopt;
    low_bound_ = bound_to_give_up_by();
    const int columns = std::min(channels_.taps, block_taps);
    code_("{}:", label_);
    columns_.emit_high_addresses(code_, label_, columns);
    code_("jsr templates_start");
    code_("{}", is_signed_ ? "stx templates_may_subtract" : "jsr templates_only_add");
    if (may_flush()) {
      code_("lda #{} / sta templates_channels", byte_of(channels_.count(), 0));
    } else {
      emit_biases();
      set_word(code_, "templates_finish+1", label_ + "_finish");
    }
    walk_.start(Outputs::input, address_of(group_.dot.input));
    outputs_.emit_windows(walk_, [&] { emit_window(); });
    code_("rts");
    walk_.emit_counters();
    emit_channel_loop();
    if (low_bound_) emit_test_between_chains(*low_bound_);
    emit_sort();
    outputs_.emit_rest();
    columns_.emit_addresses(code_, label_, columns);
    emit_columns(code_, group_);
    return code_.finish(768 + channels_.count(), templates_zero_page_bytes);
  }

 private:
  [[nodiscard]] int most_digits() const {
    const bool has_one_digit = channels_.input_bounds.high < INT8_MIN + 16 && !is_signed_;
    return channels_.taps * (has_one_digit ? 1 : 2);
  }
  [[nodiscard]] bool is_wide() const { return outputs_.requantizer().is_wide(); }
  [[nodiscard]] bool counts_inputs() const { return channels_.taps > inputs_between_flushes; }
  [[nodiscard]] bool has_blocks() const { return channels_.taps > block_taps; }
  // A long row of inputs is often a picture, whose background has long runs of zeros.
  [[nodiscard]] bool scans_zeros() const {
    return has_blocks() && channels_.follows_relu() &&
           std::ranges::all_of(stretches_,
                               [](const Stretch& stretch) { return stretch.first_tap % block_taps == 0; });
  }
  [[nodiscard]] bool may_flush() const { return counts_inputs() || most_digits() >= digits_between_flushes; }

  // The inputs of convolutions are mostly too small for their high digits to tell.
  [[nodiscard]] std::optional<LowBound> bound_to_give_up_by() const {
    const fixed::Dot& dot = group_.dot;
    const bool is_dense = position_loops(dot).empty() && dot.pool.empty() && !dot.variable_weights;
    if (!is_dense || is_signed_ || !outputs_.may_give_up()) return std::nullopt;
    LowBound bound(channels_);
    // The test's 16 bits must hold a sum with both parts of the bound.
    const int64_t reach = outputs_.requantizer().reach() / 255 + int64_t{15} * inputs_between_flushes;
    return reach + std::ranges::max(bound.constants) < INT16_MAX ? std::optional(std::move(bound))
                                                                 : std::nullopt;
  }

  // Worst cases. Each flush runs every channel's steps, but all together add each digit only once.
  [[nodiscard]] int add_cycles() const { return 9 * most_digits() + 3 * (most_digits() / template_slots); }
  [[nodiscard]] int64_t flushing_sort_cycles() const {
    const int flushes = most_digits() / digits_between_flushes + channels_.taps / inputs_between_flushes;
    const int64_t sorting =
        int64_t{scans_zeros() ? 70 : 64} * channels_.taps + int64_t{is_signed_ ? 88 : 52} * most_digits() +
        int64_t{extend_cycles} * (most_digits() / template_slots) + 90 * std::ssize(stretches_);
    return sorting + int64_t{flushes} * (link_cycles + channels_.count() * (all_steps_cycles + 65)) +
           int64_t{channels_.count()} * add_cycles();
  }

  void emit_biases() {
    const std::vector<int64_t> biases =
        channels_.for_each([&](int index) { return radix_255_bytes(outputs_.requantizer().bias(index)); });
    int byte = 0;
    for (const char* name : {"low", "middle", "top"})
      set_word(code_, fmt::format("templates_bias_{}+1", name),
               outputs_.tables().table("biases", biases, byte++));
  }

  // The runtime reads the third byte as signed, so the count of its wraps starts from the rest of the bias.
  void emit_start_of_wraps() {
    const std::vector<int64_t> wraps = channels_.for_each(
        [&](int index) { return (radix_255_bytes(outputs_.requantizer().bias(index)) + (1 << 23)) >> 24; });
    code_("ldx #{} / : / .passes {} / dex", byte_of(channels_.count(), 0), channels_.count());
    code_("lda {} / sta workspace+768,x / txa / bne :-", outputs_.tables().operand("wraps", wraps));
  }

  void emit_window() {
    if (is_wide()) emit_start_of_wraps();
    if (may_flush()) {
      emit_biases();
      code_(".cycles {}", flushing_sort_cycles());
    }
    code_("jsr {}_sort", label_);
    if (may_flush()) set_word(code_, "templates_finish+1", label_ + "_finish");
    code_("jsr templates_link / sta {0}_chains+1 / sty {0}_chains+2", label_);
    if (low_bound_) emit_start_of_test(*low_bound_);
    code_("{0}_adding = {1} / .given {0}_adding = {2} / jsr {0}_channels", label_, add_cycles(),
          may_flush() ? 0 : add_cycles());
  }

  // After a flush the sums start from the workspace, and are not tested.
  void emit_start_of_test(const LowBound& bound) {
    if (may_flush()) code_("lda templates_bias_top+2 / cmp #>(workspace+512) / beq {}_untested", label_);
    for (const int byte : {1, 2})
      code_("lda templates_low_chain_jump+{1} / sta {0}_low_chain+{1}", label_, byte);
    set_word(code_, "templates_low_chain_jump+1", label_ + "_between_chains");
    code_(
        "lda templates_last_low_digits+1 / lsr a / sta partial / tax / lda templates_last_low_digits / ror a "
        "/ tay");
    for (int bit = 1; bit < bound.shift; ++bit) code_("lsr partial / ror a");
    code_(
        "sty partial+1 / clc / adc partial+1 / sta {0}_shared_low+1 / txa / adc partial / sta "
        "{0}_shared_high+1",
        label_);
    code_("{}_untested:", label_);
  }

  void emit_test_between_chains(const LowBound& bound) {
    const std::vector<int64_t> least = channels_.for_each([&](int index) {
      return -to_radix_255(outputs_.requantizer().bias(index)).high - bound.constants[index];
    });
    code_("{0}_between_chains: lda templates_middle / {0}_shared_low: adc #0 / tay", label_);
    code_("lda templates_top / {}_shared_high: adc #0 / sta templates_value / tya", label_);
    code_("cmp {} / lda templates_value / sbc {} / bmi {}", outputs_.tables().operand("least", least, 0),
          outputs_.tables().operand("least", least, 1), outputs_.low_entry());
    code_("lda #0 / tay / clc / {}_low_chain: jmp a:0", label_);
  }

  // If the sorting can flush, its worst case covers all the adds.
  void emit_channel_loop() {
    code_.start_code();
    code_("{0}_channels: ldx #{1} / {0}_each_sum: / .passes {2} / lda #0 / tay / clc", label_,
          channels_.count() - 1, channels_.count());
    code_("{0}_chains: / .cycles {1} + {0}_adding / .goes {0}_finish{2} / jmp a:0 / {0}_finish:", label_,
          all_steps_cycles + (low_bound_ ? 50 : 0), low_bound_ ? ", " + outputs_.low_entry() : "");
    if (is_wide()) emit_fourth_byte();
    outputs_.emit_take(outputs_.radix_255_form());
    code_("dex / {} {}_each_sum / rts", channels_.count() <= 128 ? "bpl" : "cpx #$ff / bne", label_);
  }

  void emit_fourth_byte() {
    code_("sta sum_high / ldy workspace+768,x / bvc :++ / lda sum_high / bmi :+ / dey / dey / : iny");
    code_(": lda sum_high / bpl :+ / dey / : tya");
  }

  void emit_stretch_loop() {
    const auto table = [&](std::string_view name, auto value_of, int byte = 0) {
      std::vector<int64_t> values;
      for (const Stretch& stretch : stretches_) values.push_back(value_of(stretch));
      return outputs_.tables().operand(name, values, byte);
    };
    const auto source = [](const Stretch& stretch) {
      return stretch.offset - stretch.first_tap % block_taps;
    };
    code_("{0}_window: / .word 0 / {0}_sort: ldx #{1}", label_, stretches_.size());
    code_("{0}_each_stretch: / .passes {1} / dex / stx {0}_stretch+1 / clc", label_, stretches_.size());
    for (int byte = 0; byte < 2; ++byte)
      code_("lda {0}_window+{1} / adc {2} / sta {0}_read+1+{1}", label_, byte,
            table("sources", source, byte));
    if (scans_zeros()) {
      code_("tay / lda {0}_read+1 / bne :+ / dey / : sty {0}_scan+2 / tay / dey / sty {0}_scan+1", label_);
    }
    if (has_blocks()) {
      const auto page = [&](const Stretch& stretch) {
        return stretch.first_tap / block_taps * columns_.stride;
      };
      code_("lda {} / sta {}_block+1", table("blocks", page), label_);
    }
    code_("lda {} / sta {}_first+1",
          table("firsts", [](const Stretch& stretch) { return stretch.first_tap; }), label_);
    code_("ldy {}", table("ends", [](const Stretch& stretch) { return stretch.first_tap + stretch.count; }));
  }

  void emit_sort() {
    const bool has_stretches = stretches_.size() > 1;
    code_.start_code(Alignment::in_page);
    has_stretches ? emit_stretch_loop() : code_("{}_sort: ldy #{}", label_, byte_of(channels_.taps, 0));
    code_("{0}_next_input: / .passes {1} / dey / {0}_read: lda a:1,y", label_,
          std::ranges::max(stretches_, {}, &Stretch::count).count);
    if (channels_.follows_relu()) {
      code_("eor #$80 / beq {}_{}", label_, scans_zeros() ? "zeros" : "sorted");
    } else {
      code_("cmp #{} / beq {}_sorted / eor #$80", byte_of(channels_.input_zero_point, 0), label_);
    }
    code_("tax");
    if (has_blocks())
      code_("clc / lda {0}_columns_high,y / {0}_block: adc #0 / sta templates_column_page", label_);
    if (!is_signed_) code_("sec");
    if (most_digits() > channels_.taps) emit_digit("high");
    emit_digit("low");
    if (counts_inputs()) code_("dec templates_room / bne {}_sorted / jsr templates_flush", label_);
    code_("{0}_sorted: / {0}_first: cpy #0 / bne {0}_next_input", label_);
    if (has_stretches) code_("{0}_stretch: ldx #0 / bne {0}_each_stretch", label_);
    code_("rts");
    if (scans_zeros()) {
      code_("{0}_zeros: tya / beq {0}_stretch / lda #$80", label_);
      code_("{0}_scan: / .passes {1} / cmp a:0,y / bne {0}_next_input / dey / bne {0}_scan / beq {0}_stretch",
            label_, block_taps);
    }
    for (const std::string_view half : {"high", "low"}) {
      if (half == "low" || most_digits() > channels_.taps)
        code_("{0}_{1}_full: / .passes {2} / .cycles {3} / jsr templates_extend / sec / jmp {0}_{1}_placed",
              label_, half, channels_.taps / template_slots, extend_cycles);
    }
  }

  // Stores the column in the next slot of the digit's bucket. Stepping below the start of a template, which
  // is half a page long, either borrows or overflows.
  void emit_digit(std::string_view half) {
    const std::string label = fmt::format("{}_{}", label_, half);
    if (is_signed_) {
      code_("lda signed_{}_buckets+{},x / asl a", half, 128 - channels_.input_zero_point);
    } else {
      code_("lda unsigned_{}_buckets,x", half);
    }
    code_("beq {}_done{} / tax", label, half == "high" ? " / stx templates_value" : "");
    if (is_signed_) {
      code_("bcc :++ / lda signed_worth_less_one,x / adc templates_negatives / sta templates_negatives");
      code_("bcc :+ / inc templates_negatives+1 / : sec / :");
    }
    constexpr std::string_view store = "sta (templates_pointers,x)";
    code_("lda {} / {} / dec templates_pointers,x",
          has_blocks() ? "templates_column_page" : label_ + "_columns_high,y", store);
    code_("lda {}_columns_low,y / {}", label_, store);
    // The carry turns the opcode of ADC into that of SBC, and is then clear.
    if (is_signed_) code_("dec templates_pointers,x / lda #$fa / ror a / {}", store);
    code_("lda templates_pointers,x / sbc #{} / sta templates_pointers,x", is_signed_ ? 3 : 5);
    code_("bcc {0}_full / bvs {0}_full / {0}_placed:{1} / {0}_done:", label,
          half == "high" ? " ldx templates_value" : "");
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  bool is_signed_;
  std::vector<Stretch> stretches_;
  Columns columns_;
  Writer code_;
  Outputs outputs_;
  Walk walk_;
  std::optional<LowBound> low_bound_;
};

}  // namespace

std::optional<Kernel> input_templates_kernel(const DotGroup& group, DigitSet digits) {
  const bool applies = group.options.zero_page_bytes >= templates_zero_page_bytes &&
                       group.channels.taps >= least_template_taps &&
                       (digits == DigitSet::balanced || group.channels.follows_relu());
  return applies ? InputTemplates(group.without_constant_channels(), digits).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot

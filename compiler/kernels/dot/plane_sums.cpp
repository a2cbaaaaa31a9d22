#include "compiler/kernels/dot/plane_sums.h"

#include <algorithm>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/horner.h"

namespace nnc64::kernels::dot {
namespace {

class HornerSum : public PlaneSum {
 public:
  HornerSum(const Channels& channels, PlaneWindow window)
      : channels_(channels), window_(std::move(window)), offset_bits_(horner_offset_bits(channels.taps)) {
    for (const Channel& channel : channels.all) {
      const int digits = horner_digit_count(channel.weights);
      most_digits_ = std::max(most_digits_, digits);
      mean_digits_ += static_cast<double>(digits) / channels.count();
    }
  }

  // The four tables of runtime6502/dot/depthwise.s, then 8 bytes for a digit, up to 6 for a halving, and a
  // jump.
  [[nodiscard]] int workspace_bytes() const override {
    return 4 * fixed::Depthwise::most_taps + 8 * most_digits_ + 8 * 6 + 3;
  }

  [[nodiscard]] PlaneCycles cycles() const override {
    return {.per_channel = 700 + 130 * channels_.taps + 115 * mean_digits_,
            .per_output = 116 + mean_digits_ * (channels_.follows_relu() ? 7.8 : 10.2),
            .per_page = 400 + 50 * mean_digits_};
  }

  [[nodiscard]] int64_t excess(std::span<const int8_t> weights) const override {
    return horner_constant(weights, offset_bits_);
  }

  void emit_layer_start(Writer& code) const override {
    code("ldx #{} / : lda {}_taps_low,x / sta depthwise_tap_low,x", channels_.taps - 1, window_.label);
    code("lda {0}_taps_high,x / clc / adc #>{0}_plane / sta depthwise_tap_high,x / dex / bpl :-",
         window_.label);
    code("lda #{} / sta depthwise_last_tap / lda #{} / sta depthwise_offset_bits", channels_.taps - 1,
         offset_bits_);
  }

  void emit_channel_start(Writer& code) const override {
    code("ldx #<{0}_summed / lda #>{0}_summed / jsr depthwise_compile", window_.label);
  }

  void emit_sum(Writer& code) const override {
    code("ldy #{} / sty horner_high / ldy #0 / sty math_a / clc / jmp depthwise_code / {}_summed:",
         horner_first_high_byte, window_.label);
  }

  [[nodiscard]] std::string next_page() const override { return "depthwise_next_page"; }

  void emit_subroutines_and_tables(Writer& code) const override {
    Bytes low;
    Bytes high;
    for (const int tap : window_.taps) {
      low.push_back(byte_of(tap, 0));
      high.push_back(byte_of(tap, 1));
    }
    code.table(window_.label + "_taps_low", low);
    code.table(window_.label + "_taps_high", high);
  }

 private:
  const Channels& channels_;
  PlaneWindow window_;
  int offset_bits_;
  int most_digits_ = 0;
  double mean_digits_ = 0;
};

class SquaresSum : public PlaneSum {
 public:
  SquaresSum(const Channels& channels, PlaneWindow window, bool crosses_pages)
      : channels_(channels), window_(std::move(window)), crosses_pages_(crosses_pages) {}

  [[nodiscard]] int workspace_bytes() const override { return 0; }

  [[nodiscard]] PlaneCycles cycles() const override {
    const double nonzero = channels_.follows_relu() ? 0.55 * (1 - window_.padding_share) : 1;
    return {.per_channel = 35.0 * channels_.taps,
            .per_output = 20 + channels_.taps * (7 + 47 * nonzero),
            .per_page = 12.0 + 6 * channels_.taps};
  }

  [[nodiscard]] int64_t excess(std::span<const int8_t> /*weights*/) const override {
    return first_middle_byte << 8;
  }

  void emit_layer_start(Writer& /*code*/) const override {}

  // The weight is in the low bytes of the tables' addresses.
  void emit_channel_start(Writer& code) const override {
    for (int tap = 0; tap < channels_.taps; ++tap) {
      code("ldy #{1} / lda (depthwise_weights),y / eor #$80 / sta {0}_add_low+1 / sta {0}_add_high+1",
           tap_label(tap), tap);
      code("eor #$ff / tax / inx / stx {0}_subtract_low+1 / stx {0}_subtract_high+1", tap_label(tap));
      if (crosses_pages_)
        code("lda #>({}_plane+{}) / sta {}+2", window_.label, window_.taps[tap], tap_label(tap));
    }
  }

  // Each add inherits a carry and each subtraction a borrow, which cancel.
  void emit_sum(Writer& code) const override {
    code("sta math_a / lda #{} / sta math_a+1 / lda #0 / sta horner_high / sec", first_middle_byte);
    for (int tap = 0; tap < channels_.taps; ++tap) {
      const std::string label = tap_label(tap);
      code("{}: ldy {}_plane+{},x / beq :++", label, window_.label, window_.taps[tap]);
      code("lda math_a / {}_add_low: adc signed_squares_low,y / sta math_a", label);
      code(
          "lda math_a+1 / {}_add_high: adc signed_squares_high,y / sta math_a+1 / "
          "bcc :+ / inc horner_high / clc",
          label);
      code(": lda math_a / {}_subtract_low: sbc signed_squares_low,y / sta math_a", label);
      code(
          "lda math_a+1 / {}_subtract_high: sbc signed_squares_high,y / sta math_a+1 / "
          "bcs :+ / dec horner_high / sec / :",
          label);
    }
    code("lda math_a+1 / clc");
  }

  [[nodiscard]] std::string next_page() const override { return window_.label + "_next_page"; }

  void emit_subroutines_and_tables(Writer& code) const override {
    if (!crosses_pages_) return;
    code("{}:", next_page());
    for (int tap = 0; tap < channels_.taps; ++tap) code("inc {}+2", tap_label(tap));
    code("rts");
  }

 private:
  // From here a sum seldom carries into its third byte.
  static constexpr int first_middle_byte = 0x70;

  [[nodiscard]] std::string tap_label(int tap) const { return fmt::format("{}_tap{}", window_.label, tap); }

  const Channels& channels_;
  PlaneWindow window_;
  bool crosses_pages_;
};

}  // namespace

std::unique_ptr<PlaneSum> horner_plane_sum(const Channels& channels, PlaneWindow window) {
  return std::make_unique<HornerSum>(channels, std::move(window));
}

std::unique_ptr<PlaneSum> squares_plane_sum(const Channels& channels, PlaneWindow window,
                                            bool crosses_pages) {
  return std::make_unique<SquaresSum>(channels, std::move(window), crosses_pages);
}

}  // namespace nnc64::kernels::dot

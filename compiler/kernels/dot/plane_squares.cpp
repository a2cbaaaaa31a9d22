// Depthwise sums by quarter squares: w * x = Q(x + w) - Q(x - w). The weight is in the low bytes of the
// tables' addresses, which cannot take -128.

#include <algorithm>

#include "compiler/kernels/dot/plane_sums.h"

namespace nnc64::kernels::dot {
namespace {

// From here a sum seldom carries into its third byte.
constexpr int first_middle_byte = 0x70;

class SquaresSumBase : public PlaneSum {
 public:
  using PlaneSum::PlaneSum;

  [[nodiscard]] int64_t start(int /*channel*/, int64_t constant) const override {
    return constant - (first_middle_byte << 8);
  }

  SumForm emit_sum(Writer& code) const override {
    code("{}_start0: lda #0 / sta math_a / lda #{} / sta math_a+1 / lda #0 / sta sum_high / sec",
         window_.label, first_middle_byte);
    emit_products(code);
    code("lda math_a+1 / clc / {0}_start1: adc #0 / sta math_a+1 / lda sum_high / {0}_start2: adc #0",
         window_.label);
    return SumForm::binary;
  }

 private:
  // Adds them to math_a, math_a+1 and sum_high. The carry is set.
  virtual void emit_products(Writer& code) const = 0;
};

class SquaresSum : public SquaresSumBase {
 public:
  using SquaresSumBase::SquaresSumBase;

  void emit_channel_start(Writer& code, ChannelTables& /*tables*/) const override {
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      code("ldy #{1} / lda (depthwise_weights),y / sta {0}_add_low+1 / sta {0}_add_high+1", tap_label(tap),
           tap);
      code("eor #$ff / tax / inx / stx {0}_subtract_low+1 / stx {0}_subtract_high+1", tap_label(tap));
    }
    PlaneWindow::emit_next_weights(code, window_.tap_count());
    window_.emit_rewind(code, {"tap"});
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    window_.emit_next_page(code, {"tap"});
    window_.emit_weights(code, 0x80);
  }

 private:
  // Each add inherits a carry and each subtraction a borrow, which cancel.
  void emit_products(Writer& code) const override {
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      const std::string label = tap_label(tap);
      code("{}: ldy {}_plane+{},x / beq :++", label, window_.label, window_.taps[tap]);
      code("lda math_a / {}_add_low: adc signed_squares_low,y / sta math_a", label);
      code("lda math_a+1 / {}_add_high: adc signed_squares_high,y / sta math_a+1", label);
      code("bcc :+ / inc sum_high / clc");
      code(": lda math_a / {}_subtract_low: sbc signed_squares_low,y / sta math_a", label);
      code("lda math_a+1 / {}_subtract_high: sbc signed_squares_high,y / sta math_a+1", label);
      code("bcs :+ / dec sum_high / sec / :");
    }
  }

  [[nodiscard]] std::string tap_label(int tap) const { return fmt::format("{}_tap{}", window_.label, tap); }
};

class LoopedSquaresSum : public SquaresSumBase {
 public:
  using SquaresSumBase::SquaresSumBase;

  [[nodiscard]] int workspace_bytes() const override { return 1024; }

  void emit_layer_start(Writer& code) const override {
    window_.emit_first_weights(code);
    code("ldx #<{0}_taps / ldy #>{0}_taps / lda #{1} / jsr window_squares_start", window_.label,
         window_.tap_count());
  }

  void emit_channel_start(Writer& code, ChannelTables& /*tables*/) const override {
    code("lda #>{}_plane / jsr window_squares_channel", window_.label);
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    if (window_.crosses_pages) code("{}_next_page: inc window_squares_window+1 / rts", window_.label);
    code.table(window_.label + "_taps", Bytes(window_.taps.begin(), window_.taps.end()));
    window_.emit_weights(code, 0x80);
  }

 private:
  void emit_products(Writer& code) const override {
    code(".given window_squares_taps = {} / jsr window_squares_sum", window_.tap_count());
  }
};

}  // namespace

std::unique_ptr<PlaneSum> squares_plane_sum(PlaneWindow window) {
  return window.has_weight(INT8_MIN) ? nullptr : std::make_unique<SquaresSum>(std::move(window));
}

std::unique_ptr<PlaneSum> looped_squares_plane_sum(PlaneWindow window) {
  if (window.has_weight(INT8_MIN) || window.tap_count() > 128 || std::ranges::max(window.taps) > 255)
    return nullptr;
  return std::make_unique<LoopedSquaresSum>(std::move(window));
}

}  // namespace nnc64::kernels::dot

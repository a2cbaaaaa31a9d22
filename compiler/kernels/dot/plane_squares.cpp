// Depthwise sums by quarter squares: w * x = Q(x + w) - Q(x - w). The weight is in the low bytes of the
// tables' addresses, which cannot take -128.

#include <algorithm>

#include "compiler/kernels/dot/plane_sums.h"

namespace nnc64::kernels::dot {
namespace {

// Of the code for one tap, which runtime6502/dot/window_squares.s has too.
constexpr int tap_code_bytes = 40;
constexpr int most_tap_cycles = 75;
constexpr int squares_bytes = 1024;

class SquaresSumBase : public PlaneSum {
 public:
  using PlaneSum::PlaneSum;

  [[nodiscard]] int64_t start(int /*channel*/, int64_t constant) const override {
    return constant - 256 * int64_t{first_carries()};
  }

  SumForm emit_sum(Writer& code) const override {
    code("{0}_start2: lda #0 / sta sum_high / {0}_start1: lda #0 / sta math_a+1", window_.label);
    code("lda #{} / sta squares_carries / clc / {}_start0: lda #0", first_carries(), window_.label);
    emit_products(code);
    code("sta math_a / lda math_a+1 / adc squares_carries / sta math_a+1 / lda sum_high / adc #0");
    return SumForm::binary;
  }

 private:
  // This puts the middle byte about halfway, from where it seldom carries.
  [[nodiscard]] int first_carries() const { return std::min(128, 255 - window_.tap_count()); }

  // Adds them to A, math_a+1, sum_high and squares_carries. The carry is clear before and after.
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
  // The high bytes' subtraction inherits a borrow, which is given back unless the low bytes' needs one.
  void emit_products(Writer& code) const override {
    for (int tap = 0; tap < window_.tap_count(); ++tap) {
      const std::string label = tap_label(tap);
      code("{0}: ldy {1}_plane+{2},x / beq {0}_done", label, window_.label, window_.taps[tap]);
      code("{}_add_low: adc signed_squares_low,y / sta math_a / lda math_a+1", label);
      code("{}_add_high: adc signed_squares_high,y / bcc :+ / inc sum_high / clc / :", label);
      code("{}_subtract_high: sbc signed_squares_high,y / bcs :+ / dec sum_high / sec / :", label);
      code("sta math_a+1 / lda math_a / {}_subtract_low: sbc signed_squares_low,y", label);
      code("bcc {0}_done / inc squares_carries / clc / {0}_done:", label);
    }
  }

  [[nodiscard]] std::string tap_label(int tap) const { return fmt::format("{}_tap{}", window_.label, tap); }
};

class StampedSquaresSum : public SquaresSumBase {
 public:
  using SquaresSumBase::SquaresSumBase;

  [[nodiscard]] int workspace_bytes() const override {
    return squares_bytes + tap_code_bytes * window_.tap_count() + 1;
  }

  void emit_layer_start(Writer& code) const override {
    window_.emit_first_weights(code);
    set_word(code, "window_squares_offsets", window_.label + "_taps");
    code("lda #>{}_plane / ldx #{}", window_.label, window_.tap_count());
    emit_call(code, "start");
  }

  void emit_channel_start(Writer& code, ChannelTables& /*tables*/) const override {
    emit_call(code, "channel");
    if (!window_.crosses_pages) return;
    code("lda #>{}_plane", window_.label);
    emit_call(code, "page");
  }

  void emit_subroutines_and_tables(Writer& code) const override {
    if (window_.crosses_pages) {
      code("{}_next_page: lda window_squares_sum+2 / clc / adc #1", window_.label);
      emit_call(code, "page");
      code("rts");
    }
    code.table(window_.label + "_taps", Bytes(window_.taps.begin(), window_.taps.end()));
    window_.emit_weights(code, 0x80);
  }

 private:
  void emit_call(Writer& code, std::string_view routine) const {
    code(".given window_squares_taps = {} / jsr window_squares_{}", window_.tap_count(), routine);
  }

  void emit_products(Writer& code) const override {
    code(".cycles {} / jsr window_squares_sum", most_tap_cycles * window_.tap_count() + 6);
  }
};

}  // namespace

std::unique_ptr<PlaneSum> squares_plane_sum(PlaneWindow window) {
  return window.has_weight(INT8_MIN) ? nullptr : std::make_unique<SquaresSum>(std::move(window));
}

std::unique_ptr<PlaneSum> stamped_squares_plane_sum(PlaneWindow window) {
  if (window.has_weight(INT8_MIN) || window.tap_count() > 128 || std::ranges::max(window.taps) > 255)
    return nullptr;
  return std::make_unique<StampedSquaresSum>(std::move(window));
}

}  // namespace nnc64::kernels::dot

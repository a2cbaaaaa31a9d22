#include "compiler/kernels/dot/short_multiply.h"

#include <algorithm>

namespace nnc64::kernels::dot {

void ShortMultiplyCode::emit_selection(Writer& code, ChannelTables& tables) const {
  emit_multiplier_choice(code, tables);
  if (!all_equal(factors.shifts))
    code("lda {} / sta {}_shift+1", tables.operand("shifts", factors.shifts), label);
  if (!all_equal(factors.fraction_limits)) {
    code("lda {} / sta {}_limit+1", tables.operand("limits", factors.fraction_limits), label);
  }
}

// Each table read of the multiply has a byte of the multiplier as the low byte of its address.
void ShortMultiplyCode::emit_multiplier_choice(Writer& code, ChannelTables& tables) const {
  if (all_equal(factors.fractions)) return;
  code("lda {}", tables.operand("fractions", factors.fractions, 3));
  code("sta {0}_sum0+1 / sta {0}_sum2+1 / sta {0}_sum3+1 / eor #$ff", label);
  code("sta {0}_difference0+1 / sta {0}_difference2+1 / sta {0}_difference3+1", label);
  code("lda {}", tables.operand("fractions", factors.fractions, 2));
  code("sta {0}_sum1+1 / eor #$ff / sta {0}_difference1+1", label);
}

// From the sum in math_a, math_a+1 and A, to its 16-bit form in scaled_high, and in both scaled_low and Y.
void ShortMultiplyCode::emit_normalisation(Writer& code, ChannelTables& tables) const {
  const auto [lowest, highest] = std::ranges::minmax(factors.shifts);
  constexpr std::string_view shift_right = "lsr scaled_top / ror scaled_high / ror a";
  if (lowest == highest && lowest < 0) {
    code("sta math_a+2 / ldy math_a+1 / sty scaled_high / ldy math_a / sty scaled_low");
    for (int64_t bit = 0; bit > lowest; --bit) code("lsr a / ror scaled_high / ror scaled_low");
    return code("tay / bne {}_high / ldy scaled_low", label);
  }
  if (lowest >= 0) {
    code("bne {}_high", label);
  } else {
    code("sta math_a+2 / sta scaled_top");
  }
  code("lda math_a+1 / sta scaled_high / lda math_a");
  if (lowest == highest) {
    for (int64_t bit = 0; bit < lowest; ++bit) code("asl a / rol scaled_high / bcs {}_high", label);
  } else {
    code("{}_shift: ldy {}", label,
         choice == ChannelChoice::selected ? "#0" : tables.operand("shifts", factors.shifts));
    const std::string_view unshifted = lowest < 0 ? "check_top" : "scaled";
    if (lowest <= 0 && highest >= 0) code("beq {}_{}", label, unshifted);
    if (lowest < 0 && highest > 0) code("bmi {}_right", label);
    if (highest > 0) code(": asl a / rol scaled_high / bcs {}_high / dey / bne :-", label);
    if (lowest < 0 && highest > 0) code("beq {}_check_top", label);
    if (lowest < 0)
      code("{0}_right: / {1} / iny / bne {0}_right / {0}_check_top: ldy scaled_top / bne {0}_high", label,
           shift_right);
    code("{}_scaled:", label);
  }
  code("sta scaled_low / tay");
}

// With the scaled sum v = (v1, v0) and the multiplier 1 + (m1, m0) / 65536, the result is
// v + v1 * m1 + high(v1 * m0) + high(v0 * m1) + 1. Each product is a difference of two quarter squares.
void ShortMultiplyCode::emit(Writer& code, ChannelTables& tables, std::string_view near_step) const {
  const auto product = [&](int number, std::string_view half, int fraction_byte) {
    const int factor = byte_of(factors.fractions.front(), fraction_byte);
    const bool varies = !all_equal(factors.fractions);
    if (varies) code("{}_sum{}:", label, number);
    code("lda square_sum_{}+{},y", half, factor);
    if (varies) code("{}_difference{}:", label, number);
    code("sbc square_difference_{}+{},y", half, 255 - factor);
  };
  emit_normalisation(code, tables);
  if (choice == ChannelChoice::in_x) emit_multiplier_choice(code, tables);
  code("sec");
  product(0, "high", 3);
  code("sta partial / ldy scaled_high");
  product(1, "high", 2);
  code("sta partial+1");
  product(2, "low", 3);
  code("sta partial+2");
  product(3, "high", 3);
  code("tay / lda partial / adc partial+1 / bcc :+ / iny / clc / : adc partial+2 / bcc :+ / iny / clc");
  code(": adc scaled_low / sta partial / tya / adc scaled_high / bcc {}_below_256", label);
  code("{0}_high: lda #{1} / jmp {0}_requantized", label, byte_of(clamp.high, 0));
  code("{0}_near_step: / {1} / {0}_below_256:", label, near_step);
  if (clamp.high - clamp.low < 255) code("cmp #{} / bcs {}_high", clamp.high - clamp.low, label);
  if (choice == ChannelChoice::selected || all_equal(factors.fraction_limits)) {
    code("ldy partial / {}_limit: cpy #{}", label, factors.fraction_limits.front());
  } else {
    code("tay / lda partial / cmp {} / tya", tables.operand("limits", factors.fraction_limits));
  }
  code("bcs {}_near_step / adc #{}", label, byte_of(clamp.low, 0));
}

}  // namespace nnc64::kernels::dot

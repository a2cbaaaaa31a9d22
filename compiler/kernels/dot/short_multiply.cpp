#include "compiler/kernels/dot/short_multiply.h"

#include <algorithm>

namespace nnc64::kernels::dot {

void ShortMultiplyCode::emit_selection(Text& code, ChannelTables& tables) const {
  emit_multiplier_choice(code, tables);
  if (!all_equal(factors.shifts))
    code("lda {}\nsta {}_shift+1", tables.operand("shifts", factors.shifts), label);
  if (!all_equal(factors.fraction_limits)) {
    code("lda {}\nsta {}_limit+1", tables.operand("limits", factors.fraction_limits), label);
  }
}

// Each table read of the multiply has a byte of the multiplier as the low byte of its address.
void ShortMultiplyCode::emit_multiplier_choice(Text& code, ChannelTables& tables) const {
  if (all_equal(factors.fractions)) return;
  code("lda {}", tables.operand("fractions", factors.fractions, 3));
  code("sta {0}_sum0+1\nsta {0}_sum2+1\nsta {0}_sum3+1\neor #$ff", label);
  code("sta {0}_difference0+1\nsta {0}_difference2+1\nsta {0}_difference3+1", label);
  code("lda {}", tables.operand("fractions", factors.fractions, 2));
  code("sta {0}_sum1+1\neor #$ff\nsta {0}_difference1+1", label);
}

// From the sum in math_a, math_a+1 and A, to its 16-bit form in scaled_high, and in both scaled_low and Y.
void ShortMultiplyCode::emit_normalisation(Text& code, ChannelTables& tables) const {
  const auto [lowest, highest] = std::ranges::minmax(factors.shifts);
  constexpr std::string_view shift_right = "lsr scaled_top\nror scaled_high\nror a";
  if (lowest == highest && lowest < 0) {
    code("sta math_a+2\nldy math_a+1\nsty scaled_high\nldy math_a\nsty scaled_low");
    for (int64_t bit = 0; bit > lowest; --bit) code("lsr a\nror scaled_high\nror scaled_low");
    return code("tay\nbne {}_high\nldy scaled_low", label);
  }
  if (lowest >= 0) {
    code("bne {}_high", label);
  } else {
    code("sta math_a+2\nsta scaled_top");
  }
  code("lda math_a+1\nsta scaled_high\nlda math_a");
  if (lowest == highest) {
    for (int64_t bit = 0; bit < lowest; ++bit) code("asl a\nrol scaled_high\nbcs {}_high", label);
  } else {
    code("{}_shift:\nldy {}", label,
         choice == ChannelChoice::selected ? "#0" : tables.operand("shifts", factors.shifts));
    const std::string_view unshifted = lowest < 0 ? "check_top" : "scaled";
    if (lowest <= 0 && highest >= 0) code("beq {}_{}", label, unshifted);
    if (lowest < 0 && highest > 0) code("bmi {}_right", label);
    if (highest > 0) code(": asl a\nrol scaled_high\nbcs {}_high\ndey\nbne :-", label);
    if (lowest < 0 && highest > 0) code("beq {}_check_top", label);
    if (lowest < 0)
      code("{0}_right:\n{1}\niny\nbne {0}_right\n{0}_check_top:\nldy scaled_top\nbne {0}_high", label,
           shift_right);
    code("{}_scaled:", label);
  }
  code("sta scaled_low\ntay");
}

// With the scaled sum v = (v1, v0) and the multiplier 1 + (m1, m0) / 65536, the result is
// v + v1 * m1 + high(v1 * m0) + high(v0 * m1) + 1. Each product is a difference of two quarter squares.
void ShortMultiplyCode::emit(Text& code, ChannelTables& tables, std::string_view near_step) const {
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
  code("sta partial\nldy scaled_high");
  product(1, "high", 2);
  code("sta partial+1");
  product(2, "low", 3);
  code("sta partial+2");
  product(3, "high", 3);
  code("tay\nlda partial\nadc partial+1\nbcc :+\niny\nclc\n: adc partial+2\nbcc :+\niny\nclc");
  code(": adc scaled_low\nsta partial\ntya\nadc scaled_high\nbcc {}_below_256", label);
  code("{0}_high:\nlda #{1}\njmp {0}_requantized", label, byte_of(clamp.high, 0));
  code("{0}_near_step:\n{1}\n{0}_below_256:", label, near_step);
  if (clamp.high - clamp.low < 255) code("cmp #{}\nbcs {}_high", clamp.high - clamp.low, label);
  if (choice == ChannelChoice::selected || all_equal(factors.fraction_limits)) {
    code("ldy partial\n{}_limit:\ncpy #{}", label, factors.fraction_limits.front());
  } else {
    code("tay\nlda partial\ncmp {}\ntya", tables.operand("limits", factors.fraction_limits));
  }
  code("bcs {}_near_step\nadc #{}", label, byte_of(clamp.low, 0));
}

}  // namespace nnc64::kernels::dot

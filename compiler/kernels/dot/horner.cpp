#include "compiler/kernels/dot/horner.h"

#include <algorithm>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int weight_bits = 8;

// A digit of the weight's non-adjacent form: -1, 0 or 1.
int digit_of(int weight, int bit) {
  const int half = weight >> 1;
  return ((weight + half) >> bit & 1) - (half >> bit & 1);
}

// Calls visit(tap, digit) for the non-zero digits of one bit, in the order of runtime6502/dot/depthwise.s.
void for_each_digit(std::span<const int8_t> weights, int bit, const auto& visit) {
  for (size_t tap = weights.size(); tap-- > 0;) {
    if (const int digit = digit_of(weights[tap], bit); digit != 0) visit(tap, digit);
  }
}

}  // namespace

int horner_offset_bits(int terms) {
  // No two neighbouring digits are both set, so a term moves the sum by at most 255 * (1 + 1/4 + ...). The
  // carries that it inherits add 2, and the sum's first low byte 255.
  const int reach = terms * 342 + 256;
  int offset_bits = 0;
  for (int bit = 0, offset = horner_first_high_byte << 8; bit < weight_bits - 1; ++bit) {
    offset /= 2;
    if (offset >= reach) continue;
    offset += 0x8000;
    offset_bits |= 1 << bit;
  }
  return offset_bits;
}

int64_t horner_constant(std::span<const int8_t> weights, int offset_bits) {
  int64_t constant = (horner_first_high_byte << 8) + (int64_t{offset_bits} << 16);
  for (int bit = 0; bit < weight_bits; ++bit) {
    int carry = 0;
    for_each_digit(weights, bit, [&](size_t, int digit) {
      constant += int64_t{digit > 0 ? carry : carry - 1} * (1 << bit);
      carry = digit > 0 ? 0 : 1;
    });
  }
  return constant;
}

int horner_digit_count(std::span<const int8_t> weights) {
  int count = 0;
  for (int bit = 0; bit < weight_bits; ++bit) for_each_digit(weights, bit, [&](size_t, int) { ++count; });
  return count;
}

void emit_horner(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                 int64_t constant) {
  const int offset_bits =
      horner_offset_bits(static_cast<int>(std::ssize(weights) - std::ranges::count(weights, 0)));
  const int64_t missing = constant - horner_constant(weights, offset_bits);
  code("lda #{} / sta horner_high / lda #0 / sta math_a / lda #{} / clc", horner_first_high_byte,
       byte_of(missing, 0));
  for (int bit = 0; bit < weight_bits; ++bit) {
    for_each_digit(weights, bit, [&](size_t tap, int digit) {
      if (digit > 0) {
        code("adc {} / bcc :+ / inc horner_high / clc / :", inputs[tap]);
      } else {
        code("sbc {} / bcs :+ / dec horner_high / sec / :", inputs[tap]);
      }
    });
    code("{} horner_high / ror a / ror math_a", (offset_bits >> bit & 1) != 0 ? "sec / ror" : "lsr");
  }
  code("adc #{} / sta math_a+1 / lda horner_high / adc #{}", byte_of(missing, 1), byte_of(missing, 2));
}

}  // namespace nnc64::kernels::dot

#pragma once

// The arithmetic of fixed-point programs, on the host.

#include <cstdint>
#include <limits>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// The low `bytes` bytes of `value`, as a signed number.
constexpr int64_t wrap(int64_t value, int bytes) {
  const int unused_bits = 64 - 8 * bytes;
  return static_cast<int64_t>(static_cast<uint64_t>(value) << unused_bits) >> unused_bits;
}

// Elements lie low byte first.
constexpr int64_t read_element(const uint8_t* bytes, Element element) {
  uint64_t bits = 0;
  for (int i = size_of(element); i-- > 0;) bits = bits << 8 | bytes[i];
  const auto value = static_cast<int64_t>(bits);
  return element == Element::uint8 || element == Element::uint16 ? value : wrap(value, size_of(element));
}

constexpr void write_element(uint8_t* bytes, Element element, int64_t value) {
  for (int i = 0; i < size_of(element); ++i) bytes[i] = static_cast<uint8_t>(value >> (8 * i));
}

// a * b / 2^31, halves upwards. Only the square of the lowest int32 saturates.
constexpr int32_t high_multiply(int32_t a, int32_t b) {
  const int64_t rounded = (int64_t{a} * b + (int64_t{1} << 30)) >> 31;
  constexpr int32_t highest = std::numeric_limits<int32_t>::max();
  return rounded > highest ? highest : static_cast<int32_t>(rounded);
}

// value / 2^bits, halves away from zero.
constexpr int32_t rounding_shift(int32_t value, int bits) {
  if (bits == 0) return value;
  return static_cast<int32_t>((value + (int64_t{1} << (bits - 1)) - (value < 0 ? 1 : 0)) >> bits);
}

// TFLM's MultiplyByQuantizedMultiplier. It rounds twice, and a left shift wraps.
constexpr int32_t requantize(int32_t value, Multiplier multiplier) {
  if (multiplier.shift > 0) {
    const auto shifted = static_cast<int32_t>(static_cast<uint64_t>(value) << multiplier.shift);
    return high_multiply(shifted, multiplier.mantissa);
  }
  return rounding_shift(high_multiply(value, multiplier.mantissa), -multiplier.shift);
}

// What a Dot or a Depthwise stores for `channel`.
int8_t requantize(int32_t sum, const Requantization& requantization, int channel);

// The result of a node that is neither a constant, a load nor a reduction. `wrap` takes its count of
// bytes as b. Throws if the operands break the operation's conditions, or the result passes 64 bits.
int64_t apply(Node::Op op, int64_t a, int64_t b = 0, int64_t c = 0);

const char* name_of(Node::Op op);

}  // namespace nnc64::fixed

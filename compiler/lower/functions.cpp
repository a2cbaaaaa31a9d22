#include "compiler/lower/functions.h"

#include <array>
#include <cmath>

#include "compiler/graph/sigmoid_table.h"

namespace nnc64::lower {
namespace {

Value saturate(const Value& value) { return clamp(value, INT32_MIN, INT32_MAX); }

// The sigmoid table at a place with `fraction_bits`. Its rise within the segment is slope * fraction.
struct Segment {
  Value base;
  Value slope_low;
  Value slope_high;  // 0, 1 or 2
  Value fraction;

  // slope * (fraction's low byte) + addend, over 256. It takes one product of bytes.
  [[nodiscard]] Value rise_of_low_byte(int addend) const {
    const Value byte = fraction & 255;
    return ((slope_low * byte + addend) >> 8) +
           if_negative(slope_high - 1, 0, if_negative(slope_high - 2, byte, byte << 1));
  }
};

Segment find_segment(Lowering& lowering, const Value& argument, int64_t factor, int fraction_bits) {
  static const Numbers bases(graph::sigmoid_table.begin(), graph::sigmoid_table.end() - 1);
  const auto slope_bytes = [](int shift) {
    Numbers bytes;
    for (size_t i = 0; i < bases.size(); ++i)
      bytes.push_back((graph::sigmoid_table[i + 1] - bases[i]) >> shift & 255);
    return bytes;
  };
  static const Numbers slopes_low = slope_bytes(0);
  static const Numbers slopes_high = slope_bytes(8);
  // The end of the last segment gives what TFLM gives for everything past the table.
  const Value magnitude = within(if_negative(argument, -argument, argument), 0, int64_t{1} << 31);
  const Value place = minimum(magnitude * factor, (std::ssize(bases) << fraction_bits) - 1);
  const Value index = place >> fraction_bits;
  return {lowering.look_up("sigmoid", bases, index),
          lowering.look_up("sigmoid slopes, low", slopes_low, index),
          lowering.look_up("sigmoid slopes, high", slopes_high, index), place & ((1 << fraction_bits) - 1)};
}

// Newton's method for a reciprocal, with 29 fraction bits. From the line 48/17 - 32/17 x, the error starts
// below 1/17 and is squared each round.
constexpr int64_t newton_one = 1 << 29;
constexpr std::array<int64_t, 3> largest_errors{newton_one / 16, newton_one / 256, newton_one / 32768};

Value near_one(const Value& estimate) { return within(estimate, newton_one / 2, 3 * newton_one); }
Value first_reciprocal(const Value& x) { return 1515870810 + high_multiply(x, -1010580540); }
Value final_reciprocal(const Value& estimate) { return minimum(near_one(estimate) << 1, INT32_MAX); }

Value better_reciprocal(const Value& x, const Value& estimate, int64_t largest_error) {
  const Value error =
      within(newton_one - high_multiply(x, near_one(estimate)), -largest_error, largest_error);
  return near_one(estimate) + (high_multiply(near_one(estimate), error) << 2);
}

}  // namespace

Value logistic_16(Lowering& lowering, const Value& argument, int64_t factor) {
  const Segment at = find_segment(lowering, argument, factor, 9);
  const Value rise =
      at.rise_of_low_byte(0) + if_negative((at.fraction >> 8) - 1, 0, at.slope_low + (at.slope_high << 8));
  const Value upper = within(at.base + (rise >> 1) + 1, 32768, 65535) >> 1;
  return if_negative(argument, 32768 - upper, upper);
}

Value tanh_16(Lowering& lowering, const Value& argument, int64_t factor) {
  const Segment at = find_segment(lowering, argument, factor, 8);
  const Value upper = within(at.base + at.rise_of_low_byte(128) - 32768, 0, 32767);
  return if_negative(argument, -upper, upper);
}

Value rescaled(Sigmoid16 function, Lowering& lowering, const Value& argument, int64_t factor, int shift) {
  for (; shift > 0 && factor % 2 == 0; --shift) factor /= 2;
  if (shift <= 0) return function(lowering, argument, factor << -shift);
  return function(lowering, (argument * factor + (int64_t{1} << (shift - 1))) >> shift, 1);
}

Value reciprocal(const Value& x) {
  Value estimate = first_reciprocal(x);
  for (const int64_t error : largest_errors) estimate = better_reciprocal(x, estimate, error);
  return final_reciprocal(estimate);
}

Value reciprocal_by_loop(Lowering& lowering, const Value& x, int count) {
  const Access estimate = lowering.temporary("estimate", Element::int32, {count});
  lowering.map({count}, estimate, first_reciprocal(x));
  lowering.repeat(largest_errors.size(), [&] {
    lowering.map({count}, estimate, better_reciprocal(x, load(estimate), largest_errors[0]));
  });
  return final_reciprocal(load(estimate));
}

// An even shift brings x between 2^27 and 2^29.
InverseRoot::InverseRoot(const Value& x) : past_one_(x - 2) {
  const Value safe = maximum(x, 2);
  const Value pairs = within((leading_zeros(safe) - 1) >> 1, 0, 14) - 1;
  const Value scaled = if_negative(pairs, safe >> 2, safe << (maximum(pairs, 0) << 1));
  half_scaled_ = rounding_shift(within(scaled, 1 << 27, 1 << 29) >> 1, 1);
  right_shift_ = 11 - pairs;
}

Value InverseRoot::refine(const Value& estimate) const {
  constexpr int64_t three_halves = 3 << 27;
  const Value cube = saturate(high_multiply(high_multiply(estimate, estimate), estimate) << 6);
  return saturate((high_multiply(three_halves, estimate) - high_multiply(half_scaled_, cube)) << 3);
}

Value InverseRoot::mantissa(const Value& estimate) const {
  constexpr int64_t half_root_two = 1518500250;
  const Value root = high_multiply(estimate, half_root_two) << maximum(-right_shift_, 0);
  return if_negative(past_one_, INT32_MAX, within(root, 0, INT32_MAX));
}

Value InverseRoot::shift() const { return if_negative(past_one_, 0, minimum(-right_shift_, 0)); }

Log2 rounded_log2(float scale) {
  const float real = std::log(scale) * (1.0F / std::log(2.0F));
  const float whole = std::round(real);
  return {static_cast<int>(whole), std::abs(real - whole) < 1e-3F};
}

}  // namespace nnc64::lower

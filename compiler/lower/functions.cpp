#include "compiler/lower/functions.h"

#include <cmath>

#include "compiler/graph/sigmoid_table.h"

namespace nnc64::lower {
namespace {

Value saturate(const Value& value) { return clamp(value, INT32_MIN, INT32_MAX); }

// The sigmoid table's entry below |argument| / 2^bits, and its slope times what is left of the argument.
struct Interpolation {
  Value base;
  Value rise;
};

Interpolation interpolate_sigmoid(Lowering& lowering, const Value& argument, int bits) {
  static const Numbers bases(graph::sigmoid_table.begin(), graph::sigmoid_table.end() - 1);
  static const Numbers slopes = [] {
    Numbers differences;
    for (size_t i = 0; i < bases.size(); ++i) differences.push_back(graph::sigmoid_table[i + 1] - bases[i]);
    return differences;
  }();
  // The end of the last segment gives what TFLM gives for everything past the table.
  const Value magnitude = within(if_negative(argument, -argument, argument), 0, int64_t{1} << 31);
  const Value place = minimum(magnitude, (std::ssize(bases) << bits) - 1);
  const Value segment = place >> bits;
  return {lowering.look_up("sigmoid", bases, segment),
          lowering.look_up("sigmoid slopes", slopes, segment) * (place & ((1 << bits) - 1))};
}

}  // namespace

Value logistic_16(Lowering& lowering, const Value& argument) {
  const Interpolation at = interpolate_sigmoid(lowering, argument, 9);
  const Value upper = within(at.base + (at.rise >> 9) + 1, 32768, 65535) >> 1;
  return if_negative(argument, 32768 - upper, upper);
}

Value tanh_16(Lowering& lowering, const Value& argument) {
  const Interpolation at = interpolate_sigmoid(lowering, argument, 8);
  const Value upper = within(at.base + ((at.rise + 128) >> 8) - 32768, 0, 32767);
  return if_negative(argument, -upper, upper);
}

// Newton's method from the line 48/17 - 32/17 x, with 29 fraction bits. The error starts below 1/17 and
// is squared each round.
Value reciprocal(const Value& x) {
  constexpr int64_t one = 1 << 29;
  Value estimate = 1515870810 + high_multiply(x, -1010580540);
  for (const int64_t largest_error : {one / 16, one / 256, one / 32768}) {
    estimate = within(estimate, one / 2, 3 * one);
    const Value error = within(one - high_multiply(x, estimate), -largest_error, largest_error);
    estimate = estimate + (high_multiply(estimate, error) << 2);
  }
  return minimum(within(estimate, one / 2, 3 * one) << 1, INT32_MAX);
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

#include "compiler/lower/functions.h"

#include <array>
#include <cmath>
#include <functional>

#include "compiler/graph/sigmoid_table.h"

namespace nnc64::lower {
namespace {

constexpr int seldom = 16;  // as a chance in 256

Value saturate(const Value& value) { return clamp(value, INT32_MIN, INT32_MAX); }

// TFLM's 255 straight segments of 65536 * logistic(x), for x >= 0. A place's high byte is its segment, and
// its low byte the fraction of that.
class Segments {
 public:
  static constexpr int count = graph::sigmoid_table.size() - 1;

  Segments(Lowering& lowering, const Value& place)
      : lowering_(lowering), index_(place >> 8), fraction_(place & 255) {}

  // The segment's first sample + start + add_to_rise(slope * fraction) / 256.
  [[nodiscard]] Value interpolate(int start, const std::function<Value(const Value&)>& add_to_rise) const {
    const Value rise =
        add_to_rise(entry("sigmoid slopes", [](int at) { return slope(at) & 255; }) * fraction_);
    const Value height =
        entry("sigmoid", [&](int at) { return graph::sigmoid_table[at] + start; }) + (rise >> 8);
    // The slope's high byte, which falls from 2 to 0, needs no multiplication.
    static const int steep = first_below(256);
    static const int steepest = first_below(512);
    const Value steeper = height + fraction_;
    return if_negative(index_ - steep, if_negative(index_ - steepest, steeper + fraction_, steeper), height);
  }

  [[nodiscard]] Value half_slope() const {
    return entry("half slopes", [](int at) { return slope(at) / 2; });
  }

 private:
  static int slope(int at) { return graph::sigmoid_table[at + 1] - graph::sigmoid_table[at]; }

  static int first_below(int bound) {
    int at = 0;
    while (slope(at) >= bound) ++at;
    return at;
  }

  [[nodiscard]] Value entry(const char* name, const std::function<int(int)>& value) const {
    if (index_.is_constant()) return value(static_cast<int>(index_.constant()));
    Numbers values;
    for (int at = 0; at < count; ++at) values.push_back(value(at));
    return lowering_.look_up_bytes(name, values, index_);
  }

  Lowering& lowering_;
  Value index_;
  Value fraction_;
};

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

SigmoidArgument SigmoidArgument::of(const Value& x, int64_t factor, int shift) {
  for (; shift > 0 && factor % 2 == 0; --shift) factor /= 2;
  if (shift <= 0) return {x, magnitude_of(x), factor << -shift};
  return of((x * factor + (int64_t{1} << (shift - 1))) >> shift, 1);
}

// TFLM's place has nine fraction bits. The ninth adds half a slope, whose own lost bit is below the rounding.
Value logistic_16(Lowering& lowering, const SigmoidArgument& x, int left_shift) {
  const int64_t past_table = (Segments::count * 512 + x.factor - 1) / x.factor;
  const Value magnitude = within(x.magnitude, 0, past_table - 1);
  const Segments at(lowering, magnitude * (x.factor / 2) + (magnitude >> 1) * (x.factor % 2));
  const auto with_ninth_bit = [&](const Value& rise) {
    return x.factor % 2 == 0 ? rise : if_negative((magnitude & 1) - 1, rise, rise + at.half_slope());
  };
  const Value height = within(at.interpolate(1, with_ninth_bit), 32768, 65535);
  const Value upper = if_negative(x.magnitude - past_table, left_shift == 0 ? height >> 1 : height & 0xfffe,
                                  INT16_MAX << left_shift, seldom);
  return within(if_negative(x.sign, (32768 << left_shift) - upper, upper), 0, INT16_MAX << left_shift);
}

Value tanh_magnitude(Lowering& lowering, const SigmoidArgument& x) {
  const int64_t past_table = (Segments::count * 256 + x.factor - 1) / x.factor;
  const Segments at(lowering, within(x.magnitude, 0, past_table - 1) * x.factor);
  const Value height = at.interpolate(-32768, [](const Value& rise) { return rise + 128; });
  return if_negative(x.magnitude - past_table, within(height, 0, INT16_MAX), INT16_MAX, seldom);
}

Value tanh_16(Lowering& lowering, const SigmoidArgument& x) {
  const Value magnitude = tanh_magnitude(lowering, x);
  return if_negative(x.sign, -magnitude, magnitude);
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

Value InverseRoot::refine(const Value& half_scaled, const Value& estimate) {
  const Value cube = saturate(high_multiply(high_multiply(estimate, estimate), estimate) << 6);
  // The high product with 1.5 or with the first cube, 1, is a rounded shift.
  const Value excess = cube.is(first_estimate) ? (half_scaled + 4) >> 3 : high_multiply(half_scaled, cube);
  return saturate((((estimate * 3 + 8) >> 4) - excess) << 3);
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

// SOFTMAX and L2_NORMALIZATION: a few maps that run once a row, and one that runs for each element.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/fixed/arithmetic.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rows.h"
#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

// The sum of a row's exponentials has 19 fraction bits, and each exponential 31.
constexpr int sum_shift = 12;

// exp(-beta * distance) for each distance below a row's largest element, until it adds nothing to a sum.
Numbers exponentials(const Tensor& input, float beta) {
  constexpr int fraction_bits = 26;
  const Multiplier multiplier = to_multiplier(
      std::min(static_cast<double>(beta) * input.scale() * (1 << fraction_bits), INT32_MAX - 1.0));
  const int64_t radius = (int64_t{31} << fraction_bits) >> std::max(multiplier.shift, 0);
  Numbers table;
  for (int distance = 0; distance <= std::min<int64_t>(radius, UINT8_MAX); ++distance) {
    const auto argument = gemmlowp::FixedPoint<int32_t, 5>::FromRaw(fixed::requantize(-distance, multiplier));
    table.push_back(exp_on_negative_values(argument).raw());
  }
  while (fixed::rounding_shift(static_cast<int32_t>(table.back()), sum_shift) == 0) table.pop_back();
  return table;
}

// int8 softmax. A row's sum, which has `zeros_` leading zeros, is shifted up into `normalised_`.
class Softmax {
 public:
  Softmax(Lowering& lowering, const Operator& op)
      : lowering_(lowering),
        type_(lowering.graph.output(op).type),
        half_step_bits_(30 - 8 * size_of(type_)),
        table_(exponentials(lowering.graph.input(op), op.options.beta)),
        rows_(lowering, op) {}

  void lower() {
    const Value largest = rows_.keep("largest", Element::int8, maximum_over(rows_.element));
    distance_ = within(largest - rows_.element, 0, 255);
    add_up();

    // An exponential below half a step of the output rounds to nothing, whatever the sum.
    int64_t visible = std::ssize(table_);
    while (table_[visible - 1] >> half_step_bits_ == 0) --visible;
    const Value steps = lowering_.goal == Goal::size ? steps_by_loop(exponential(visible))
                        : type_ == Type::int8
                            ? steps_by_estimate(exponential(visible))
                            : exact_steps(exponential(visible), keep(reciprocal(normalised_)));
    rows_.store(if_negative(distance_ - visible, minimum(steps, highest(type_) - lowest(type_)), 0) +
                lowest(type_));
  }

 private:
  [[nodiscard]] Value exponential(int64_t entries) const {
    return lowering_.look_up("exponentials", table_, within(distance_, 0, entries - 1));
  }

  [[nodiscard]] Value keep(const Value& value) const {
    return within(rows_.keep("scale", Element::int32, value), 0, INT32_MAX);
  }

  void add_up() {
    constexpr int64_t one = 1 << (31 - sum_shift);
    const int64_t entries = std::ssize(table_);
    const Value term =
        if_negative(distance_ - entries, (exponential(entries) + (1 << (sum_shift - 1))) >> sum_shift, 0);
    const int64_t largest_sum = std::min<int64_t>(one * rows_.length, INT32_MAX);
    const Value sum =
        within(rows_.keep("sum", Element::int32, minimum(sum_over(term), INT32_MAX)), one, largest_sum);
    const Value zeros = rows_.keep("headroom", Element::uint8, leading_zeros(sum));
    zeros_ = within(zeros, std::countl_zero(static_cast<uint32_t>(largest_sum)), sum_shift);
    normalised_ = within(sum << (zeros_ - 1), 1 << 30, INT32_MAX);
  }

  [[nodiscard]] Value exact_steps(const Value& exponential, const Value& inverse) const {
    return ((high_multiply(inverse, exponential) >> half_step_bits_ >> (sum_shift - zeros_)) + 1) >> 1;
  }

  Value steps_by_loop(const Value& exponential) {
    const Value x = within(keep(normalised_), 1 << 30, INT32_MAX);
    return exact_steps(exponential, reciprocal_by_loop(lowering_, x, rows_.count));
  }

  // 2^31 / x for x from 2^15 up to 2^16, by straight lines: less than 1 too low or 2 too high.
  [[nodiscard]] Value rough_inverse(const Value& x) const {
    Numbers inverses;
    for (int at = 1 << 15; at <= 1 << 16; at += 256) inverses.push_back(INT32_MAX / at);
    const Access table = lowering_.table("inverses", inverses);
    const Value here = load(table, (x >> 8) - 128);
    return here - ((within(here - load(moved(table, 1), (x >> 8) - 128), 0, 511) * (x & 255)) >> 8);
  }

  // A 16-bit product gives the result in 256ths of a step. Cutting the sum adds at most 2, the inverse is
  // off as it says, and cutting the exponential and the product each take off at most 1. Only when that
  // leaves the rounding in doubt are TFLM's seven long multiplications needed.
  Value steps_by_estimate(const Value& exponential) {
    constexpr int margin = 5;
    const Value inverse = rows_.keep("rough inverse", Element::uint16, rough_inverse(normalised_ >> 15));
    const Value fine = (((exponential >> 15) * inverse) >> 16 >> (sum_shift - zeros_)) + 128 + margin;
    return if_negative((fine & 255) - 2 * margin, exact_steps(exponential, reciprocal(normalised_)),
                       fine >> 8, 256 - 2 * margin);
  }

  Lowering& lowering_;
  Type type_;
  int half_step_bits_;
  Numbers table_;
  Rows rows_;
  Value distance_ = 0;  // of an element below its row's largest
  Value zeros_ = 0;
  Value normalised_ = 0;
};

// TFLM's table of a function over an int16 argument: 513 samples, each moved by half the error in the
// middle of its segment. All of it is float arithmetic, whose every rounding matters.
template <typename Function>
Numbers sample(float argument_span, int zero_point, const Function& function) {
  constexpr int segments = 512;
  const float scale = argument_span / 65535;
  const float first = scale * static_cast<float>(INT16_MIN - zero_point);
  const float last = scale * static_cast<float>(INT16_MAX - zero_point);
  const float step = (last - first) / segments;
  const float output_scale = 2.0F / 65535;
  const float gain = 65536 / (output_scale * INT16_MAX - output_scale * INT16_MIN);
  const auto entry = [](float value) {
    return static_cast<int64_t>(std::clamp<float>(value, INT16_MIN, INT16_MAX));
  };

  Numbers table;
  for (int segment = 0; segment < segments; ++segment) {
    const float start = first + static_cast<float>(segment) * step;
    const float here = std::round(function(start) * gain);
    const float next = function(first + static_cast<float>(segment + 1) * step) * gain;
    const float error = std::round((next + here) / 2) - std::round(function(start + step / 2) * gain);
    table.push_back(entry(here - std::round(error / 2)));
  }
  table.push_back(entry(std::round(function(last) * gain)));
  return table;
}

// `place` is the table's argument plus 32768.
Value interpolate(Lowering& lowering, const char* name, const Numbers& table, const Value& place) {
  int64_t steepest = 0;
  for (size_t i = 1; i < table.size(); ++i) steepest = std::max(steepest, std::abs(table[i] - table[i - 1]));
  const Access samples = lowering.table(name, table);
  const Value base = load(samples, place >> 7);
  const Value slope = within(load(moved(samples, 1), place >> 7) - base, -steepest, steepest);
  return within(base + ((slope * (place & 127) + 64) >> 7), 0, INT16_MAX);
}

void softmax_16(Lowering& lowering, const Operator& op) {
  static const Numbers exp_table = sample(10, INT16_MAX, [](float x) { return std::exp(x); });
  static const Numbers inverse_table = sample(1, INT16_MIN, [](float x) { return 1 / (1 + x); });
  const Multiplier multiplier =
      to_multiplier(static_cast<double>(lowering.graph.input(op).scale()) * op.options.beta / (10.0 / 65535));
  const Rows rows(lowering, op);
  const Value below =
      within(rows.element - rows.keep("largest", Element::int16, maximum_over(rows.element)), -65535, 0);
  rows.store(interpolate(lowering, "exponentials", exp_table,
                         clamp(requantize(below, multiplier) + 65535, 0, 65535)));

  const Value exponential = within(load(rows.output), 0, INT16_MAX);
  const Value sum =
      within(rows.keep("sum", Element::int32, clamp(sum_over(exponential), 1, INT32_MAX)), 1, INT32_MAX);
  const Value zeros = within(rows.keep("headroom", Element::uint8, leading_zeros(sum)), 1, 31);
  const Value fraction = ((within(sum << (zeros - 1), 1 << 30, INT32_MAX) >> 13) + 1) >> 1;
  const Value scale =
      rows.keep("reciprocal", Element::uint16,
                interpolate(lowering, "inverses", inverse_table, minimum(fraction - 65536, 65535)));
  rows.store(minimum((((exponential * scale) >> maximum(30 - zeros, 0)) + 1) >> 1, INT16_MAX));
}

}  // namespace

void lower_softmax(Lowering& lowering, const Operator& op) {
  if (lowering.graph.input(op).type == Type::int8) {
    Softmax(lowering, op).lower();
  } else {
    softmax_16(lowering, op);
  }
}

void lower_l2_normalization(Lowering& lowering, const Operator& op) {
  const Rows rows(lowering, op);
  const Value element = rows.element - lowering.graph.input(op).zero_point();
  const Value squares =
      rows.keep("sum of squares", Element::int32, minimum(sum_over(element * element), INT32_MAX));
  const InverseRoot root(squares);
  const Access estimate = lowering.temporary("inverse root", Element::int32, {rows.count});
  lowering.map({rows.count}, estimate, InverseRoot::first_estimate);
  lowering.repeat(InverseRoot::refinements,
                  [&] { lowering.map({rows.count}, estimate, root.refine(load(estimate))); });
  const Value mantissa =
      within(rows.keep("multiplier", Element::int32, root.mantissa(load(estimate))), 0, INT32_MAX);
  const Value shift = within(rows.keep("shift", Element::int8, root.shift() + 7), -5, 7);
  rows.store(clamp(requantize(element, mantissa, shift), INT8_MIN, INT8_MAX));
}

}  // namespace nnc64::lower

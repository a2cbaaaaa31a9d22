// SOFTMAX: a few maps that run once a row, and one that runs for each element.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/fixed/arithmetic.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rows.h"
#include "compiler/lower/scaling.h"
#include "compiler/lower/softmax_division.h"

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

constexpr int64_t least_sum = 1 << (31 - sum_shift);

// Shifts a sum that has `zeros` leading zeros up to 2^30 or more.
Value normalised(const Value& sum, const Value& zeros) {
  return within(sum << (zeros - 1), 1 << 30, INT32_MAX);
}

// Softmax of int8.
class Softmax {
 public:
  Softmax(Lowering& lowering, const Operator& op)
      : lowering_(lowering),
        type_(lowering.graph.output(op).type),
        half_step_bits_(30 - 8 * size_of(type_)),
        table_(exponentials(lowering.graph.input(op), op.options.beta)),
        rows_(lowering, op),
        largest_sum_(std::min<int64_t>(least_sum * rows_.length, INT32_MAX)) {}

  void lower() {
    const Value largest = rows_.keep("largest", Element::int8, maximum_over(rows_.element));
    distance_ = within(largest - rows_.element, 0, 255);
    add_up();

    // An exponential below half a step of the output rounds to nothing, whatever the sum.
    while (table_.back() >> half_step_bits_ == 0) table_.pop_back();
    const auto steps_of_tflm = [&](int64_t exponential, int64_t sum) {
      const Value zeros = fixed::leading_zeros(sum);
      return steps_of(exponential, reciprocal(normalised(sum, zeros)), zeros).constant();
    };
    const std::optional<SoftmaxDivision> division =
        type_ == Type::int8 ? find_softmax_division(table_, largest_sum_, steps_of_tflm) : std::nullopt;
    const Value steps = division ? steps_by_division(*division) : steps_by_reciprocal();
    rows_.store(if_negative(distance_ - std::ssize(table_), steps, 0, 64) + lowest(type_));
  }

 private:
  [[nodiscard]] Value entry(const char* name, const Numbers& table) const {
    return lowering_.look_up_bytes(name, table, within(distance_, 0, std::ssize(table) - 1));
  }

  void add_up() {
    Numbers terms;
    for (const int64_t exponential : table_)
      terms.push_back(fixed::rounding_shift(static_cast<int32_t>(exponential), sum_shift));
    terms.resize(lowering_.goal == Goal::speed && rows_.count * rows_.length >= 256
                     ? 256
                     : std::min<size_t>(terms.size() + 1, 256));
    const Value term = lowering_.look_up_bytes("terms", terms, minimum(distance_, std::ssize(terms) - 1));
    sum_ = within(rows_.keep("sum", Element::int32, minimum(sum_over(term), INT32_MAX)), least_sum,
                  largest_sum_);
  }

  // TFLM's output, less the lowest.
  [[nodiscard]] Value steps_of(const Value& exponential, const Value& inverse, const Value& zeros) const {
    const Value half_steps = high_multiply(inverse, exponential) >> half_step_bits_ >> (sum_shift - zeros);
    return minimum((half_steps + 1) >> 1, highest(type_) - lowest(type_));
  }

  Value steps_by_reciprocal() {
    const Value zeros = within(rows_.keep("headroom", Element::uint8, leading_zeros(sum_)),
                               std::countl_zero(static_cast<uint32_t>(largest_sum_)), sum_shift);
    const Value x = within(rows_.keep("scale", Element::int32, normalised(sum_, zeros)), 1 << 30, INT32_MAX);
    return steps_of(entry("exponentials", table_), reciprocal_by_loop(lowering_, x, rows_.count), zeros);
  }

  Value steps_by_division(const SoftmaxDivision& division) {
    const Value numerator = entry("numerators", division.numerators);
    const Value sum = minimum(sum_, 1 << 29);  // from there on every output is the lowest
    const Value nudge = lowering_.look_up("nudges", division.nudges, sum & (std::ssize(division.nudges) - 1));
    const Value half = within(rows_.keep("nudged sum", Element::int32, sum - nudge), 0, largest_sum_);
    const int64_t largest_divisor = 2 * std::min<int64_t>(largest_sum_, 1 << 29);
    const Value divisor = sum << 1;
    const Value dividend = minimum(numerator + half, (divisor << 8) - 1);
    const auto quotient = [&](int64_t most) {
      return within(dividend / within(divisor, 2 * least_sum, most), 0, 255);
    };
    constexpr int64_t largest_short_divisor = 1 << 23;
    if (largest_divisor <= 2 * largest_short_divisor || lowering_.goal == Goal::size)
      return quotient(largest_divisor);
    // In a long row most outputs are the lowest, and the sum is seldom as large as it might be.
    return if_negative((numerator >> 16) - ((sum - SoftmaxDivision::largest_nudge) >> 16), 0,
                       if_negative(divisor - largest_short_divisor, quotient(largest_short_divisor),
                                   quotient(largest_divisor), 16),
                       128);
  }

  Lowering& lowering_;
  Type type_;
  int half_step_bits_;
  Numbers table_;
  Rows rows_;
  int64_t largest_sum_;
  Value distance_ = 0;  // of an element below its row's largest
  Value sum_ = 0;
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
  const Value fraction = ((normalised(sum, zeros) >> 13) + 1) >> 1;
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

}  // namespace nnc64::lower

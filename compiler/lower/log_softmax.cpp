// LOG_SOFTMAX of int8.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <algorithm>
#include <cmath>

#include "compiler/fixed/arithmetic.h"
#include "compiler/graph/constants.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rows.h"
#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

// TFLM's logarithm of a row's sum, from 19 fraction bits to 26. It brings the sum to between 2^-1/2 and 1 by
// a power of the root of two, and takes a rational function of what is left.
Value logarithm(Lowering& lowering, const Rows& rows, const Value& sum) {
  namespace constant = graph::logarithm;
  const auto keep = [&](const char* name, const Value& value) {
    return rows.keep(name, Element::int32, value);
  };
  const auto raised = [](const Value& x, const Value& bits) { return minimum(x << bits, INT32_MAX); };
  const auto headroom_of = [&](const Value& x) {
    return within(rows.keep("headroom", Element::uint8, leading_zeros(x) - 1), 0, 12);
  };
  const Value even = headroom_of(sum);
  const Value odd = headroom_of(high_multiply(sum, constant::root_half));
  const Value r = keep("fraction", minimum(raised(high_multiply(raised(sum, even), constant::root_half), 1),
                                           raised(sum, odd)));
  const Value quarters = maximum(45 - (even << 2), 47 - (odd << 2));

  const Value q = within((r - constant::fourth_root_half) << 1, INT32_MIN, INT32_MAX);
  const Value square = keep("square", high_multiply(q, q));
  const Value bracket =
      wrap(q + constant::denominator_base + high_multiply(square, constant::denominator_square), 4);
  const Value excess = high_multiply((r + constant::fourth_root_half + 1) >> 1, bracket) +
                       high_multiply(q, constant::denominator_linear);
  const Value denominator =
      within(keep("denominator", (excess + (int64_t{1} << 31)) >> 1), 1 << 30, INT32_MAX);
  const Value inverse = reciprocal_by_loop(lowering, denominator, rows.count);
  const Value numerator =
      wrap(high_multiply(q, r) + high_multiply(high_multiply(q, square), constant::numerator_cubic), 4);
  return keep(
      "logarithm",
      (high_multiply(quarters << 23, constant::of_two) + high_multiply(rounding_shift(numerator, 6), inverse))
          << 1);
}

}  // namespace

void lower_log_softmax(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  if (input.type == Type::float32) return lower_float_log_softmax(lowering, op);
  const Multiplier to_real = to_multiplier(std::ldexp(double{input.scale()}, 26));
  const Multiplier to_steps = to_multiplier(std::ldexp(1.0 / to_real.mantissa, 31 - to_real.shift));
  const int64_t radius = std::min<int64_t>(int64_t{31} << 26 >> to_real.shift, UINT8_MAX);
  Numbers differences;
  Numbers terms;
  for (int distance = 0; distance <= radius; ++distance) {
    const int32_t difference = fixed::requantize(-distance, to_real);
    differences.push_back(difference);
    terms.push_back(fixed::rounding_shift(
        exp_on_negative_values(gemmlowp::FixedPoint<int32_t, 5>::FromRaw(difference)).raw(), 12));
  }
  terms.push_back(0);

  const Rows rows(lowering, op);
  const Value distance =
      within(rows.keep("largest", Element::int8, maximum_over(rows.element)) - rows.element, 0, UINT8_MAX);
  const Value term = lowering.look_up("exponentials", terms, minimum(distance, radius + 1));
  const Value sum = within(rows.keep("sum", Element::int32, sum_over(term)), 1 << 19, INT32_MAX);
  const Value log_sum = logarithm(lowering, rows, sum);
  const Value too_far = rows.keep("too far", Element::int16,
                                  minimum(-requantize(wrap(log_sum + INT32_MIN, 4), to_steps), radius + 1));
  const Value result = lowering.look_up("differences", differences, minimum(distance, radius)) - log_sum;
  rows.store(if_negative(distance - too_far,
                         clamp(rounding_shift(wrap(result, 4), 22) + INT8_MAX, INT8_MIN, INT8_MAX),
                         INT8_MIN));
}

}  // namespace nnc64::lower

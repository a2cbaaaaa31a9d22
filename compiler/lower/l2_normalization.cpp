// L2_NORMALIZATION: a few maps that run once a row, and one that runs for each element.

#include <algorithm>

#include "compiler/lower/estimates.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rows.h"

namespace nnc64::lower {

void lower_l2_normalization(Lowering& lowering, const Operator& op) {
  const Rows rows(lowering, op);
  const int zero_point = lowering.graph.input(op).zero_point();
  const Value element = rows.element - zero_point;
  Numbers table;
  for (int64_t x = INT8_MIN; x <= INT8_MAX; ++x) table.push_back((x - zero_point) * (x - zero_point));
  const Value square = lowering.goal == Goal::speed
                           ? lowering.look_up_bytes("squares", table, rows.element + 128)
                           : element * element;
  const Value squares = rows.keep("sum of squares", Element::int32, minimum(sum_over(square), INT32_MAX));
  const InverseRoot root(
      within(squares, 0, std::min<int64_t>(rows.length * std::ranges::max(table), INT32_MAX)));
  const Access estimate = lowering.temporary("inverse root", Element::int32, {rows.count});
  const Value half = within(rows.keep("half", Element::int32, root.half_scaled()), 1 << 25, 1 << 27);
  const Value previous =
      within(load(estimate), InverseRoot::first_estimate / 2, 3 * InverseRoot::first_estimate);
  lowering.map({rows.count}, estimate, InverseRoot::refine(half, InverseRoot::first_estimate));
  lowering.repeat(InverseRoot::refinements - 1,
                  [&] { lowering.map({rows.count}, estimate, InverseRoot::refine(half, previous)); });
  const Value mantissa =
      within(rows.keep("multiplier", Element::int32, root.mantissa(previous)), 0, INT32_MAX);
  const Value shift = within(rows.keep("shift", Element::int8, root.shift() + 7), -5, 7);
  rows.store(lowering.goal == Goal::speed
                 ? rescaled_by_estimate(element, 1, Rescaling::of(mantissa, shift), {})
                 : clamp(requantize(element, mantissa, shift), INT8_MIN, INT8_MAX));
}

}  // namespace nnc64::lower

// L2_NORMALIZATION: a few maps that run once a row, and one that runs for each element.

#include "compiler/fixed/arithmetic.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/rows.h"

namespace nnc64::lower {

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

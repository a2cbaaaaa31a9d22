#include "compiler/lower/plain_formulas.h"

#include <bit>

#include "compiler/graph/constants.h"
#include "compiler/graph/floats.h"
#include "compiler/lower/functions.h"
#include "compiler/lower/scaling.h"

namespace nnc64::lower {
namespace {

// TFLM compares int8 elements as real values with 8 fraction bits.
Value comparable(Lowering& lowering, const Tensor& tensor, const Value& element) {
  if (tensor.type != Type::int8) return element;
  Numbers reals;
  for (int value = INT8_MIN; value <= INT8_MAX; ++value)
    reals.push_back(
        requantize(Value(value - tensor.zero_point()) << 8, to_multiplier(tensor.scale())).constant());
  return lowering.look_up("real values", reals, element + 128);
}

Formula comparison(Lowering& lowering, const Operator& op) {
  return [&lowering, &op](const Value& a, const Value& b) {
    const Value left = comparable(lowering, lowering.graph.input(op, 0), a);
    const Value right = comparable(lowering, lowering.graph.input(op, 1), b);
    switch (op.opcode) {
      case Opcode::less: return if_negative(left - right, 1, 0);
      case Opcode::greater_equal: return if_negative(left - right, 0, 1);
      case Opcode::greater: return if_negative(right - left, 1, 0);
      case Opcode::less_equal: return if_negative(right - left, 0, 1);
      case Opcode::equal: return if_zero(left - right, 1, 0);
      default: return if_zero(left - right, 0, 1);
    }
  };
}

// TFLM's int8 DIV: the numerator, shifted up as far as it goes, times the divisor's reciprocal.
Formula quotient(Lowering& lowering, const Operator& op) {
  const Tensor& left = lowering.graph.input(op, 0);
  const Tensor& right = lowering.graph.input(op, 1);
  const Tensor& output = lowering.graph.output(op);
  const Multiplier rescale = to_multiplier(left.scale() / (right.scale() * output.scale()));
  Numbers reciprocals{graph::reciprocal_of_zero};
  for (uint32_t divisor = 1; divisor <= UINT8_MAX; ++divisor)
    reciprocals.push_back(reciprocal(int64_t{divisor << (std::countl_zero(divisor) - 1)}).constant());
  return [&, rescale, reciprocals](const Value& a, const Value& b) {
    const Value signed_divisor = b - right.zero_point();
    const Value divisor = within(magnitude_of(signed_divisor), 0, UINT8_MAX);
    const Value numerator = if_negative(signed_divisor, left.zero_point() - a, a - left.zero_point());
    const Value headroom =
        leading_zeros(within(if_negative(numerator, -1 - numerator, numerator), 0, UINT8_MAX)) - 1;
    const Value raised = within(numerator << headroom, INT32_MIN, INT32_MAX);
    const Value product = high_multiply(
        high_multiply(raised, lowering.look_up("reciprocals", reciprocals, divisor)), rescale.mantissa);
    const Value shift = 31 - leading_zeros(divisor) + headroom - rescale.shift;
    // x86-64 shifts by the low five bits of the count, and the rounding then always goes up from zero.
    const Value overshifted = (product >> maximum(shift - 32, 0)) + if_negative(product, 0, 1);
    return to_output(if_negative(shift - 32, rounding_shift(product, minimum(shift, 31)), overshifted),
                     output, op.options.activation);
  };
}

Value plain_result(Opcode opcode, const Value& a, const Value& b) {
  switch (opcode) {
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::div: return if_negative(b, -a, a) / maximum(magnitude_of(b), 1);
    case Opcode::logical_and: return minimum(minimum(a, b), 1);
    case Opcode::logical_or: return minimum(maximum(a, b), 1);
    case Opcode::logical_not: return 1 - minimum(a, 1);
    default: return a;
  }
}

}  // namespace

Value if_zero(const Value& a, const Value& then, const Value& otherwise) {
  return if_negative(a, otherwise, if_negative(a - 1, then, otherwise));
}

bool has_plain_formula(const graph::Graph& graph, const Operator& op) {
  const Opcode opcode = op.opcode;
  if (takes_floats(graph, op) || makes_floats(graph, op)) return opcode != Opcode::log_softmax;
  if (opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul)
    return graph.output(op).type == Type::int32;
  return opcode == Opcode::div || opcode == Opcode::cast || opcode == Opcode::logical_and ||
         opcode == Opcode::logical_or || opcode == Opcode::logical_not || graph::is_comparison(opcode);
}

Formula plain_formula_of(Lowering& lowering, const Operator& op) {
  const graph::Graph& graph = lowering.graph;
  if (takes_floats(graph, op) || makes_floats(graph, op)) {
    return [&graph, &op](const Value& a, const Value& b) {
      return float_result(graph, op, a.constant(), b.constant());
    };
  }
  if (graph::is_comparison(op.opcode)) return comparison(lowering, op);
  if (op.opcode == Opcode::div && graph.output(op).type == Type::int8) return quotient(lowering, op);
  return [&op, bytes = size_of(graph.output(op).type)](const Value& a, const Value& b) {
    return wrap(plain_result(op.opcode, a, b), bytes);
  };
}

}  // namespace nnc64::lower

#include "compiler/assembler/expression.h"

#include <algorithm>

#include "compiler/support/error.h"

namespace nnc64::assembler {
namespace {

int64_t divisor(int64_t number) {
  if (number == 0) throw Error("division by zero");
  return number;
}

int64_t shift_count(int64_t number) {
  if (number < 0 || number > 62) throw Error("cannot shift by {}", number);
  return number;
}

int64_t apply_to_constants(Op op, int64_t a, int64_t b) {
  switch (op) {
    case Op::negate: return -a;
    case Op::invert: return ~a;
    case Op::low: return a & 255;
    case Op::high: return (a >> 8) & 255;
    case Op::logical_not: return a == 0;
    case Op::shift_left: return a << shift_count(b);
    case Op::shift_right: return a >> shift_count(b);
    case Op::multiply: return a * b;
    case Op::divide: return a / divisor(b);
    case Op::modulo: return a % divisor(b);
    case Op::bit_and: return a & b;
    case Op::bit_xor: return a ^ b;
    case Op::add: return a + b;
    case Op::subtract: return a - b;
    case Op::bit_or: return a | b;
    case Op::not_equal: return a != b;
    case Op::less_or_equal: return a <= b;
    case Op::greater_or_equal: return a >= b;
    case Op::equal: return a == b;
    case Op::less: return a < b;
    case Op::greater: return a > b;
    case Op::logical_and: return a != 0 && b != 0;
    case Op::logical_or: return a != 0 || b != 0;
    default: return a;
  }
}

Value times(Value value, int64_t factor) { return {value.offset * factor, value.scale * factor, value.base}; }

std::optional<Value> sum(Value a, Value b) {
  if (!a.is_constant() && !b.is_constant() && a.base != b.base) return {};
  return Value{a.offset + b.offset, a.scale + b.scale, a.is_constant() ? b.base : a.base};
}

// What page alignment tells about an address and a constant.
std::optional<Value> apply_to_address(Op op, Value address, int64_t number) {
  const Value low{address.offset & 255};
  const Value high{address.offset >> 8, 1, address.base};
  if (op == Op::low || (op == Op::modulo && number == 256)) return low;
  if (op == Op::high || (op == Op::shift_right && number == 8) || (op == Op::divide && number == 256))
    return high;
  if (op == Op::bit_and && number >= 0 && number < 256) return Value{low.offset & number};
  if (op == Op::bit_and && number == 0xff00) return times(high, 256);
  return {};
}

std::optional<Value> apply_to_relocatable(Op op, Value a, Value b) {
  if (op == Op::add) return sum(a, b);
  if (op == Op::subtract) return sum(a, times(b, -1));
  if (op == Op::negate) return times(a, -1);
  if (op == Op::multiply && a.is_constant()) return times(b, a.offset);
  if (op >= Op::not_equal && op <= Op::greater && a.base == b.base && a.scale == b.scale) {
    return Value{apply_to_constants(op, a.offset, b.offset)};
  }
  if (!b.is_constant()) return {};
  if (op == Op::multiply) return times(a, b.offset);
  if (op == Op::shift_left) return times(a, int64_t{1} << shift_count(b.offset));
  if (op == Op::low && a.scale == 1) return a;
  if (a.scale == 256) return apply_to_address(op, a, b.offset);
  return {};
}

}  // namespace

const Operator& operator_of(Op op) {
  const auto* unary = std::ranges::find(unary_operators, op, &Operator::op);
  return unary != std::end(unary_operators) ? *unary
                                            : *std::ranges::find(binary_operators, op, &Operator::op);
}

Value apply(Op op, Value left, Value right) {
  if (left.is_constant() && right.is_constant()) return {apply_to_constants(op, left.offset, right.offset)};
  if (const auto result = apply_to_relocatable(op, left, right)) return *result;
  throw Error("the result of `{}` would depend on where the block is linked", operator_of(op).text);
}

}  // namespace nnc64::assembler

#include "compiler/fixed/arithmetic.h"

#include <algorithm>
#include <bit>

#include "compiler/support/error.h"

namespace nnc64::fixed {
namespace {

using Op = Node::Op;

bool fits_int32(int64_t value) { return value == wrap(value, 4); }

std::optional<int64_t> try_to_apply(Op op, int64_t a, int64_t b, int64_t c) {
  int64_t result = 0;
  switch (op) {
    case Op::add:
      if (__builtin_add_overflow(a, b, &result)) break;
      return result;
    case Op::subtract:
      if (__builtin_sub_overflow(a, b, &result)) break;
      return result;
    case Op::multiply:
      if (__builtin_mul_overflow(a, b, &result)) break;
      return result;
    case Op::triangle:
      if (a != wrap(a, 1) || b != wrap(b, 1)) break;
      return (a + b) * (a + b + 1) / 2;
    case Op::divide:
      if (b <= 0) break;
      return a / b;
    case Op::minimum: return std::min(a, b);
    case Op::maximum: return std::max(a, b);
    case Op::bit_and: return a & b;
    case Op::shift_left:
      if (b < 0 || b > 62 || __builtin_mul_overflow(a, int64_t{1} << b, &result)) break;
      return result;
    case Op::shift_right:
      if (b < 0) break;
      return a >> std::min<int64_t>(b, 63);
    case Op::rounding_shift:
      if (!fits_int32(a) || b < 0 || b > 31) break;
      return rounding_shift(static_cast<int32_t>(a), static_cast<int>(b));
    case Op::high_multiply:
      if (!fits_int32(a) || !fits_int32(b)) break;
      return high_multiply(static_cast<int32_t>(a), static_cast<int32_t>(b));
    case Op::requantize:
      if (!fits_int32(a) || !fits_int32(b) || c < -31 || c > 31) break;
      return requantize(static_cast<int32_t>(a), {static_cast<int32_t>(b), static_cast<int>(c)});
    case Op::leading_zeros: return std::countl_zero(static_cast<uint32_t>(a));
    case Op::if_negative: return a < 0 ? b : c;
    case Op::wrap:
      if (b < 1 || b > 8) break;
      return wrap(a, static_cast<int>(b));
    case Op::within:
      if (a < b || a > c) break;
      return a;
    case Op::constant:
    case Op::load:
    case Op::sum_over:
    case Op::maximum_over: break;
  }
  return std::nullopt;
}

}  // namespace

int8_t requantize(int32_t sum, const Requantization& requantization, int channel) {
  const int32_t scaled = requantize(sum, requantization.multipliers[static_cast<size_t>(channel)]);
  const int64_t shifted = int64_t{scaled} + requantization.zero_point;
  return static_cast<int8_t>(std::clamp<int64_t>(shifted, requantization.low, requantization.high));
}

int64_t apply(Op op, int64_t a, int64_t b, int64_t c) {
  if (const auto result = try_to_apply(op, a, b, c)) return *result;
  throw Error("fixed-point arithmetic is out of range in {}({}, {}, {})", name_of(op), a, b, c);
}

const char* name_of(Op op) {
  switch (op) {
    case Op::constant: return "constant";
    case Op::load: return "load";
    case Op::add: return "add";
    case Op::subtract: return "subtract";
    case Op::multiply: return "multiply";
    case Op::triangle: return "triangle";
    case Op::divide: return "divide";
    case Op::minimum: return "minimum";
    case Op::maximum: return "maximum";
    case Op::bit_and: return "bit_and";
    case Op::shift_left: return "shift_left";
    case Op::shift_right: return "shift_right";
    case Op::rounding_shift: return "rounding_shift";
    case Op::high_multiply: return "high_multiply";
    case Op::requantize: return "requantize";
    case Op::leading_zeros: return "leading_zeros";
    case Op::if_negative: return "if_negative";
    case Op::wrap: return "wrap";
    case Op::within: return "within";
    case Op::sum_over: return "sum_over";
    case Op::maximum_over: break;
  }
  return "maximum_over";
}

}  // namespace nnc64::fixed

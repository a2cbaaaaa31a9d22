// Element-wise operators. Whether a ratio of scales is taken in float or in double follows TFLM, and
// changes the last bits of the multiplier.

#include <gemmlowp/fixedpoint/fixedpoint.h>

#include <bit>
#include <cmath>
#include <functional>

#include "compiler/graph/constants.h"
#include "compiler/graph/edges.h"
#include "compiler/graph/floats.h"
#include "compiler/reference/arithmetic.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

// Both take raw elements less their zero points.
using Unary = std::function<int64_t(int64_t)>;
using Binary = std::function<int64_t(int64_t, int64_t)>;

bool has_floats(const Call& call) {
  return takes_floats(call.graph, call.op) || makes_floats(call.graph, call.op);
}

Unary quantize(const Tensor& input, const Tensor& output) {
  const Multiplier multiplier = Multiplier::of(double{input.scale()} / output.scale());
  return [=, finish = Finish(output)](int64_t x) { return finish(multiplier.times(x)); };
}

Unary leaky_relu(const Tensor& input, const Tensor& output, float alpha) {
  const Multiplier above = Multiplier::of(input.scale() / output.scale());
  const Multiplier below = Multiplier::of(input.scale() * std::abs(alpha) / output.scale());
  const int64_t sign = alpha < 0 ? -1 : 1;
  return [=, finish = Finish(output)](int64_t x) {
    return finish(x >= 0 ? above.times(x) : sign * below.times(x));
  };
}

Unary elu(const Tensor& input, const Tensor& output) {
  return [&](int64_t x) {
    const float real = input.scale() * static_cast<float>(x);
    const float result = real < 0 ? std::exp(real) - 1 : real;
    return graph::quantize(result * (1 / output.scale()), 1, output.zero_point(), output.type);
  };
}

Unary rsqrt(const Tensor& input, const Tensor& output) {
  constexpr int fraction_bits = 20;
  Multiplier rescale = Multiplier::of(1.0 / (std::sqrt(input.scale()) * output.scale()));
  rescale.shift -= fraction_bits;
  return [=, finish = Finish(output)](int64_t x) -> int64_t {
    if (x <= 0) return INT8_MAX;
    Multiplier root = inverse_square_root(static_cast<int32_t>(x));
    root.shift += fraction_bits;
    return finish(rescale.times(root.times(1)));
  };
}

// x * relu6(x + 3) / 6, all in int16.
Unary hard_swish(const Tensor& input, const Tensor& output) {
  const auto saturate = [](int64_t x) {
    return static_cast<int16_t>(std::clamp<int64_t>(x, INT16_MIN, INT16_MAX));
  };
  const auto times_mantissa = [=](int64_t x, const Multiplier& multiplier) {
    return gemmlowp::SaturatingRoundingDoublingHighMul(saturate(x),
                                                       saturate(shift_half_up(multiplier.mantissa, 16)));
  };
  const float fine_scale = input.scale() / 128;
  const Multiplier to_output = Multiplier::of(fine_scale / output.scale());
  const Multiplier to_ramp = Multiplier::of(fine_scale / (3.0F / 32768));
  return [=, finish = Finish(output)](int64_t x) {
    const int64_t fine = x * 128;
    // x / 3, saturated to [-1, 1]
    const int64_t ramp = to_ramp.shift > 0
                             ? saturate(int64_t{2} * times_mantissa(fine << (to_ramp.shift - 1), to_ramp))
                             : divide_rounding(times_mantissa(fine, to_ramp), 1 << -to_ramp.shift);
    const int64_t product = (ramp + 32768) / 2 * times_mantissa(fine, to_output) / 32768;
    return finish(divide_rounding(product, 1 << -to_output.shift));
  };
}

Unary sigmoid8(const Tensor& input, bool is_tanh) {
  using Q4 = gemmlowp::FixedPoint<int32_t, 4>;
  const Multiplier to_q4 = Multiplier::of(std::ldexp(double{input.scale()}, Q4::kFractionalBits));
  const int64_t radius = int64_t{15} << Q4::kFractionalBits >> to_q4.shift;
  return [=](int64_t x) -> int64_t {
    if (x <= -radius) return INT8_MIN;
    if (x >= radius) return INT8_MAX;
    const Q4 real = Q4::FromRaw(to_q4.times(x));
    const int32_t result = is_tanh ? gemmlowp::RoundingDivideByPOT(gemmlowp::tanh(real).raw(), 24)
                                   : gemmlowp::RoundingDivideByPOT(gemmlowp::logistic(real).raw(), 23) - 128;
    return std::clamp(result, INT8_MIN, INT8_MAX);
  };
}

Unary sigmoid16(const Tensor& input, bool is_tanh) {
  double multiplier = 3.0 * 4096 * input.scale();
  int shift = 0;
  // A scale near 2^-12, or for TANH 2^-11 too, is taken to be just that.
  const float exponent = std::log(input.scale()) * (1 / std::log(2.0F));
  const float power = std::round(exponent);
  if (std::abs(exponent - power) < 1e-3F && (power == -12 || (is_tanh && power == -11))) {
    multiplier = power == -12 ? 3 : 6;
  } else {
    for (; multiplier <= 32767.0 / 2 && shift <= 30; ++shift) multiplier *= 2;
  }
  return [=](int64_t x) {
    const auto scaled = static_cast<int32_t>(shift_half_up(x * static_cast<int64_t>(multiplier), shift));
    return is_tanh ? tanh16(scaled) : logistic16(scaled);
  };
}

Unary unary_function(const Call& call) {
  const Tensor& input = *call.inputs[0].tensor;
  const Tensor& output = *call.outputs[0].tensor;
  const auto rescale = [&] { return Multiplier::of(input.scale() / output.scale()); };
  if (has_floats(call))
    return [&](int64_t x) { return float_result(call.graph, call.op, x + input.zero_point()); };
  switch (call.op.opcode) {
    case Opcode::quantize: return quantize(input, output);
    case Opcode::cast: return [&](int64_t x) { return x + input.zero_point(); };
    case Opcode::logical_not: return [](int64_t x) { return x == 0 ? 1 : 0; };
    case Opcode::abs:
      return [multiplier = rescale(), finish = Finish(output)](int64_t x) {
        return finish(multiplier.times(std::abs(x)));
      };
    case Opcode::relu:
      return [multiplier = rescale(), finish = Finish(output, graph::Activation::relu)](int64_t x) {
        return finish(multiplier.times(x));
      };
    // TFLM never looks at the output's scale.
    case Opcode::relu6: return Finish(input, graph::Activation::relu6);
    case Opcode::leaky_relu: return leaky_relu(input, output, call.options.alpha);
    case Opcode::elu: return elu(input, output);
    case Opcode::rsqrt: return rsqrt(input, output);
    case Opcode::hard_swish: return hard_swish(input, output);
    default: return (input.type == Type::int8 ? sigmoid8 : sigmoid16)(input, call.op.opcode == Opcode::tanh);
  }
}

// ADD, SUB and SQUARED_DIFFERENCE first bring both sides to twice the larger scale, with bits to spare.
Binary on_common_scale(const Call& call) {
  const Opcode opcode = call.op.opcode;
  const Array& output = call.outputs[0];
  const auto ratio = [&](double a, double b) {
    return Multiplier::of(opcode == Opcode::sub ? static_cast<float>(a) / static_cast<float>(b) : a / b);
  };
  const double common = 2.0 * std::max(call.inputs[0].scale(), call.inputs[1].scale());
  const Multiplier left = ratio(call.inputs[0].scale(), common);
  const Multiplier right = ratio(call.inputs[1].scale(), common);
  const Finish finish(*output.tensor, call.options.activation);
  if (opcode == Opcode::squared_difference) {
    const Multiplier rescale = ratio(common * common, std::ldexp(output.scale(), 14));
    return [=](int64_t a, int64_t b) {
      const int64_t difference = left.times(a << 7) - right.times(b << 7);
      return finish(rescale.times(difference * difference));
    };
  }
  const int spare_bits = output.type() == Type::int8 ? 20 : 15;
  const Multiplier rescale = ratio(common, std::ldexp(output.scale(), spare_bits));
  const int64_t sign = opcode == Opcode::sub ? -1 : 1;
  return [=](int64_t a, int64_t b) {
    return finish(rescale.times(left.times(a << spare_bits) + sign * right.times(b << spare_bits)));
  };
}

Binary product(const Call& call) {
  const double input_scale = call.inputs[0].scale();
  const Array& output = call.outputs[0];
  const Multiplier of_both = Multiplier::of(input_scale * call.inputs[1].scale() / output.scale());
  const Finish finish(*output.tensor, call.options.activation);
  if (call.op.opcode == Opcode::mul)
    return [=](int64_t a, int64_t b) { return finish(of_both.times(a * b)); };
  const Multiplier of_input = Multiplier::of(input_scale / output.scale());
  return
      [=](int64_t x, int64_t alpha) { return finish(x >= 0 ? of_input.times(x) : of_both.times(x * alpha)); };
}

// The numerator, shifted up as far as it goes, times the divisor's reciprocal.
Binary quotient(const Call& call) {
  using Q0 = gemmlowp::FixedPoint<int32_t, 0>;
  const Array& output = call.outputs[0];
  const Multiplier rescale =
      Multiplier::of(call.inputs[0].scale() / (call.inputs[1].scale() * output.scale()));
  return [=, finish = Finish(*output.tensor, call.options.activation)](int64_t a, int64_t b) {
    const int64_t numerator = b < 0 ? -a : a;
    const auto divisor = static_cast<uint32_t>(std::abs(b));
    const int zeros = std::countl_zero(divisor);
    const int32_t reciprocal = b == 0 ? graph::reciprocal_of_zero
                                      : gemmlowp::one_over_one_plus_x_for_x_in_0_1(
                                            Q0::FromRaw(static_cast<int32_t>(divisor << zeros & INT32_MAX)))
                                            .raw();
    const int headroom = std::countl_zero(static_cast<uint32_t>(numerator < 0 ? ~numerator : numerator)) - 1;
    const int32_t product =
        Multiplier{rescale.mantissa, 0}.times(Multiplier{reciprocal, headroom}.times(numerator));
    const int shift = 31 - zeros + headroom - rescale.shift;
    // x86-64 shifts by the low five bits of the count, and the rounding then always goes up from zero.
    if (shift > 31) return finish((product >> (shift - 32)) + (product < 0 ? 0 : 1));
    return finish(gemmlowp::RoundingDivideByPOT(product, shift));
  };
}

// int8 inputs are compared as real values with 8 fraction bits.
Binary comparison(const Call& call) {
  const auto value_of = [](const Array& input) -> Unary {
    if (input.type() != Type::int8) return [&input](int64_t x) { return x + input.zero_point(); };
    return [to_real = Multiplier::of(input.scale())](int64_t x) { return to_real.times(x * 256); };
  };
  return [&call, left = value_of(call.inputs[0]), right = value_of(call.inputs[1])](int64_t a, int64_t b) {
    return graph::compare(call.op.opcode, left(a), right(b)) ? 1 : 0;
  };
}

// For the operators that ignore scales and zero points.
int64_t raw_result(const Call& call, int64_t a, int64_t b) {
  if (has_floats(call)) return float_result(call.graph, call.op, a, b);
  switch (call.op.opcode) {
    case Opcode::add: return a + b;
    case Opcode::sub: return a - b;
    case Opcode::mul: return a * b;
    case Opcode::div: return b == 0 ? a : a / b;
    case Opcode::maximum: return std::max(a, b);
    case Opcode::minimum: return std::min(a, b);
    case Opcode::logical_and: return a != 0 && b != 0 ? 1 : 0;
    default: return a != 0 || b != 0 ? 1 : 0;
  }
}

Binary binary_function(const Call& call) {
  const Opcode opcode = call.op.opcode;
  const Type type = call.outputs[0].type();
  if (graph::is_comparison(opcode) && !has_floats(call)) return comparison(call);
  if (opcode == Opcode::maximum || opcode == Opcode::minimum || (type != Type::int8 && type != Type::int16)) {
    return [&call](int64_t a, int64_t b) {
      return raw_result(call, a + call.inputs[0].zero_point(), b + call.inputs[1].zero_point());
    };
  }
  if (opcode == Opcode::div) return quotient(call);
  return opcode == Opcode::mul || opcode == Opcode::prelu ? product(call) : on_common_scale(call);
}

}  // namespace

void unary(Call& call) {
  const Array& input = call.inputs[0];
  const Unary function = unary_function(call);
  std::ranges::transform(input.values, call.outputs[0].values.begin(),
                         [&](int64_t x) { return function(x - input.zero_point()); });
}

void binary(Call& call) {
  const Array& left = call.inputs[0];
  const Array& right = call.inputs[1];
  const Binary function = binary_function(call);
  generate(call.outputs[0], [&](const Index& index) {
    return function(left.at(index) - left.zero_point(), right.at(index) - right.zero_point());
  });
}

}  // namespace nnc64::reference

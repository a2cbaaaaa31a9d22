// Arithmetic and activations. One that TFLM lacks is written in those that it has, which costs no cycles:
// lowering makes one table of any chain of operators on one 8-bit tensor.

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <numbers>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

using Pairwise = Value (*)(Builder&, const Value&, const Value&);

// Before opset 7, `axis` said where the second operand's axes go.
Value aligned(const Site& site, Value operand) {
  if (!site.node.has("axis")) return operand;
  const int missing = site.input().rank() - site.input().axis(site.node.integer("axis", 0)) - operand.rank();
  operand.shape.insert(operand.shape.end(), std::max(missing, 0), 1);
  return operand;
}

Conversion across_inputs(Pairwise function) {
  return single([=](const Site& site) {
    Value result = site.input();
    for (size_t at = 1; at < site.inputs.size(); ++at) {
      result = function(site.builder, result, aligned(site, site.input(at)));
    }
    result.is_integer = site.input().is_integer;
    return result;
  });
}

Value quotient(Builder& builder, const Value& a, const Value& b) {
  if (!a.is_integer || !a.is_constant() || !b.is_constant()) return divide(builder, a, b);
  return paired(a, b, [](double dividend, double divisor) { return std::trunc(dividend / divisor); });
}

Value larger(Builder& builder, const Value& a, const Value& b) {
  if (!b.is_constant())
    return a.is_constant() ? larger(builder, b, a) : binary(builder, Opcode::maximum, a, b);
  if (a.is_constant()) return paired(a, b, [](double left, double right) { return std::max(left, right); });
  // Masks are often held above the lowest float, which is no bound at all.
  if (b.size() == 1 && b.number() <= -FLT_MAX) return with_rank(a, b.rank());
  return plus(clamped(builder, plus(a, times(b, -1)), 0, INFINITY), b);
}

Value smaller(Builder& builder, const Value& a, const Value& b) {
  if (!a.is_constant() && !b.is_constant()) return binary(builder, Opcode::minimum, a, b);
  return times(larger(builder, times(a, -1), times(b, -1)), -1);
}

Value mean_node(const Site& site) {
  return times(across_inputs(add).convert(site)[0], 1.0 / static_cast<double>(site.inputs.size()));
}

Value power(const Site& site) {
  const Value& x = site.input();
  if (x.is_constant() && site.input(1).is_constant()) {
    return paired(x, site.input(1), [](double base, double exponent) { return std::pow(base, exponent); });
  }
  const double exponent =
      site.input(1).is_constant() && site.input(1).size() == 1 ? site.input(1).number() : NAN;
  if (exponent == -0.5) return unary(site.builder, Opcode::rsqrt, x);
  if (exponent == 0.5) return unary(site.builder, Opcode::sqrt, x);
  if (exponent != 1 && exponent != 2 && exponent != 3 && exponent != 4) {
    throw blocker("raises to a power other than 1, 2, 3, 4, 0.5 or -0.5",
                  "work that out before the model, as an input");
  }
  Value result = x;
  for (int done = 1; done < exponent; ++done) result = multiply(site.builder, result, x);
  return result;
}

Value clip(const Site& site) {
  const auto bound = [&](size_t position, std::string_view attribute, double open) {
    const double given = site.input_or(position, site.node.number(attribute, open)).number();
    return std::abs(given) >= FLT_MAX ? open : given;
  };
  return clamped(site.builder, site.input(), bound(1, "min", -INFINITY), bound(2, "max", INFINITY));
}

Value where(const Site& site) {
  if (!site.input().is_constant()) {
    throw blocker("chooses by a condition that depends on the input",
                  "write it with relu, clamp, maximum or minimum");
  }
  const Shape shape =
      broadcast_shape(site.input(0).shape, broadcast_shape(site.input(1).shape, site.input(2).shape));
  const Value condition = broadcast(site.input(0), shape);
  Value result = broadcast(site.input(1), shape);
  Value otherwise = broadcast(site.input(2), shape);
  if (is_all(condition, 0)) return otherwise;
  for (int at = 0; at < result.size(); ++at) {
    const bool is_first = condition.elements[at].offset != 0;
    Element chosen = is_first ? result.elements[at] : otherwise.elements[at];
    const Element other = is_first ? otherwise.elements[at] : result.elements[at];
    // A masked element stays in its place with a scale of 0, so that nothing has to move.
    if (chosen.place == nowhere && other.place != nowhere) chosen = {other.place, 0, chosen.offset};
    result.elements[at] = chosen;
  }
  return result;
}

Value cast_to(const Site& site, bool is_integer, bool is_boolean) {
  Value x = site.input();
  if (x.is_constant() && is_integer) {
    x = mapped(x, [&](double number) { return is_boolean ? (number != 0 ? 1 : 0) : std::trunc(number); });
  } else if (is_boolean || (is_integer && !x.is_integer)) {
    throw blocker("makes whole numbers or booleans of what the model computes",
                  "keep to floats inside the model, and round its outputs in your program");
  }
  x.is_integer = is_integer;
  return x;
}

Value cast(const Site& site) {
  const auto type = static_cast<DataType>(site.node.integer("to", 0));
  return cast_to(site, !is_real(type), type == DataType::boolean);
}

Value sigmoid(const Site& site, const Value& x) { return unary(site.builder, Opcode::logistic, x); }

Value leaky(const Site& site, const Value& x, double slope) {
  if (slope == 1) return x;
  if (slope > 0) return unary(site.builder, Opcode::leaky_relu, x, {.alpha = static_cast<float>(slope)});
  return binary(site.builder, Opcode::prelu, x, scalar(slope));
}

Value elu(const Site& site, const Value& x, double alpha) {
  return leaky(site, unary(site.builder, Opcode::elu, x), alpha);
}

Value selu(const Site& site) {
  return times(elu(site, site.input(), site.node.number("alpha", 1.6732632)),
               site.node.number("gamma", 1.050701));
}

Value celu(const Site& site) {
  const double alpha = site.node.number("alpha", 1);
  return times(elu(site, times(site.input(), 1 / alpha), 1), alpha);
}

Value prelu(const Site& site) {
  const Value& x = site.input();
  Value slope = constant(site.input(1).shape, site.input(1).numbers());
  // Before opset 7, a list of slopes went with the channels.
  if (site.opset < 7 && slope.rank() == 1 && x.rank() > 2) slope.shape.resize(x.rank() - 1, 1);
  slope = shrunk(broadcast(slope, x.shape));
  return slope.size() == 1 ? leaky(site, x, slope.number()) : binary(site.builder, Opcode::prelu, x, slope);
}

Value hard_sigmoid(const Site& site) {
  const Value line = plus(times(site.input(), site.node.number("alpha", 0.2)), site.node.number("beta", 0.5));
  return clamped(site.builder, line, 0, 1);
}

// The normal distribution's, within 0.0002: a sigmoid of a cubic, as in GELU's usual approximation.
Value cumulative_normal(const Site& site, const Value& x) {
  constexpr double slope = 1.5957691;
  constexpr double cubic = 0.044715 * slope;
  // It is flat beyond this, and the cube of a wider range would take all of an 8-bit tensor's steps.
  constexpr double widest = 4;
  const Value near = clamped(site.builder, x, -widest, widest);
  const Value factor = plus(times(multiply(site.builder, near, near), cubic), slope);
  return sigmoid(site, multiply(site.builder, near, factor));
}

Value erf_node(const Site& site) {
  return plus(times(cumulative_normal(site, times(site.input(), std::numbers::sqrt2)), 2), -1);
}

// Within 0.0005: log(1 + exp(-|x|)), which is what it adds to a RELU, has nearly the shape of a sigmoid's
// tail.
Value softplus(const Site& site, const Value& x) {
  constexpr double height = 2.5017;
  constexpr double slope = -0.985;
  constexpr double shift = -0.96;
  const Value tail = sigmoid(site, plus(times(unary(site.builder, Opcode::abs, x), slope), shift));
  return add(site.builder, unary(site.builder, Opcode::relu, x), times(tail, height));
}

Value mish(const Site& site, const Value& x) {
  return multiply(site.builder, x, unary(site.builder, Opcode::tanh, softplus(site, x)));
}

Value gelu(const Site& site, const Value& x) { return multiply(site.builder, x, cumulative_normal(site, x)); }

Value swish(const Site& site, const Value& x) {
  return multiply(site.builder, x, sigmoid(site, times(x, site.node.number("alpha", 1))));
}

Value softsign(const Site& site, const Value& x) {
  return divide(site.builder, x, plus(unary(site.builder, Opcode::abs, x), 1));
}

Conversion plain(Opcode opcode) {
  return single([=](const Site& site) { return unary(site.builder, opcode, site.input()); });
}

// A function that reads its input more than once.
Conversion composite(Value (*function)(const Site&, const Value&)) {
  return single([=](const Site& site) { return function(site, computed(site.builder, site.input())); });
}

}  // namespace

Conversions elementwise_conversions() {
  return {
      {"Add", across_inputs(add)},
      {"Sum", across_inputs(add)},
      {"Sub", across_inputs(subtract)},
      {"Mul", across_inputs(multiply)},
      {"Div", across_inputs(quotient)},
      {"Max", across_inputs(larger)},
      {"Min", across_inputs(smaller)},
      {"Mean", single(mean_node)},
      {"Pow", single(power)},
      {"Neg", single([](const Site& site) { return times(site.input(), -1); })},
      {"Reciprocal", single([](const Site& site) { return divide(site.builder, scalar(1), site.input()); })},
      {"Clip", single(clip)},
      {"Where", single(where)},
      {"Cast", single(cast)},
      {"CastLike", single([](const Site& site) { return cast_to(site, site.input(1).is_integer, false); })},
      {"Abs", plain(Opcode::abs)},
      {"Relu", plain(Opcode::relu)},
      {"Sigmoid", plain(Opcode::logistic)},
      {"Tanh", plain(Opcode::tanh)},
      {"Sqrt", plain(Opcode::sqrt)},
      {"Exp", plain(Opcode::exp)},
      {"Log", plain(Opcode::log)},
      {"Sin", plain(Opcode::sin)},
      {"Cos", plain(Opcode::cos)},
      {"HardSwish", plain(Opcode::hard_swish)},
      {"LeakyRelu",
       single([](const Site& site) { return leaky(site, site.input(), site.node.number("alpha", 0.01)); })},
      {"Elu", single([](const Site& site) { return elu(site, site.input(), site.node.number("alpha", 1)); })},
      {"Selu", single(selu)},
      {"Celu", single(celu)},
      {"PRelu", single(prelu)},
      {"HardSigmoid", single(hard_sigmoid)},
      {"Erf", single(erf_node)},
      {"Gelu", composite(gelu)},
      {"Swish", composite(swish)},
      {"Softplus", composite(softplus)},
      {"Mish", composite(mish)},
      {"Softsign", composite(softsign)},
      // What idioms.cpp makes of 1 / sqrt(x), a / sqrt(b) and 1 / (1 + exp(x)).
      {"nnc64.Rsqrt", plain(Opcode::rsqrt)},
      {"nnc64.DivSqrt", single([](const Site& site) {
         return multiply(site.builder, site.input(), unary(site.builder, Opcode::rsqrt, site.input(1)));
       })},
      {"nnc64.FallingSigmoid",
       single([](const Site& site) { return sigmoid(site, times(site.input(), -1)); })},
  };
}

}  // namespace nnc64::onnx

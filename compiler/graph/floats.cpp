#include "compiler/graph/floats.h"

#include <algorithm>
#include <bit>
#include <cfloat>
#include <cmath>
#include <stdexcept>

#include "compiler/graph/edges.h"

namespace nnc64::graph {
namespace {

bool has_float(const Graph& graph, const std::vector<int>& tensors) {
  return std::ranges::any_of(
      tensors, [&](int index) { return index != absent && graph.tensors[index].type == Type::float32; });
}

int32_t truncated(float value) { return std::abs(value) < 0x1p31F ? static_cast<int32_t>(value) : INT32_MIN; }

// Even no activation clamps, which makes an infinity finite.
float activated(Activation activation, float value) {
  switch (activation) {
    case Activation::relu: return std::clamp(value, 0.0F, FLT_MAX);
    case Activation::relu6: return std::clamp(value, 0.0F, 6.0F);
    case Activation::relu_n1_to_1: return std::clamp(value, -1.0F, 1.0F);
    default: return std::clamp(value, -FLT_MAX, FLT_MAX);
  }
}

float real_result(const Operator& op, float a, float b) {
  switch (op.opcode) {
    case Opcode::abs: return std::abs(a);
    case Opcode::cast: return a;
    case Opcode::cos: return std::cos(a);
    case Opcode::elu: return a < 0 ? std::expm1(a) : a;
    case Opcode::exp: return std::exp(a);
    case Opcode::log: return std::log(a);
    case Opcode::neg: return -a;
    case Opcode::rsqrt: return 1 / std::sqrt(a);
    case Opcode::sin: return std::sin(a);
    case Opcode::sqrt: return std::sqrt(a);
    case Opcode::square: return a * a;
    case Opcode::add: return activated(op.options.activation, a + b);
    case Opcode::sub: return activated(op.options.activation, a - b);
    case Opcode::mul: return activated(op.options.activation, a * b);
    case Opcode::div: return activated(op.options.activation, a / b);
    case Opcode::maximum: return a > b ? a : b;
    case Opcode::minimum: return a < b ? a : b;
    default: throw std::logic_error("import let through a float " + name_of(op));
  }
}

}  // namespace

bool takes_floats(const Graph& graph, const Operator& op) { return has_float(graph, op.inputs); }

bool makes_floats(const Graph& graph, const Operator& op) { return has_float(graph, op.outputs); }

bool is_comparison(Opcode opcode) {
  using enum Opcode;
  return opcode == equal || opcode == not_equal || opcode == less || opcode == less_equal ||
         opcode == greater || opcode == greater_equal;
}

int64_t quantize_inside(float value, const Tensor& output) {
  const auto sum =
      static_cast<int32_t>(int64_t{truncated(std::round(value / output.scale()))} + output.zero_point());
  return std::clamp<int64_t>(sum, lowest(output.type), highest(output.type));
}

int64_t float_result(const Graph& graph, const Operator& op, int64_t a, int64_t b) {
  const Tensor& input = graph.input(op);
  const Tensor& output = graph.output(op);
  if (input.type != Type::float32) {
    return std::bit_cast<int32_t>(
        op.opcode == Opcode::cast ? static_cast<float>(a) : dequantize(a, input.scale(), input.zero_point()));
  }
  const auto x = std::bit_cast<float>(static_cast<int32_t>(a));
  const auto y = std::bit_cast<float>(static_cast<int32_t>(b));
  if (output.type == Type::float32) return std::bit_cast<int32_t>(real_result(op, x, y));
  if (op.opcode == Opcode::quantize) return quantize_inside(x, output);
  if (op.opcode != Opcode::cast) return compare(op.opcode, x, y) ? 1 : 0;
  const int unused_bits = 32 - 8 * size_of(output.type);
  return truncated(x) << unused_bits >> unused_bits;
}

}  // namespace nnc64::graph

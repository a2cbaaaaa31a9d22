// Operators that work element by element, or along whole axes.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "compiler/real/steps.h"

namespace nnc64::real {
namespace {

template <typename Function>
Step each_element(const Operator& op, Function function) {
  return [=](Tensors& tensors) {
    std::ranges::transform(tensors[op.inputs[0]], tensors[op.outputs[0]].begin(), function);
  };
}

template <typename Function>
Step each_pair(const Graph& graph, const Operator& op, Function function) {
  const std::vector<int> lefts = broadcast_indices(graph.input(op, 0).shape, graph.output(op).shape);
  const std::vector<int> rights = broadcast_indices(graph.input(op, 1).shape, graph.output(op).shape);
  return [=](Tensors& tensors) {
    const Values& left = tensors[op.inputs[0]];
    const Values& right = tensors[op.inputs[1]];
    Values& output = tensors[op.outputs[0]];
    for (size_t i = 0; i < output.size(); ++i) output[i] = function(left[lefts[i]], right[rights[i]]);
  };
}

void softmax_row(std::span<float> row, float beta) {
  const float largest = std::ranges::max(row);
  float sum = 0;
  for (float& x : row) sum += x = std::exp(beta * (x - largest));
  for (float& x : row) x /= sum;
}

void log_softmax_row(std::span<float> row) {
  const float largest = std::ranges::max(row);
  float sum = 0;
  for (const float x : row) sum += std::exp(x - largest);
  for (float& x : row) x -= largest + std::log(sum);
}

void normalize_row(std::span<float> row) {
  constexpr float least_length = 1e-6F;  // TFLM's
  const float length = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0F));
  for (float& x : row) x /= std::max(length, least_length);
}

}  // namespace

std::vector<int> broadcast_indices(const Shape& from, const Shape& to) {
  std::vector<int> indices = {0};
  int stride = 1;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const int size = axis < from.size() ? from.rbegin()[static_cast<ptrdiff_t>(axis)] : 1;
    const size_t inner = indices.size();
    indices.resize(inner * to.rbegin()[static_cast<ptrdiff_t>(axis)]);
    for (size_t i = inner; i < indices.size(); ++i)
      indices[i] = indices[i - inner] + (size == 1 ? 0 : stride);
    stride *= size;
  }
  return indices;
}

Step unary(const Graph& graph, const Operator& op) {
  const float alpha = op.options.alpha;
  switch (op.opcode) {
    case Opcode::abs: return each_element(op, [](float x) { return std::abs(x); });
    case Opcode::cast:
      if (graph.output(op).type == graph::Type::boolean)
        return each_element(op, [](float x) { return x != 0; });
      if (graph.output(op).type == graph::Type::float32) return view(graph, op);
      return each_element(op, [](float x) { return std::trunc(x); });
    case Opcode::cos: return each_element(op, [](float x) { return std::cos(x); });
    case Opcode::exp: return each_element(op, [](float x) { return std::exp(x); });
    case Opcode::log: return each_element(op, [](float x) { return std::log(x); });
    case Opcode::logical_not: return each_element(op, [](float x) { return x == 0; });
    case Opcode::sin: return each_element(op, [](float x) { return std::sin(x); });
    case Opcode::sqrt: return each_element(op, [](float x) { return std::sqrt(x); });
    case Opcode::square: return each_element(op, [](float x) { return x * x; });
    case Opcode::elu: return each_element(op, [](float x) { return x < 0 ? std::expm1(x) : x; });
    case Opcode::hard_swish:
      return each_element(op, [](float x) { return x * std::clamp(x + 3, 0.0F, 6.0F) / 6; });
    case Opcode::leaky_relu: return each_element(op, [=](float x) { return x < 0 ? alpha * x : x; });
    case Opcode::logistic: return each_element(op, [](float x) { return 1 / (1 + std::exp(-x)); });
    case Opcode::neg: return each_element(op, [](float x) { return -x; });
    case Opcode::relu: return each_element(op, [](float x) { return std::max(x, 0.0F); });
    case Opcode::relu6: return each_element(op, [](float x) { return std::clamp(x, 0.0F, 6.0F); });
    case Opcode::rsqrt: return each_element(op, [](float x) { return 1 / std::sqrt(x); });
    default: return each_element(op, [](float x) { return std::tanh(x); });
  }
}

Step binary(const Graph& graph, const Operator& op) {
  switch (op.opcode) {
    case Opcode::add: return each_pair(graph, op, std::plus());
    case Opcode::sub: return each_pair(graph, op, std::minus());
    case Opcode::mul: return each_pair(graph, op, std::multiplies());
    case Opcode::div:
      if (graph.output(op).type == graph::Type::float32) return each_pair(graph, op, std::divides());
      return each_pair(graph, op, [](float a, float b) { return std::trunc(a / b); });
    case Opcode::equal: return each_pair(graph, op, std::equal_to());
    case Opcode::not_equal: return each_pair(graph, op, std::not_equal_to());
    case Opcode::less: return each_pair(graph, op, std::less());
    case Opcode::less_equal: return each_pair(graph, op, std::less_equal());
    case Opcode::greater: return each_pair(graph, op, std::greater());
    case Opcode::greater_equal: return each_pair(graph, op, std::greater_equal());
    case Opcode::logical_and: return each_pair(graph, op, std::logical_and());
    case Opcode::logical_or: return each_pair(graph, op, std::logical_or());
    case Opcode::maximum: return each_pair(graph, op, [](float a, float b) { return std::max(a, b); });
    case Opcode::minimum: return each_pair(graph, op, [](float a, float b) { return std::min(a, b); });
    case Opcode::prelu:
      return each_pair(graph, op, [](float x, float alpha) { return x < 0 ? alpha * x : x; });
    default: return each_pair(graph, op, [](float a, float b) { return (a - b) * (a - b); });
  }
}

Step reduce(const Graph& graph, const Operator& op) {
  const graph::Tensor& input = graph.input(op);
  Shape kept = input.shape;
  for (const int axis : graph.input(op, 1).ints()) kept[axis < 0 ? axis + input.rank() : axis] = 1;
  const bool is_max = op.opcode == Opcode::reduce_max;
  const int count = op.opcode == Opcode::mean ? input.elements() / graph::element_count(kept) : 1;
  return [=, targets = broadcast_indices(kept, input.shape)](Tensors& tensors) {
    const Values& values = tensors[op.inputs[0]];
    Values& output = tensors[op.outputs[0]];
    std::ranges::fill(output, is_max ? -INFINITY : 0);
    for (size_t i = 0; i < values.size(); ++i) {
      float& result = output[targets[i]];
      result = is_max ? std::max(result, values[i]) : result + values[i];
    }
    for (float& result : output) result /= static_cast<float>(count);
  };
}

// The first of equals wins.
Step arg_extreme(const Graph& graph, const Operator& op) {
  const Shape& shape = graph.input(op).shape;
  const size_t length = shape[op.options.axis];
  const size_t inner = graph::element_count(std::span(shape).subspan(op.options.axis + 1));
  const float sign = op.opcode == Opcode::arg_max ? 1 : -1;
  return [=](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]];
    for (size_t at = 0; at < output.size(); ++at) {
      const float* scores = &tensors[op.inputs[0]][at / inner * length * inner + at % inner];
      size_t best = 0;
      for (size_t i = 1; i < length; ++i) {
        if (sign * scores[i * inner] > sign * scores[best * inner]) best = i;
      }
      output[at] = static_cast<float>(best);
    }
  };
}

Step along_rows(const Graph& graph, const Operator& op) {
  const size_t length = graph.input(op).shape.back();
  return [=](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]] = tensors[op.inputs[0]];
    for (size_t at = 0; at < output.size(); at += length) {
      const std::span row = std::span(output).subspan(at, length);
      if (op.opcode == Opcode::softmax) {
        softmax_row(row, op.options.beta);
      } else if (op.opcode == Opcode::log_softmax) {
        log_softmax_row(row);
      } else {
        normalize_row(row);
      }
    }
  };
}

}  // namespace nnc64::real

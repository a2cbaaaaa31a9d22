// Operators that move elements without changing them.

#include <algorithm>
#include <numeric>

#include "compiler/real/steps.h"
#include "compiler/reference/reference.h"

namespace nnc64::real {
namespace {

size_t clamped(float index, size_t last) {
  return static_cast<size_t>(index > 0 ? std::min(index, static_cast<float>(last)) : 0);
}

}  // namespace

Step view(const Graph& /*graph*/, const Operator& op) {
  return [=](Tensors& tensors) { tensors[op.outputs[0]] = tensors[op.inputs[0]]; };
}

// The reference moves the elements' numbers once, which tells where each output comes from. The numbers start
// at 1, since padding is 0.
Step rearrange(const Graph& graph, const Operator& op) {
  Graph numbered;
  Operator tracer = op;
  std::vector<int> sources;
  int count = 1;
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (!op.has_input(i)) continue;
    graph::Tensor tensor = graph.input(op, i);
    const bool joins = op.opcode == Opcode::concatenation || op.opcode == Opcode::pack;
    const bool is_padding = op.opcode == Opcode::padv2 && i == 2;
    if (joins || is_padding || i == (op.opcode == Opcode::split ? 1 : 0)) {
      std::vector<int> numbers(tensor.elements());
      std::iota(numbers.begin(), numbers.end(), count);
      count += tensor.elements();
      tensor = int32_constant("", tensor.shape, numbers);
      sources.push_back(op.inputs[i]);
    }
    tracer.inputs[i] = add_tensor(numbered, std::move(tensor));
  }
  for (int& output : tracer.outputs)
    output = add_tensor(numbered, {.type = graph::Type::int32, .shape = graph.tensors[output].shape});
  std::vector<std::vector<int>> origins;
  for (Bytes& numbers : reference::fold(numbered, tracer))
    origins.push_back(graph::Tensor{.type = graph::Type::int32, .data = std::move(numbers)}.ints());

  return [=](Tensors& tensors) {
    Values all = {0};
    for (const int source : sources) all.insert(all.end(), tensors[source].begin(), tensors[source].end());
    for (size_t i = 0; i < origins.size(); ++i)
      std::ranges::transform(origins[i], tensors[op.outputs[i]].begin(), [&](int from) { return all[from]; });
  };
}

Step gather(const Graph& graph, const Operator& op) {
  const size_t table = op.opcode == Opcode::embedding_lookup ? 1 : 0;
  const std::span shape(graph.input(op, table).shape);
  const size_t size = shape[op.options.axis];
  const size_t batches = graph::element_count(shape.first(op.options.batch_dims));
  const size_t rows = graph::element_count(shape.first(op.options.axis));
  const size_t inner = graph::element_count(shape.subspan(op.options.axis + 1));
  return [=](Tensors& tensors) {
    const Values& indices = tensors[op.inputs[1 - table]];
    const size_t picks = indices.size() / batches;
    auto next = tensors[op.outputs[0]].begin();
    for (size_t row = 0; row < rows; ++row) {
      for (size_t pick = 0; pick < picks; ++pick) {
        const float index = indices[row / (rows / batches) * picks + pick];
        next = std::copy_n(&tensors[op.inputs[table]][(row * size + clamped(index, size - 1)) * inner], inner,
                           next);
      }
    }
  };
}

Step select(const Graph& graph, const Operator& op) {
  std::vector<std::vector<int>> indices;
  for (const int input : op.inputs)
    indices.push_back(broadcast_indices(graph.tensors[input].shape, graph.output(op).shape));
  return [=](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]];
    for (size_t i = 0; i < output.size(); ++i) {
      const size_t side = tensors[op.inputs[0]][indices[0][i]] != 0 ? 1 : 2;
      output[i] = tensors[op.inputs[side]][indices[side][i]];
    }
  };
}

Step update_slice(const Graph& graph, const Operator& op) {
  const Shape whole = graph.input(op, 0).shape;
  const Shape part = graph.input(op, 1).shape;
  return [=](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]] = tensors[op.inputs[0]];
    const Values& update = tensors[op.inputs[1]];
    for (size_t i = 0; i < update.size(); ++i) {
      size_t rest = i;
      size_t to = 0;
      size_t stride = 1;
      for (size_t axis = whole.size(); axis-- > 0; rest /= part[axis], stride *= whole[axis])
        to += (clamped(tensors[op.inputs[2]][axis], whole[axis] - part[axis]) + rest % part[axis]) * stride;
      output[to] = update[i];
    }
  };
}

}  // namespace nnc64::real

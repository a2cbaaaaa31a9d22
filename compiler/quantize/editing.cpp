#include "compiler/quantize/editing.h"

#include <algorithm>

#include "compiler/real/interpreter.h"

namespace nnc64::quantize {

bool is_kept(const Graph& graph, int tensor) {
  return std::ranges::count(graph.outputs, tensor, &graph::Port::tensor) > 0 ||
         std::ranges::count(graph.variables, tensor, &graph::Variable::after) > 0;
}

int sole_consumer(const Graph& graph, int tensor) {
  const std::vector<const Operator*> consumers = graph.consumers(tensor);
  if (consumers.size() != 1 || is_kept(graph, tensor)) return graph::absent;
  return static_cast<int>(consumers[0] - graph.operators.data());
}

int producer_position(const Graph& graph, int tensor) {
  const Operator* producer = graph.producer(tensor);
  return producer == nullptr ? graph::absent : static_cast<int>(producer - graph.operators.data());
}

void replace_uses(Graph& graph, int from, int to) {
  for (Operator& op : graph.operators) std::ranges::replace(op.inputs, from, to);
  for (graph::Port& port : graph.outputs) port.tensor = port.tensor == from ? to : port.tensor;
  for (graph::Variable& variable : graph.variables)
    variable.after = variable.after == from ? to : variable.after;
}

void drop_unused_operators(Graph& graph) {
  std::vector<bool> is_used(graph.tensors.size());
  for (const graph::Port& port : graph.outputs) is_used[port.tensor] = true;
  for (const graph::Variable& variable : graph.variables) is_used[variable.after] = true;
  std::vector<Operator> kept;
  for (size_t at = graph.operators.size(); at-- > 0;) {
    const Operator& op = graph.operators[at];
    if (std::ranges::none_of(op.outputs, [&](int output) { return is_used[output]; })) continue;
    for (const int input : op.inputs) {
      if (input != graph::absent) is_used[input] = true;
    }
    kept.push_back(op);
  }
  graph.operators.assign(kept.rbegin(), kept.rend());
}

Graph isolate(const Graph& graph, Operator op) {
  Graph alone;
  for (std::vector<int>* indices : {&op.inputs, &op.outputs}) {
    for (int& index : *indices)
      index = index == graph::absent ? index : real::add_tensor(alone, graph.tensors[index]);
  }
  alone.operators = {std::move(op)};
  return alone;
}

int add_tensor_like(Graph& graph, int model, std::string_view suffix) {
  const Tensor& like = graph.tensors[model];
  return real::add_tensor(graph,
                          {.name = like.name + std::string(suffix), .type = like.type, .shape = like.shape});
}

void set_values(Tensor& constant, const Values& values) {
  constant = real::float_constant(constant.name, constant.shape, values);
}

std::optional<Affine> affine_of(const Graph& graph, const Operator& op) {
  if ((op.opcode != Opcode::add && op.opcode != Opcode::mul) || graph.output(op).type != Type::float32)
    return {};
  const size_t side = graph.input(op, 0).is_constant() ? 0 : 1;
  const Tensor& constant = graph.input(op, side);
  const Tensor& input = graph.input(op, 1 - side);
  if (!constant.is_constant() || input.is_constant() || input.shape != graph.output(op).shape) return {};
  Affine affine{op.inputs[1 - side], Values(input.elements(), 1), Values(input.elements(), 0)};
  const Values values = real::values_of(constant);
  std::ranges::transform(real::broadcast_indices(constant.shape, input.shape),
                         (op.opcode == Opcode::mul ? affine.gains : affine.offsets).begin(),
                         [&](int index) { return values[index]; });
  return affine;
}

}  // namespace nnc64::quantize

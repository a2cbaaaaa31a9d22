#include "compiler/import/rewrites.h"

#include <algorithm>

#include "compiler/graph/edges.h"
#include "compiler/import/limits.h"

namespace nnc64::import {

int add_tensor(graph::Graph& graph, graph::Tensor tensor) {
  graph.tensors.push_back(std::move(tensor));
  limit::tensors.check(std::ssize(graph.tensors));
  return static_cast<int>(graph.tensors.size()) - 1;
}

void drop_unused(graph::Graph& graph) {
  std::vector<std::vector<int>> needs(graph.tensors.size());
  for (const graph::Variable& variable : graph.variables) needs[variable.before] = {variable.after};
  std::vector<int> waiting;
  for (const graph::Port& port : graph.outputs) waiting.push_back(port.tensor);
  for (const graph::Operator& op : graph.operators) {
    for (const int output : op.outputs)
      needs[output] = output == op.outputs[0] ? op.inputs : std::vector{op.outputs[0]};
    // The QUANTIZE after a float input stays in any case, since it defines that input.
    if (op.opcode == graph::Opcode::quantize && is_edge_conversion(graph, op))
      waiting.push_back(op.outputs[0]);
  }
  std::vector<bool> is_used(graph.tensors.size());
  while (!waiting.empty()) {
    const int tensor = waiting.back();
    waiting.pop_back();
    if (tensor == graph::absent || is_used[tensor]) continue;
    is_used[tensor] = true;
    std::ranges::copy(needs[tensor], std::back_inserter(waiting));
  }
  std::erase_if(graph.operators,
                [&](const graph::Operator& op) { return !op.outputs.empty() && !is_used[op.outputs[0]]; });
  std::erase_if(graph.variables, [&](const graph::Variable& variable) { return !is_used[variable.before]; });
}

}  // namespace nnc64::import

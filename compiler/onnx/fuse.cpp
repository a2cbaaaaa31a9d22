#include "compiler/onnx/fuse.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>
#include <utility>

#include "compiler/onnx/builder.h"
#include "compiler/real/model.h"

namespace nnc64::onnx {
namespace {

using graph::Graph;
using graph::Operator;

void drop_unused_operators(Graph& graph) {
  std::vector<bool> is_needed(graph.tensors.size());
  for (const graph::Port& port : graph.outputs) is_needed[port.tensor] = true;
  for (auto op = graph.operators.rbegin(); op != graph.operators.rend(); ++op) {
    for (const int input : op->inputs) is_needed[input] = is_needed[input] || is_needed[op->outputs[0]];
  }
  std::erase_if(graph.operators, [&](const Operator& op) { return !is_needed[op.outputs[0]]; });
}

void drop_unused_tensors(Graph& graph) {
  std::vector<graph::Tensor> all = std::exchange(graph.tensors, {});
  std::vector<int> new_index(all.size(), graph::absent);
  const auto keep = [&](int& tensor) {
    if (new_index[tensor] == graph::absent)
      new_index[tensor] = real::add_tensor(graph, std::move(all[tensor]));
    tensor = new_index[tensor];
  };
  for (graph::Port& port : graph.inputs) keep(port.tensor);
  int index = 0;
  for (Operator& op : graph.operators) {
    op.index = index++;
    std::ranges::for_each(op.inputs, keep);
    std::ranges::for_each(op.outputs, keep);
  }
  for (graph::Port& port : graph.outputs) keep(port.tensor);
}

class Fuser {
 public:
  explicit Fuser(Graph& graph)
      : graph_(graph), readers_(graph.tensors.size()), writers_(graph.tensors.size()) {
    for (const graph::Port& port : graph.outputs) ++readers_[port.tensor];
    for (Operator& op : graph.operators) {
      for (const int input : op.inputs) ++readers_[input];
      writers_[op.outputs[0]] = &op;
    }
  }

  void run() {
    std::vector<int> replacement(readers_.size());
    std::iota(replacement.begin(), replacement.end(), 0);
    for (Operator& op : graph_.operators) {
      for (int& input : op.inputs) input = replacement[input];
      if (!fold_constant(op) && !fuse_activation(op)) continue;
      replacement[op.outputs[0]] = op.inputs[0];
      readers_[op.inputs[0]] = readers_[op.outputs[0]];
    }
    for (graph::Port& port : graph_.outputs) port.tensor = replacement[port.tensor];
  }

 private:
  // The operator that writes a tensor which only one other reads, unless it has an activation already.
  [[nodiscard]] Operator* open_writer(int tensor) const {
    Operator* writer = writers_[tensor];
    return readers_[tensor] == 1 && writer && writer->options.activation == graph::Activation::none ? writer
                                                                                                    : nullptr;
  }

  // Other layers may share the constant, and the steps of a recurrent one should share the result too.
  void change(int& tensor, const Operator& by, bool channels_lead) {
    const auto [entry, is_new] = changed_.try_emplace({tensor, by.opcode, by.inputs[1], channels_lead});
    if (is_new) {
      real::Values values = real::values_of(graph_.tensors[tensor]);
      const real::Values operand = real::values_of(graph_.input(by, 1));
      for (size_t at = 0; at < values.size(); ++at) {
        const float number =
            operand[channels_lead ? at / (values.size() / operand.size()) : at % operand.size()];
        values[at] = by.opcode == Opcode::mul ? values[at] * number : values[at] + number;
        if (!std::isfinite(values[at])) {
          throw blocker("the model's weights overflow float32 when scaled", "see whether training diverged");
        }
      }
      elements_.add(std::ssize(values));
      const graph::Tensor& old = graph_.tensors[tensor];
      entry->second = real::add_tensor(
          graph_, real::float_constant(graph_.output(by).name + ":folded" + std::to_string(changed_.size()),
                                       old.shape, values));
    }
    tensor = entry->second;
  }

  bool fold_constant(const Operator& op) {
    if (op.opcode != Opcode::mul && op.opcode != Opcode::add) return false;
    Operator* layer = open_writer(op.inputs[0]);
    const graph::Tensor& operand = graph_.input(op, 1);
    if (!layer || !is_linear_layer(layer->opcode) || !operand.is_constant() ||
        operand.elements() != operand.shape.back() || graph_.output(op).shape != graph_.input(op).shape) {
      return false;
    }
    if (op.opcode == Opcode::mul) change(layer->inputs[1], op, layer->opcode != Opcode::depthwise_conv_2d);
    change(layer->inputs.back(), op, false);
    return true;
  }

  bool fuse_activation(const Operator& op) {
    using enum Opcode;
    if (op.opcode != relu && op.opcode != relu6) return false;
    // These keep the order of values, so the activation may as well come before them.
    const std::set<Opcode> passed{reshape, slice, transpose, max_pool_2d, reduce_max};
    Operator* writer = open_writer(op.inputs[0]);
    while (writer && passed.contains(writer->opcode)) writer = open_writer(writer->inputs[0]);
    if (!writer || !(is_linear_layer(writer->opcode) || std::set{add, sub, mul}.contains(writer->opcode)))
      return false;
    writer->options.activation = op.opcode == relu ? graph::Activation::relu : graph::Activation::relu6;
    return true;
  }

  Graph& graph_;
  std::vector<int> readers_;
  std::vector<Operator*> writers_;
  std::map<std::tuple<int, Opcode, int, bool>, int> changed_;
  Tally elements_{limit::all_elements};
};

}  // namespace

void fuse(Graph& graph) {
  drop_unused_operators(graph);
  Fuser(graph).run();
  drop_unused_operators(graph);
  drop_unused_tensors(graph);
}

}  // namespace nnc64::onnx

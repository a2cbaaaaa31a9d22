// The floats that a converter leaves between a DEQUANTIZE and a QUANTIZE.

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "compiler/graph/edges.h"
#include "compiler/graph/floats.h"
#include "compiler/import/limits.h"
#include "compiler/import/operator_check.h"
#include "compiler/import/rewrites.h"
#include "compiler/import/rules.h"
#include "compiler/reference/reference.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

using graph::absent;
using graph::Graph;
using graph::Operator;

bool moves_floats(const Graph& graph, const Operator& op) {
  return find_definition(op.opcode)->kind == Definition::Kind::copy && makes_floats(graph, op);
}

bool is_moved(const Operator& op, size_t position) {
  return op.has_input(position) && find_definition(op.opcode)->operand(position).is_typed();
}

// Gives float tensors twins, which hold the same elements quantized.
class EarlyQuantizer {
 public:
  explicit EarlyQuantizer(Graph& graph) : graph_(graph), movers_(graph.tensors.size()) {
    for (const Operator& op : graph.operators) {
      for (const int output : op.outputs) movers_[output] = moves_floats(graph, op) ? &op : nullptr;
    }
  }

  void run() && {
    for (Operator& op : graph_.operators) {
      if (op.opcode != Opcode::quantize || !takes_floats(graph_, op)) continue;
      const Tensor& output = graph_.output(op);
      const bool pads_alike = output.type == Type::int8 || output.zero_point() == 0;
      // It stays, and changes nothing.
      if (pads_alike && (movers_[op.inputs[0]] != nullptr || variable_at(op.inputs[0]) != nullptr))
        op.inputs[0] = twin(op.inputs[0], {output.type, output.scale(), output.zero_point()}, op.index);
    }
    while (!unfollowed_.empty()) {
      const Twin next = unfollowed_.back();
      unfollowed_.pop_back();
      follow(next);
    }
    insert_operators();
  }

 private:
  using Quantization = std::tuple<Type, float, int>;
  struct Twin {
    int original;
    Quantization quantization;
    int operator_index;  // of the QUANTIZE that needs it
  };

  [[nodiscard]] const graph::Variable* variable_at(int before) const {
    const auto found = std::ranges::find(graph_.variables, before, &graph::Variable::before);
    return found == graph_.variables.end() ? nullptr : &*found;
  }

  int add_like(int original, Type type) {
    Tensor tensor{graph_.tensors[original].name, type, graph_.tensors[original].shape};
    limit::total_bytes.check(added_bytes_ += tensor.bytes());
    return add_tensor(graph_, std::move(tensor));
  }

  int twin(int original, const Quantization& quantization, int operator_index) {
    const auto [entry, is_new] = twins_.emplace(std::pair(original, quantization), absent);
    if (is_new) {
      const auto [type, scale, zero_point] = quantization;
      entry->second = add_like(original, type);
      graph_.tensors.back().scales = {scale};
      graph_.tensors.back().zero_points = {zero_point};
      unfollowed_.push_back({original, quantization, operator_index});
    }
    return entry->second;
  }

  // Makes a twin the way that its original is made.
  void follow(const Twin& wanted) {
    const auto twin_of = [&](int tensor) { return twin(tensor, wanted.quantization, wanted.operator_index); };
    const int result = twin_of(wanted.original);
    if (graph_.tensors[wanted.original].type != Type::float32) {  // a table that EMBEDDING_LOOKUP dequantizes
      const int real = add_like(wanted.original, Type::float32);
      add(wanted.original, {Opcode::dequantize, wanted.operator_index, {wanted.original}, {real}});
      add(wanted.original, {Opcode::quantize, wanted.operator_index, {real}, {result}});
    } else if (const Operator* mover = movers_[wanted.original]) {
      if (!copied_.emplace(mover, wanted.quantization).second) return;
      Operator copy = *mover;
      for (size_t i = 0; i < copy.inputs.size(); ++i) {
        if (is_moved(copy, i)) copy.inputs[i] = twin_of(copy.inputs[i]);
      }
      for (int& output : copy.outputs) output = twin_of(output);
      add(mover->outputs[0], copy);
    } else if (const graph::Variable* found = variable_at(wanted.original)) {
      const graph::Variable variable = *found;
      const Tensor initial{.type = Type::float32, .data = variable.initial};
      const int after = twin_of(variable.after);
      const Tensor& before = graph_.tensors[result];
      Bytes quantized(before.bytes());
      size_t next = 0;
      for (const float value : initial.floats())
        store_integer(before.type, quantized, next++, quantize_inside(value, before));
      graph_.variables.push_back({variable.name, result, after, std::move(quantized)});
    } else {
      add(wanted.original, {Opcode::quantize, wanted.operator_index, {wanted.original}, {result}});
    }
  }

  // `op` is to run as soon as `tensor` has its value.
  void add(int tensor, const Operator& op) {
    if (graph_.tensors[tensor].is_constant()) {
      graph_.tensors[op.outputs[0]].data = reference::fold(graph_, op)[0];
    } else {
      added_[tensor].push_back(op);
    }
  }

  void insert_operators() {
    std::vector<Operator> all;
    const auto add_after = [&](int tensor) { std::ranges::copy(added_[tensor], std::back_inserter(all)); };
    for (const graph::Port& port : graph_.inputs) add_after(port.tensor);
    for (const graph::Variable& variable : graph_.variables) add_after(variable.before);
    for (const Operator& op : graph_.operators) {
      all.push_back(op);
      std::ranges::for_each(op.outputs, add_after);
    }
    graph_.operators = std::move(all);
  }

  Graph& graph_;
  std::vector<const Operator*> movers_;  // for each tensor
  std::map<std::pair<int, Quantization>, int> twins_;
  std::set<std::pair<const Operator*, Quantization>> copied_;
  std::vector<Twin> unfollowed_;
  std::map<int, std::vector<Operator>> added_;
  int64_t added_bytes_ = 0;
};

Breach check_float_log_softmax(const Graph& graph, const Operator& op) {
  const auto is_plain = [](const Tensor& tensor) {
    return tensor.type == Type::int8 && tensor.scale() >= 0x1p-12F && tensor.scale() <= 16;
  };
  const Operator* before = graph.producer(op.inputs[0]);
  const std::vector<const Operator*> after = graph.consumers(op.outputs[0]);
  if (before != nullptr && before->opcode == Opcode::dequantize && is_plain(graph.input(*before)) &&
      after.size() == 1 && after[0]->opcode == Opcode::quantize && is_plain(graph.output(*after[0]))) {
    return {};
  }
  return "does not lie between two such tensors";
}

// `sources` has the integer tensors that each float tensor follows from, and gets those of the output.
Breach check_float_operator(const Graph& graph, const Operator& op, std::map<int, std::set<int>>& sources) {
  if (moves_floats(graph, op)) return "moves floats that don't go straight to a QUANTIZE";
  std::set<int>& all = sources[op.outputs[0]];
  for (const int index : op.inputs) {
    const Tensor& input = graph.tensors[index];
    if (input.type != Type::float32) {
      all.insert(index);
    } else if (input.is_constant()) {
      if (input.elements() > 1) return "has a float constant of several elements";
    } else if (!sources.contains(index)) {
      return "takes floats that no DEQUANTIZE made";
    } else {
      all.insert(sources[index].begin(), sources[index].end());
    }
  }
  if (makes_floats(graph, op)) return {};
  for (const int source : all) {
    const Type type = graph.tensors[source].type;
    if (size_of(type) > 1) return "takes floats that were " + name_of(type);
  }
  if (all.size() > (size_of(graph.output(op).type) == 1 ? 2 : 1))
    return fmt::format("takes floats that follow from {} tensors", all.size());
  return {};
}

}  // namespace

void quantize_early(Graph& graph) { EarlyQuantizer(graph).run(); }

std::vector<Finding> check_floats(const Graph& graph) {
  std::map<int, std::set<int>> sources;
  for (const Operator& op : graph.operators) {
    if ((!takes_floats(graph, op) && !makes_floats(graph, op)) || is_edge_conversion(graph, op)) continue;
    const auto finding = [&](const Rule& rule, const std::string& found) {
      return std::vector{breach_of(rule, fmt::format("{} {}", label(graph, op), found), op.index)};
    };
    // What follows the first breach is only its echo.
    if (op.opcode == Opcode::log_softmax) {
      if (const Breach breach = check_float_log_softmax(graph, op))
        return finding(rule::float_log_softmax, *breach);
    }
    if (const Breach breach = check_float_operator(graph, op, sources))
      return finding(rule::inner_floats, *breach);
  }
  return {};
}

}  // namespace nnc64::import

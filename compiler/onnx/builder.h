#pragma once

// Builds the graph, and goes between its tensors and Values. Tensors are given by their index.

#include <map>
#include <set>
#include <string>

#include "compiler/onnx/checks.h"
#include "compiler/onnx/value.h"

namespace nnc64::onnx {

using graph::Opcode;

class Builder {
 public:
  // What the tensors that follow are named after.
  void set_layer(std::string name) { layer_ = std::move(name); }
  void count_work(int64_t elements) { work_.add(elements); }

  Value add_input(const std::string& name, const Shape& shape, graph::Type type);
  void add_output(const std::string& name, const Value& value);
  [[nodiscard]] const graph::Graph& graph() const { return graph_; }
  [[nodiscard]] graph::Graph finish() && { return std::move(graph_); }

  // Adds an operator, and returns its output. That is a constant if all its inputs are.
  int emit(Opcode opcode, const std::vector<int>& inputs, const Shape& shape,
           const graph::Options& options = {});
  // Equal constants share a tensor.
  int weights(const Value& value);
  int parameters(const std::vector<int>& numbers, const Shape& shape);
  int parameters(const std::vector<int>& list) { return parameters(list, {static_cast<int>(list.size())}); }
  int reshape(int tensor, const Shape& shape);

  [[nodiscard]] Value value_of(int tensor) const;
  // A tensor of the value's shape and elements.
  int tensor_of(const Value& value);
  // The same elements in whatever shape comes cheapest, for an operator that doesn't mind.
  int elements_of(const Value& value);

  // The tensor that all of a value's elements come from.
  [[nodiscard]] std::optional<int> sole_source(const Value& value) const;
  // If the value has each element of one tensor once, their positions in the value in that tensor's order.
  [[nodiscard]] std::optional<std::vector<int>> stored_order(const Value& value) const;
  // The operator that computes a tensor's elements, past any RESHAPE. None for inputs and constants.
  [[nodiscard]] std::optional<Opcode> origin(int tensor) const;

  // Spends a value's scales and offsets now if the layer that it comes from can take them into its weights.
  Value settled(const Value& value);

 private:
  struct Record {
    int first_place = 0;
    int root = 0;  // the tensor that this one is a RESHAPE of, or else itself
    std::optional<Opcode> origin;
  };

  int add_tensor(graph::Tensor tensor);
  int shared_constant(graph::Tensor tensor);
  [[nodiscard]] int tensor_at(int place) const;

  // In arrange.cpp. `bare` has no scales or offsets.
  int arranged(const Value& bare);
  int concatenated(const Value& bare);
  std::optional<int> sliced_and_transposed(int source, const std::vector<int>& indices);
  int gathered(int source, const std::vector<int>& indices);
  int scaled(int tensor, const Value& scale, const Value& offset);

  graph::Graph graph_;
  std::vector<Record> records_;
  std::string layer_;
  std::map<std::string, int> name_uses_;
  std::map<std::tuple<graph::Type, Shape, Bytes>, int> constants_;
  std::map<std::tuple<Opcode, std::vector<int>, Shape>, int> repeatable_;
  int next_place_ = 0;
  Tally elements_{limit::all_elements};
  Tally work_{limit::work};
  Tally inference_{limit::inference};
};

// Whether the operator has weights and a bias for each channel of its output.
bool is_linear_layer(Opcode opcode);

// TFLM's kernels all take four axes. This merges any more.
Shape compact(Shape shape);

}  // namespace nnc64::onnx

#pragma once

// Writes an integer graph, one operator at a time. Tensors are passed by their indices.

#include "compiler/llama/matrix.h"
#include "compiler/quantize/draft.h"

namespace nnc64::llama {

using graph::Opcode;
using graph::Shape;
using quantize::Steps;

class Builder {
 public:
  graph::Graph graph;
  std::string scope;  // starts the name of each new tensor

  [[nodiscard]] Steps steps(int tensor) const;

  // Descriptions of a tensor, for `add` and `apply`.
  [[nodiscard]] graph::Tensor int8(std::string_view name, Shape shape, Steps steps) const;
  [[nodiscard]] graph::Tensor plain(std::string_view name, Shape shape,
                                    graph::Type type = graph::Type::int32) const;

  int add(graph::Tensor tensor);
  int integers(const std::vector<int>& values);
  int constant(std::string_view name, Shape shape, Steps steps, Row values);
  int apply(Opcode opcode, std::vector<int> inputs, graph::Tensor output, const graph::Options& options = {});

  int reshape(int tensor, const Shape& shape);
  // The elements of a tensor [1, n] from `first` on, in a new shape.
  int part(int tensor, int first, const Shape& shape);
  int join(const std::vector<int>& parts);  // along the last axis
  int remainder(int tensor, int divisor);
  // The output is [1, rows]. All weights have one scale, so that one quick table requantizes every row.
  int dense(std::string_view name, int input, const Matrix& weights, Steps output, Values biases = {});
  // Adds a variable, and returns it with `item` laid over it from `corner` on.
  int cache(std::string_view name, const Shape& shape, int item, int corner);
};

}  // namespace nnc64::llama

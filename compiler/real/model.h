#pragma once

// A model in real numbers, as the quantizer takes it.

#include <string>
#include <vector>

#include "compiler/graph/edges.h"

namespace nnc64::real {

// A tensor's elements. Indices are held as floats too, which is exact for any tensor that import reads.
using Values = std::vector<float>;
// The values of each input, or of each output.
using Sample = std::vector<Values>;

struct Model {
  // Its tensors are float32, but for indices and parameters. Weights and biases are constant, and each
  // operator's shapes and derived options are as import leaves them.
  graph::Graph graph;
  // How the file that it came from types and scales its ports, and so how sample files are read.
  std::vector<graph::Edge> inputs;
  std::vector<graph::Edge> outputs;
};

// The model whose file has the same ports as `graph`.
Model model_of(graph::Graph graph);

// Between real values and a sample in the types of `edges`.
Sample from_bytes(const std::vector<graph::Edge>& edges, ByteView sample);
Bytes to_bytes(const std::vector<graph::Edge>& edges, const Sample& sample);

// The real values of a constant of any type. Several scales lie along the first axis or else the last.
Values values_of(const graph::Tensor& tensor);

graph::Tensor float_constant(std::string name, graph::Shape shape, const Values& values);
graph::Tensor int32_constant(std::string name, graph::Shape shape, const std::vector<int>& values);

// Returns its index.
int add_tensor(graph::Graph& graph, graph::Tensor tensor);

}  // namespace nnc64::real

#include "compiler/graph/edges.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/support/error.h"

namespace nnc64::graph {
namespace {

Edge edge_at(const Graph& graph, const Port& port, int index) {
  const Tensor& tensor = graph.tensors[index];
  return {.name = port.name,
          .tensor = index,
          .type = tensor.type,
          .shape = tensor.shape,
          .bytes = tensor.bytes(),
          .scale = tensor.scale(),
          .zero_point = tensor.zero_point(),
          .is_float = index != port.tensor};
}

bool is_float(const Graph& graph, const Port& port) {
  return graph.tensors[port.tensor].type == Type::float32;
}

bool has_port(const std::vector<Port>& ports, int tensor) {
  return std::ranges::count(ports, tensor, &Port::tensor) > 0;
}

}  // namespace

int64_t quantize(float value, float scale, int zero_point, Type type) {
  // TFLM's conversion of a NaN, or of a quotient past int32, is undefined. These saturate.
  const double rounded = std::isnan(value) ? 0 : std::round(value / scale);
  const auto in_range = static_cast<int64_t>(std::clamp<double>(rounded, INT32_MIN, INT32_MAX));
  return std::clamp(in_range + zero_point, lowest(type), highest(type));
}

float dequantize(int64_t value, float scale, int zero_point) {
  return static_cast<float>(static_cast<double>(scale) * static_cast<double>(value - zero_point));
}

int64_t Edge::quantize(float value) const {
  return graph::quantize(value, scale == 0 ? 1 : scale, zero_point, type);
}

float Edge::dequantize(int64_t value) const {
  return graph::dequantize(value, scale == 0 ? 1 : scale, zero_point);
}

std::vector<Edge> input_edges(const Graph& graph) {
  std::vector<Edge> edges;
  for (const Port& port : graph.inputs) {
    const int tensor = is_float(graph, port) ? graph.consumers(port.tensor)[0]->outputs[0] : port.tensor;
    edges.push_back(edge_at(graph, port, tensor));
  }
  return edges;
}

std::vector<Edge> output_edges(const Graph& graph) {
  std::vector<Edge> edges;
  for (const Port& port : graph.outputs) {
    const int tensor = is_float(graph, port) ? graph.producer(port.tensor)->inputs[0] : port.tensor;
    edges.push_back(edge_at(graph, port, tensor));
  }
  return edges;
}

bool is_edge_conversion(const Graph& graph, const Operator& op) {
  if (op.opcode == Opcode::quantize) {
    return graph.input(op).type == Type::float32 && has_port(graph.inputs, op.inputs[0]);
  }
  return op.opcode == Opcode::dequantize && has_port(graph.outputs, op.outputs[0]) &&
         graph.consumers(op.outputs[0]).empty();
}

size_t sample_bytes(const std::vector<Edge>& edges) {
  size_t total = 0;
  for (const Edge& edge : edges) total += edge.sample_bytes();
  return total;
}

std::vector<Bytes> from_sample(const std::vector<Edge>& edges, ByteView sample) {
  if (sample.size() != sample_bytes(edges)) {
    throw Error("a sample has {} bytes, but the model takes {}", sample.size(), sample_bytes(edges));
  }
  std::vector<Bytes> tensors;
  for (const Edge& edge : edges) {
    Bytes& tensor = tensors.emplace_back(sample.begin(), sample.begin() + edge.bytes);
    for (int i = 0; edge.is_float && i < edge.elements(); ++i) {
      const auto bits = static_cast<int32_t>(load_integer(Type::int32, sample, i));
      store_integer(edge.type, tensor, i, edge.quantize(std::bit_cast<float>(bits)));
    }
    sample = sample.subspan(edge.sample_bytes());
  }
  return tensors;
}

Bytes to_sample(const std::vector<Edge>& edges, const std::vector<Bytes>& tensors) {
  Bytes sample;
  for (size_t at = 0; at < edges.size(); ++at) {
    const Edge& edge = edges[at];
    Bytes part = tensors[at];
    part.resize(edge.sample_bytes());
    for (int i = 0; edge.is_float && i < edge.elements(); ++i) {
      const float value = edge.dequantize(load_integer(edge.type, tensors[at], i));
      store_integer(Type::int32, part, i, std::bit_cast<int32_t>(value));
    }
    sample.insert(sample.end(), part.begin(), part.end());
  }
  return sample;
}

}  // namespace nnc64::graph

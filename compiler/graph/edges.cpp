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

// Whether `op` combines its first input with a finite constant of the same shape, and does no more.
bool is_by_constant(const Graph& graph, const Operator& op, Opcode opcode) {
  if (op.opcode != opcode || op.options.activation != Activation::none || !op.has_input(1)) return false;
  const Tensor& constant = graph.input(op, 1);
  return constant.is_constant() && constant.type == Type::float32 &&
         constant.shape == graph.input(op).shape && std::ranges::all_of(constant.floats(), [&](float value) {
           return std::isfinite(value) && (opcode == Opcode::add || value > 0);
         });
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

Edge Edge::element(int index) const {
  Edge plain{name, tensor, type, shape, bytes, scale, zero_point, is_float};
  if (gains.empty()) return plain;
  plain.scale /= gains[index];
  plain.zero_point += static_cast<int>(std::clamp(std::round(offsets[index] / scale), -0x1p30F, 0x1p30F));
  return plain;
}

std::vector<const Operator*> input_conversion(const Graph& graph, int tensor) {
  std::vector<const Operator*> steps;
  for (const Opcode scaling : {Opcode::mul, Opcode::add, Opcode::quantize}) {
    const std::vector<const Operator*> users = graph.consumers(tensor);
    if (graph.tensors[tensor].type != Type::float32 || users.size() != 1) return {};
    const Operator& op = *steps.emplace_back(users[0]);
    if (op.outputs.size() != 1 || op.inputs[0] != tensor) return {};
    if (op.opcode == Opcode::quantize && scaling != Opcode::add) return steps;
    if (!is_by_constant(graph, op, scaling)) return {};
    tensor = op.outputs[0];
  }
  return {};
}

std::vector<Edge> input_edges(const Graph& graph) {
  std::vector<Edge> edges;
  for (const Port& port : graph.inputs) {
    const std::vector<const Operator*> steps = input_conversion(graph, port.tensor);
    Edge& edge =
        edges.emplace_back(edge_at(graph, port, steps.empty() ? port.tensor : steps.back()->outputs[0]));
    if (steps.size() > 1) {
      edge.gains = graph.input(*steps[0], 1).floats();
      edge.offsets = graph.input(*steps[1], 1).floats();
    }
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
  if (!op.has_input(0) || op.outputs.empty()) return false;
  if (graph.input(op).type == Type::float32) {
    return std::ranges::any_of(graph.inputs, [&](const Port& port) {
      return is_float(graph, port) &&
             std::ranges::count(input_conversion(graph, port.tensor), op.outputs, &Operator::outputs) > 0;
    });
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
      auto value = std::bit_cast<float>(static_cast<int32_t>(load_integer(Type::int32, sample, i)));
      if (!edge.gains.empty()) {
        value *= edge.gains[i];  // rounded on its own, as in TFLM
        value += edge.offsets[i];
      }
      store_integer(edge.type, tensor, i, edge.quantize(value));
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

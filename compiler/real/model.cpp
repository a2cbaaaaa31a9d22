#include "compiler/real/model.h"

#include <bit>
#include <cmath>
#include <utility>

namespace nnc64::real {
namespace {

using graph::Type;

float from_float16(int64_t bits) {
  const int exponent = static_cast<int>(bits >> 10 & 31);
  const auto fraction = static_cast<float>(bits & 1023);
  const float magnitude = exponent == 31  ? INFINITY
                          : exponent == 0 ? std::ldexp(fraction, -24)
                                          : std::ldexp(1024 + fraction, exponent - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float load_float(ByteView bytes, size_t index) {
  return std::bit_cast<float>(static_cast<int32_t>(load_integer(Type::int32, bytes, index)));
}

void store_float(std::span<uint8_t> bytes, size_t index, float value) {
  store_integer(Type::int32, bytes, index, std::bit_cast<int32_t>(value));
}

std::vector<graph::Edge> edges_of(const graph::Graph& graph, const std::vector<graph::Port>& ports) {
  std::vector<graph::Edge> edges;
  for (const graph::Port& port : ports) {
    const graph::Tensor& tensor = graph.tensors[port.tensor];
    edges.push_back({.name = port.name,
                     .tensor = port.tensor,
                     .type = tensor.type,
                     .shape = tensor.shape,
                     .bytes = tensor.bytes(),
                     .scale = tensor.scale(),
                     .zero_point = tensor.zero_point(),
                     .is_float = tensor.type == Type::float32});
  }
  return edges;
}

}  // namespace

Model model_of(graph::Graph graph) {
  Model model{.inputs = edges_of(graph, graph.inputs), .outputs = edges_of(graph, graph.outputs)};
  model.graph = std::move(graph);
  return model;
}

Sample from_bytes(const std::vector<graph::Edge>& edges, ByteView sample) {
  Sample result;
  for (const graph::Edge& edge : edges) {
    Values& values = result.emplace_back(edge.elements());
    for (size_t i = 0; i < values.size(); ++i)
      values[i] = edge.is_float ? load_float(sample, i) : edge.dequantize(load_integer(edge.type, sample, i));
    sample = sample.subspan(edge.sample_bytes());
  }
  return result;
}

Bytes to_bytes(const std::vector<graph::Edge>& edges, const Sample& sample) {
  Bytes bytes(sample_bytes(edges));
  std::span<uint8_t> rest = bytes;
  for (size_t at = 0; at < edges.size(); ++at) {
    const graph::Edge& edge = edges[at];
    for (size_t i = 0; i < sample[at].size(); ++i) {
      if (edge.is_float) {
        store_float(rest, i, sample[at][i]);
      } else {
        store_integer(edge.type, rest, i, edge.quantize(sample[at][i]));
      }
    }
    rest = rest.subspan(edge.sample_bytes());
  }
  return bytes;
}

Values values_of(const graph::Tensor& tensor) {
  Values values(tensor.data.size() / size_of(tensor.type));
  const size_t channels = tensor.scales.size();
  const bool channels_lead = channels > 1 && tensor.rank() > 0 && std::cmp_equal(tensor.shape[0], channels);
  for (size_t i = 0; i < values.size(); ++i) {
    const int64_t stored = load_integer(tensor.type, tensor.data, i);
    if (tensor.type == Type::float32) {
      values[i] = load_float(tensor.data, i);
    } else if (tensor.type == Type::float16) {
      values[i] = from_float16(stored);
    } else if (channels == 0) {
      values[i] = static_cast<float>(stored);
    } else {
      const size_t channel = channels_lead ? i / (values.size() / channels) : i % channels;
      values[i] = static_cast<float>((static_cast<double>(stored) - tensor.zero_points[channel]) *
                                     tensor.scales[channel]);
    }
  }
  return values;
}

graph::Tensor float_constant(std::string name, graph::Shape shape, const Values& values) {
  Bytes data(4 * values.size());
  for (size_t i = 0; i < values.size(); ++i) store_float(data, i, values[i]);
  return {.name = std::move(name), .type = Type::float32, .shape = std::move(shape), .data = std::move(data)};
}

graph::Tensor int32_constant(std::string name, graph::Shape shape, const std::vector<int>& values) {
  Bytes data(4 * values.size());
  for (size_t i = 0; i < values.size(); ++i) store_integer(Type::int32, data, i, values[i]);
  return {.name = std::move(name), .type = Type::int32, .shape = std::move(shape), .data = std::move(data)};
}

int add_tensor(graph::Graph& graph, graph::Tensor tensor) {
  graph.tensors.push_back(std::move(tensor));
  return static_cast<int>(graph.tensors.size()) - 1;
}

}  // namespace nnc64::real

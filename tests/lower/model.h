#pragma once

// Small graphs that tests make by hand.

#include <array>
#include <cmath>
#include <random>
#include <vector>

#include "compiler/fixed/interpreter.h"
#include "compiler/lower/lower.h"
#include "compiler/reference/reference.h"

namespace nnc64::testing {

using graph::Opcode;
using graph::Shape;
using graph::Tensor;
using graph::Type;

inline Tensor activation(const Shape& shape, float scale, int zero_point = 0, Type type = Type::int8) {
  return {.type = type, .shape = shape, .scales = {scale}, .zero_points = {zero_point}};
}

// A graph whose first tensors are its inputs, and whose last is its output.
struct Model {
  explicit Model(const std::vector<Tensor>& inputs) {
    for (const Tensor& input : inputs) graph.inputs.push_back({add(input)});
  }

  int add(const Tensor& tensor) {
    graph.tensors.push_back(tensor);
    return static_cast<int>(graph.tensors.size()) - 1;
  }

  int add(Opcode opcode, const std::vector<int>& inputs, const Tensor& output,
          const graph::Options& options = {}) {
    graph.outputs = {{add(output)}};
    graph.operators.push_back(
        {opcode, static_cast<int>(graph.operators.size()), inputs, {graph.outputs[0].tensor}, options});
    return graph.outputs[0].tensor;
  }

  [[nodiscard]] bool is_exact_for(const std::vector<Bytes>& inputs,
                                  lower::Goal goal = lower::Goal::speed) const {
    const fixed::Program program = lower::lower(graph, goal);
    return fixed::Interpreter(program).infer(inputs) == reference::Runner(graph).run_edges(inputs);
  }

  graph::Graph graph;
};

inline Bytes every_value(Type type) {
  const size_t count = size_t{1} << (8 * size_of(type));
  Bytes bytes(count * size_of(type));
  for (size_t value = 0; value < count; ++value)
    store_integer(type, bytes, value, static_cast<int64_t>(value));
  return bytes;
}

// One byte in five is an extreme.
inline Tensor random_constant(std::mt19937& random, const Shape& shape, float scale, Type type) {
  constexpr std::array<uint8_t, 3> extremes{0x7f, 0x80, 0xff};
  Tensor tensor = activation(shape, scale, 0, type);
  tensor.data.resize(tensor.bytes());
  for (uint8_t& byte : tensor.data)
    byte = random() % 5 == 0 ? extremes[random() % extremes.size()] : random();
  return tensor;
}

inline float random_scale(std::mt19937& random, float low_power, float high_power) {
  return std::exp2(low_power + (high_power - low_power) * static_cast<float>(random() % 65536) / 65536);
}

inline int random_zero_point(std::mt19937& random) { return static_cast<int>(random() % 256) - 128; }

}  // namespace nnc64::testing

#pragma once

#include <cmath>
#include <random>
#include <utility>

#include "compiler/graph/graph.h"

namespace nnc64::testing {

// Builds a chain of layers with seeded weights, scaled so that their outputs stay varied.
class Network {
 public:
  explicit Network(graph::Shape input) { graph_.inputs = {{activation(std::move(input)), "input"}}; }

  Network& dense(int channels) {
    const int taps = graph_.tensors[last_].elements();
    return weighted(graph::Opcode::fully_connected, {channels, taps}, taps, {1, channels}, {});
  }

  Network& convolution(int channels, int size, int stride = 1) {
    const int depth = shape()[3];
    return weighted(graph::Opcode::conv_2d, {channels, size, size, depth}, size * size * depth,
                    picture(channels, stride), window(size, stride));
  }

  Network& depthwise(int stride = 1) {
    const int depth = shape()[3];
    return weighted(graph::Opcode::depthwise_conv_2d, {1, 3, 3, depth}, 9, picture(depth, stride),
                    window(3, stride));
  }

  Network& max_pool(int size) {
    const int input = last_;
    return add(graph::Opcode::max_pool_2d, {input}, activation(picture(shape()[3], size)),
               window(size, size));
  }

  Network& average_pool(int size) {
    max_pool(size).graph_.operators.back().opcode = graph::Opcode::average_pool_2d;
    return *this;
  }

  [[nodiscard]] const graph::Graph& graph() const { return graph_; }

 private:
  static constexpr float scale = 0.05F;

  [[nodiscard]] const graph::Shape& shape() const { return graph_.tensors[last_].shape; }

  [[nodiscard]] graph::Shape picture(int channels, int stride) const {
    return {1, (shape()[1] + stride - 1) / stride, (shape()[2] + stride - 1) / stride, channels};
  }

  static graph::Options window(int size, int stride) {
    return {.padding = graph::Padding::same,
            .filter_h = size,
            .filter_w = size,
            .stride_h = stride,
            .stride_w = stride};
  }

  int push(graph::Tensor tensor) {
    graph_.tensors.push_back(std::move(tensor));
    return static_cast<int>(graph_.tensors.size()) - 1;
  }

  int activation(graph::Shape dimensions) {
    return last_ = push({.shape = std::move(dimensions), .scales = {scale}, .zero_points = {-3}});
  }

  Network& weighted(graph::Opcode opcode, graph::Shape filter, int taps, graph::Shape output,
                    graph::Options options) {
    graph::Tensor weights{.shape = std::move(filter)};
    for (int channel = 0; channel < output.back(); ++channel) {
      weights.scales.push_back(static_cast<float>((1 + channel % 7 / 9.0) / (100 * std::sqrt(taps))));
      weights.zero_points.push_back(0);
    }
    for (int index = 0; index < weights.elements(); ++index) weights.data.push_back(random_() % 255 + 129);
    const std::vector<int> inputs{last_, push(std::move(weights))};
    options.activation = graph_.operators.size() % 2 ? graph::Activation::none : graph::Activation::relu;
    return add(opcode, inputs, activation(std::move(output)), options);
  }

  Network& add(graph::Opcode opcode, std::vector<int> inputs, int output, const graph::Options& options) {
    graph_.operators.push_back(
        {opcode, static_cast<int>(graph_.operators.size()), std::move(inputs), {output}, options});
    graph_.outputs = {{output, "output"}};
    return *this;
  }

  graph::Graph graph_;
  int last_ = 0;
  std::mt19937 random_{1};
};

}  // namespace nnc64::testing

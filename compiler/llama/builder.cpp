#include "compiler/llama/builder.h"

#include <algorithm>
#include <cmath>

namespace nnc64::llama {

Steps Builder::steps(int tensor) const {
  return {graph.tensors[tensor].scale(), graph.tensors[tensor].zero_point()};
}

graph::Tensor Builder::int8(std::string_view name, Shape shape, Steps steps) const {
  return {scope + std::string(name), graph::Type::int8, std::move(shape), {steps.scale}, {steps.zero_point}};
}

graph::Tensor Builder::plain(std::string_view name, Shape shape, graph::Type type) const {
  return {scope + std::string(name), type, std::move(shape)};
}

int Builder::add(graph::Tensor tensor) { return real::add_tensor(graph, std::move(tensor)); }

int Builder::integers(const std::vector<int>& values) {
  return add(real::int32_constant("integers", {static_cast<int>(values.size())}, values));
}

int Builder::constant(std::string_view name, Shape shape, Steps steps, Row values) {
  graph::Tensor tensor = int8(name, std::move(shape), steps);
  for (const float value : values)
    tensor.data.push_back(graph::quantize(value, steps.scale, steps.zero_point, graph::Type::int8));
  return add(std::move(tensor));
}

int Builder::apply(Opcode opcode, std::vector<int> inputs, graph::Tensor output,
                   const graph::Options& options) {
  const int result = add(std::move(output));
  graph.operators.push_back(
      {opcode, static_cast<int>(graph.operators.size()), std::move(inputs), {result}, options});
  return result;
}

int Builder::reshape(int tensor, const Shape& shape) {
  return apply(Opcode::reshape, {tensor, integers(shape)}, int8("reshaped", shape, steps(tensor)));
}

int Builder::part(int tensor, int first, const Shape& shape) {
  const Shape flat{1, graph::element_count(shape)};
  return reshape(
      apply(Opcode::slice, {tensor, integers({0, first}), integers(flat)}, int8("part", flat, steps(tensor))),
      shape);
}

int Builder::join(const std::vector<int>& parts) {
  Shape shape = graph.tensors[parts[0]].shape;
  shape.back() = 0;
  for (const int part : parts) shape.back() += graph.tensors[part].shape.back();
  return apply(Opcode::concatenation, parts, int8("joined", shape, steps(parts[0])),
               {.axis = static_cast<int>(shape.size()) - 1});
}

// TFLM's FLOOR_MOD takes only floats.
int Builder::remainder(int tensor, int divisor) {
  const Shape shape = graph.tensors[tensor].shape;
  const int quotient = apply(Opcode::div, {tensor, integers({divisor})}, plain("quotient", shape));
  const int multiple = apply(Opcode::mul, {quotient, integers({-divisor})}, plain("multiple", shape));
  return apply(Opcode::add, {tensor, multiple}, plain("remainder", shape));
}

int Builder::dense(std::string_view name, int input, const Matrix& weights, Steps output, Values biases) {
  const int rows = weights.rows();
  const float input_scale = steps(input).scale;
  biases.resize(rows);
  // Weights of next to nothing still need a multiplier and biases that fit their integers.
  float scale = 1e-6F * output.scale / input_scale;
  for (const float bias : biases) scale = std::max(scale, 1e-8F * std::abs(bias) / input_scale);
  for (const float weight : weights.values) scale = std::max(scale, std::abs(weight) / INT8_MAX);
  const int matrix =
      constant(std::string(name) + "/weights", {rows, weights.columns}, {scale, 0}, weights.values);
  std::vector<int> sums;
  for (const float bias : biases) sums.push_back(static_cast<int>(std::lround(bias / (scale * input_scale))));
  graph::Tensor bias = real::int32_constant(scope + std::string(name) + "/bias", {rows}, sums);
  bias.scales = {scale * input_scale};
  bias.zero_points = {0};
  return apply(Opcode::fully_connected, {input, matrix, add(std::move(bias))}, int8(name, {1, rows}, output));
}

int Builder::cache(std::string_view name, const Shape& shape, int item, int corner) {
  const graph::Tensor whole = int8(name, shape, steps(item));
  const int before = add(whole);
  const int after = apply(Opcode::dynamic_update_slice, {before, item, corner}, whole);
  graph.variables.push_back({whole.name, before, after, graph::initial_state(whole)});
  return after;
}

}  // namespace nnc64::llama

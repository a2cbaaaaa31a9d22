#include "tests/quantize/models.h"

#include <fmt/core.h>

#include "compiler/quantize/tflite_writer.h"

namespace nnc64::testing {
namespace {

float uniform(std::mt19937& random) { return static_cast<float>(random() % 20001) / 10000 - 1; }

}  // namespace

FloatChain::FloatChain(graph::Shape input)
    : last_(real::add_tensor(graph, {.name = "x", .type = graph::Type::float32, .shape = std::move(input)})) {
  graph.inputs = {{last_, "x"}};
}

FloatChain& FloatChain::add(graph::Opcode opcode, graph::Shape output, std::vector<int> operands,
                            graph::Options options) {
  operands.insert(operands.begin(), last_);
  last_ = real::add_tensor(graph, {.name = fmt::format("layer{}", graph.operators.size()),
                                   .type = graph::Type::float32,
                                   .shape = std::move(output)});
  graph.operators.push_back(
      {.opcode = opcode, .inputs = std::move(operands), .outputs = {last_}, .options = options});
  graph.outputs = {{last_, "y"}};
  return *this;
}

FloatChain& FloatChain::dense(int units, graph::Activation activation, const real::Values& row_sizes,
                              const real::Values& column_sizes) {
  const size_t depth = graph.tensors[last_].elements();
  real::Values weights = noise(units * depth);
  real::Values bias = noise(units);
  for (size_t i = 0; i < weights.size(); ++i)
    weights[i] *=
        (row_sizes.empty() ? 1 : row_sizes[i / depth]) * (column_sizes.empty() ? 1 : column_sizes[i % depth]);
  for (size_t i = 0; i < row_sizes.size(); ++i) bias[i] *= row_sizes[i];
  return add(graph::Opcode::fully_connected, {1, units},
             {constant({units, static_cast<int>(depth)}, weights), constant({units}, bias)},
             {.activation = activation});
}

FloatChain& FloatChain::convolution(int channels, graph::Padding padding, graph::Activation activation) {
  const graph::Shape input = graph.tensors[last_].shape;
  const int lost = padding == graph::Padding::same ? 0 : 2;
  const graph::Shape filter = {channels, 3, 3, input[3]};
  return add(graph::Opcode::conv_2d, {1, input[1] - lost, input[2] - lost, channels},
             {constant(filter, noise(graph::element_count(filter))), constant({channels}, noise(channels))},
             {.activation = activation, .padding = padding});
}

int FloatChain::constant(graph::Shape shape, const real::Values& values) {
  return real::add_tensor(graph, real::float_constant("constant", std::move(shape), values));
}

real::Values FloatChain::noise(size_t count) {
  real::Values values(count);
  for (float& value : values) value = uniform(random_);
  return values;
}

Bytes FloatChain::file() const { return quantize::write_tflite(graph); }

quantize::Original FloatChain::original() const { return quantize::load_original("chain.tflite", file()); }

std::vector<Bytes> noisy_samples(const real::Model& model, size_t count, const real::Values& spreads,
                                 const real::Values& centres, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<Bytes> samples;
  while (samples.size() < count) {
    real::Sample sample;
    for (const graph::Edge& edge : model.inputs) {
      real::Values& values = sample.emplace_back(edge.elements());
      for (size_t i = 0; i < values.size(); ++i)
        values[i] = centres[i % centres.size()] + spreads[i % spreads.size()] * uniform(random);
    }
    samples.push_back(real::to_bytes(model.inputs, sample));
  }
  return samples;
}

std::vector<Bytes> split_samples(const Path& path, const std::vector<graph::Edge>& edges) {
  const Bytes file = read_file(path);
  const auto size = static_cast<ptrdiff_t>(sample_bytes(edges));
  std::vector<Bytes> samples;
  for (auto next = file.begin(); next != file.end(); next += size) samples.emplace_back(next, next + size);
  return samples;
}

}  // namespace nnc64::testing

#pragma once

// Float models for the quantizer's tests, and ways to run them.

#include <random>

#include "compiler/quantize/quantize.h"

namespace nnc64::testing {

// Builds a chain of layers with seeded weights.
class FloatChain {
 public:
  explicit FloatChain(graph::Shape input);

  // Each appends an operator to the chain.
  FloatChain& add(graph::Opcode opcode, graph::Shape output, std::vector<int> operands = {},
                  graph::Options options = {});
  // Channel i's weights are `row_sizes[i]` times, and column j's `column_sizes[j]` times, as large as usual.
  FloatChain& dense(int units, graph::Activation activation = {}, const real::Values& row_sizes = {},
                    const real::Values& column_sizes = {});
  FloatChain& convolution(int channels, graph::Padding padding, graph::Activation activation = {});

  int constant(graph::Shape shape, const real::Values& values);
  real::Values noise(size_t count);
  [[nodiscard]] int last() const { return last_; }

  // Goes through a .tflite file, as a user's model does.
  [[nodiscard]] Bytes file() const;
  [[nodiscard]] quantize::Original original() const;

  graph::Graph graph;

 private:
  int last_;
  std::mt19937 random_;
};

// Element i is centres[i] + spreads[i] * noise from -1 to 1. Both lists repeat.
std::vector<Bytes> noisy_samples(const real::Model& model, size_t count, const real::Values& spreads = {1},
                                 const real::Values& centres = {0}, unsigned seed = 1);

// The samples of a case folder's .bin file.
std::vector<Bytes> split_samples(const Path& path, const std::vector<graph::Edge>& edges);

}  // namespace nnc64::testing

#pragma once

// What dense layers and convolutions share: sums of products, rescaled for each output channel.

#include "compiler/lower/scaling.h"

namespace nnc64::lower {

// From a sum of products to an output element.
struct Scaling {
  Numbers bias;
  std::vector<Multiplier> multipliers;
  int zero_point = 0;
  Limits limits;
  bool is_wide = false;  // 16x8 with 64-bit sums, which cuts multipliers to 16 bits and rounds once

  [[nodiscard]] int channels() const { return static_cast<int>(bias.size()); }
  [[nodiscard]] Scaling part(int first, int count) const;
  [[nodiscard]] std::vector<int32_t> narrow_bias() const { return {bias.begin(), bias.end()}; }
  [[nodiscard]] fixed::Requantization requantization() const;
  // As a formula, for a map whose loops select the channel by `channel_strides`.
  [[nodiscard]] Value apply(Lowering& lowering, const Value& sum,
                            const std::vector<int>& channel_strides) const;
};

// For an operator whose weights are input 1. The bias may be absent.
Scaling scaling_of(const graph::Graph& graph, const Operator& op, size_t input_position,
                   size_t bias_position);

std::vector<int8_t> weights_of(const Tensor& tensor);

// The input of one or more dots. They take bytes, so an int16 input is first split into two planes.
class DotInput {
 public:
  // `source` is the start of `elements` that lie side by side.
  DotInput(Lowering& lowering, const Access& source, int elements, int zero_point);

  // `dot` has its loops, weights and output, and an input that walks the source.
  void add(fixed::Dot dot, const Scaling& scaling) const;

 private:
  void add_16x8(fixed::Dot dot, Scaling scaling) const;

  Lowering& lowering_;
  Access source_;
  int zero_point_;
  Access planes_;
};

// Bounds on the raw sums of `count` channels of a dot with constant weights, over every input.
struct SumBounds {
  int64_t low = 0;
  int64_t high = 0;
};
SumBounds bounds_of(const fixed::Dot& dot, int first, int count);

// Loads raw sums, and tells the map how few bytes they need.
Value load_sums(const Access& sums, SumBounds bounds);

}  // namespace nnc64::lower

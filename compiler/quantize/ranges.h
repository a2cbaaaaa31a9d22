#pragma once

// The values that a float graph's tensors take.

#include <algorithm>
#include <cmath>
#include <span>
#include <vector>

#include "compiler/real/model.h"

namespace nnc64::quantize {

struct Range {
  float low = INFINITY;
  float high = -INFINITY;

  [[nodiscard]] bool is_empty() const { return low > high; }
  [[nodiscard]] float width() const { return high - low; }
  [[nodiscard]] float magnitude() const { return std::max(-low, high); }
  void add(float value) { add({value, value}); }
  void add(const Range& other) { *this = {std::min(low, other.low), std::max(high, other.high)}; }
  [[nodiscard]] Range with_zero() const { return {std::min(low, 0.0F), std::max(high, 0.0F)}; }
};

Range range_of(std::span<const float> values);
Range hull_of(std::span<const Range> ranges);

// One for each tensor.
using Ranges = std::vector<Range>;

// Samples as their files hold them. They take a quarter of the memory if the model's inputs are bytes.
struct Samples {
  const std::vector<graph::Edge>& edges;
  std::span<const Bytes> bytes;

  [[nodiscard]] size_t size() const { return bytes.size(); }
  real::Sample operator[](size_t index) const { return real::from_bytes(edges, bytes[index]); }
  [[nodiscard]] Samples first(size_t count) const { return {edges, bytes.first(std::min(count, size()))}; }
};

// For each computed tensor, the range of each of its elements.
using ElementRanges = std::vector<std::vector<Range>>;

// Runs the samples in order. Scores too far below their row's best for a softmax to notice don't count.
// Throws if a sample makes a NaN.
ElementRanges observe(const graph::Graph& graph, const Samples& samples);
Ranges hulls_of(const ElementRanges& observed);

}  // namespace nnc64::quantize

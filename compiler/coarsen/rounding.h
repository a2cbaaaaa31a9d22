#pragma once

// Chooses small integer weights, few of them not zero, for one output channel.

#include "compiler/coarsen/matrix.h"

namespace nnc64::coarsen {

inline void subtract_multiple(std::span<float> from, float factor, std::span<const float> values) {
  for (size_t i = 0; i < from.size(); ++i) from[i] -= factor * values[i];
}

// The squared error that some of a channel's weights w leave: w' covariance w - 2 w' correlation, and a
// constant.
struct Quadratic {
  const Matrix* covariance;            // of the inputs; positive definite
  std::span<const float> correlation;  // of each input with the wanted output
};

struct RoundedRow {
  std::vector<int> weights;  // of each part in turn
  float scale = 0;
};

// Minimizes the parts' errors, plus `price` for each weight that is not zero and more for one that takes the
// 6502 two adds. The time grows with the square of `most_selected`, past which weights are placed less well.
RoundedRow round_row(std::span<const Quadratic> parts, int largest, float price, int most_selected);

}  // namespace nnc64::coarsen

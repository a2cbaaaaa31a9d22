#pragma once

#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::real {

inline constexpr int in_padding = -1;

// The windows of a convolution or pool, in the order of its outputs.
class Windows {
 public:
  // Both shapes are batch, height, width and channels. There is a window for each pixel of `positions`.
  Windows(const graph::Options& options, graph::Shape picture, graph::Shape positions);

  [[nodiscard]] int count() const { return positions_[0] * positions_[1] * positions_[2]; }
  [[nodiscard]] int taps() const { return options_.filter_h * options_.filter_w; }

  // For each tap of one window, the first element of its pixel in the picture, or `in_padding`.
  void find_pixels(int window, std::vector<int>& pixels) const;

 private:
  graph::Options options_;
  graph::Shape picture_;
  graph::Shape positions_;
  int top_;
  int left_;
};

}  // namespace nnc64::real

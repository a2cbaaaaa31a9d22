#pragma once

// What a model's inputs and outputs stand for, as far as their shapes and scales tell.

#include <optional>

#include "compiler/graph/edges.h"

namespace nnc64::apps {

// How a tensor's elements form a picture.
struct PictureShape {
  int height = 0;
  int width = 0;
  int channels = 1;
  bool planar = false;  // channels first, as PyTorch has them

  [[nodiscard]] int column_stride() const { return planar ? 1 : channels; }
  [[nodiscard]] int row_stride() const { return width * column_stride(); }
  [[nodiscard]] int channel_stride() const { return planar ? height * width : 1; }
};

// Axes of size 1 aside, a picture is [H, W], [H, W, 3], [3, H, W], or a square one that was flattened.
std::optional<PictureShape> picture_shape(const graph::Edge& edge);

// Whether the edge has the scale of a softmax or a sigmoid.
bool holds_probabilities(const graph::Edge& edge);

// A lone score stands for two classes. This is the least integer that means the second: a probability of
// one half, or a logit of 0.
int64_t second_class_threshold(const graph::Edge& edge);

}  // namespace nnc64::apps

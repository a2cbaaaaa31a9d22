#pragma once

// What a model's inputs and outputs stand for, as far as their shapes and scales tell.

#include <optional>
#include <vector>

#include "compiler/graph/edges.h"

namespace nnc64::apps {

// How a tensor's elements form a picture.
struct PictureShape {
  int height = 0;
  int width = 0;
  int channels = 1;
  bool planar = false;  // channels first, as PyTorch has them

  [[nodiscard]] bool is_colour() const { return channels == 3; }
  [[nodiscard]] int column_stride() const { return planar ? 1 : channels; }
  [[nodiscard]] int row_stride() const { return width * column_stride(); }
  [[nodiscard]] int channel_stride() const { return planar ? height * width : 1; }
};

// Axes of size 1 aside, a picture is [H, W], [H, W, 3], [3, H, W], or a square one that was flattened.
std::optional<PictureShape> picture_shape(const graph::Edge& edge);

// A way to show any tensor: as its picture, as the first of its channels, or else folded into rows.
PictureShape folded_shape(const graph::Edge& edge);

// What turns an element's top byte into a level from 0 to 255.
inline uint8_t sign_bit(const graph::Edge& edge) { return edge.type == graph::Type::uint8 ? 0 : 0x80; }

// Whether a softmax or a sigmoid gives the edge its values.
bool holds_probabilities(const graph::Graph& graph, const graph::Edge& edge);

// The position of the output that tells so many classes apart, if any does. Of several, it takes one that is
// named for scores, then one on the scale of a softmax, then the first.
std::optional<size_t> class_output(const std::vector<graph::Edge>& outputs, size_t classes);

// A lone score stands for two classes. This is the least integer that means the second: a probability of
// one half, or a logit of 0.
int64_t second_class_threshold(const graph::Edge& edge);

}  // namespace nnc64::apps

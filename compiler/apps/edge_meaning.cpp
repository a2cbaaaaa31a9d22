#include "compiler/apps/edge_meaning.h"

#include <cmath>

namespace nnc64::apps {

std::optional<PictureShape> picture_shape(const graph::Edge& edge) {
  constexpr int smallest_flattened_side = 5;
  graph::Shape axes = edge.shape;
  std::erase(axes, 1);
  if (axes.size() == 2) return PictureShape{axes[0], axes[1]};
  if (axes.size() == 3 && axes[2] == 3) return PictureShape{axes[0], axes[1], 3};
  if (axes.size() == 3 && axes[0] == 3) return PictureShape{axes[1], axes[2], 3, true};
  if (axes.size() != 1) return std::nullopt;
  for (const int channels : {1, 3}) {
    const auto side = static_cast<int>(std::sqrt(static_cast<double>(axes[0]) / channels));
    if (side >= smallest_flattened_side && side * side * channels == axes[0]) {
      return PictureShape{side, side, channels};
    }
  }
  return std::nullopt;
}

bool holds_probabilities(const graph::Edge& edge) {
  const float low = edge.dequantize(lowest(edge.type));
  const float high = edge.dequantize(highest(edge.type));
  const bool is_unsigned = low == 0 && high > 0.99F && high < 1;
  return is_unsigned || (edge.type == graph::Type::int16 && edge.scale == 1.0F / 32768);
}

int64_t second_class_threshold(const graph::Edge& edge) {
  return edge.quantize(edge.dequantize(lowest(edge.type)) >= 0 || holds_probabilities(edge) ? 0.5F : 0);
}

}  // namespace nnc64::apps

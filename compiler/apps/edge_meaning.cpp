#include "compiler/apps/edge_meaning.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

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

PictureShape folded_shape(const graph::Edge& edge) {
  if (const auto picture = picture_shape(edge)) return *picture;
  const int elements = edge.elements();
  graph::Shape axes = edge.shape;
  std::erase(axes, 1);
  if (axes.size() == 3) return {axes[0], axes[1], axes[2]};
  if (axes.size() > 1) return {axes[0], elements / axes[0]};
  // A flattened spectrogram is most likely to have had the squarest shape that its size allows.
  const auto root = static_cast<int>(std::sqrt(elements));
  for (int width = root; 2 * width > root; --width) {
    if (elements % width == 0) return {elements / width, width};
  }
  return {elements / root, root};
}

bool holds_probabilities(const graph::Graph& graph, const graph::Edge& edge) {
  using enum graph::Opcode;
  const graph::Operator* op = graph.producer(edge.tensor);
  while (op != nullptr && (op->opcode == quantize || op->opcode == reshape || op->opcode == squeeze)) {
    op = graph.producer(op->inputs[0]);
  }
  return op != nullptr && (op->opcode == softmax || op->opcode == logistic);
}

std::optional<size_t> class_output(const std::vector<graph::Edge>& outputs, size_t classes) {
  const auto likelihood = [&](const graph::Edge& edge) {
    if (edge.elements() == 1 && edge.scale == 0) return 1;  // an index
    if (std::cmp_not_equal(std::max(edge.elements(), 2), classes)) return 0;
    const bool is_named =
        std::ranges::any_of(std::array{"logit", "score", "class", "prob"},
                            [&](const char* word) { return edge.name.find(word) != std::string::npos; });
    return 2 + (edge.elements() > 1 ? 4 : 0) + (is_named ? 2 : 0) + (edge.scale == 1.0F / 256 ? 1 : 0);
  };
  const auto best = std::ranges::max_element(outputs, {}, likelihood);
  return likelihood(*best) > 0 ? std::optional<size_t>(best - outputs.begin()) : std::nullopt;
}

int64_t second_class_threshold(const graph::Edge& edge) {
  // An int16 sigmoid is symmetric about 0 like a logit, but has a scale of its own.
  const bool is_probability = edge.dequantize(lowest(edge.type)) >= 0 || edge.scale == 1.0F / 32768;
  return edge.quantize(is_probability ? 0.5F : 0);
}

}  // namespace nnc64::apps

#include "compiler/coarsen/variations.h"

#include <algorithm>

#include "compiler/apps/edge_meaning.h"

namespace nnc64::coarsen {
namespace {

using real::Values;

struct Move {
  int down;
  int right;
};

// The picture's edge is repeated.
Values moved(const Values& picture, const apps::PictureShape& shape, Move move) {
  Values result(picture.size());
  for (int y = 0; y < shape.height; ++y) {
    for (int x = 0; x < shape.width; ++x) {
      const int from = std::clamp(y - move.down, 0, shape.height - 1) * shape.row_stride() +
                       std::clamp(x - move.right, 0, shape.width - 1) * shape.column_stride();
      for (int channel = 0; channel < shape.channels; ++channel) {
        const int plane = channel * shape.channel_stride();
        result[y * shape.row_stride() + x * shape.column_stride() + plane] = picture[from + plane];
      }
    }
  }
  return result;
}

// A table of features may have a picture's shape, but moving it changes it as much as taking another sample.
bool is_slight(const std::vector<real::Sample>& samples, const apps::PictureShape& shape, Move move) {
  constexpr double slight = 0.33;
  const auto distance = [](const Values& a, const Values& b) {
    double sum = 0;
    for (size_t i = 0; i < a.size(); ++i) sum += double{a[i] - b[i]} * (a[i] - b[i]);
    return sum;
  };
  double to_moved = 0;
  double to_next = 0;
  for (size_t i = 1; i < samples.size(); ++i) {
    to_moved += distance(samples[i][0], moved(samples[i][0], shape, move));
    to_next += distance(samples[i][0], samples[i - 1][0]);
  }
  return to_moved < slight * to_next;
}

}  // namespace

void add_variations(std::vector<real::Sample>& samples, const std::vector<graph::Edge>& edges, size_t most) {
  const std::optional<apps::PictureShape> shape = apps::picture_shape(edges[0]);
  if (edges.size() > 1 || !shape || (!edges[0].is_float && size_of(edges[0].type) > 2)) return;
  std::vector<Move> moves = {{0, 1}, {0, -1}, {1, 0}, {-1, 0}};
  std::erase_if(moves, [&](Move move) { return !is_slight(samples, *shape, move); });
  const size_t given = samples.size();
  for (size_t turn = 0; turn < moves.size(); ++turn) {
    for (size_t i = 0; i < given && samples.size() < most; ++i)
      samples.push_back({moved(samples[i][0], *shape, moves[(i + turn) % moves.size()])});
  }
}

}  // namespace nnc64::coarsen

// Resizing of pictures. Where each output row and column comes from is worked out here, into tables.

#include <algorithm>
#include <bit>
#include <cmath>

#include "compiler/lower/operators.h"

namespace nnc64::lower {
namespace {

constexpr int row_axis = 1;
constexpr int column_axis = 2;

// Strides that follow one axis of the output.
std::vector<int> along(int axis) {
  std::vector<int> strides(axis + 1);
  strides[axis] = 1;
  return strides;
}

// The input, with only the batch and the channel left to the loops.
Access picture(Lowering& lowering, const Operator& op) {
  return strided(lowering.input(op), {inner_count(lowering.graph.input(op).shape, 0), 0, 0, 1});
}

// For each output place along `axis`, the offset of the input place nearest to it.
Numbers nearest_offsets(const graph::Graph& graph, const Operator& op, int axis) {
  const Shape& shape = graph.input(op).shape;
  const int to = graph.output(op).shape[axis];
  const int ends = op.options.align_corners && to > 1 ? 1 : 0;
  const float scale = static_cast<float>(shape[axis] - ends) / static_cast<float>(to - ends);
  Numbers offsets;
  for (int place = 0; place < to; ++place) {
    const float real = (static_cast<float>(place) + (op.options.half_pixel_centers ? 0.5F : 0.0F)) * scale;
    const auto nearest = static_cast<int64_t>(op.options.align_corners ? std::round(real) : std::floor(real));
    offsets.push_back(std::min<int64_t>(nearest, shape[axis] - 1) * inner_count(shape, axis));
  }
  return offsets;
}

// Whether `offsets` repeats each input place along `axis` equally often.
bool only_repeats(const Numbers& offsets, const Shape& shape, int axis) {
  if (offsets.size() % shape[axis] != 0) return false;
  const int64_t copies = std::ssize(offsets) / shape[axis];
  for (int64_t place = 0; place < std::ssize(offsets); ++place) {
    if (offsets[place] != place / copies * inner_count(shape, axis)) return false;
  }
  return true;
}

// The two input places around each output place along one axis, and the share of the second.
struct Neighbours {
  Value first = 0;
  Value second = 0;
  Value share = 0;
  int share_bits = 0;

  [[nodiscard]] Value blend(const Value& a, const Value& b) const {
    return (a << share_bits) + (b - a) * share;
  }
};

Neighbours neighbours(Lowering& lowering, const Operator& op, int axis) {
  constexpr int bits = 10;
  constexpr int64_t one = 1 << bits;
  const Shape& shape = lowering.graph.input(op).shape;
  const int to = lowering.graph.output(op).shape[axis];
  const int ends = op.options.align_corners && to > 1 ? 1 : 0;
  const int64_t step = (one * (shape[axis] - ends) + (to - ends) / 2) / (to - ends);
  const int64_t start = op.options.half_pixel_centers ? step / 2 - one / 2 : 0;

  Numbers firsts;
  Numbers seconds;
  Numbers shares;
  uint64_t used_bits = one;
  for (int place = 0; place < to; ++place) {
    const int64_t at = std::clamp<int64_t>(start + place * step, 0, (shape[axis] - 1) * one);
    firsts.push_back(at / one * inner_count(shape, axis));
    seconds.push_back((at + one - 1) / one * inner_count(shape, axis));
    shares.push_back(at % one);
    used_bits |= at % one;
  }
  // Doubling a picture needs only quarters, which keeps the products short.
  const int spare_bits = std::countr_zero(used_bits);
  for (int64_t& share : shares) share >>= spare_bits;
  return {lowering.each("first neighbours", firsts, along(axis)),
          lowering.each("second neighbours", seconds, along(axis)),
          lowering.each("shares", shares, along(axis)), bits - spare_bits};
}

}  // namespace

void lower_resize_nearest(Lowering& lowering, const Operator& op) {
  const Shape& from = lowering.graph.input(op).shape;
  const Shape& to = lowering.graph.output(op).shape;
  const Numbers rows = nearest_offsets(lowering.graph, op, row_axis);
  const Numbers columns = nearest_offsets(lowering.graph, op, column_axis);
  if (only_repeats(rows, from, row_axis) && only_repeats(columns, from, column_axis)) {
    const Shape loops{from[0] * from[1], to[1] / from[1], from[2], to[2] / from[2], from[3]};
    return lowering.map(loops, strided(lowering.output(op), dense_strides(loops)),
                        load(strided(lowering.input(op), {from[2] * from[3], 0, from[3], 0, 1})));
  }
  const Value offset =
      lowering.each("rows", rows, along(row_axis)) + lowering.each("columns", columns, along(column_axis));
  lowering.map(to, lowering.output(op), load(picture(lowering, op), offset));
}

void lower_resize_bilinear(Lowering& lowering, const Operator& op) {
  const Neighbours rows = neighbours(lowering, op, row_axis);
  const Neighbours columns = neighbours(lowering, op, column_axis);
  const Access source = picture(lowering, op);
  const auto blend_row = [&](const Value& row) {
    return within(columns.blend(load(source, row + columns.first), load(source, row + columns.second)),
                  INT8_MIN * (1 << columns.share_bits), INT8_MAX << columns.share_bits);
  };
  const Value blended = rows.blend(blend_row(rows.first), blend_row(rows.second));
  lowering.map(lowering.graph.output(op).shape, lowering.output(op),
               rounding_shift(blended, rows.share_bits + columns.share_bits));
}

}  // namespace nnc64::lower

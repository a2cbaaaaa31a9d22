#include "compiler/lower/windows.h"

#include <algorithm>

#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

using fixed::Slide;

// From the first input place that the slide reads, padding included, to the last.
int64_t span_of(const Slide& slide) {
  return int64_t{slide.output_size - 1} * slide.stride + int64_t{slide.filter_size - 1} * slide.dilation + 1;
}

// Works out the padding and drops the taps that never leave it. Returns the first tap kept.
int fit(Slide& slide) {
  const int64_t padding = std::max<int64_t>(0, span_of(slide) - slide.input_size) / 2;
  const int64_t out_of_reach = padding - int64_t{slide.output_size - 1} * slide.stride;
  const int64_t last =
      std::min<int64_t>(slide.filter_size - 1, (padding + slide.input_size - 1) / slide.dilation);
  const int64_t first = std::clamp<int64_t>((out_of_reach + slide.dilation - 1) / slide.dilation, 0, last);
  slide.filter_size = static_cast<int>(last - first + 1);
  slide.padding_before = static_cast<int>(padding - first * slide.dilation);
  if (slide.filter_size == 1) slide.dilation = 1;
  if (slide.output_size == 1) slide.stride = 1;
  if (span_of(slide) > largest_buffer_bytes || slide.padding_before > largest_buffer_bytes) {
    throw Error("its window spans more than {} places\n  help: use a smaller dilation", largest_buffer_bytes);
  }
  return static_cast<int>(first);
}

Margin margin_of(const Slide& slide) {
  const int after = static_cast<int>(span_of(slide)) - slide.padding_before - slide.input_size;
  return {std::max(slide.padding_before, 0), std::max(after, 0)};
}

}  // namespace

void pad(Lowering& lowering, const Access& source, const Shape& shape, const Access& target,
         const Shape& padded_shape, const Shape& before, const Value& fill) {
  Access middle = target;
  for (size_t axis = 0; axis < shape.size(); ++axis) middle.offset += before[axis] * target.strides[axis];
  lowering.map(shape, middle, load(source));

  // Each axis fills the slabs on its two sides, inside the middle of the axes before it.
  Access corner = target;
  Shape extent = padded_shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int after = padded_shape[axis] - shape[axis] - before[axis];
    const int far_side = (before[axis] + shape[axis]) * target.strides[axis];
    const auto fill_slabs = [&](int offset, int thickness, int slabs) {
      Access at = corner;
      at.offset += offset;
      Shape loops = extent;
      loops[axis] = thickness;
      loops.insert(loops.begin(), slabs);
      at.strides.insert(at.strides.begin(), far_side);
      lowering.map(loops, at, fill);
    };
    fill_slabs(0, before[axis], before[axis] == after ? 2 : 1);
    if (before[axis] != after) fill_slabs(far_side, after, 1);
    corner.offset += before[axis] * target.strides[axis];
    extent[axis] = shape[axis];
  }
}

Access with_margins(Lowering& lowering, int picture, Margin rows, Margin columns, int fill) {
  const Shape& shape = lowering.graph.tensors[picture].shape;
  const Shape padded_shape{shape[0], rows.before + shape[1] + rows.after,
                           columns.before + shape[2] + columns.after, shape[3]};
  Access source = lowering.place(picture);
  if (padded_shape == shape) return source;
  Access padded = lowering.temporary("padded input", source.element, padded_shape);
  pad(lowering, source, shape, padded, padded_shape, {0, rows.before, columns.before, 0}, fill);
  return padded;
}

Window::Window(const graph::Graph& graph, const Operator& op) : input(op.inputs[0]) {
  const Shape& from = graph.input(op).shape;
  const Shape& to = graph.output(op).shape;
  const graph::Options& options = op.options;
  rows = {from[1], to[1], options.filter_h, options.stride_h, options.dilation_h};
  columns = {from[2], to[2], options.filter_w, options.stride_w, options.dilation_w};
  first_row = fit(rows);
  first_column = fit(columns);
}

Access Window::pad_input(Lowering& lowering, int fill) const {
  return with_margins(lowering, input, margin_of(rows), margin_of(columns), fill);
}

Access Window::walk(Access padded) const {
  const int row = padded.strides[1];
  const int column = padded.strides[2];
  padded.offset += std::max(-rows.padding_before, 0) * row + std::max(-columns.padding_before, 0) * column;
  padded.strides = {padded.strides[0],   rows.stride * row,         columns.stride * column,
                    rows.dilation * row, columns.dilation * column, padded.strides[3]};
  return padded;
}

}  // namespace nnc64::lower

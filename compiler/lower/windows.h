#pragma once

// Padding, and windows that slide over pictures [batch][row][column][channel].

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// Writes `source` into the middle of `target`, starting at the index `before`, and `fill` around it. The
// copy comes first, so that the planner may lay the target over a source that is no longer needed.
void pad(Lowering& lowering, const Access& source, const Shape& shape, const Access& target,
         const Shape& padded_shape, const Shape& before, const Value& fill);

// A picture with as many rows and columns around it as asked for; the same picture if that is none.
struct Margin {
  int before = 0;
  int after = 0;
};
Access with_margins(Lowering& lowering, int picture, Margin rows, Margin columns, int fill);

// The window of a convolution or a pool, less the outer taps that only ever meet padding.
struct Window {
  Window(const graph::Graph& graph, const Operator& op);

  // The input with all the padding that the window meets.
  Access pad_input(Lowering& lowering, int fill) const;
  // That picture with strides for batch, output row, output column, tap row, tap column and channel.
  [[nodiscard]] Access walk(Access padded) const;

  int input = 0;
  int first_row = 0;  // of the filter
  int first_column = 0;
  fixed::Slide rows;
  fixed::Slide columns;
};

}  // namespace nnc64::lower

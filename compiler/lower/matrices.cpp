// FULLY_CONNECTED and BATCH_MATMUL.

#include "compiler/lower/matrices.h"

#include <algorithm>
#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/operators.h"

namespace nnc64::lower {
namespace {

// Calls `finish` with each dot of a BATCH_MATMUL, and the number of its right matrix. The dots have their
// loops and input, and write rows of `row_length` to `output`.
template <typename Finish>
void for_each_product(Lowering& lowering, const Operator& op, const Matrices& left, const Matrices& right,
                      const Access& output, int row_length, const Finish& finish) {
  const Shape& shape = lowering.graph.output(op).shape;
  const Shape batch_shape =
      op.opcode == Opcode::batch_matmul ? Shape(shape.begin(), shape.end() - 2) : Shape();
  const int batches = graph::element_count(batch_shape);
  const int at_once = right.count() == 1 ? batches : 1;
  const int left_size = left.lines * left.terms;
  for (int batch = 0; batch < batches; batch += at_once) {
    const Access input = moved(lowering.input(op), left.used_for(batch, batch_shape) * left_size);
    finish(fixed::Dot{.positions = {at_once, left.lines},
                      .window = {left.terms},
                      .input = strided(input, {left_size, left.line_stride, left.term_stride}),
                      .output = strided(moved(output, batch * left.lines * row_length),
                                        {left.lines * row_length, row_length})},
           right.used_for(batch, batch_shape));
  }
}

void multiply_by_constant(Lowering& lowering, const Operator& op, const Matrices& left,
                          const Matrices& right) {
  const Tensor& input = lowering.graph.input(op);
  const Bytes& weights = lowering.graph.input(op, 1).data;
  const Scaling scaling = scaling_of(lowering.graph, op, 0, 2);
  const DotInput dots(lowering, lowering.input(op), input.elements(), input.zero_point());
  for_each_product(
      lowering, op, left, right, lowering.output(op), right.lines, [&](fixed::Dot dot, int matrix) {
        for (int line = 0; line < right.lines; ++line) {
          for (int term = 0; term < right.terms; ++term) {
            const int at =
                matrix * right.lines * right.terms + line * right.line_stride + term * right.term_stride;
            dot.weights.push_back(static_cast<int8_t>(weights[at]));
          }
        }
        dots.add(std::move(dot), scaling);
      });
}

// The right side becomes a dot's weights, which have no zero point. If it has one, a further column, filled
// with that zero point, yields what must be taken off each sum of a row.
void multiply_by_variable(Lowering& lowering, const Operator& op, const Matrices& left,
                          const Matrices& right) {
  constexpr int most_terms_by_triangles =
      12;  // from there on a dot's work for each sum is spread thinly enough
  if (lowering.goal == Goal::speed && left.terms <= most_terms_by_triangles)
    return multiply_by_triangles(lowering, op, left, right);

  const Tensor& output = lowering.graph.output(op);
  const int zero_point = lowering.graph.input(op, 1).zero_point();
  const int columns = right.lines + (zero_point == 0 ? 0 : 1);
  const int rows = output.elements() / right.lines;
  const Access weights =
      lowering.temporary("right side", Element::uint8, {right.count(), right.terms, columns});
  const Access source =
      strided(lowering.input(op, 1), {right.lines * right.terms, right.term_stride, right.line_stride});
  lowering.map({right.count(), right.terms, right.lines}, weights, load(source) + 128);
  lowering.map({right.count(), right.terms, columns - right.lines}, moved(weights, right.lines),
               zero_point + 128);

  const Scaling scaling = scaling_of(lowering.graph, op, 0, 2);
  const Access sums =
      zero_point == 0 ? lowering.output(op) : lowering.temporary("raw sums", Element::int32, {rows, columns});
  for_each_product(lowering, op, left, right, sums, columns, [&](fixed::Dot dot, int matrix) {
    dot.channels = columns;
    dot.input_zero_point = lowering.graph.input(op).zero_point();
    dot.variable_weights = strided(moved(weights, matrix * right.terms * columns), {});
    dot.bias.resize(columns);
    if (zero_point == 0) {
      dot.bias = scaling.narrow_bias();
      dot.requantization = scaling.requantization();
    }
    lowering.add(std::move(dot));
  });
  if (zero_point == 0) return;

  const int64_t largest = int64_t{left.terms} * 255 * 128;
  const Value sum = load_sums(sums, {-largest, largest}) -
                    load_sums(strided(moved(sums, right.lines), {columns, 0}), {-largest, largest});
  lowering.map({rows, right.lines}, strided(lowering.output(op), {right.lines, 1}),
               scaling.apply(lowering, sum, {0, 1}));
}

// Layers may share their weights, as do time steps that could not be rolled up. A kernel holds its own copy
// of constant weights, so where the copies add up, the steps read one table instead. That table stays in RAM
// even with an REU, which limits its size.
bool shares_weights(const Lowering& lowering, const Operator& op) {
  const graph::Graph& graph = lowering.graph;
  constexpr int64_t least_saved_bytes = 2048;
  constexpr int largest_table_bytes = 8192;
  const int bytes = graph.input(op, 1).bytes();
  const int64_t copies =
      std::ranges::count_if(graph.consumers(op.inputs[1]),
                            [&](const Operator* it) { return !lowering.is_absorbed(*it); }) -
      1;
  return graph.input(op).type == Type::int8 && bytes <= largest_table_bytes &&
         copies * bytes >= least_saved_bytes;
}

Access weight_table(Lowering& lowering, const Tensor& weights) {
  const int channels = weights.shape[0];
  const int terms = weights.shape[1];
  Numbers entries;
  for (int term = 0; term < terms; ++term) {
    for (int channel = 0; channel < channels; ++channel)
      entries.push_back(static_cast<int8_t>(weights.data[channel * terms + term]) + 128);
  }
  return {lowering.table("shared weights", entries).buffer, Element::uint8};
}

}  // namespace

void lower_fully_connected(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  const Tensor& weights = lowering.graph.input(op, 1);
  const int channels = weights.shape[0];
  const int terms = weights.shape[1];
  if (!weights.is_constant()) {
    return multiply_by_variable(lowering, op, Matrices({.shape = {input.elements() / terms, terms}}, true),
                                Matrices(weights, true));
  }
  const DotInput dots(lowering, lowering.input(op), input.elements(), input.zero_point());
  fixed::Dot dot{.positions = {input.elements() / terms},
                 .window = {terms},
                 .input = strided(lowering.input(op), {terms, 1}),
                 .output = strided(lowering.output(op), {channels})};
  if (shares_weights(lowering, op)) {
    dot.variable_weights = weight_table(lowering, weights);
  } else {
    dot.weights = weights_of(weights);
  }
  dots.add(std::move(dot), scaling_of(lowering.graph, op, 0, 2));
}

void lower_batch_matmul(Lowering& lowering, const Operator& op) {
  const Tensor& weights = lowering.graph.input(op, 1);
  const Matrices left(lowering.graph.input(op), !op.options.adjoint_x);
  const Matrices right(weights, op.options.adjoint_y);
  if (weights.is_constant() && weights.zero_point() == 0) {
    multiply_by_constant(lowering, op, left, right);
  } else {
    multiply_by_variable(lowering, op, left, right);
  }
}

}  // namespace nnc64::lower

// FULLY_CONNECTED and BATCH_MATMUL.

#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/operators.h"

namespace nnc64::lower {
namespace {

// One side of a BATCH_MATMUL, as a stack of matrices [line][term]. A line is a row of the left side or a
// column of the right.
struct Matrices {
  Matrices(const Tensor& tensor, bool terms_are_last)
      : batch_shape(tensor.shape.begin(), tensor.shape.end() - 2) {
    const int rows = tensor.shape[tensor.rank() - 2];
    const int columns = tensor.shape.back();
    lines = terms_are_last ? rows : columns;
    terms = terms_are_last ? columns : rows;
    line_stride = terms_are_last ? columns : 1;
    term_stride = terms_are_last ? 1 : columns;
  }

  [[nodiscard]] int count() const { return graph::element_count(batch_shape); }

  // Which of these goes into the output's matrix `batch`.
  [[nodiscard]] int used_for(int batch, const Shape& output_batch_shape) const {
    const std::vector<int> strides = broadcast({}, batch_shape, output_batch_shape).strides;
    int matrix = 0;
    for (size_t axis = strides.size(); axis-- > 0; batch /= output_batch_shape[axis]) {
      matrix += batch % output_batch_shape[axis] * strides[axis];
    }
    return matrix;
  }

  Shape batch_shape;
  int lines = 0;
  int terms = 0;
  int line_stride = 0;
  int term_stride = 0;
};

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

// The right side becomes a dot's weights, which have no zero point. One more column, filled with that zero
// point, yields what must be taken off each sum of a row.
void multiply_by_variable(Lowering& lowering, const Operator& op, const Matrices& left,
                          const Matrices& right) {
  const Tensor& output = lowering.graph.output(op);
  const int zero_point = lowering.graph.input(op, 1).zero_point();
  const int columns = right.lines + 1;
  const int rows = output.elements() / right.lines;
  const Access weights =
      lowering.temporary("right side", Element::uint8, {right.count(), right.terms, columns});
  const Access source =
      strided(lowering.input(op, 1), {right.lines * right.terms, right.term_stride, right.line_stride});
  lowering.map({right.count(), right.terms, right.lines}, weights, load(source) + 128);
  lowering.map({right.count(), right.terms, 1}, moved(weights, right.lines), zero_point + 128);

  const Access sums = lowering.temporary("raw sums", Element::int32, {rows, columns});
  for_each_product(lowering, op, left, right, sums, columns, [&](fixed::Dot dot, int matrix) {
    dot.channels = columns;
    dot.input_zero_point = lowering.graph.input(op).zero_point();
    dot.variable_weights = strided(moved(weights, matrix * right.terms * columns), {});
    dot.bias.resize(columns);
    lowering.add(std::move(dot));
  });

  const int64_t largest = int64_t{left.terms} * 255 * 128;
  const Value sum = load_sums(sums, {-largest, largest}) -
                    load_sums(strided(moved(sums, right.lines), {columns, 0}), {-largest, largest});
  lowering.map({rows, right.lines}, strided(lowering.output(op), {right.lines, 1}),
               scaling_of(lowering.graph, op, 0, 2).apply(lowering, sum, {0, 1}));
}

// An unrolled recurrent layer uses the same weights at every time step. A kernel holds its own copy of
// constant weights, so where the copies add up, the steps read one table instead. That table stays in RAM
// even with an REU, which limits its size.
bool shares_weights(const graph::Graph& graph, const Operator& op) {
  constexpr int64_t least_saved_bytes = 2048;
  constexpr int largest_table_bytes = 8192;
  const int bytes = graph.input(op, 1).bytes();
  const int64_t copies = std::ssize(graph.consumers(op.inputs[1])) - 1;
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
  if (shares_weights(lowering.graph, op)) {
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

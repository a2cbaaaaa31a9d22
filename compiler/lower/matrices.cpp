// FULLY_CONNECTED and BATCH_MATMUL.

#include <algorithm>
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

// The MINIMUM with an earlier tensor that alone reads a product, as attention's mask does.
const Operator* masking(const Lowering& lowering, const Operator& op) {
  const graph::Graph& graph = lowering.graph;
  const int scores = op.outputs[0];
  const std::vector<const Operator*> readers = graph.consumers(scores);
  if (readers.size() != 1 || readers[0]->opcode != Opcode::minimum || readers[0]->inputs[0] != scores ||
      std::ranges::count(graph.outputs, scores, &graph::Port::tensor) > 0 ||
      std::ranges::count(graph.variables, scores, &graph::Variable::after) > 0) {
    return nullptr;
  }
  const int mask = readers[0]->inputs[1];
  const bool is_ready = graph.producer(mask) == nullptr || lowering.has_place(mask);
  return is_ready && graph.tensors[mask].elements() > 1 &&
                 graph.output(*readers[0]).shape == graph.output(op).shape
             ? readers[0]
             : nullptr;
}

// Short sums of two variable sides, written out by triangular numbers (products.h). A row of the left side
// stays the same for all its sums, and a sum that a mask hides is skipped.
void multiply_by_triangles(Lowering& lowering, const Operator& op, const Matrices& left,
                           const Matrices& right) {
  const graph::Graph& graph = lowering.graph;
  const bool has_batches = op.opcode == Opcode::batch_matmul;
  Shape loops = has_batches ? graph.output(op).shape : Shape{left.lines, right.lines};
  const Shape batch_shape(loops.begin(), loops.end() - 2);
  const auto walk = [&](size_t position, const Matrices& side, int row_stride, int column_stride) {
    std::vector<int> strides = broadcast({}, side.batch_shape, batch_shape).strides;
    for (int& stride : strides) stride *= side.lines * side.terms;
    strides.insert(strides.end(), {row_stride, column_stride, side.term_stride});
    return strided(lowering.input(op, position), strides);
  };
  const auto term_of = [](Access side, int term) {
    side.offset += term * side.strides.back();
    side.strides.pop_back();
    return load(side);
  };
  // (a - za) (b - zb) = T(a + b) - (T(a) + zb a) - (T(b) + za b) + za zb. A table holds each side's own part,
  // negated, and raised by as much as keeps it from being negative.
  int64_t raised = -int64_t{graph.input(op, 0).zero_point()} * graph.input(op, 1).zero_point();
  const auto own_parts = [&](size_t other_side) {
    Numbers parts;
    for (int64_t x = INT8_MIN; x <= INT8_MAX; ++x)
      parts.push_back(fixed::triangle(x).constant() + graph.input(op, other_side).zero_point() * x);
    const int64_t most = std::ranges::max(parts);
    for (int64_t& part : parts) part = most - part;
    raised += most;
    return parts;
  };
  const Numbers left_parts = own_parts(1);
  const Numbers right_parts = own_parts(0);

  const Access a = walk(0, left, left.line_stride, 0);
  const Access b = walk(1, right, 0, right.line_stride);
  Shape rows = loops;
  rows.back() = 1;
  const Access starts = broadcast(lowering.temporary("row parts", Element::int32, rows), rows, loops);
  lowering.map(rows, starts, sum_over(lowering.look_up_bytes("own parts", left_parts, load(a) + 128)),
               {left.terms});
  Value sum = within(load(starts), 0, left.terms * std::ranges::max(left_parts));
  for (int term = 0; term < left.terms; ++term) {
    sum = sum + triangle(term_of(a, term), term_of(b, term));
    sum = sum + lowering.look_up_bytes("own parts", right_parts, term_of(b, term) + 128);
  }
  const int64_t largest = int64_t{left.terms} * 255 * 255;
  std::vector<int> channel_strides(loops.size());
  channel_strides.back() = 1;
  const Value score =
      scaling_of(graph, op, 0, 2)
          .apply(lowering, within(sum - left.terms * raised, -largest, largest), channel_strides);

  const Operator* masked = has_batches ? masking(lowering, op) : nullptr;
  if (masked == nullptr)
    return lowering.map(loops, strided(lowering.output(op), dense_strides(loops)), score);
  lowering.absorb(*masked);
  const Value mask = lowering.broadcast_element(*masked, 1);
  lowering.map(loops, lowering.output(*masked),
               if_negative(mask - (INT8_MIN + 1), INT8_MIN, minimum(score, mask), 160));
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

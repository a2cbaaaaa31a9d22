// Matrix products with short sums, written out by triangular numbers (products.h):
//     (a - za) (b - zb) = T(a + b) - (T(a) + zb a) - (T(b) + za b) + za zb.
// The two bracketed parts depend on one side alone, so they are summed once for each of its lines. If the
// right side is a cache, only its new lines need that. A sum that a mask hides is skipped.

#include <algorithm>

#include "compiler/lower/dots.h"
#include "compiler/lower/matrices.h"

namespace nnc64::lower {
namespace {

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

// One side's own part for each element plus 128, negated, and raised so that none is negative.
struct OwnParts {
  explicit OwnParts(int other_zero_point) {
    for (int64_t x = INT8_MIN; x <= INT8_MAX; ++x)
      table.push_back(fixed::triangle(x).constant() + other_zero_point * x);
    raised = std::ranges::max(table);
    for (int64_t& part : table) part = raised - part;
  }

  Value of(Lowering& lowering, const Value& element) const {
    return lowering.look_up_bytes("own parts", table, element + 128);
  }
  [[nodiscard]] Value loaded(const Access& sums, int terms, int64_t less = 0) const {
    return within(load(sums), -less, terms * std::ranges::max(table) - less);
  }

  // Their sums as [matrix][line], for matrices that lie from `first` on.
  Access summed(Lowering& lowering, const Access& first, const Matrices& side, int64_t less = 0) const {
    Access sums = lowering.temporary("own sums", Element::int32, {side.count(), side.lines});
    const Value element = load(strided(first, {side.lines * side.terms, side.line_stride, side.term_stride}));
    lowering.map({side.count(), side.lines}, sums, sum_over(of(lowering, element)) - less, {side.terms});
    return sums;
  }

  Numbers table;
  int64_t raised = 0;
};

// The sum for a line of zeros. Sums beside a cache are kept less that, so that a reset mostly only clears
// them.
int64_t empty_sum(const OwnParts& parts, const Matrices& side) { return side.terms * parts.table[128]; }

// If the right side is a variable that has just had whole lines replaced, its sums are kept as state beside
// it.
std::optional<Access> sums_beside_cache(Lowering& lowering, const Operator& op, const Matrices& right,
                                        const OwnParts& parts) {
  const graph::Graph& graph = lowering.graph;
  const Operator* update = graph.producer(op.inputs[1]);
  const auto variable = std::ranges::find(graph.variables, op.inputs[1], &graph::Variable::after);
  if (op.opcode != Opcode::batch_matmul || update == nullptr ||
      update->opcode != Opcode::dynamic_update_slice || variable == graph.variables.end() ||
      variable->before != update->inputs[0] || graph.input(*update, 2).is_constant()) {
    return std::nullopt;
  }
  const Matrices fresh(graph.input(*update, 1), op.options.adjoint_y);
  if (fresh.batch_shape != right.batch_shape || fresh.terms != right.terms) return std::nullopt;

  Numbers first_sums(size_t{1} * right.count() * right.lines, -empty_sum(parts, right));
  for (int at = 0; at < std::ssize(variable->initial); ++at) {
    const int line = at / (right.lines * right.terms) * right.lines + at / right.line_stride % right.lines;
    first_sums[line] += parts.table[variable->initial[at] ^ 0x80];
  }
  Access sums = lowering.state("own sums", Element::int32, first_sums);
  const int axis = graph.input(op, 1).rank() - (op.options.adjoint_y ? 2 : 1);
  const Value line =
      clamp(load(strided(moved(lowering.input(*update, 2), axis), {})), 0, right.lines - fresh.lines);
  const Access displacement = lowering.temporary("displacement", Element::int32, {});
  lowering.map({}, displacement, line * size_of(sums.element));
  lowering.add(fixed::Copy{
      .loops = {right.count()},
      .bytes = fresh.lines * size_of(sums.element),
      .input = strided(parts.summed(lowering, lowering.input(*update, 1), fresh, empty_sum(parts, right)),
                       {fresh.lines}),
      .output = strided(sums, {right.lines}),
      .output_displacement = displacement});
  return sums;
}

}  // namespace

void multiply_by_triangles(Lowering& lowering, const Operator& op, const Matrices& left,
                           const Matrices& right) {
  const graph::Graph& graph = lowering.graph;
  const bool has_batches = op.opcode == Opcode::batch_matmul;
  const Shape loops = has_batches ? graph.output(op).shape : Shape{left.lines, right.lines};
  // Walks something that has `size` elements for each of a side's matrices.
  const auto walk = [&](const Access& first, const Matrices& side, int size, int row_stride,
                        int column_stride) {
    std::vector<int> strides = broadcast({}, side.batch_shape, Shape(loops.begin(), loops.end() - 2)).strides;
    for (int& stride : strides) stride *= size;
    strides.insert(strides.end(), {row_stride, column_stride});
    return strided(first, strides);
  };
  const Access a = walk(lowering.input(op, 0), left, left.lines * left.terms, left.line_stride, 0);
  const Access b = walk(lowering.input(op, 1), right, right.lines * right.terms, 0, right.line_stride);
  const int left_zero_point = graph.input(op, 0).zero_point();
  const int right_zero_point = graph.input(op, 1).zero_point();
  const OwnParts left_parts(right_zero_point);
  const OwnParts right_parts(left_zero_point);

  std::optional<Access> right_sums = sums_beside_cache(lowering, op, right, right_parts);
  const int64_t less = right_sums ? empty_sum(right_parts, right) : 0;
  const bool is_reused = graph::element_count(loops) >= 4 * right.count() * right.lines;
  if (!right_sums && is_reused) right_sums = right_parts.summed(lowering, b, right);
  Value sum =
      left_parts.loaded(walk(left_parts.summed(lowering, a, left), left, left.lines, 1, 0), left.terms);
  if (right_sums)
    sum = sum + right_parts.loaded(walk(*right_sums, right, right.lines, 0, 1), left.terms, less);
  for (int term = 0; term < left.terms; ++term) {
    const Value column = load(moved(b, term * right.term_stride));
    sum = sum + triangle(load(moved(a, term * left.term_stride)), column);
    if (!right_sums) sum = sum + right_parts.of(lowering, column);
  }
  sum = sum + (less + left.terms * (int64_t{left_zero_point} * right_zero_point - left_parts.raised -
                                    right_parts.raised));
  const int64_t largest = int64_t{left.terms} * 255 * 255;
  std::vector<int> channel_strides(loops.size());
  channel_strides.back() = 1;
  const Value score =
      scaling_of(graph, op, 0, 2).apply(lowering, within(sum, -largest, largest), channel_strides);

  const Operator* masked = has_batches ? masking(lowering, op) : nullptr;
  if (masked == nullptr)
    return lowering.map(loops, strided(lowering.output(op), dense_strides(loops)), score);
  lowering.absorb(*masked);
  const Value mask = lowering.broadcast_element(*masked, 1);
  lowering.map(loops, lowering.output(*masked),
               if_negative(mask - (INT8_MIN + 1), INT8_MIN, minimum(score, mask), 160));
}

}  // namespace nnc64::lower

// Operators that move elements from or to a place that is computed. They copy only the rows concerned, so the
// rest may stay in an expansion.

#include "compiler/lower/operators.h"

namespace nnc64::lower {
namespace {

// Shorter runs are quicker to pick one element at a time, as long as their table is small.
constexpr int least_run_bytes = 8;
constexpr int most_picked_table_bytes = 2048;

// The side of a copy that is displaced.
struct Displaced {
  Access start;
  Access displacement;
};

// Where the runs of `loops` lie, if each starts `elements` further on than `runs` says.
Displaced displace(Lowering& lowering, Shape loops, Access runs, const Value& elements, bool varies) {
  const int size = size_of(runs.element);
  if (!varies) fixed::merge_loops(loops, {&runs.strides});
  if (!varies && loops.size() <= 1) {
    const Access displacement = lowering.temporary("displacement", Element::int32, {});
    lowering.map({}, displacement, elements * size);
    return {runs, displacement};
  }
  Value bytes = elements * size;
  for (size_t axis = 0; axis < loops.size(); ++axis) {
    Numbers offsets;
    for (int turn = 0; turn < loops[axis]; ++turn) offsets.push_back(int64_t{turn} * runs.strides[axis]);
    std::vector<int> strides(axis + 1);
    strides.back() = 1;
    bytes = bytes + lowering.each("offsets", offsets, strides);
  }
  const Access displacements = lowering.temporary("displacements", Element::int32, loops);
  lowering.map(loops, displacements, bytes);
  return {strided(runs, {0}), strided(displacements, {1})};
}

}  // namespace

// An index outside the axis, which TFLM leaves undefined, takes the nearest end.
void lower_gather(Lowering& lowering, const Operator& op) {
  const size_t table = op.opcode == Opcode::embedding_lookup ? 1 : 0;
  const Tensor& input = lowering.graph.input(op, table);
  const Tensor& indices = lowering.graph.input(op, 1 - table);
  const int size = input.shape[op.options.axis];
  const int batches = outer_count(input.shape, op.options.batch_dims);
  const int rows = outer_count(input.shape, op.options.axis) / batches;
  const int picks = indices.elements() / batches;
  const int run = inner_count(input.shape, op.options.axis);
  const auto start_of = [&](const Value& index) { return clamp(index, 0, size - 1) * run; };

  Numbers starts;
  for (const int64_t index : indices.integers()) starts.push_back(start_of(index).constant());
  const Value start = indices.is_constant()
                          ? lowering.each("indices", starts, {picks, 0, 1})
                          : start_of(load(strided(lowering.input(op, 1 - table), {picks, 0, 1})));
  const Access source = strided(lowering.input(op, table), {rows * size * run, size * run, 0});
  const int run_bytes = run * size_of(input.type);
  if (run_bytes < least_run_bytes && input.bytes() <= most_picked_table_bytes) {
    const Shape loops{batches, rows, picks, run};
    return lowering.map(loops, strided(lowering.output(op), dense_strides(loops)),
                        load(strided(source, {rows * size * run, size * run, 0, 1}), start));
  }
  const Displaced from = displace(lowering, {batches, rows, picks}, source, start, indices.elements() > 1);
  lowering.add(fixed::Copy{.loops = {batches * rows * picks},
                           .bytes = run_bytes,
                           .input = from.start,
                           .output = strided(lowering.output(op), {run}),
                           .input_displacement = from.displacement});
}

// The copy of the whole goes again if its source is no longer needed: see update_in_place().
void lower_update_slice(Lowering& lowering, const Operator& op) {
  const Tensor& whole = lowering.graph.input(op);
  const Tensor& update = lowering.graph.input(op, 1);
  const Tensor& starts = lowering.graph.input(op, 2);
  if (update.shape == whole.shape) return lowering.view(op.outputs[0], lowering.input(op, 1));
  lowering.copy(lowering.output(op), lowering.input(op), whole.elements());

  const std::vector<int> strides = dense_strides(whole.shape);
  Value start = 0;
  int last_cut_axis = 0;
  for (int axis = 0; axis < whole.rank(); ++axis) {
    const int room = whole.shape[axis] - update.shape[axis];
    if (room == 0) continue;
    last_cut_axis = axis;
    const Value index = starts.is_constant() ? starts.integers()[axis]
                                             : load(strided(moved(lowering.input(op, 2), axis), {}));
    start = start + clamp(index, 0, room) * strides[axis];
  }
  if (start.is_constant()) {
    return lowering.map(update.shape, moved(lowering.output(op), static_cast<int>(start.constant())),
                        load(lowering.input(op, 1)));
  }
  const Shape loops(update.shape.begin(), update.shape.begin() + last_cut_axis);
  const int runs = graph::element_count(loops);
  const Access target = strided(lowering.output(op), {strides.begin(), strides.begin() + last_cut_axis});
  const Displaced to = displace(lowering, loops, target, start, false);
  lowering.add(fixed::Copy{.loops = {runs},
                           .bytes = update.bytes() / runs,
                           .input = strided(lowering.input(op, 1), {update.elements() / runs}),
                           .output = to.start,
                           .output_displacement = to.displacement});
}

}  // namespace nnc64::lower

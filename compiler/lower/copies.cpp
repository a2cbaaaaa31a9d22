// Operators that only move elements.

#include "compiler/lower/operators.h"
#include "compiler/lower/windows.h"

namespace nnc64::lower {
namespace {

// Makes `tensor` what `loops` read from `source`: a view if that lies side by side, and otherwise a copy.
void take(Lowering& lowering, int tensor, Shape loops, Access source) {
  fixed::merge_loops(loops, {&source.strides});
  if (source.strides == dense_strides(loops, size_of(source.element))) return lowering.view(tensor, source);
  lowering.map(loops, strided(lowering.place(tensor), dense_strides(loops)), load(source));
}

}  // namespace

void lower_reshape(Lowering& lowering, const Operator& op) {
  lowering.view(op.outputs[0], lowering.input(op));
}

void lower_slice(Lowering& lowering, const Operator& op) {
  Access source = lowering.input(op);
  Shape loops;
  for (const graph::SliceRange& range : slice_ranges(lowering.graph, op)) {
    int& stride = source.strides[loops.size()];
    source.offset += range.start * stride;
    stride *= range.step;
    loops.push_back(range.count);
  }
  take(lowering, op.outputs[0], loops, source);
}

void lower_join(Lowering& lowering, const Operator& op) {
  const Tensor& output = lowering.graph.output(op);
  const int rows = outer_count(output.shape, op.options.axis);
  Access target = strided(lowering.output(op), {output.elements() / rows, 1});
  for (size_t part = 0; part < op.inputs.size(); ++part) {
    const int length = lowering.graph.input(op, part).elements() / rows;
    lowering.map({rows, length}, target, load(strided(lowering.input(op, part), {length, 1})));
    target = moved(target, length);
  }
}

void lower_split(Lowering& lowering, const Operator& op) {
  const size_t position = op.opcode == Opcode::split ? 1 : 0;
  const Tensor& input = lowering.graph.input(op, position);
  const int rows = outer_count(input.shape, op.options.axis);
  Access source = strided(lowering.input(op, position), {input.elements() / rows, 1});
  for (const int part : op.outputs) {
    const int length = lowering.graph.tensors[part].elements() / rows;
    take(lowering, part, {rows, length}, source);
    source = moved(source, length);
  }
}

void lower_pad(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  const Tensor& output = lowering.graph.output(op);
  const std::vector<int> amounts = lowering.graph.input(op, 1).ints();
  Shape before;
  for (size_t at = 0; at < amounts.size(); at += 2) before.push_back(amounts[at]);
  Value fill = output.type == Type::int8 ? output.zero_point() : 0;
  if (op.has_input(2)) {
    const Tensor& given = lowering.graph.input(op, 2);
    fill = given.is_constant() ? given.integers()[0] : load(strided(lowering.input(op, 2), {}));
  }
  pad(lowering, lowering.input(op), input.shape, lowering.output(op), output.shape, before, fill);
}

void lower_transpose(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  const std::vector<int> dense = dense_strides(input.shape);
  std::vector<int> strides;
  for (const int axis : lowering.graph.input(op, 1).ints()) {
    strides.push_back(dense[axis < 0 ? axis + input.rank() : axis]);
  }
  take(lowering, op.outputs[0], lowering.graph.output(op).shape, strided(lowering.input(op), strides));
}

void lower_tile(Lowering& lowering, const Operator& op) {
  const Shape& from = lowering.graph.input(op).shape;
  const Shape& to = lowering.graph.output(op).shape;
  Shape loops;
  std::vector<int> strides;
  for (int axis = 0; axis < std::ssize(from); ++axis) {
    loops.insert(loops.end(), {to[axis] / from[axis], from[axis]});
    strides.insert(strides.end(), {0, inner_count(from, axis)});
  }
  take(lowering, op.outputs[0], loops, strided(lowering.input(op), strides));
}

// Both directions swap the middle axes of [batch and row][a][b][one row of a block].
void lower_block_shuffle(Lowering& lowering, const Operator& op) {
  const bool to_space = op.opcode == Opcode::depth_to_space;
  const Shape& deep = (to_space ? lowering.graph.input(op) : lowering.graph.output(op)).shape;
  const int block = op.options.block_size;
  const int run = deep[3] / block;
  const int a = to_space ? deep[2] : block;
  const int b = to_space ? block : deep[2];
  take(lowering, op.outputs[0], {deep[0] * deep[1], b, a, run},
       strided(lowering.input(op), {a * b * run, run, b * run, 1}));
}

void lower_broadcast(Lowering& lowering, const Operator& op) {
  const Shape& shape = lowering.graph.output(op).shape;
  take(lowering, op.outputs[0], shape, broadcast(lowering.input(op), lowering.graph.input(op).shape, shape));
}

// From the last axis to the first, the two sides are reflections of what the output holds so far.
void lower_mirror_pad(Lowering& lowering, const Operator& op) {
  const Shape& shape = lowering.graph.input(op).shape;
  const std::vector<int> amounts = lowering.graph.input(op, 1).ints();
  Access corner = lowering.output(op);
  for (size_t axis = 0; axis < shape.size(); ++axis)
    corner.offset += amounts[2 * axis] * corner.strides[axis];
  lowering.map(shape, corner, load(lowering.input(op)));
  Shape filled = shape;
  for (size_t axis = shape.size(); axis-- > 0;) {
    const int stride = corner.strides[axis];
    const auto reflect = [&](int first, int count) {
      Access to = corner;
      Access from = corner;
      to.offset += first * stride;
      from.offset += mirrored(op.options, shape[axis], first) * stride;
      from.strides[axis] = -stride;
      filled[axis] = count;
      lowering.map(filled, to, load(from));
    };
    reflect(-amounts[2 * axis], amounts[2 * axis]);
    reflect(shape[axis], amounts[2 * axis + 1]);
    filled[axis] = lowering.graph.output(op).shape[axis];
    corner.offset -= amounts[2 * axis] * stride;
  }
}

void lower_select(Lowering& lowering, const Operator& op) {
  const auto element = [&](size_t position) { return lowering.broadcast_element(op, position); };
  lowering.map(lowering.graph.output(op).shape, lowering.output(op),
               if_negative(element(0) - 1, element(2), element(1)));
}

}  // namespace nnc64::lower

// Nodes that move elements without changing them.

#include <algorithm>
#include <set>

#include "compiler/onnx/site.h"

namespace nnc64::onnx {
namespace {

Value unchanged(const Site& site) { return site.input(); }

Value dropout(const Site& site) {
  if (site.input_or(2, 0).number() != 0) throw blocker("is in training mode", "export after model.eval()");
  return site.input();
}

Value reshape_node(const Site& site) {
  const Value& x = site.input();
  Shape shape = site.list("shape", 1);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 0 && site.node.integer("allowzero", 0) == 0) {
      shape[axis] = x.shape[x.axis(static_cast<int>(axis))];
    }
  }
  if (const auto rest = std::ranges::find(shape, -1); rest != shape.end()) {
    *rest = 1;
    *rest = x.size() / std::max(checked_count(shape), 1);
  }
  return reshaped(x, shape);
}

Value flatten(const Site& site) {
  const Value& x = site.input();
  const int given = site.node.integer("axis", 1);
  const int axis = given == x.rank() ? given : x.axis(given);
  return reshaped(x, {x.count(0, axis), x.count(axis, x.rank())});
}

Value squeeze(const Site& site) {
  const Value& x = site.input();
  std::set<int> axes;
  for (const int axis : site.list("axes", 1)) axes.insert(x.axis(axis));
  Shape shape;
  for (int axis = 0; axis < x.rank(); ++axis) {
    if (axes.empty() ? x.shape[axis] != 1 : !axes.contains(axis)) shape.push_back(x.shape[axis]);
  }
  return reshaped(x, shape);
}

Value unsqueeze(const Site& site) {
  Shape shape = site.input().shape;
  const std::vector<int> given = site.list("axes", 1);
  const Value widened = zeros(Shape(shape.size() + given.size(), 1));
  std::set<int> axes;
  for (const int axis : given) require(axes.insert(widened.axis(axis)).second, "it names an axis twice");
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return reshaped(site.input(), shape);
}

Value transpose_node(const Site& site) {
  Axes reversed = all_axes(site.input().rank());
  std::ranges::reverse(reversed);
  return transposed(site.input(), site.node.integers("perm", reversed));
}

Value concat(const Site& site) {
  Values parts;
  for (size_t at = 0; at < site.inputs.size(); ++at) {
    if (site.input(at).size() > 0) parts.push_back(site.input(at));
  }
  return parts.empty() ? site.input() : joined(parts, parts[0].axis(site.node.integer("axis", 1)));
}

// Equal parts, and a shorter last one.
std::vector<int> parts_of(int size, int part) {
  require(part > 0, "its parts are empty");
  std::vector<int> sizes(size / part, part);
  if (size % part != 0) sizes.push_back(size % part);
  return sizes;
}

Values split(const Site& site) {
  const Value& x = site.input();
  const int axis = x.axis(site.node.integer("axis", 0));
  const int count = std::max(static_cast<int>(site.node.outputs.size()), 1);
  std::vector<int> sizes = site.list("split", 1);
  if (sizes.empty()) sizes = parts_of(x.shape[axis], (x.shape[axis] + count - 1) / count);
  require(std::ssize(sizes) == count, "it has the wrong number of outputs");
  Values parts;
  int start = 0;
  for (const int size : sizes) {
    parts.push_back(sliced(x, axis, start, size));
    start += size;
  }
  return parts;
}

// What idioms.cpp makes of SequenceAt after SplitToSequence: the tensor, the sizes, and which part.
Value split_at(const Site& site) {
  const Value& x = site.input();
  const int axis = x.axis(site.node.integer("axis", 0));
  const Value given = site.input_or(1, 1);
  const std::vector<int> sizes = given.rank() == 0 ? parts_of(x.shape[axis], given.ints()[0]) : given.ints();
  const int count = static_cast<int>(sizes.size());
  const int index = clamped_to_int(site.input(2).number());
  require(index >= -count && index < count, "an index is out of range");
  const int chosen = index < 0 ? index + count : index;
  double start = 0;
  for (int part = 0; part < chosen; ++part) start += sizes[part];
  Value part = sliced(x, axis, clamped_to_int(start), sizes[chosen]);
  if (!site.has(1) && site.node.integer("keepdims", 1) == 0) part.shape.erase(part.shape.begin() + axis);
  return part;
}

Value slice(const Site& site) {
  Value x = site.input();
  const std::vector<int> starts = site.list("starts", 1);
  const std::vector<int> ends = site.list("ends", 2);
  const std::vector<int> axes = site.list("axes", 3);
  const std::vector<int> steps = site.list("steps", 4);
  require(ends.size() == starts.size() && (axes.empty() || axes.size() == starts.size()) &&
              (steps.empty() || steps.size() == starts.size()) && std::ssize(starts) <= x.rank(),
          "its starts, ends, axes and steps don't go together");
  for (size_t at = 0; at < starts.size(); ++at) {
    const int axis = x.axis(axes.empty() ? static_cast<int>(at) : axes[at]);
    const int step = steps.empty() ? 1 : steps[at];
    const int size = x.shape[axis];
    require(step != 0, "a step is 0");
    const auto bound = [&](int index, int least) {
      return std::min(std::max(index < 0 ? index + size : index, least), step > 0 ? size : size - 1);
    };
    const int end = bound(ends[at], step > 0 ? 0 : -1);
    std::vector<int> indices;
    for (int index = bound(starts[at], 0); step > 0 ? index < end : index > end; index += step) {
      indices.push_back(index);
    }
    x = taken(x, axis, indices);
  }
  return x;
}

Value gather(const Site& site) {
  const Value& table = site.input(0);
  const Value& indices = site.input(1);
  const int axis = table.axis(site.node.integer("axis", 0));
  Shape shape = table.shape;
  shape.insert(shape.erase(shape.begin() + axis), indices.shape.begin(), indices.shape.end());
  if (indices.is_constant()) return reshaped(taken(table, axis, indices.ints()), shape);

  Builder& builder = site.builder;
  const int picks = builder.tensor_of(reshaped(indices, compact(indices.shape)));
  if (builder.graph().tensors[picks].type != graph::Type::int32) {
    throw blocker("picks by indices that the model computes", "give the indices as an input of their own");
  }
  Shape picked = table.shape;
  const Shape inner = compact(indices.shape);
  picked.insert(picked.erase(picked.begin() + axis), inner.begin(), inner.end());
  const int rows = builder.emit(Opcode::gather, {builder.tensor_of(table), picks}, picked, {.axis = axis});
  return reshaped(builder.value_of(rows), shape);
}

// PyTorch writes this for indexing by tensors, and for adaptive pools whose windows differ in size.
Value gather_nd(const Site& site) {
  const Value& x = site.input(0);
  const Value& indices = site.input(1);
  const int depth = indices.shape[indices.axis(-1)];
  require(depth > 0 && depth <= x.rank(), "its indices don't fit its input");
  const std::vector<int> numbers = indices.ints();
  std::vector<int> rows(numbers.size() / depth);
  for (size_t at = 0; at < numbers.size(); ++at) {
    const int size = x.shape[at % depth];
    require(numbers[at] >= -size && numbers[at] < size, "an index is out of range");
    rows[at / depth] = rows[at / depth] * size + (numbers[at] + size) % size;
  }
  Shape shape(indices.shape.begin(), indices.shape.end() - 1);
  shape.insert(shape.end(), x.shape.begin() + depth, x.shape.end());
  return reshaped(taken(reshaped(x, {x.count(0, depth), x.count(depth, x.rank())}), 0, rows), shape);
}

void check_gather_nd(const Node& node) {
  if (node.integer("batch_dims", 0) != 0) throw blocker("gathers by batch", "index with plain slices");
}

Value expand(const Site& site) {
  return broadcast(site.input(), broadcast_shape(site.input().shape, site.input(1).ints()));
}

Value tile(const Site& site) {
  Value x = site.input();
  const std::vector<int> repeats = site.input(1).ints();
  require(std::ssize(repeats) == x.rank(), "its repeats don't fit its input");
  for (int axis = 0; axis < x.rank(); ++axis) {
    std::vector<int> indices = all_axes(checked_count({x.shape[axis], repeats[axis]}));
    for (int& index : indices) index %= x.shape[axis];
    x = taken(x, axis, indices);
  }
  return x;
}

Value depth_to_space(const Site& site) {
  const Value& x = site.input();
  const int block = site.node.integer("blocksize", 0);
  require(x.rank() == 4 && block > 0, "it needs four axes and a block size");
  const int batch = x.shape[0];
  const int channels = x.shape[1] / block / block;
  const int height = x.shape[2];
  const int width = x.shape[3];
  const Value blocks =
      site.node.text("mode", "DCR") == "DCR"
          ? transposed(reshaped(x, {batch, block, block, channels, height, width}), {0, 3, 4, 1, 5, 2})
          : transposed(reshaped(x, {batch, channels, block, block, height, width}), {0, 1, 4, 2, 5, 3});
  return reshaped(blocks, {batch, channels, height * block, width * block});
}

Value space_to_depth(const Site& site) {
  const Value& x = site.input();
  const int block = site.node.integer("blocksize", 0);
  require(x.rank() == 4 && block > 0, "it needs four axes and a block size");
  const int height = x.shape[2] / block;
  const int width = x.shape[3] / block;
  const Value blocks = reshaped(x, {x.shape[0], x.shape[1], height, block, width, block});
  return reshaped(transposed(blocks, {0, 3, 5, 1, 2, 4}),
                  {x.shape[0], x.shape[1] * block * block, height, width});
}

// Padding that repeats elements. `source` gives the one for an index on an axis of some size.
Value padded_with_copies(Value x, const std::vector<int>& pads, int (*source)(int index, int size)) {
  for (int axis = 0; axis < x.rank(); ++axis) {
    const int size = x.shape[axis];
    const int after = pads[x.rank() + axis];
    require(size > 0, "a tensor is empty");
    std::vector<int> indices = all_axes(checked_count({clamped_to_int(1.0 * size + pads[axis] + after)}));
    for (int& index : indices) index = source(index - pads[axis], size);
    x = taken(x, axis, indices);
  }
  return x;
}

int wrapped(int index, int size) { return (index % size + size) % size; }

int reflected(int index, int size) {
  const int period = std::max(2 * size - 2, 1);
  return std::min(wrapped(index, period), period - wrapped(index, period)) % size;
}

Value pad_node(const Site& site) {
  const Value& x = site.input();
  const std::vector<int> given = site.list("pads", 1);
  const Axes axes = site.has(3) ? site.input(3).ints() : all_axes(x.rank());
  require(given.size() == 2 * axes.size(), "its pads don't fit its input");
  std::vector<int> pads(2 * x.shape.size());
  for (size_t at = 0; at < axes.size(); ++at) {
    pads[x.axis(axes[at])] = given[at];
    pads[x.rank() + x.axis(axes[at])] = given[axes.size() + at];
  }
  const std::string mode = site.node.text("mode", "constant");
  if (mode == "edge") return edge_padded(x, pads);
  if (mode != "constant") return padded_with_copies(x, pads, mode == "wrap" ? wrapped : reflected);
  return padded(site.builder, x, pads, site.input_or(2, site.node.number("value", 0)).number());
}

}  // namespace

Value edge_padded(Value x, const std::vector<int>& pads) {
  return padded_with_copies(std::move(x), pads,
                            [](int index, int size) { return std::clamp(index, 0, size - 1); });
}

Value padded(Builder& builder, const Value& x, const std::vector<int>& pads, double fill) {
  std::vector<int> crops = pads;
  for (int& crop : crops) crop = std::min(crop, 0);
  Value cropped = edge_padded(x, crops);
  if (crops == pads) return cropped;
  const Axes order = layout_of(cropped);
  const Value input = transposed(cropped, order);
  Shape shape;
  std::vector<int> amounts;
  for (const int axis : order) {
    amounts.push_back(std::max(pads[axis], 0));
    amounts.push_back(std::max(pads[x.rank() + axis], 0));
    shape.push_back(clamped_to_int(1.0 * cropped.shape[axis] + amounts.rbegin()[1] + amounts.back()));
  }
  if (x.rank() > 4)
    throw blocker("pads a tensor of more than four axes", "merge some axes with reshape first");
  std::vector<int> inputs{builder.tensor_of(input), builder.parameters(amounts, {x.rank(), 2})};
  if (fill != 0) inputs.push_back(builder.weights(constant({1}, {fill})));
  const int result = builder.emit(fill == 0 ? Opcode::pad : Opcode::padv2, inputs, shape);
  return transposed(builder.value_of(result), inverse(order));
}

Conversions move_conversions() {
  return {
      {"Identity", single(unchanged)},
      {"Dropout", single(dropout)},
      {"Reshape", single(reshape_node)},
      {"Flatten", single(flatten)},
      {"Squeeze", single(squeeze)},
      {"Unsqueeze", single(unsqueeze)},
      {"Transpose", single(transpose_node)},
      {"Concat", single(concat)},
      {"Split", {split}},
      {"nnc64.SplitAt", single(split_at)},
      {"Slice", single(slice)},
      {"Gather", single(gather)},
      {"GatherND", single(gather_nd, check_gather_nd)},
      {"Expand", single(expand)},
      {"Tile", single(tile)},
      {"DepthToSpace", single(depth_to_space)},
      {"SpaceToDepth", single(space_to_depth)},
      {"Pad", single(pad_node)},
  };
}

}  // namespace nnc64::onnx

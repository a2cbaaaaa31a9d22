// Operators that move elements without changing them.

#include <bit>

#include "compiler/graph/edges.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

// Calls visit(element of the whole, element of a part) for parts that lie side by side along `axis`.
template <typename Visit>
void for_each_pair(Array& whole, std::vector<Array>& parts, int axis, Visit visit) {
  const int rows = graph::element_count(std::span(whole.shape()).first(axis));
  auto next = whole.values.begin();
  for (int row = 0; row < rows; ++row) {
    for (Array& part : parts) {
      const int length = part.size() / rows;
      for (int i = 0; i < length; ++i) visit(*next++, part.values[row * length + i]);
    }
  }
}

// Sets each output element to the input's at the index source(axis, index along that axis).
template <typename Source>
void copy_by_axis(Call& call, const Shape& shape, Source source) {
  auto next = call.outputs[0].values.begin();
  Index from(shape.size());
  for_each_index(shape, [&](const Index& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) from[axis] = source(axis, index[axis]);
    *next++ = call.inputs[0].at(from);
  });
}

}  // namespace

void concatenate(Call& call) {
  for_each_pair(call.outputs[0], call.inputs, call.options.axis,
                [](int64_t& whole, int64_t part) { whole = part; });
}

void split(Call& call) {
  Array& input = call.inputs[call.op.opcode == Opcode::split ? 1 : 0];
  for_each_pair(input, call.outputs, call.options.axis, [](int64_t whole, int64_t& part) { part = whole; });
}

void slice(Call& call) {
  const std::vector<graph::SliceRange> ranges = slice_ranges(call.graph, call.op);
  Shape counts(ranges.size());
  std::ranges::transform(ranges, counts.begin(), &graph::SliceRange::count);
  copy_by_axis(call, counts, [&](size_t axis, int i) { return ranges[axis].start + i * ranges[axis].step; });
}

void tile(Call& call) {
  copy_by_axis(call, call.outputs[0].shape(),
               [&](size_t axis, int i) { return i % call.inputs[0].shape()[axis]; });
}

void pad(Call& call) {
  const Array& input = call.inputs[0];
  Array& output = call.outputs[0];
  std::ranges::fill(output.values, call.op.has_input(2) ? call.inputs[2].values[0] : output.zero_point());
  for_each_index(input.shape(), [&](const Index& index) {
    Index to = index;
    for (size_t axis = 0; axis < to.size(); ++axis)
      to[axis] += static_cast<int>(call.inputs[1].values[2 * axis]);
    output.values[output.offset(to)] = input.at(index);
  });
}

void transpose(Call& call) {
  Index from(call.inputs[0].shape().size());
  generate(call.outputs[0], [&](const Index& index) {
    for (size_t axis = 0; axis < index.size(); ++axis) from[call.inputs[1].values[axis]] = index[axis];
    return call.inputs[0].at(from);
  });
}

void gather(Call& call) {
  const size_t table = call.op.opcode == Opcode::embedding_lookup ? 1 : 0;
  const Array& input = call.inputs[table];
  const Array& indices = call.inputs[1 - table];
  const std::span shape(input.shape());
  const int axis = call.options.axis;
  const int batches = graph::element_count(shape.first(call.options.batch_dims));
  const int rows = graph::element_count(shape.first(axis));
  const int inner = graph::element_count(shape.subspan(axis + 1));
  const int picks = indices.size() / batches;
  auto next = call.outputs[0].values.begin();
  for (int row = 0; row < rows; ++row) {
    const int batch = row / (rows / batches);
    for (int pick = 0; pick < picks; ++pick) {
      const int64_t index = std::clamp<int64_t>(indices.values[batch * picks + pick], 0, shape[axis] - 1);
      next = std::copy_n(input.values.begin() + (int64_t{row} * shape[axis] + index) * inner, inner, next);
    }
  }
  if (input.type() == call.outputs[0].type()) return;
  for (int64_t& value : call.outputs[0].values)
    value = std::bit_cast<int32_t>(graph::dequantize(value, input.scale(), input.zero_point()));
}

void broadcast_to(Call& call) {
  generate(call.outputs[0], [&](const Index& index) { return call.inputs[0].at(index); });
}

void mirror_pad(Call& call) {
  copy_by_axis(call, call.outputs[0].shape(), [&](size_t axis, int i) {
    const auto before = static_cast<int>(call.inputs[1].values[2 * axis]);
    return mirrored(call.options, call.inputs[0].shape()[axis], i - before);
  });
}

void select(Call& call) {
  generate(call.outputs[0],
           [&](const Index& index) { return call.inputs[call.inputs[0].at(index) != 0 ? 1 : 2].at(index); });
}

// The starts are clamped, so that the whole update lands inside.
void update_slice(Call& call) {
  const Array& update = call.inputs[1];
  Array& output = call.outputs[0];
  output.values = call.inputs[0].values;
  for_each_index(update.shape(), [&](const Index& index) {
    Index to = index;
    for (size_t axis = 0; axis < to.size(); ++axis) {
      const int room = output.shape()[axis] - update.shape()[axis];
      to[axis] += static_cast<int>(std::clamp<int64_t>(call.inputs[2].values[axis], 0, room));
    }
    output.values[output.offset(to)] = update.at(index);
  });
}

void depth_to_space(Call& call) {
  const int block = call.options.block_size;
  const int channels = call.outputs[0].shape()[3];
  generate(call.outputs[0], [&](const Index& index) {
    const int cell = index[1] % block * block + index[2] % block;
    return call.inputs[0].at(index[0], index[1] / block, index[2] / block, cell * channels + index[3]);
  });
}

void space_to_depth(Call& call) {
  const int block = call.options.block_size;
  const int channels = call.inputs[0].shape()[3];
  generate(call.outputs[0], [&](const Index& index) {
    const int cell = index[3] / channels;
    return call.inputs[0].at(index[0], index[1] * block + cell / block, index[2] * block + cell % block,
                             index[3] % channels);
  });
}

}  // namespace nnc64::reference

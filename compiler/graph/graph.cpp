#include "compiler/graph/graph.h"

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>

namespace nnc64::graph {

int Tensor::elements() const { return element_count(shape); }

int Tensor::bytes() const { return elements() * size_of(type); }

float Tensor::scale(int channel) const {
  return scales.empty() ? 0 : scales[scales.size() == 1 ? 0 : channel];
}

std::vector<int64_t> Tensor::integers() const {
  std::vector<int64_t> values(data.size() / size_of(type));
  for (size_t i = 0; i < values.size(); ++i) values[i] = load_integer(type, data, i);
  return values;
}

std::vector<int> Tensor::ints() const {
  std::vector<int> values;
  for (const int64_t value : integers()) {
    values.push_back(static_cast<int>(std::clamp(value, lowest(Type::int32), highest(Type::int32))));
  }
  return values;
}

std::vector<float> Tensor::floats() const {
  std::vector<float> values;
  for (const int64_t bits : integers()) values.push_back(std::bit_cast<float>(static_cast<int32_t>(bits)));
  return values;
}

const Operator* Graph::producer(int tensor) const {
  const auto found = std::ranges::find_if(
      operators, [&](const Operator& op) { return std::ranges::count(op.outputs, tensor) > 0; });
  return found == operators.end() ? nullptr : &*found;
}

std::vector<const Operator*> Graph::consumers(int tensor) const {
  std::vector<const Operator*> found;
  for (const Operator& op : operators) {
    if (std::ranges::count(op.inputs, tensor) > 0) found.push_back(&op);
  }
  return found;
}

bool Graph::has_state() const {
  return !variables.empty() || std::ranges::any_of(tensors, &Tensor::is_state);
}

int size_of(Type type) {
  switch (type) {
    case Type::int64: return 8;
    case Type::float32:
    case Type::int32: return 4;
    case Type::float16:
    case Type::int16: return 2;
    default: return 1;
  }
}

int64_t lowest(Type type) { return type == Type::uint8 || type == Type::boolean ? 0 : -highest(type) - 1; }

int64_t highest(Type type) {
  return type == Type::uint8 || type == Type::boolean ? UINT8_MAX : INT64_MAX >> (64 - 8 * size_of(type));
}

int element_count(std::span<const int> shape) {
  return std::accumulate(shape.begin(), shape.end(), 1, std::multiplies());
}

int64_t load_integer(Type type, ByteView bytes, size_t index) {
  const size_t size = size_of(type);
  const ByteView element = bytes.subspan(index * size, size);
  int64_t value = lowest(type) < 0 && element.back() >= 0x80 ? -1 : 0;
  for (size_t i = size; i-- > 0;) value = value * 256 + element[i];
  return value;
}

void store_integer(Type type, std::span<uint8_t> bytes, size_t index, int64_t value) {
  const size_t size = size_of(type);
  for (size_t i = 0; i < size; ++i) bytes[index * size + i] = static_cast<uint8_t>(value >> (8 * i));
}

Bytes initial_state(const Tensor& tensor) {
  Bytes bytes(tensor.bytes(), tensor.type == Type::int8 ? tensor.zero_point() : 0);
  return bytes;
}

int64_t macs(const Graph& graph, const Operator& op) {
  const auto elements = [&](size_t position) -> int64_t { return graph.input(op, position).elements(); };
  const auto per_row = [&](size_t position) {
    return elements(position) / graph.input(op, position).shape[0];
  };
  const auto outputs = [&]() -> int64_t { return graph.output(op).elements(); };
  switch (op.opcode) {
    case Opcode::fully_connected:
    case Opcode::conv_2d: return outputs() * per_row(1);
    case Opcode::depthwise_conv_2d: return outputs() * op.options.filter_h * op.options.filter_w;
    case Opcode::transpose_conv: return elements(2) * (elements(1) / graph.input(op, 1).shape.back());
    case Opcode::batch_matmul:
      return outputs() * graph.input(op).shape.rbegin()[op.options.adjoint_x ? 1 : 0];
    case Opcode::svdf: return graph.input(op).shape[0] * (elements(1) + elements(2));
    case Opcode::unidirectional_sequence_lstm: return 4 * outputs() * (per_row(1) + per_row(5));
    default: return 0;
  }
}

namespace {

SliceRange strided_range(const Options& options, int axis, int64_t size, int64_t begin, int64_t end,
                         int64_t step) {
  const auto is_set = [&](int mask) { return (mask >> axis & 1) != 0; };
  const int64_t first = step > 0 ? 0 : size - 1;
  const int64_t past_last = step > 0 ? size : -1;
  const auto place = [&](int64_t index) {
    return std::clamp(index < 0 ? index + size : index, std::min(first, past_last),
                      std::max(first, past_last));
  };
  const int64_t start = is_set(options.begin_mask) ? first : place(begin);
  int64_t stop = is_set(options.end_mask) ? past_last : place(options.offset ? end + start : end);
  if (is_set(options.shrink_axis_mask)) stop = std::min(start + 1, size);
  const int64_t count = std::max<int64_t>(0, (stop - start + step - (step > 0 ? 1 : -1)) / step);
  return {static_cast<int>(start), count > 1 ? static_cast<int>(step) : 1, static_cast<int>(count)};
}

std::vector<SliceRange> reversed_ranges(const Shape& shape, const std::vector<int>& axes) {
  std::vector<SliceRange> ranges;
  for (const int size : shape) ranges.push_back({0, 1, size});
  for (const int axis : axes) {
    SliceRange& range = ranges[axis < 0 ? axis + shape.size() : axis];
    range = {range.count - 1, -1, range.count};
  }
  return ranges;
}

}  // namespace

std::vector<SliceRange> slice_ranges(const Graph& graph, const Operator& op) {
  const Shape& shape = graph.input(op).shape;
  if (op.opcode == Opcode::reverse_v2) return reversed_ranges(shape, graph.input(op, 1).ints());
  const std::vector<int> begin = graph.input(op, 1).ints();
  const std::vector<int> end_or_size = graph.input(op, 2).ints();
  std::vector<SliceRange> ranges;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis >= begin.size()) {
      ranges.push_back({0, 1, shape[axis]});
    } else if (op.opcode == Opcode::slice) {
      const int size = end_or_size[axis];
      ranges.push_back({begin[axis], 1, size == -1 ? shape[axis] - begin[axis] : size});
    } else {
      ranges.push_back(strided_range(op.options, static_cast<int>(axis), shape[axis], begin[axis],
                                     end_or_size[axis], graph.input(op, 3).ints()[axis]));
    }
  }
  return ranges;
}

int mirrored(const Options& options, int size, int index) {
  const int repeat = options.repeats_edge ? 1 : 0;
  if (index < 0) return -index - repeat;
  return index < size ? index : 2 * (size - 1) - index + repeat;
}

int bilinear_position(const Options& options, int input_size, int output_size, int index) {
  const int corner = options.align_corners && output_size > 1 ? 1 : 0;
  const int step = (1024 * (input_size - corner) + (output_size - corner) / 2) / (output_size - corner);
  return index * step + (options.half_pixel_centers ? step / 2 - 512 : 0);
}

}  // namespace nnc64::graph

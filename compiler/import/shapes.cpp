#include "compiler/import/shapes.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/import/limits.h"
#include "compiler/support/error.h"

namespace nnc64::import::shapes {
namespace {

using graph::to_string;

template <typename... Args>
void require(bool holds, fmt::format_string<Args...> found, Args&&... args) {
  if (!holds) throw Error(found, std::forward<Args>(args)...);
}

int as_size(int64_t size) {
  require(size > 0 && size <= limit::tensor_bytes.most, "would make an axis of size {}", size);
  return static_cast<int>(size);
}

const Shape& of_rank(const Tensor& tensor, int rank, std::string_view name) {
  require(tensor.rank() == rank, "has {} of shape {}, where it needs {} axes", name, to_string(tensor.shape),
          rank);
  return tensor.shape;
}

void require_shape(const Tensor& tensor, const Shape& shape, std::string_view name) {
  require(tensor.shape == shape, "has {} of shape {}, where it needs {}", name, to_string(tensor.shape),
          to_string(shape));
}

void require_bias(const Site& site, size_t position, int channels) {
  if (!site.op.has_input(position)) return;
  const int count = site.input(position).elements();
  require(count == channels, "has {} biases for {} channels", count, channels);
}

std::vector<int> parameter(const Site& site, size_t position, int count, std::string_view name) {
  const int found = site.input(position).elements();
  require(found == count, "has {} numbers for its {}, where it needs {}", found, name, count);
  return site.input(position).ints();
}

// Axes count from the end if negative.
int resolve_axis(int axis, int rank) {
  require(axis >= -rank && axis < rank, "names axis {} of a tensor with {} axes", axis, rank);
  return axis < 0 ? axis + rank : axis;
}

int set_axis(const Site& site, int axis, int rank) { return site.options().axis = resolve_axis(axis, rank); }

Shape without(Shape shape, int axis) {
  shape.erase(shape.begin() + axis);
  return shape;
}

Shape with(Shape shape, int axis, int size) {
  shape.insert(shape.begin() + axis, size);
  return shape;
}

Shape broadcast_pair(const Shape& a, const Shape& b) {
  Shape result = a.size() >= b.size() ? a : b;
  for (int back = 0; back < std::min(std::ssize(a), std::ssize(b)); ++back) {
    const auto sizes = std::minmax(a.rbegin()[back], b.rbegin()[back]);
    require(sizes.first == 1 || sizes.first == sizes.second, "can't broadcast {} with {}", to_string(a),
            to_string(b));
    result.rbegin()[back] = sizes.second;
  }
  return result;
}

// The shape that a window gives as it slides over `picture`.
Shape slide(const graph::Options& options, const Shape& picture, int channels) {
  const auto positions = [&](int64_t size, int64_t filter, int64_t stride, int64_t dilation) {
    const int64_t reach = options.padding == graph::Padding::same ? 1 : (filter - 1) * dilation + 1;
    require(reach <= size, "has a window of {} on an input of {}, and no padding", reach, size);
    return as_size((size - reach) / stride + 1);
  };
  return {picture[0], positions(picture[1], options.filter_h, options.stride_h, options.dilation_h),
          positions(picture[2], options.filter_w, options.stride_w, options.dilation_w), channels};
}

const Shape& read_filter(const Site& site) {
  const Shape& weights = of_rank(site.input(1), 4, "weights");
  site.options().filter_h = weights[1];
  site.options().filter_w = weights[2];
  return weights;
}

void require_fit(bool holds, const Shape& weights, const Shape& input) {
  require(holds, "has weights {} that don't fit its input {}", to_string(weights), to_string(input));
}

// Gives the one size that is -1, if there is one, the value that `solve` finds from the others.
template <typename Solve>
Shape fill_gap(Shape sizes, Solve solve) {
  const auto gap = std::ranges::find(sizes, -1);
  Shape known = gap == sizes.end() ? sizes : without(sizes, static_cast<int>(gap - sizes.begin()));
  std::ranges::for_each(known, as_size);
  if (gap != sizes.end()) *gap = as_size(solve(known));
  return sizes;
}

}  // namespace

Shapes same(const Site& site) { return {site.input().shape}; }

Shapes rows(const Site& site) {
  resolve_axis(-1, site.input().rank());
  return same(site);
}

Shapes broadcast(const Site& site) { return {broadcast_pair(site.input(0).shape, site.input(1).shape)}; }

Shapes broadcast_to(const Site& site) {
  limit::axes.check(site.input(1).elements());
  const Shape shape = site.input(1).ints();
  std::ranges::for_each(shape, as_size);
  require(broadcast_pair(site.input().shape, shape) == shape, "can't broadcast {} to {}",
          to_string(site.input().shape), to_string(shape));
  return {shape};
}

// The older SELECT doesn't broadcast.
Shapes select(const Site& site) {
  if (site.op.opcode == Opcode::select) {
    require_shape(site.input(2), site.input(1).shape, "an input");
    if (site.input().rank() > 0) require_shape(site.input(), site.input(1).shape, "a condition");
  }
  return {broadcast_pair(broadcast(site)[0], site.input(2).shape)};
}

Shapes prelu(const Site& site) {
  require_fit(broadcast(site) == same(site), site.input(1).shape, site.input().shape);
  return same(site);
}

Shapes convolution(const Site& site) {
  const Shape& input = of_rank(site.input(), 4, "an input");
  const Shape& weights = read_filter(site);
  const bool is_depthwise = site.op.opcode == Opcode::depthwise_conv_2d;
  const int channels = weights[is_depthwise ? 3 : 0];
  if (is_depthwise) {
    require_fit(weights[0] == 1 && channels % input[3] == 0, weights, input);
    int& multiplier = site.options().depth_multiplier;
    if (multiplier == 0) multiplier = channels / input[3];  // some exporters leave it out
    require(multiplier == channels / input[3], "has a depth multiplier of {} from {} channels to {}",
            multiplier, input[3], channels);
  } else {
    require_fit(input[3] % weights[3] == 0 && channels % (input[3] / weights[3]) == 0, weights, input);
  }
  require_bias(site, 2, channels);
  return {slide(site.options(), input, channels)};
}

Shapes transpose_convolution(const Site& site) {
  const Shape output = parameter(site, 0, 4, "output shape");
  std::ranges::for_each(output, as_size);
  const Shape& weights = read_filter(site);
  const Shape& input = of_rank(site.input(2), 4, "an input");
  require_fit(weights[3] == input[3] && weights[0] == output[3], weights, input);
  require_bias(site, 3, weights[0]);
  require(slide(site.options(), output, input[3]) == input, "can't spread {} over {}", to_string(input),
          to_string(output));
  return {output};
}

Shapes pool(const Site& site) {
  const Shape& input = of_rank(site.input(), 4, "an input");
  return {slide(site.options(), input, input[3])};
}

Shapes fully_connected(const Site& site) {
  const Tensor& input = site.input();
  const Shape& weights = of_rank(site.input(1), 2, "weights");
  require_fit(input.rank() > 0 && input.elements() % weights[1] == 0, weights, input.shape);
  require_bias(site, 2, weights[0]);
  const int rows = input.elements() / weights[1];
  // Old converters keep leading axes without saying so.
  const Tensor& output = site.output();
  if (output.rank() > 0 && output.shape.back() == weights[0] && output.elements() / weights[0] == rows)
    return {output.shape};
  if (!site.options().keep_dims) return {{rows, weights[0]}};
  require_fit(input.shape.back() == weights[1], weights, input.shape);
  Shape shape = input.shape;
  shape.back() = weights[0];
  return {shape};
}

Shapes batch_matmul(const Site& site) {
  Shape left = site.input(0).shape;
  Shape right = site.input(1).shape;
  const std::string operands = fmt::format("{} by {}", to_string(left), to_string(right));
  require(left.size() >= 2 && right.size() >= 2, "can't multiply {}", operands);
  if (site.options().adjoint_x) std::swap(left.rbegin()[0], left.rbegin()[1]);
  if (site.options().adjoint_y) std::swap(right.rbegin()[0], right.rbegin()[1]);
  require(left.back() == right.rbegin()[1], "can't multiply {}", operands);
  left.back() = right.rbegin()[1] = 1;
  return {broadcast_pair(left, right)};
}

Shapes svdf(const Site& site) {
  const Shape& input = of_rank(site.input(), 2, "an input");
  const Shape& time_weights = of_rank(site.input(2), 2, "time weights");
  const int filters = time_weights[0];
  const int rank = site.options().rank;
  require(rank > 0 && filters % rank == 0, "has a rank of {} for {} filters", rank, filters);
  require_shape(site.input(1), {filters, input[1]}, "feature weights");
  require_bias(site, 3, filters / rank);
  require_shape(site.input(4), {input[0], filters * time_weights[1]}, "state");
  return {{input[0], filters / rank}};
}

Shapes lstm(const Site& site) {
  const Shape& input = of_rank(site.input(), 3, "an input");
  const int units = of_rank(site.input(graph::lstm::input_weights), 2, "weights")[0];
  for (int gate = 0; gate < 4; ++gate) {
    require_shape(site.input(graph::lstm::input_weights + gate), {units, input[2]}, "weights");
    require_shape(site.input(graph::lstm::recurrent_weights + gate), {units, units}, "recurrent weights");
    require_bias(site, graph::lstm::biases + gate, units);
  }
  const Shape state = {input[site.options().time_major ? 1 : 0], units};
  require_shape(site.input(graph::lstm::hidden_state), state, "hidden state");
  require_shape(site.input(graph::lstm::cell_state), state, "cell state");
  return {{input[0], input[1], units}};
}

Shapes reduction(const Site& site) {
  Shape shape = site.input().shape;
  limit::axes.check(site.input(1).elements());
  for (const int axis : site.input(1).ints())
    shape[resolve_axis(axis, site.input().rank())] = site.options().keep_dims ? 1 : 0;
  std::erase(shape, 0);
  return {shape};
}

Shapes arg_extreme(const Site& site) {
  return {without(site.input().shape, set_axis(site, parameter(site, 1, 1, "axis")[0], site.input().rank()))};
}

// Views take their shape from the file, as TFLM does.
Shapes view(const Site& site) {
  require(site.input().elements() == site.output().elements(), "can't turn {} into {}",
          to_string(site.input().shape), to_string(site.output().shape));
  return {site.output().shape};
}

// The operand matters only where the file's shape was made for another batch size.
Shapes reshape(const Site& site) {
  const bool has_operand =
      site.op.has_input(1) && site.input(1).is_constant() && site.input(1).type == Type::int32;
  if (!has_operand || site.input().elements() == site.output().elements()) return view(site);
  limit::axes.check(site.input(1).elements());
  const auto left_after = [&](const Shape& sizes) {
    int left = site.input().elements();
    for (const int size : sizes) left = left % size == 0 ? left / size : 0;
    return left;
  };
  const Shape shape = fill_gap(site.input(1).ints(), left_after);
  require(left_after(shape) == 1, "can't turn {} into {}", to_string(site.input().shape), to_string(shape));
  return {shape};
}

Shapes expand_dims(const Site& site) {
  return {
      with(site.input().shape, resolve_axis(parameter(site, 1, 1, "axis")[0], site.input().rank() + 1), 1)};
}

Shapes shape(const Site& site) { return {{as_size(site.input().rank())}}; }

Shapes fill(const Site& site) {
  limit::axes.check(site.input().elements());
  require(site.input(1).elements() == 1, "has more than one value");
  const Shape shape = site.input().ints();
  std::ranges::for_each(shape, as_size);
  return {shape};
}

Shapes concatenation(const Site& site) {
  const int axis = set_axis(site, site.options().axis, site.input().rank());
  const Shape others = without(site.input().shape, axis);
  int64_t total = 0;
  for (size_t i = 0; i < site.op.inputs.size(); ++i) {
    const int size = of_rank(site.input(i), site.input().rank(), "an input")[axis];
    require_shape(site.input(i), with(others, axis, size), "an input");
    total += size;
  }
  return {with(others, axis, as_size(total))};
}

Shapes pack(const Site& site) {
  for (size_t i = 0; i < site.op.inputs.size(); ++i)
    require_shape(site.input(i), site.input().shape, "an input");
  const int axis = set_axis(site, site.options().axis, site.input().rank() + 1);
  return {with(site.input().shape, axis, static_cast<int>(site.op.inputs.size()))};
}

Shapes unpack(const Site& site) {
  const Shape& input = site.input().shape;
  const int axis = set_axis(site, site.options().axis, site.input().rank());
  require(input[axis] == std::ssize(site.op.outputs), "has {} outputs for an axis of size {}",
          site.op.outputs.size(), input[axis]);
  Shapes parts(input[axis], without(input, axis));
  return parts;
}

Shapes split(const Site& site) {
  const bool is_even = site.op.opcode == Opcode::split;
  const Tensor& input = site.input(is_even ? 1 : 0);
  const int axis = set_axis(site, parameter(site, is_even ? 0 : 2, 1, "axis")[0], input.rank());
  const int count = static_cast<int>(site.op.outputs.size());
  const auto left_after = [&](const Shape& sizes) {
    return input.shape[axis] - std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  };
  const Shape sizes = fill_gap(
      is_even ? Shape(count, input.shape[axis] / count) : parameter(site, 1, count, "sizes"), left_after);
  require(left_after(sizes) == 0, "can't split {} elements into {}", input.shape[axis], to_string(sizes));
  Shapes parts(count, input.shape);
  for (int i = 0; i < count; ++i) parts[i][axis] = sizes[i];
  return parts;
}

Shapes slice(const Site& site) {
  const Shape& input = site.input().shape;
  const bool is_strided = site.op.opcode == Opcode::strided_slice;
  const int count = std::min(site.input().rank(), is_strided ? site.input(1).elements() : INT32_MAX);
  const std::vector<int> begin = parameter(site, 1, count, "begin");
  parameter(site, 2, count, is_strided ? "end" : "size");
  if (is_strided) {
    require(std::ranges::count(parameter(site, 3, count, "strides"), 0) == 0, "has a stride of 0");
  } else {
    require(std::ranges::none_of(begin, [](int i) { return i < 0; }), "begins at {}", to_string(begin));
  }
  Shape shape;
  const std::vector<graph::SliceRange> ranges = slice_ranges(site.graph, site.op);
  for (int axis = 0; axis < std::ssize(input); ++axis) {
    const int64_t last = ranges[axis].start + int64_t{as_size(ranges[axis].count) - 1} * ranges[axis].step;
    require(ranges[axis].start >= 0 && last < input[axis], "reaches outside its input {}", to_string(input));
    const bool shrinks = axis < count && (site.options().shrink_axis_mask >> axis & 1) != 0;
    if (!shrinks) shape.push_back(ranges[axis].count);
  }
  return {shape};
}

Shapes reverse(const Site& site) {
  limit::axes.check(site.input(1).elements());
  for (const int axis : site.input(1).ints()) resolve_axis(axis, site.input().rank());
  return same(site);
}

Shapes pad(const Site& site) {
  Shape shape = site.input().shape;
  const std::vector<int> amounts = parameter(site, 1, 2 * site.input().rank(), "paddings");
  require(!site.op.has_input(2) || site.input(2).elements() == 1, "has more than one value to pad with");
  for (size_t i = 0; i < amounts.size(); ++i) {
    require(amounts[i] >= 0, "pads by {}", amounts[i]);
    shape[i / 2] = as_size(int64_t{shape[i / 2]} + amounts[i]);
  }
  return {shape};
}

Shapes mirror_pad(const Site& site) {
  Shapes padded = pad(site);
  const std::vector<int> amounts = site.input(1).ints();
  for (size_t i = 0; i < amounts.size(); ++i) {
    const int size = site.input().shape[i / 2];
    require(amounts[i] < size + (site.options().repeats_edge ? 1 : 0), "mirrors {} elements of {}",
            amounts[i], size);
  }
  return padded;
}

Shapes transpose(const Site& site) {
  const std::vector<int> order = parameter(site, 1, site.input().rank(), "permutation");
  Shape shape;
  for (const int axis : order) {
    require(axis >= 0 && axis < site.input().rank() && std::ranges::count(order, axis) == 1,
            "has the permutation {}", to_string(order));
    shape.push_back(site.input().shape[axis]);
  }
  return {shape};
}

Shapes tile(const Site& site) {
  Shape shape = parameter(site, 1, site.input().rank(), "multiples");
  for (size_t axis = 0; axis < shape.size(); ++axis)
    shape[axis] = as_size(int64_t{shape[axis]} * site.input().shape[axis]);
  return {shape};
}

Shapes gather(const Site& site) {
  const Shape& input = site.input().shape;
  const Shape& indices = site.input(1).shape;
  const int axis = set_axis(site, site.options().axis, site.input().rank());
  int& batch_dims = site.options().batch_dims;
  if (batch_dims < 0) batch_dims += site.input(1).rank();
  require(batch_dims >= 0 && batch_dims <= std::min(axis, site.input(1).rank()) &&
              std::equal(indices.begin(), indices.begin() + batch_dims, input.begin()),
          "has indices {} that don't share {} batch axes with its input {}", to_string(indices), batch_dims,
          to_string(input));
  Shape shape = without(input, axis);
  shape.insert(shape.begin() + axis, indices.begin() + batch_dims, indices.end());
  return {shape};
}

Shapes embedding_lookup(const Site& site) {
  Shape shape = site.input(1).shape;
  resolve_axis(1, site.input(1).rank());
  shape[0] = of_rank(site.input(), 1, "indices")[0];
  return {shape};
}

Shapes update_slice(const Site& site) {
  const Shape& whole = site.input().shape;
  const Shape& update = of_rank(site.input(1), site.input().rank(), "an update");
  require(std::ranges::equal(update, whole, std::less_equal()), "can't put {} into {}", to_string(update),
          to_string(whole));
  require_shape(site.input(2), {site.input().rank()}, "starts");
  return {whole};
}

Shapes resize(const Site& site) {
  const Shape& input = of_rank(site.input(), 4, "an input");
  const std::vector<int> size = parameter(site, 1, 2, "size");
  return {{input[0], as_size(size[0]), as_size(size[1]), input[3]}};
}

Shapes depth_to_space(const Site& site) {
  const Shape& input = of_rank(site.input(), 4, "an input");
  const int64_t block = as_size(site.options().block_size);
  require(input[3] % (block * block) == 0, "has blocks of {} for the input {}", block, to_string(input));
  return {
      {input[0], as_size(input[1] * block), as_size(input[2] * block), as_size(input[3] / (block * block))}};
}

Shapes space_to_depth(const Site& site) {
  const Shape& input = of_rank(site.input(), 4, "an input");
  const int block = as_size(site.options().block_size);
  require(input[1] % block == 0 && input[2] % block == 0, "has blocks of {} for the input {}", block,
          to_string(input));
  return {{input[0], input[1] / block, input[2] / block, input[3] * block * block}};
}

}  // namespace nnc64::import::shapes

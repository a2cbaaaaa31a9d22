// Pools, reductions over axes, ARG_MAX and ARG_MIN.

#include <algorithm>
#include <bit>

#include "compiler/lower/operators.h"
#include "compiler/lower/scaling.h"
#include "compiler/lower/windows.h"

namespace nnc64::lower {
namespace {

// Windows up to this size are written out, which spares their loops.
constexpr int most_unrolled_taps = 4;

// How many taps meet the picture at each output place.
Numbers taps_inside(const fixed::Slide& slide) {
  Numbers counts;
  for (int place = 0; place < slide.output_size; ++place) {
    const int first = place * slide.stride - slide.padding_before;
    counts.push_back(std::min(first + slide.filter_size, slide.input_size) - std::max(first, 0));
  }
  return counts;
}

// sum / count, halves away from zero, where that fits `type`.
Value rounded_quotient(const Value& sum, const Value& count, Type type) {
  if (count.is_constant() && std::has_single_bit(static_cast<uint64_t>(count.constant()))) {
    return rounding_shift(sum, std::countr_zero(static_cast<uint64_t>(count.constant())));
  }
  const Value quotient = within((magnitude_of(sum) + (count >> 1)) / count, 0, -lowest(type));
  return if_negative(sum, -quotient, quotient);
}

// MEAN folds its division into the multiplier.
Multiplier divided(Multiplier multiplier, int count) {
  const int shift =
      std::min(static_cast<int>(std::bit_width(static_cast<unsigned>(count))) - 1, 31 + multiplier.shift);
  return {static_cast<int32_t>((int64_t{multiplier.mantissa} << shift) / count), multiplier.shift - shift};
}

}  // namespace

void lower_pool(Lowering& lowering, const Operator& op) {
  const Tensor& output = lowering.graph.output(op);
  const bool is_max = op.opcode == Opcode::max_pool_2d;
  const Window window(lowering.graph, op);
  Access source = window.walk(window.pad_input(lowering, is_max ? static_cast<int>(lowest(output.type)) : 0));
  std::rotate(source.strides.begin() + 3, source.strides.end() - 1, source.strides.end());

  Shape taps{window.rows.filter_size, window.columns.filter_size};
  Value result = is_max ? maximum_over(load(source)) : wrap(sum_over(load(source)), 4);
  if (const int count = graph::element_count(taps); count <= most_unrolled_taps) {
    for (int tap = 0; tap < count; ++tap) {
      Access at = source;
      at.offset += tap / taps[1] * source.strides[4] + tap % taps[1] * source.strides[5];
      result = tap == 0 ? load(at) : is_max ? maximum(result, load(at)) : result + load(at);
    }
    taps.clear();
  }
  if (!is_max) {
    const Value count = lowering.each("rows inside", taps_inside(window.rows), {0, 1}) *
                        lowering.each("columns inside", taps_inside(window.columns), {0, 0, 1});
    result = within(rounded_quotient(result, count, output.type), lowest(output.type), highest(output.type));
  }
  lowering.map(output.shape, lowering.output(op),
               narrow(result, limits_of(output, op.options.activation), output.type), taps);
}

void lower_reduction(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op);
  const Tensor& output = lowering.graph.output(op);
  Shape loops = input.shape;
  Shape reduction(loops.size(), 1);
  for (int axis : lowering.graph.input(op, 1).ints()) {
    if (loops.empty()) break;
    if (axis < 0) axis += input.rank();
    loops[axis] = 1;
    reduction[axis] = input.shape[axis];
  }
  Access source = lowering.input(op);
  const std::vector<int> strides = source.strides;
  source.strides.insert(source.strides.end(), strides.begin(), strides.end());

  Value result = maximum_over(load(source));
  if (op.opcode != Opcode::reduce_max) {
    const int count = graph::element_count(reduction);
    const Multiplier multiplier = to_multiplier(static_cast<double>(input.scale()) / output.scale());
    const Value sum = wrap(sum_over(load(source)) - int64_t{count} * input.zero_point(), 4);
    result = to_output(requantize(sum, op.opcode == Opcode::mean ? divided(multiplier, count) : multiplier),
                       output);
  }
  lowering.map(loops, strided(lowering.output(op), dense_strides(loops)), result, reduction);
}

// Each element carries its distance from the end in its low bytes, so that the first of equals wins.
void lower_arg_extreme(Lowering& lowering, const Operator& op) {
  const Shape& shape = lowering.graph.input(op).shape;
  const int size = shape[op.options.axis];
  const Shape loops{outer_count(shape, op.options.axis), inner_count(shape, op.options.axis)};
  const int index_bits = size <= 1 << 8 ? 8 : size <= 1 << 16 ? 16 : 24;
  Numbers distances;
  for (int distance = size; distance-- > 0;) distances.push_back(distance);

  const Value element = load(strided(lowering.input(op), {size * loops[1], 1, loops[1]}));
  const Value best = maximum_over(((op.opcode == Opcode::arg_max ? element : -1 - element) << index_bits) +
                                  lowering.each("distances", distances, {0, 0, 1}));
  lowering.map(loops, strided(lowering.output(op), dense_strides(loops)),
               size - 1 - within(best & ((1 << index_bits) - 1), 0, size - 1), {size});
}

}  // namespace nnc64::lower

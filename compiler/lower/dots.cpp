#include "compiler/lower/dots.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

// A 16x8 layer keeps eight bytes of raw sums for each output, so it goes a few channels at a time.
constexpr int64_t raw_sum_bytes_at_once = 8192;
constexpr int most_channel_groups = 16;

template <typename T>
std::vector<T> slice(const std::vector<T>& all, ptrdiff_t first, ptrdiff_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

// Outside these limits TFLM's 64-bit rescaling overflows.
void check_wide(const Scaling& scaling) {
  constexpr int64_t largest_bias = int64_t{1} << 46;
  for (int channel = 0; channel < scaling.channels(); ++channel) {
    const int64_t bias = scaling.bias[channel];
    if (bias > largest_bias || bias < -largest_bias || scaling.multipliers[channel].shift > 14) {
      throw Error(
          "the bias or scale of channel {} is too large for 16x8 arithmetic\n"
          "  help: quantize the model again with a representative_dataset of real inputs",
          channel);
    }
  }
}

}  // namespace

Scaling Scaling::part(int first, int count) const {
  return {slice(bias, first, count), slice(multipliers, first, count), zero_point, limits, is_wide};
}

fixed::Requantization Scaling::requantization() const {
  return {multipliers, zero_point, limits.low, limits.high};
}

Value Scaling::apply(Lowering& lowering, const Value& sum, const std::vector<int>& channel_strides) const {
  Numbers mantissas;
  Numbers shifts;
  for (const Multiplier& multiplier : multipliers) {
    const int64_t mantissa = multiplier.mantissa;
    mantissas.push_back(is_wide ? std::min<int64_t>((mantissa + 0x8000) >> 16, INT16_MAX) : mantissa);
    shifts.push_back(is_wide ? 14 - multiplier.shift : multiplier.shift);
  }
  const Value total = sum + lowering.each("biases", bias, channel_strides);
  const Value mantissa = lowering.each("multipliers", mantissas, channel_strides);
  const Value shift = lowering.each("shifts", shifts, channel_strides);
  const Value rescaled = is_wide ? wrap((((total * mantissa) >> shift) + 1) >> 1, 4)
                                 : requantize(wrap(total, 4), mantissa, shift);
  return clamp(rescaled + zero_point, limits.low, limits.high);
}

Scaling scaling_of(const graph::Graph& graph, const Operator& op, size_t input_position,
                   size_t bias_position) {
  const Tensor& input = graph.input(op, input_position);
  const Tensor& weights = graph.input(op, 1);
  const Tensor& output = graph.output(op);
  const int channels = output.shape.back();
  const Tensor* bias = op.has_input(bias_position) ? &graph.input(op, bias_position) : nullptr;
  Scaling scaling{.bias = bias != nullptr ? bias->integers() : Numbers(channels),
                  .zero_point = output.zero_point(),
                  .limits = limits_of(output, op.options.activation),
                  .is_wide = input.type == Type::int16 && (bias == nullptr || bias->type != Type::int32)};
  const bool is_matrix = op.opcode == Opcode::batch_matmul ||
                         (op.opcode == Opcode::fully_connected && weights.scales.size() == 1);
  for (int channel = 0; channel < channels; ++channel) {
    scaling.multipliers.push_back(is_matrix ? matrix_multiplier(input, weights, output.scale())
                                            : to_multiplier(static_cast<double>(input.scale()) *
                                                            weights.scale(channel) / output.scale()));
  }
  if (scaling.is_wide) check_wide(scaling);
  return scaling;
}

std::vector<int8_t> weights_of(const Tensor& tensor) { return {tensor.data.begin(), tensor.data.end()}; }

DotInput::DotInput(Lowering& lowering, const Access& source, int elements, int zero_point)
    : lowering_(lowering), source_(source), zero_point_(zero_point) {
  if (source.element == Element::int8) return;
  // x = 256 * high + low + 128, where both planes are signed.
  planes_ = lowering.temporary("byte planes", Element::int8, {2, elements});
  const Access first_byte{source.buffer, Element::uint8, source.offset, {2}};
  lowering.map({elements}, strided(planes_, {1}), load(first_byte) - 128);
  lowering.map({elements}, strided(moved(planes_, elements), {1}), load(moved(first_byte, 1)));
}

void DotInput::add(fixed::Dot dot, const Scaling& scaling) const {
  dot.channels = scaling.channels();
  if (source_.element == Element::int8) {
    dot.input_zero_point = zero_point_;
    dot.bias = scaling.narrow_bias();
    dot.requantization = scaling.requantization();
    return lowering_.add(std::move(dot));
  }
  const int taps = graph::element_count(dot.window);
  const int64_t fitting = raw_sum_bytes_at_once / (int64_t{8} * graph::element_count(dot.positions));
  const int group = std::max(static_cast<int>(fitting), (dot.channels - 1) / most_channel_groups + 1);
  const std::vector<int8_t> weights = std::exchange(dot.weights, {});
  for (int first = 0; first < dot.channels; first += group) {
    fixed::Dot part = dot;
    part.channels = std::min(group, dot.channels - first);
    part.weights = slice(weights, ptrdiff_t{first} * taps, ptrdiff_t{part.channels} * taps);
    part.output = moved(dot.output, first);
    add_16x8(part, scaling.part(first, part.channels));
  }
}

// One dot runs over both planes, so that the weights are held once. A map joins its sums.
void DotInput::add_16x8(fixed::Dot dot, Scaling scaling) const {
  const int taps = graph::element_count(dot.window);
  for (int channel = 0; channel < dot.channels; ++channel) {
    const auto row = dot.weights.begin() + ptrdiff_t{channel} * taps;
    scaling.bias[channel] += (128 - zero_point_) * std::accumulate(row, row + taps, int64_t{0});
  }
  Shape loops = dot.positions;
  loops.push_back(dot.channels);
  Access output = dot.output;
  output.strides.resize(dot.positions.size());
  output.strides.push_back(size_of(output.element));

  std::vector<int> strides{planes_.strides[0]};
  for (const int stride : dot.input.strides) strides.push_back(stride / 2);
  dot.input = strided(moved(planes_, (dot.input.offset - source_.offset) / 2), strides);
  dot.positions.insert(dot.positions.begin(), 2);
  dot.bias.resize(dot.channels);
  Shape both_planes = loops;
  both_planes.insert(both_planes.begin(), 2);
  dot.output = lowering_.temporary("raw sums", Element::int32, both_planes);

  const Access low = strided(dot.output, dense_strides(loops));
  const SumBounds bounds = bounds_of(dot, 0, dot.channels);
  const Value sum =
      (load_sums(moved(low, graph::element_count(loops)), bounds) << 8) + load_sums(low, bounds);
  std::vector<int> channel_strides(loops.size());
  channel_strides.back() = 1;
  lowering_.add(std::move(dot));
  lowering_.map(loops, output, scaling.apply(lowering_, sum, channel_strides));
}

SumBounds bounds_of(const fixed::Dot& dot, int first, int count) {
  const int taps = graph::element_count(dot.window);
  SumBounds all{INT64_MAX, INT64_MIN};
  for (int channel = first; channel < first + count; ++channel) {
    SumBounds sum{dot.bias[channel], dot.bias[channel]};
    for (int tap = 0; tap < taps; ++tap) {
      const int8_t weight = dot.weights[size_t{1} * channel * taps + tap];
      const int at_lowest = weight * (INT8_MIN - dot.input_zero_point);
      const int at_highest = weight * (INT8_MAX - dot.input_zero_point);
      sum.low += std::min(at_lowest, at_highest);
      sum.high += std::max(at_lowest, at_highest);
    }
    all = {std::min(all.low, sum.low), std::max(all.high, sum.high)};
  }
  return all;
}

Value load_sums(const Access& sums, SumBounds bounds) {
  const bool may_wrap = bounds.low < INT32_MIN || bounds.high > INT32_MAX;
  return may_wrap ? load(sums) : within(load(sums), bounds.low, bounds.high);
}

}  // namespace nnc64::lower

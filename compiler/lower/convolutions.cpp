// CONV_2D, DEPTHWISE_CONV_2D and TRANSPOSE_CONV.

#include <algorithm>
#include <utility>

#include "compiler/lower/dots.h"
#include "compiler/lower/operators.h"
#include "compiler/lower/products.h"
#include "compiler/lower/windows.h"

namespace nnc64::lower {
namespace {

// The rows or columns first, first + step, ... of a filter.
struct Taps {
  int first = 0;
  int count = 0;
  int step = 1;
};

// A filter seen as [output channel][row][column][input channel], however the file orders it.
struct Filter {
  const Tensor& tensor;
  std::vector<int> strides;
  int depth = 0;

  [[nodiscard]] std::vector<int8_t> weights(int first_channel, int channels, Taps rows, Taps columns) const {
    std::vector<int8_t> picked;
    for (int channel = first_channel; channel < first_channel + channels; ++channel) {
      for (int row = 0; row < rows.count; ++row) {
        for (int column = 0; column < columns.count; ++column) {
          const int at = channel * strides[0] + (rows.first + row * rows.step) * strides[1] +
                         (columns.first + column * columns.step) * strides[2];
          picked.insert(picked.end(), tensor.data.begin() + at, tensor.data.begin() + at + depth);
        }
      }
    }
    return picked;
  }

  [[nodiscard]] std::vector<int8_t> weights(int first_channel, int channels, const Window& window) const {
    return weights(first_channel, channels, {window.first_row, window.rows.filter_size},
                   {window.first_column, window.columns.filter_size});
  }
};

// One dot for each group of input channels.
void convolve_groups(Lowering& lowering, const Operator& op, const Filter& filter) {
  const Tensor& input = lowering.graph.input(op);
  const Shape& shape = lowering.graph.output(op).shape;
  const Window window(lowering.graph, op);
  const Scaling scaling = scaling_of(lowering.graph, op, 0, 2);
  const Access padded = window.pad_input(lowering, input.zero_point());
  const Access source = window.walk(padded);
  const DotInput dots(lowering, padded, shape[0] * source.strides[0] / size_of(input.type),
                      input.zero_point());
  const int groups = input.shape[3] / filter.depth;
  const int channels = shape[3] / groups;
  for (int group = 0; group < groups; ++group) {
    dots.add({.positions = {shape[0], shape[1], shape[2]},
              .window = {window.rows.filter_size, window.columns.filter_size, filter.depth},
              .input = moved(source, group * filter.depth),
              .weights = filter.weights(group * channels, channels, window),
              .output = moved(lowering.output(op), group * channels)},
             scaling.part(group * channels, channels));
  }
}

// For what the Depthwise primitive does not take: large filters, large batches and int16.
void convolve_channels_by_map(Lowering& lowering, const Operator& op, const Window& window,
                              const std::vector<int8_t>& weights) {
  const Tensor& input = lowering.graph.input(op);
  const Shape& shape = lowering.graph.output(op).shape;
  const int copies = shape[3] / input.shape[3];
  const int columns = window.columns.filter_size;
  const int taps = window.rows.filter_size * columns;
  const Shape loops{shape[0], shape[1], shape[2], input.shape[3], copies};

  Access source = window.walk(window.pad_input(lowering, input.zero_point()));
  const std::vector<int> by = source.strides;
  source.strides = {by[0], by[1], by[2], by[5], 0, by[3], by[4]};
  const int bytes = size_of(input.type);
  const ConstantFactors factors({weights.begin(), weights.end()}, 1);
  const Numbers constant_parts = factors.constant_parts(lowering, taps, bytes);
  Scaling scaling = scaling_of(lowering.graph, op, 0, 2);
  for (size_t at = 0; at < weights.size(); ++at)
    scaling.bias[at / taps] -= int64_t{input.zero_point()} * weights[at];
  for (int channel = 0; channel < shape[3]; ++channel) scaling.bias[channel] += constant_parts[channel];

  // Where there is room, each channel has its own map, with its weights and its multiplier in the code.
  constexpr int most_taps_in_code = 160;
  if (lowering.goal == Goal::speed && shape[3] * taps <= most_taps_in_code &&
      graph::element_count(shape) >= 16 * shape[3]) {
    for (int channel = 0; channel < shape[3]; ++channel) {
      std::vector<Digits> inputs;
      for (int tap = 0; tap < taps; ++tap) {
        const int offset =
            source.offset + channel / copies * by[5] + tap / columns * by[3] + tap % columns * by[4];
        inputs.push_back(
            Digits::of(fixed::load({source.buffer, source.element, offset, {by[0], by[1], by[2]}}), bytes));
      }
      const Value sum = written_out(inputs, std::span(weights).subspan(size_t{1} * channel * taps, taps));
      lowering.map({shape[0], shape[1], shape[2]}, moved(lowering.output(op), channel),
                   scaling.part(channel, 1).apply(lowering, sum, {}));
    }
    return;
  }
  const Digits x = Digits::of(load(source), bytes);
  const Value term = paired(x, factors.each(lowering, {0, 0, 0, copies * taps, taps, columns, 1})) -
                     own_part(lowering, x, 1);
  lowering.map(loops, strided(lowering.output(op), dense_strides(loops)),
               scaling.apply(lowering, sum_over(term), {0, 0, 0, copies, 1}),
               {window.rows.filter_size, columns});
}

// Each output channel reads one input channel.
void convolve_channels(Lowering& lowering, const Operator& op, const Filter& filter) {
  constexpr int most_batches = 8;  // each is a routine of its own
  const Tensor& input = lowering.graph.input(op);
  const Shape& shape = lowering.graph.output(op).shape;
  const Window window(lowering.graph, op);
  const std::vector<int8_t> weights = filter.weights(0, shape[3], window);
  if (input.type != Type::int8 || shape[0] > most_batches || window.rows.padding_before < 0 ||
      window.columns.padding_before < 0 ||
      window.rows.filter_size * window.columns.filter_size > fixed::Depthwise::most_taps) {
    return convolve_channels_by_map(lowering, op, window, weights);
  }
  const Scaling scaling = scaling_of(lowering.graph, op, 0, 2);
  for (int batch = 0; batch < shape[0]; ++batch) {
    lowering.add(fixed::Depthwise{.rows = window.rows,
                                  .columns = window.columns,
                                  .channels = shape[3],
                                  .depth_multiplier = shape[3] / input.shape[3],
                                  .input = moved(lowering.input(op), batch * inner_count(input.shape, 0)),
                                  .input_zero_point = input.zero_point(),
                                  .weights = weights,
                                  .bias = scaling.narrow_bias(),
                                  .requantization = scaling.requantization(),
                                  .output = moved(lowering.output(op), batch * inner_count(shape, 0))});
  }
}

void convolve(Lowering& lowering, const Operator& op, const Filter& filter) {
  if (filter.depth == 1 && lowering.graph.input(op).shape[3] > 1) {
    convolve_channels(lowering, op, filter);
  } else {
    convolve_groups(lowering, op, filter);
  }
}

// Along one axis of a transposed convolution, the outputs first, first + stride, ... meet the same taps.
// They are an ordinary convolution, whose first window starts at `first_input`.
struct Phase {
  int first_output = 0;
  int outputs = 0;
  int first_input = 0;
  Taps taps;  // none if the stride is longer than the filter
};

struct Phases {
  Phases(int input_size, int output_size, int filter_size, int stride, graph::Padding padding) {
    const int steps = (output_size - (padding == graph::Padding::same ? 1 : filter_size) + stride) / stride;
    const int cropped = std::max((steps - 1) * stride + filter_size - output_size, 0) / 2;
    for (int first = 0; first < std::min(stride, output_size); ++first) {
      const int lowest_tap = (first + cropped) % stride;
      const int taps = (filter_size - lowest_tap + stride - 1) / stride;
      const int outputs = (output_size - first + stride - 1) / stride;
      const int last_input = (first + cropped) / stride;
      const int first_input = last_input - std::max(taps - 1, 0);
      each.push_back({first, outputs, first_input, {lowest_tap + (taps - 1) * stride, taps, -stride}});
      margin = {std::max(margin.before, -first_input),
                std::max(margin.after, last_input + outputs - input_size)};
    }
  }

  std::vector<Phase> each;
  Margin margin;
};

}  // namespace

void lower_conv(Lowering& lowering, const Operator& op) {
  const Tensor& filter = lowering.graph.input(op, 1);
  convolve(lowering, op, {filter, dense_strides(filter.shape), filter.shape[3]});
}

void lower_depthwise_conv(Lowering& lowering, const Operator& op) {
  const Tensor& filter = lowering.graph.input(op, 1);
  convolve(lowering, op, {filter, {1, filter.shape[2] * filter.shape[3], filter.shape[3]}, 1});
}

void lower_transpose_conv(Lowering& lowering, const Operator& op) {
  const Tensor& input = lowering.graph.input(op, 2);
  const Tensor& weights = lowering.graph.input(op, 1);
  const Shape& shape = lowering.graph.output(op).shape;
  const Filter filter{weights, dense_strides(weights.shape), weights.shape[3]};
  const graph::Options& options = op.options;
  const Phases rows(input.shape[1], shape[1], weights.shape[1], options.stride_h, options.padding);
  const Phases columns(input.shape[2], shape[2], weights.shape[2], options.stride_w, options.padding);
  const Scaling scaling = scaling_of(lowering.graph, op, 2, 3);
  const Access source = with_margins(lowering, op.inputs[2], rows.margin, columns.margin, input.zero_point());
  const std::vector<int>& by = source.strides;
  const DotInput dots(lowering, source, shape[0] * by[0] / by[3], input.zero_point());

  for (const Phase& row : rows.each) {
    for (const Phase& column : columns.each) {
      fixed::Dot dot{.positions = {shape[0], row.outputs, column.outputs},
                     .window = {row.taps.count, column.taps.count, filter.depth},
                     .input = source,
                     .weights = filter.weights(0, shape[3], row.taps, column.taps),
                     .output = moved(lowering.output(op),
                                     (row.first_output * shape[2] + column.first_output) * shape[3])};
      if (dot.weights.empty()) {  // only the bias arrives
        dot.window = {1, 1, 1};
        dot.weights.resize(shape[3]);
      }
      dot.input.offset += (rows.margin.before + row.first_input) * by[1] +
                          (columns.margin.before + column.first_input) * by[2];
      dot.input.strides = {by[0], by[1], by[2], by[1], by[2], by[3]};
      dot.output.strides[1] *= std::min(options.stride_h, shape[1]);
      dot.output.strides[2] *= std::min(options.stride_w, shape[2]);
      dots.add(std::move(dot), scaling);
    }
  }
}

}  // namespace nnc64::lower

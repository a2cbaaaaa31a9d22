// Operators whose outputs each come from a window of the input.

#include <array>
#include <cmath>

#include "compiler/reference/arithmetic.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

// Turns a layer's sum of products into an output element.
class Requantizer {
 public:
  Requantizer(const Call& call, const Array& input, const Array& weights, size_t bias_position)
      : finish_(*call.outputs[0].tensor, call.options.activation) {
    const Array* bias = call.op.has_input(bias_position) ? &call.inputs[bias_position] : nullptr;
    const int channels = call.outputs[0].shape().back();
    bias_ = bias != nullptr ? bias->values : std::vector<int64_t>(channels);
    is_wide_ = input.type() == Type::int16 && (bias == nullptr || bias->type() == Type::int64);

    // Matrix products with one scale round the product of scales to float32.
    const bool is_matrix =
        call.op.opcode == Opcode::fully_connected || call.op.opcode == Opcode::batch_matmul;
    const bool rounds_product = is_matrix && weights.tensor->scales.size() == 1;
    for (int channel = 0; channel < channels; ++channel) {
      const double product = double{input.scale()} * weights.scale(channel);
      multipliers_.push_back(
          Multiplier::of((rounds_product ? static_cast<float>(product) : product) / call.outputs[0].scale()));
    }
  }

  int64_t operator()(int64_t sum, int channel) const {
    const Multiplier& multiplier = multipliers_[channel];
    sum += bias_[channel];
    return finish_(is_wide_ ? multiplier.times_wide(sum) : multiplier.times(sum));
  }

 private:
  Finish finish_;
  std::vector<int64_t> bias_;
  std::vector<Multiplier> multipliers_;
  bool is_wide_;
};

// An odd row or column of padding goes at the end.
int padding_before(int input_size, int output_size, int filter_size, int stride, int dilation) {
  return std::max(0, (output_size - 1) * stride + (filter_size - 1) * dilation + 1 - input_size) / 2;
}

// Calls visit(y, x, filter_y, filter_x) for the taps of one window that lie inside `picture`.
template <typename Visit>
void for_each_tap(const graph::Options& options, const Shape& picture, const Shape& positions,
                  const Index& position, Visit visit) {
  const int top = position[1] * options.stride_h - padding_before(picture[1], positions[1], options.filter_h,
                                                                  options.stride_h, options.dilation_h);
  const int left = position[2] * options.stride_w - padding_before(picture[2], positions[2], options.filter_w,
                                                                   options.stride_w, options.dilation_w);
  for (int filter_y = 0; filter_y < options.filter_h; ++filter_y) {
    for (int filter_x = 0; filter_x < options.filter_w; ++filter_x) {
      const int y = top + filter_y * options.dilation_h;
      const int x = left + filter_x * options.dilation_w;
      if (y >= 0 && y < picture[1] && x >= 0 && x < picture[2]) visit(y, x, filter_y, filter_x);
    }
  }
}

// The two input rows or columns around an output one, and the second's weight in 1024ths.
struct Neighbours {
  int before;
  int after;
  int64_t weight;
};

Neighbours neighbours(const Call& call, const Index& index, int axis) {
  const int position = graph::bilinear_position(call.options, call.inputs[0].shape()[axis],
                                                call.outputs[0].shape()[axis], index[axis]);
  const int before = position / 1024;
  return {before, std::min((position + 1023) / 1024, call.inputs[0].shape()[axis] - 1),
          position - 1024 * before};
}

int nearest(const Call& call, const Index& index, int axis) {
  const int from = call.inputs[0].shape()[axis];
  const int to = call.outputs[0].shape()[axis];
  const int corner = call.options.align_corners && to > 1 ? 1 : 0;
  const float step = static_cast<float>(from - corner) / static_cast<float>(to - corner);
  const float position =
      (static_cast<float>(index[axis]) + (call.options.half_pixel_centers ? 0.5F : 0)) * step;
  return std::min(static_cast<int>(call.options.align_corners ? std::round(position) : position), from - 1);
}

}  // namespace

// A depthwise convolution is one with a group for each input channel, and its filters side by side.
void convolution(Call& call) {
  const Array& input = call.inputs[0];
  const Array& weights = call.inputs[1];
  Array& output = call.outputs[0];
  const bool is_depthwise = call.op.opcode == Opcode::depthwise_conv_2d;
  const int group_inputs = is_depthwise ? 1 : weights.shape()[3];
  const int group_outputs = output.shape()[3] / (input.shape()[3] / group_inputs);
  const int zero_point = input.zero_point();
  const Requantizer requantize(call, input, weights, 2);
  generate(output, [&](const Index& index) {
    const int channel = index[3];
    const int first_input = channel / group_outputs * group_inputs;
    int64_t sum = 0;
    for_each_tap(call.options, input.shape(), output.shape(), index,
                 [&](int y, int x, int filter_y, int filter_x) {
                   for (int i = 0; i < group_inputs; ++i) {
                     const int64_t weight = is_depthwise ? weights.at(0, filter_y, filter_x, channel)
                                                         : weights.at(channel, filter_y, filter_x, i);
                     sum += weight * (input.at(index[0], y, x, first_input + i) - zero_point);
                   }
                 });
    return requantize(sum, channel);
  });
}

// Each input element is spread over a window of the output.
void transpose_convolution(Call& call) {
  const Array& weights = call.inputs[1];
  const Array& input = call.inputs[2];
  Array& output = call.outputs[0];
  for_each_index(input.shape(), [&](const Index& index) {
    const int64_t value = input.at(index) - input.zero_point();
    for_each_tap(
        call.options, output.shape(), input.shape(), index, [&](int y, int x, int filter_y, int filter_x) {
          const int pixel = output.offset(std::array{index[0], y, x, 0});
          for (int channel = 0; channel < output.shape()[3]; ++channel) {
            output.values[pixel + channel] += value * weights.at(channel, filter_y, filter_x, index[3]);
          }
        });
  });
  const Requantizer requantize(call, input, weights, 3);
  generate(output, [&](const Index& index) { return requantize(output.at(index), index[3]); });
}

void fully_connected(Call& call) {
  const Array& input = call.inputs[0];
  const Array& weights = call.inputs[1];
  Array& output = call.outputs[0];
  const int units = weights.shape()[0];
  const int depth = weights.shape()[1];
  const int zero_point = input.zero_point();
  const Requantizer requantize(call, input, weights, 2);
  for (int row = 0; row < input.size() / depth; ++row) {
    for (int unit = 0; unit < units; ++unit) {
      int64_t sum = 0;
      for (int i = 0; i < depth; ++i) {
        sum += (weights.values[unit * depth + i] - weights.zero_point()) *
               (input.values[row * depth + i] - zero_point);
      }
      output.values[row * units + unit] = requantize(sum, unit);
    }
  }
}

void batch_matmul(Call& call) {
  const Array& left = call.inputs[0];
  const Array& right = call.inputs[1];
  const int depth = left.shape().rbegin()[call.options.adjoint_x ? 1 : 0];
  const auto element = [](const Array& matrix, Index& batch, int row, int column, bool adjoint) {
    batch.rbegin()[1] = adjoint ? column : row;
    batch.rbegin()[0] = adjoint ? row : column;
    return matrix.at(batch) - matrix.zero_point();
  };
  const Requantizer requantize(call, left, right, 2);
  generate(call.outputs[0], [&](Index index) {
    const int row = index.rbegin()[1];
    const int column = index.back();
    int64_t sum = 0;
    for (int i = 0; i < depth; ++i) {
      const int64_t factor = element(left, index, row, i, call.options.adjoint_x);
      sum += factor * element(right, index, i, column, call.options.adjoint_y);
    }
    return requantize(sum, column);
  });
}

// Pools work on the raw integers, and leave padding out.
void pool(Call& call) {
  const Array& input = call.inputs[0];
  Array& output = call.outputs[0];
  const Finish finish(*output.tensor, call.options.activation);
  generate(output, [&](const Index& index) {
    int64_t sum = 0;
    int64_t count = 0;
    int64_t largest = INT64_MIN;
    for_each_tap(call.options, input.shape(), output.shape(), index, [&](int y, int x, int, int) {
      const int64_t value = input.at(index[0], y, x, index[3]);
      sum += value;
      ++count;
      largest = std::max(largest, value);
    });
    return finish.clamp(call.op.opcode == Opcode::max_pool_2d ? largest : divide_rounding(sum, count));
  });
}

void resize_bilinear(Call& call) {
  const Array& input = call.inputs[0];
  generate(call.outputs[0], [&](const Index& index) {
    const Neighbours rows = neighbours(call, index, 1);
    const Neighbours columns = neighbours(call, index, 2);
    const auto along_row = [&](int y) {
      return input.at(index[0], y, columns.before, index[3]) * (1024 - columns.weight) +
             input.at(index[0], y, columns.after, index[3]) * columns.weight;
    };
    return divide_rounding(
        along_row(rows.before) * (1024 - rows.weight) + along_row(rows.after) * rows.weight, 1 << 20);
  });
}

void resize_nearest_neighbor(Call& call) {
  generate(call.outputs[0], [&](const Index& index) {
    return call.inputs[0].at(index[0], nearest(call, index, 1), nearest(call, index, 2), index[3]);
  });
}

}  // namespace nnc64::reference

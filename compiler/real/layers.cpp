// Operators whose outputs each come from a window or row of the input.

#include <algorithm>
#include <cmath>

#include "compiler/real/steps.h"
#include "compiler/real/windows.h"

namespace nnc64::real {
namespace {

// Weights with a row for each input, so that the loop over channels vectorizes and zeros can be skipped.
class Columns {
 public:
  explicit Columns(const graph::Tensor& weights) : channels_(weights.shape[0]), values_(weights.elements()) {
    const Values rows = values_of(weights);
    const size_t depth = rows.size() / channels_;
    for (size_t i = 0; i < rows.size(); ++i) values_[i % depth * channels_ + i / depth] = rows[i];
  }

  // Adds the terms of `count` inputs, which meet the weights from `first_input` on, to `channels` sums.
  void add(const float* inputs, int count, int first_input, float* __restrict sums, int channels,
           int first_channel = 0) const {
    const float* weights = &values_[first_input * channels_ + first_channel];
    for (int i = 0; i < count; ++i, weights += channels_) {
      const float input = inputs[i];
      if (input == 0) continue;
      for (int channel = 0; channel < channels; ++channel) sums[channel] += input * weights[channel];
    }
  }

 private:
  size_t channels_;
  Values values_;
};

Values bias_of(const Graph& graph, const Operator& op, size_t position) {
  return op.has_input(position) ? values_of(graph.input(op, position))
                                : Values(graph.output(op).shape.back());
}

void fill_with_bias(Values& output, const Values& bias) {
  for (size_t at = 0; at < output.size(); at += bias.size()) std::ranges::copy(bias, &output[at]);
}

// Calls visit(window, tap, the pixel's first element) for the taps that lie inside the picture.
template <typename Visit>
void for_each_tap(const Windows& windows, Visit visit) {
  std::vector<int> pixels;
  for (int window = 0; window < windows.count(); ++window) {
    windows.find_pixels(window, pixels);
    for (int tap = 0; tap < windows.taps(); ++tap) {
      if (pixels[tap] != in_padding) visit(static_cast<size_t>(window), tap, pixels[tap]);
    }
  }
}

struct Between {
  int before;
  int after;
  float weight;  // of `after`
};

std::vector<Between> bilinear_sources(const graph::Options& options, int from, int to) {
  const int corner = options.align_corners && to > 1 ? 1 : 0;
  const double step = static_cast<double>(from - corner) / (to - corner);
  const double half = options.half_pixel_centers ? 0.5 : 0;
  std::vector<Between> sources;
  for (int i = 0; i < to; ++i) {
    const double position = std::clamp<double>((i + half) * step - half, 0, from - 1);
    const auto before = static_cast<int>(position);
    sources.push_back({before, std::min(before + 1, from - 1), static_cast<float>(position - before)});
  }
  return sources;
}

float logistic(float x) { return 1 / (1 + std::exp(-x)); }

}  // namespace

Step fully_connected(const Graph& graph, const Operator& op) {
  const int units = graph.input(op, 1).shape[0];
  const int depth = graph.input(op, 1).shape[1];
  return [=, weights = Columns(graph.input(op, 1)), bias = bias_of(graph, op, 2)](Tensors& tensors) {
    const Values& input = tensors[op.inputs[0]];
    Values& output = tensors[op.outputs[0]];
    fill_with_bias(output, bias);
    for (size_t row = 0; row < input.size() / depth; ++row)
      weights.add(&input[row * depth], depth, 0, &output[row * units], units);
  };
}

Step convolution(const Graph& graph, const Operator& op) {
  const Windows windows(op.options, graph.input(op).shape, graph.output(op).shape);
  const int depth = graph.input(op, 1).shape[3];
  const int groups = graph.input(op).shape[3] / depth;
  const int per_group = graph.output(op).shape[3] / groups;
  return [=, weights = Columns(graph.input(op, 1)), bias = bias_of(graph, op, 2)](Tensors& tensors) {
    const Values& input = tensors[op.inputs[0]];
    Values& output = tensors[op.outputs[0]];
    fill_with_bias(output, bias);
    for_each_tap(windows, [&](size_t window, int tap, int pixel) {
      for (int group = 0; group < groups; ++group) {
        weights.add(&input[pixel + group * depth], depth, tap * depth,
                    &output[(window * groups + group) * per_group], per_group, group * per_group);
      }
    });
  };
}

Step depthwise_convolution(const Graph& graph, const Operator& op) {
  const Windows windows(op.options, graph.input(op).shape, graph.output(op).shape);
  const size_t channels = graph.output(op).shape[3];
  const size_t multiplier = channels / graph.input(op).shape[3];
  return [=, weights = values_of(graph.input(op, 1)), bias = bias_of(graph, op, 2)](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]];
    fill_with_bias(output, bias);
    for_each_tap(windows, [&](size_t window, int tap, int pixel) {
      const float* inputs = &tensors[op.inputs[0]][pixel];
      const float* factors = &weights[tap * channels];
      float* sums = &output[window * channels];
      if (multiplier == 1) {
        for (size_t i = 0; i < channels; ++i) sums[i] += inputs[i] * factors[i];
      } else {
        for (size_t i = 0; i < channels; ++i) sums[i] += inputs[i / multiplier] * factors[i];
      }
    });
  };
}

// Each input pixel is spread over a window of the output.
Step transpose_convolution(const Graph& graph, const Operator& op) {
  const Windows windows(op.options, graph.output(op).shape, graph.input(op, 2).shape);
  const int depth = graph.input(op, 2).shape[3];
  const int channels = graph.output(op).shape[3];
  return [=, weights = Columns(graph.input(op, 1)), bias = bias_of(graph, op, 3)](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]];
    fill_with_bias(output, bias);
    for_each_tap(windows, [&](size_t window, int tap, int pixel) {
      weights.add(&tensors[op.inputs[2]][window * depth], depth, tap * depth, &output[pixel], channels);
    });
  };
}

Step batch_matmul(const Graph& graph, const Operator& op) {
  const auto batch_of = [](const graph::Tensor& tensor) {
    return Shape(tensor.shape.begin(), tensor.shape.end() - 2);
  };
  const Shape batch = batch_of(graph.output(op));
  const std::vector<int> lefts = broadcast_indices(batch_of(graph.input(op, 0)), batch);
  const std::vector<int> rights = broadcast_indices(batch_of(graph.input(op, 1)), batch);
  const size_t rows = graph.output(op).shape.rbegin()[1];
  const size_t columns = graph.output(op).shape.back();
  const size_t depth = graph.input(op).shape.rbegin()[op.options.adjoint_x ? 1 : 0];
  return [=](Tensors& tensors) {
    auto next = tensors[op.outputs[0]].begin();
    for (size_t at = 0; at < lefts.size(); ++at) {
      const float* left = &tensors[op.inputs[0]][lefts[at] * rows * depth];
      const float* right = &tensors[op.inputs[1]][rights[at] * columns * depth];
      for (size_t row = 0; row < rows; ++row) {
        for (size_t column = 0; column < columns; ++column) {
          float sum = 0;
          for (size_t i = 0; i < depth; ++i) {
            sum += left[op.options.adjoint_x ? i * rows + row : row * depth + i] *
                   right[op.options.adjoint_y ? column * depth + i : i * columns + column];
          }
          *next++ = sum;
        }
      }
    }
  };
}

// Pools leave padding out.
Step pool(const Graph& graph, const Operator& op) {
  const Windows windows(op.options, graph.input(op).shape, graph.output(op).shape);
  const size_t channels = graph.output(op).shape[3];
  const bool is_max = op.opcode == Opcode::max_pool_2d;
  Values counts(windows.count());
  for_each_tap(windows, [&](size_t window, int, int) { ++counts[window]; });
  return [=](Tensors& tensors) {
    Values& output = tensors[op.outputs[0]];
    std::ranges::fill(output, is_max ? -INFINITY : 0);
    for_each_tap(windows, [&](size_t window, int, int pixel) {
      const float* inputs = &tensors[op.inputs[0]][pixel];
      float* results = &output[window * channels];
      const float share = 1 / counts[window];
      for (size_t i = 0; i < channels; ++i)
        results[i] = is_max ? std::max(results[i], inputs[i]) : results[i] + inputs[i] * share;
    });
  };
}

Step resize_bilinear(const Graph& graph, const Operator& op) {
  const Shape from = graph.input(op).shape;
  const std::vector<Between> rows = bilinear_sources(op.options, from[1], graph.output(op).shape[1]);
  const std::vector<Between> columns = bilinear_sources(op.options, from[2], graph.output(op).shape[2]);
  return [=](Tensors& tensors) {
    auto next = tensors[op.outputs[0]].begin();
    for (int batch = 0; batch < from[0]; ++batch) {
      for (const Between& row : rows) {
        for (const Between& column : columns) {
          for (int channel = 0; channel < from[3]; ++channel) {
            const auto along_row = [&](int y) {
              const float* line = &tensors[op.inputs[0]][(batch * from[1] + y) * from[2] * from[3] + channel];
              return std::lerp(line[ptrdiff_t{column.before} * from[3]],
                               line[ptrdiff_t{column.after} * from[3]], column.weight);
            };
            *next++ = std::lerp(along_row(row.before), along_row(row.after), row.weight);
          }
        }
      }
    }
  };
}

Step lstm(const Graph& graph, const Operator& op) {
  enum Gate : uint8_t { input_gate, forget_gate, cell_gate, output_gate, gates };
  std::vector<Columns> of_input;
  std::vector<Columns> of_hidden;
  Tensors biases;
  for (int gate = 0; gate < gates; ++gate) {
    of_input.emplace_back(graph.input(op, graph::lstm::input_weights + gate));
    of_hidden.emplace_back(graph.input(op, graph::lstm::recurrent_weights + gate));
    biases.push_back(bias_of(graph, op, graph::lstm::biases + gate));
  }
  const Shape shape = graph.input(op).shape;
  const int units = graph.output(op).shape[2];
  const float clip = op.options.cell_clip > 0 ? op.options.cell_clip : INFINITY;
  return [=](Tensors& tensors) {
    for (size_t row = 0; row < static_cast<size_t>(shape[0]) * shape[1]; ++row) {
      const size_t batch = op.options.time_major ? row % shape[1] : row / shape[1];
      float* hidden = &tensors[op.inputs[graph::lstm::hidden_state]][batch * units];
      float* cell = &tensors[op.inputs[graph::lstm::cell_state]][batch * units];
      Tensors sums = biases;
      for (int gate = 0; gate < gates; ++gate) {
        of_input[gate].add(&tensors[op.inputs[0]][row * shape[2]], shape[2], 0, sums[gate].data(), units);
        of_hidden[gate].add(hidden, units, 0, sums[gate].data(), units);
      }
      for (int i = 0; i < units; ++i) {
        const float kept = logistic(sums[forget_gate][i]) * cell[i];
        cell[i] =
            std::clamp(kept + logistic(sums[input_gate][i]) * std::tanh(sums[cell_gate][i]), -clip, clip);
        hidden[i] = logistic(sums[output_gate][i]) * std::tanh(cell[i]);
      }
      std::copy_n(hidden, units, &tensors[op.outputs[0]][row * units]);
    }
  };
}

}  // namespace nnc64::real

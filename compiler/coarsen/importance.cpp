#include "compiler/coarsen/importance.h"

#include <random>

#include "compiler/quantize/reach.h"

namespace nnc64::coarsen {
namespace {

// On how many of some pixels each pair of channels is on.
Matrix times_on_together(const std::vector<Values>& samples, int channels) {
  constexpr int pixels = 2000;
  std::mt19937 random;
  Matrix is_on(channels, pixels);
  for (int pixel = 0; pixel < pixels; ++pixel) {
    const Values& sample = samples[random() % samples.size()];
    const size_t first = random() % (sample.size() / channels) * channels;
    for (int channel = 0; channel < channels; ++channel)
      is_on[channel][pixel] = sample[first + channel] != 0 ? 1 : 0;
  }
  Matrix times = row_products(is_on, is_on);
  for (int channel = 0; channel < channels; ++channel)
    ++times[channel][channel];  // it may be on for other samples
  return times;
}

// A row for each channel, with the weights that read it. A column's weights read one pixel for one sum.
Matrix reading_weights(const graph::Graph& graph, const quantize::Reach& reach, int channels) {
  std::vector<Values> rows(channels);
  for (const quantize::Reach::End& end : reach.ends) {
    const quantize::Layer next(graph, graph.operators[end.position]);
    const Values weights = real::values_of(graph.tensors[next.weights]);
    for (int channel = 0; channel < next.channels; ++channel) {
      for (int term = 0; term < next.row_length(); ++term)
        rows[end.columns[next.column(channel, term)]].push_back(weights[next.index(channel, term)]);
      const size_t longest = std::ranges::max_element(rows, {}, &Values::size)->size();
      for (Values& row : rows) row.resize(longest);
    }
  }
  Matrix matrix(channels, static_cast<int>(rows[0].size()));
  for (int channel = 0; channel < channels; ++channel)
    std::ranges::copy(rows[channel], matrix[channel].begin());
  return matrix;
}

}  // namespace

Matrix importance_of(const graph::Graph& graph, const Batch& batch, int layer) {
  const int output = graph.operators[layer].outputs[0];
  const graph::Tensor& tensor = graph.tensors[output];
  const int channels = tensor.shape.back();
  Matrix importance = times_on_together(batch[output], channels);
  Matrix read(channels, channels);
  if (const auto reach =
          quantize::reach_of(graph, output, quantize::channels_along(tensor.shape, tensor.rank() - 1))) {
    const Matrix weights = reading_weights(graph, *reach, channels);
    read = row_products(weights, weights);
  } else {
    for (int channel = 0; channel < channels; ++channel) read[channel][channel] = 1;
  }
  std::ranges::transform(importance.values, read.values, importance.values.begin(), std::multiplies());
  return importance;
}

}  // namespace nnc64::coarsen

#include "compiler/apps/self_test.h"

#include "compiler/apps/edge_meaning.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"

namespace nnc64::apps {

int sample_row_bytes(const graph::Edge& first_input) {
  return folded_shape(first_input).row_stride() * size_of(first_input.type);
}

std::vector<Bytes> built_in_sample(const std::vector<graph::Edge>& inputs) {
  std::vector<Bytes> tensors;
  uint16_t random = sample_seed;
  uint8_t level = 128;
  for (const graph::Edge& edge : inputs) {
    const int row = sample_row_bytes(inputs[0]);
    Bytes& tensor = tensors.emplace_back(edge.bytes);
    for (int i = 0; i < edge.bytes; ++i) {
      random ^= random << 7;
      random ^= random >> 9;
      random ^= random << 8;
      if (i >= row) level = (level + (tensor[i - row] ^ sign_bit(edge))) / 2;
      const int moved = level + (random & 63) - 31;
      if (moved >= 0 && moved < 256) level = moved;
      tensor[i] = edge.scale == 0 ? 0 : level ^ sign_bit(edge);
    }
  }
  return tensors;
}

uint16_t Trial::checksum() const {
  uint16_t sum = 0;
  for (const Bytes& output : outputs) {
    for (const uint8_t byte : output) sum = 33 * sum + byte;
  }
  return sum;
}

std::vector<Trial> run_trials(const graph::Graph& graph, std::span<const Bytes> samples) {
  const std::vector<graph::Edge> edges = input_edges(graph);
  std::vector<Trial> trials;
  for (const Bytes& sample : samples) trials.push_back({from_sample(edges, sample)});
  if (samples.empty()) trials.push_back({built_in_sample(edges)});
  reference::Runner runner(graph);
  try {
    for (Trial& trial : trials) trial.outputs = runner.run_edges(trial.inputs);
  } catch (const Error& error) {
    if (!samples.empty()) throw;
    throw Error("{}\n  help: the built-in sample doesn't suit this model; give one with --sample",
                error.what());
  }
  return trials;
}

}  // namespace nnc64::apps

#include "compiler/coarsen/sites.h"

#include <random>

#include "compiler/quantize/reach.h"

namespace nnc64::coarsen {
namespace {

using graph::Activation;
using graph::Graph;
using graph::Opcode;
using graph::Operator;
using quantize::Range;
using quantize::Steps;

std::optional<quantize::Reach> reach_of_output(const Graph& graph, const Operator& op) {
  const graph::Tensor& output = graph.output(op);
  return quantize::reach_of(graph, op.outputs[0], quantize::channels_along(output.shape, output.rank() - 1));
}

bool is_free_layer(const Graph& graph, const Operator& op) {
  return quantize::is_layer(op) && quantize::owns_weights(graph, op);
}

// For the output of each layer that is the only reader of another's, the other's output.
std::map<int, int> find_chains(const Graph& graph) {
  std::map<int, int> sources;
  for (const Operator& op : graph.operators) {
    if (!is_free_layer(graph, op)) continue;
    const auto reach = reach_of_output(graph, op);
    if (reach && reach->ends.size() == 1)
      sources[graph.operators[reach->ends[0].position].outputs[0]] = op.outputs[0];
  }
  return sources;
}

// The magnitude to clip at, so that `steps` equal steps up to it lose least.
float best_clip(const Values& magnitudes, float largest, int steps) {
  constexpr int tries = 16;
  constexpr float lowest_share = 0.2F;
  float best = largest;
  double least = INFINITY;
  for (int i = 0; i < tries; ++i) {
    const float clip = largest * std::lerp(1.0F, lowest_share, static_cast<float>(i) / (tries - 1));
    const float step = clip / static_cast<float>(steps);
    double error = 0;
    for (const float x : magnitudes) {
      const float miss = x - step * std::round(std::min(x, clip) / step);
      error += miss * miss;
    }
    if (error < least) {
      least = error;
      best = clip;
    }
  }
  return best;
}

Values best_clips(const std::vector<Values>& samples, size_t channels, int steps) {
  constexpr size_t most_pixels = 4000;
  constexpr float least_share = 0.1F;  // of the largest of all channels, for one that is seldom on
  const size_t pixels = samples[0].size() / channels;
  const size_t all = samples.size() * pixels;
  std::mt19937 random;
  std::vector<Values> magnitudes(channels);
  for (size_t i = 0; i < std::min(all, most_pixels); ++i) {
    const size_t pixel = all <= most_pixels ? i : random() % all;
    for (size_t channel = 0; channel < channels; ++channel) {
      const float x = std::abs(samples[pixel / pixels][pixel % pixels * channels + channel]);
      if (x > 0) magnitudes[channel].push_back(x);
    }
  }
  Values clips;
  for (const Values& values : magnitudes) clips.push_back(quantize::range_of(values).with_zero().high);
  const float largest = std::ranges::max(clips);
  for (size_t channel = 0; channel < channels; ++channel)
    clips[channel] =
        largest == 0 ? 1
                     : best_clip(magnitudes[channel], std::max(clips[channel], least_share * largest), steps);
  return clips;
}

// The fused activation does the clipping, once each channel is stretched to meet its limit.
Steps clip_output(Graph& graph, Operator& op, int levels, const std::vector<Values>& samples) {
  const bool is_signed =
      op.options.activation == Activation::none || op.options.activation == Activation::relu_n1_to_1;
  const float limit = is_signed ? 1 : 6;
  const int steps = is_signed ? levels / 2 : levels;
  Values gains = best_clips(samples, graph.output(op).shape.back(), steps);
  Values inverses;
  for (float& gain : gains) {
    gain = limit / gain;
    inverses.push_back(1 / gain);
  }
  quantize::absorb(graph, *reach_of_output(graph, op), inverses, Values(gains.size()));
  quantize::scale_outputs(graph, op, gains);
  op.options.activation = is_signed ? Activation::relu_n1_to_1 : Activation::relu6;
  return {limit / static_cast<float>(steps), is_signed ? 0 : INT8_MIN};
}

}  // namespace

std::vector<Site> add_sites(Graph& graph) {
  const std::map<int, int> chains = find_chains(graph);
  std::vector<Site> sites;
  std::vector<Operator> operators;
  std::map<int, int> positions;  // of each operator, by its first output
  for (Operator op : graph.operators) {
    if (is_free_layer(graph, op)) {
      const auto chain = chains.find(op.outputs[0]);
      if (chain == chains.end()) {
        const int rounded = quantize::add_tensor_like(graph, op.inputs[0], "/coarse");
        operators.push_back({.opcode = Opcode::quantize, .inputs = {op.inputs[0]}, .outputs = {rounded}});
        op.inputs[0] = rounded;
      }
      const auto position = static_cast<int>(operators.size());
      sites.push_back({position, chain == chains.end() ? position - 1 : positions.at(chain->second)});
    }
    positions[op.outputs[0]] = static_cast<int>(operators.size());
    operators.push_back(std::move(op));
  }
  for (int i = 0; i < std::ssize(operators); ++i) operators[i].index = i;
  graph.operators = std::move(operators);
  return sites;
}

void coarsen_input(Draft& draft, const Site& site, int levels, Batch& batch) {
  if (levels == all_levels) return;
  Graph& graph = draft.graph;
  Operator& source = graph.operators[site.source];
  const std::vector<Values>& samples = batch[source.outputs[0]];
  Steps steps;
  if (source.opcode == Opcode::quantize) {
    Range range;
    for (const Values& values : samples) range.add(quantize::range_of(values));
    steps = Steps::spanning(range, levels);
  } else {
    steps = clip_output(graph, source, levels, samples);
  }
  draft.steps[source.outputs[0]] = steps;

  // An average pool on the way rounds to the same steps again, unless a mean has made them fine.
  std::vector<int> pooled;
  for (const Operator* op = graph.producer(graph.operators[site.layer].inputs[0]); op != &source;
       op = graph.producer(op->inputs[op->opcode == Opcode::split ? 1 : 0])) {
    if (op->opcode == Opcode::mean) pooled.clear();
    if (op->opcode == Opcode::average_pool_2d) pooled.push_back(op->outputs[0]);
  }
  for (const int tensor : pooled) draft.steps[tensor] = steps;
  batch.run(draft, site.source, site.layer);
}

}  // namespace nnc64::coarsen

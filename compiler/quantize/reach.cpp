#include "compiler/quantize/reach.h"

#include <algorithm>
#include <map>

#include "compiler/real/interpreter.h"

namespace nnc64::quantize {
namespace {

// The first `period` of them, if the rest repeat those.
std::optional<Channels> period_of(const Channels& channels, int period) {
  if (!std::equal(channels.begin() + period, channels.end(), channels.begin())) return {};
  return Channels(channels.begin(), channels.begin() + period);
}

bool rearranges(const Graph& graph, const Operator& op) {
  switch (op.opcode) {
    case Opcode::quantize:
    case Opcode::reshape:
    case Opcode::slice:
    case Opcode::split:
    case Opcode::split_v:
    case Opcode::strided_slice:
    case Opcode::transpose:
    case Opcode::unpack: return true;
    case Opcode::gather: return graph.input(op, 1).is_constant();
    default: return false;
  }
}

// Whether each output comes from inputs at its own place along the last axis.
bool keeps_last_axis(const Graph& graph, const Operator& op) {
  switch (op.opcode) {
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return op.options.activation == Activation::none;
    case Opcode::pad:
      return graph.input(op).rank() > 0 && graph.input(op).shape.back() == graph.output(op).shape.back();
    case Opcode::mean:
    case Opcode::reduce_max: {
      const int last = graph.input(op).rank() - 1;
      return last >= 0 && std::ranges::none_of(graph.input(op, 1).ints(),
                                               [&](int axis) { return axis == -1 || axis == last; });
    }
    default: return false;
  }
}

std::vector<Channels> rearranged(const Graph& graph, const Operator& op, int tensor,
                                 const Channels& channels) {
  Graph alone = isolate(graph, op);
  const int input = alone.operators[0].inputs[std::ranges::find(op.inputs, tensor) - op.inputs.begin()];
  alone.tensors[input] = real::int32_constant("", graph.tensors[tensor].shape, channels);
  std::vector<Channels> outputs;
  for (const Values& values : real::fold(alone, alone.operators[0]))
    outputs.emplace_back(values.begin(), values.end());
  return outputs;
}

bool follow(const Graph& graph, int tensor, const Channels& channels, Reach& reach) {
  if (is_kept(graph, tensor)) return false;
  for (const Operator* op : graph.consumers(tensor)) {
    std::vector<Channels> outputs;
    if (is_layer(*op)) {
      const Layer layer(graph, *op);
      const std::optional<Channels> columns = period_of(channels, layer.columns());
      if (!columns) return false;
      reach.ends.push_back({static_cast<int>(op - graph.operators.data()), *columns});
      reach.is_padded |= layer.taps > 1 && op->options.padding == graph::Padding::same;
    } else if (rearranges(graph, *op)) {
      outputs = rearranged(graph, *op, tensor, channels);
    } else if (keeps_last_axis(graph, *op)) {
      const std::optional<Channels> period = period_of(channels, graph.input(*op).shape.back());
      if (!period) return false;
      Channels& output = outputs.emplace_back(graph.output(*op).elements());
      for (size_t i = 0; i < output.size(); ++i) output[i] = (*period)[i % period->size()];
      reach.is_padded |= op->opcode == Opcode::pad;
      reach.is_compared |= op->opcode == Opcode::max_pool_2d || op->opcode == Opcode::reduce_max;
    } else {
      return false;
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!follow(graph, op->outputs[i], outputs[i], reach)) return false;
    }
  }
  return true;
}

// The steps of an unrolled recurrent layer share their weights, so they must all want the same change.
bool agrees_on_weights(const Graph& graph, const Reach& reach) {
  std::map<int, std::vector<const Channels*>> uses;
  for (const Reach::End& end : reach.ends)
    uses[graph.operators[end.position].inputs[1]].push_back(&end.columns);
  return std::ranges::all_of(uses, [&](const auto& use) {
    const auto is_like_first = [&](const Channels* columns) { return *columns == *use.second[0]; };
    return use.second.size() == graph.consumers(use.first).size() &&
           std::ranges::all_of(use.second, is_like_first);
  });
}

}  // namespace

Channels channels_along(const graph::Shape& shape, int axis) {
  const int inner = graph::element_count(std::span(shape).subspan(axis + 1));
  Channels channels(graph::element_count(shape));
  for (int i = 0; i < std::ssize(channels); ++i) channels[i] = i / inner % shape[axis];
  return channels;
}

std::optional<Reach> reach_of(const Graph& graph, int tensor, const Channels& channels) {
  Reach reach;
  if (!follow(graph, tensor, channels, reach) || reach.ends.empty() || !agrees_on_weights(graph, reach))
    return {};
  return reach;
}

void absorb(Graph& graph, const Reach& reach, const Values& gains, const Values& offsets) {
  std::map<int, Values> new_weights;
  for (const Reach::End& end : reach.ends) {
    const Layer layer(graph, graph.operators[end.position]);
    Values weights = real::values_of(graph.tensors[layer.weights]);
    Values bias = real::values_of(graph.tensors[layer.bias]);
    for (int channel = 0; channel < layer.channels; ++channel) {
      double sum = bias[channel];
      for (int term = 0; term < layer.row_length(); ++term) {
        const int source = end.columns[layer.column(channel, term)];
        float& weight = weights[layer.index(channel, term)];
        sum += double{weight} * offsets[source];
        weight *= gains[source];
      }
      bias[channel] = static_cast<float>(sum);
    }
    set_values(graph.tensors[layer.bias], bias);
    new_weights[layer.weights] = std::move(weights);
  }
  for (const auto& [tensor, values] : new_weights) set_values(graph.tensors[tensor], values);
}

}  // namespace nnc64::quantize

#include "compiler/quantize/layer.h"

namespace nnc64::quantize {

bool is_layer(const Operator& op) {
  return op.opcode == Opcode::fully_connected || op.opcode == Opcode::conv_2d ||
         op.opcode == Opcode::depthwise_conv_2d;
}

Layer::Layer(const Graph& graph, const Operator& op)
    : weights(op.inputs[1]),
      bias(op.inputs[2]),
      channels(graph.output(op).shape.back()),
      taps(op.opcode == Opcode::fully_connected ? 1 : op.options.filter_h * op.options.filter_w),
      depth(graph.input(op, 1).elements() / channels / taps),
      groups(op.opcode == Opcode::fully_connected ? 1 : graph.input(op).shape.back() / depth),
      is_depthwise(op.opcode == Opcode::depthwise_conv_2d) {}

bool owns_weights(const Graph& graph, const Operator& op) {
  return graph.consumers(op.inputs[1]).size() == 1;
}

void scale_outputs(Graph& graph, const Operator& op, const Values& gains) {
  const Layer layer(graph, op);
  Values bias = real::values_of(graph.tensors[layer.bias]);
  for (int channel = 0; channel < layer.channels; ++channel) bias[channel] *= gains[channel];
  set_values(graph.tensors[layer.bias], bias);

  Tensor& weights = graph.tensors[layer.weights];
  if (weights.type == Type::int8) {
    for (int channel = 0; channel < layer.channels; ++channel) weights.scales[channel] *= gains[channel];
    return;
  }
  Values values = real::values_of(weights);
  for (int channel = 0; channel < layer.channels; ++channel) {
    for (int term = 0; term < layer.row_length(); ++term)
      values[layer.index(channel, term)] *= gains[channel];
  }
  set_values(weights, values);
}

}  // namespace nnc64::quantize

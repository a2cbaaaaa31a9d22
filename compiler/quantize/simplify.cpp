#include "compiler/quantize/simplify.h"

#include <algorithm>
#include <map>

#include "compiler/quantize/reach.h"

namespace nnc64::quantize {
namespace {

template <typename Function>
int add_mapped_constant(Graph& graph, int constant, Function function) {
  Values values = real::values_of(graph.tensors[constant]);
  std::ranges::transform(values, values.begin(), function);
  return real::add_tensor(
      graph, real::float_constant(graph.tensors[constant].name, graph.tensors[constant].shape, values));
}

void give_own_bias(Graph& graph, Operator& op) {
  const size_t position = op.opcode == Opcode::transpose_conv ? 3 : 2;
  const int channels = graph.output(op).shape.back();
  const Values bias = op.has_input(position) ? real::values_of(graph.input(op, position)) : Values(channels);
  op.inputs.resize(position + 1);
  op.inputs[position] =
      real::add_tensor(graph, real::float_constant(graph.output(op).name + "/bias", {channels}, bias));
}

bool is_global_average(const Graph& graph, const Operator& op) {
  const graph::Shape& input = graph.input(op).shape;
  return op.opcode == Opcode::average_pool_2d && op.options.activation == Activation::none &&
         op.options.padding == graph::Padding::valid && op.options.filter_h == input[1] &&
         op.options.filter_w == input[2];
}

// TFLM has no TILE, and Keras's upsampling repeats only axes of size 1.
bool only_broadcasts(const Graph& graph, const Operator& op) {
  return op.opcode == Opcode::tile &&
         std::ranges::equal(graph.input(op).shape, graph.output(op).shape,
                            [](int from, int to) { return from == 1 || from == to; });
}

void normalize_operator(Graph& graph, Operator& op) {
  const auto become = [&](Opcode opcode, int second_input) {
    op.opcode = opcode;
    op.inputs = {op.inputs[0], second_input};
  };
  const bool is_view =
      op.opcode == Opcode::reshape || op.opcode == Opcode::squeeze || op.opcode == Opcode::expand_dims;
  if (is_view || only_broadcasts(graph, op)) {
    const Tensor& output = graph.output(op);
    return become(is_view ? Opcode::reshape : Opcode::broadcast_to,
                  real::add_tensor(graph, real::int32_constant("shape", {output.rank()}, output.shape)));
  }
  if (graph.output(op).type != Type::float32) return;
  const bool has_constant = op.has_input(1) && graph.input(op, 1).is_constant();
  if (is_layer(op) || op.opcode == Opcode::transpose_conv) {
    give_own_bias(graph, op);
  } else if (op.opcode == Opcode::neg) {
    become(Opcode::mul, real::add_tensor(graph, real::float_constant("minus_one", {1}, {-1})));
  } else if (op.opcode == Opcode::square) {
    become(Opcode::mul, op.inputs[0]);
  } else if (op.opcode == Opcode::sub && has_constant) {
    become(Opcode::add, add_mapped_constant(graph, op.inputs[1], std::negate()));
  } else if (op.opcode == Opcode::div && has_constant) {
    become(Opcode::mul, add_mapped_constant(graph, op.inputs[1], [](float x) { return 1 / x; }));
  } else if (is_global_average(graph, op)) {
    // A pool would keep its input's coarse steps.
    op.options = {.keep_dims = true};
    become(Opcode::mean, real::add_tensor(graph, real::int32_constant("axes", {2}, {1, 2})));
  }
}

// The operator that writes `tensor`, if it has no activation yet and only one operator sees its result.
Operator* open_producer(Graph& graph, int tensor) {
  const int position = producer_position(graph, tensor);
  if (position == graph::absent || sole_consumer(graph, tensor) == graph::absent) return nullptr;
  Operator& producer = graph.operators[position];
  return producer.options.activation == Activation::none ? &producer : nullptr;
}

void merge_into(Operator& producer, Operator& op, Activation activation) {
  producer.options.activation = activation;
  producer.outputs = std::move(op.outputs);
  op = {};
}

void fuse_activation(Graph& graph, Operator& op) {
  if (op.opcode != Opcode::relu && op.opcode != Opcode::relu6) return;
  Operator* producer = open_producer(graph, op.inputs[0]);
  if (producer == nullptr) return;
  const Opcode opcode = producer->opcode;
  if (is_layer(*producer) || opcode == Opcode::add || opcode == Opcode::sub || opcode == Opcode::mul)
    merge_into(*producer, op, op.opcode == Opcode::relu ? Activation::relu : Activation::relu6);
}

void fold_into_layer_before(Graph& graph, Operator& op) {
  std::optional<Affine> affine = affine_of(graph, op);
  Operator* producer = affine ? open_producer(graph, affine->input) : nullptr;
  if (producer == nullptr || !is_layer(*producer) || !owns_weights(graph, *producer)) return;
  const Layer layer(graph, *producer);
  for (const Values* values : {&affine->gains, &affine->offsets}) {
    if (!std::equal(values->begin() + layer.channels, values->end(), values->begin())) return;
  }
  scale_outputs(graph, *producer, affine->gains);
  Values bias = real::values_of(graph.tensors[layer.bias]);
  std::ranges::transform(bias, affine->offsets, bias.begin(), std::plus());
  set_values(graph.tensors[layer.bias], bias);
  merge_into(*producer, op, op.options.activation);
}

void fold_into_layers_after(Graph& graph, Operator& op) {
  const std::optional<Affine> affine = affine_of(graph, op);
  if (!affine || op.options.activation != Activation::none) return;
  // Elements that are treated alike form a channel.
  std::map<std::pair<float, float>, int> numbers;
  Channels channels;
  Values gains;
  Values offsets;
  for (size_t i = 0; i < affine->gains.size(); ++i) {
    const auto [found, is_new] =
        numbers.emplace(std::pair(affine->gains[i], affine->offsets[i]), gains.size());
    channels.push_back(found->second);
    if (!is_new) continue;
    gains.push_back(affine->gains[i]);
    offsets.push_back(affine->offsets[i]);
  }
  const std::optional<Reach> reach = reach_of(graph, op.outputs[0], channels);
  if (!reach || (reach->is_padded && op.opcode == Opcode::add) ||
      (reach->is_compared && std::ranges::min(gains) < 0))
    return;
  absorb(graph, *reach, gains, offsets);
  replace_uses(graph, op.outputs[0], affine->input);
  op = {};
}

}  // namespace

void normalize(Graph& graph) {
  for (Operator& op : graph.operators) normalize_operator(graph, op);
  drop_unused_operators(graph);
}

void simplify(Graph& graph) {
  for (Operator& op : graph.operators) {
    fold_into_layer_before(graph, op);
    fuse_activation(graph, op);
  }
  drop_unused_operators(graph);
  for (size_t at = graph.operators.size(); at-- > 0;) fold_into_layers_after(graph, graph.operators[at]);
  drop_unused_operators(graph);
}

}  // namespace nnc64::quantize

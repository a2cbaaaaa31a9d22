#include "compiler/real/interpreter.h"

#include <algorithm>
#include <cmath>

#include "compiler/real/steps.h"

namespace nnc64::real {
namespace {

using Maker = Step (*)(const Graph&, const Operator&);

Maker maker_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::fully_connected: return fully_connected;
    case Opcode::conv_2d: return convolution;
    case Opcode::depthwise_conv_2d: return depthwise_convolution;
    case Opcode::transpose_conv: return transpose_convolution;
    case Opcode::batch_matmul: return batch_matmul;
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return pool;
    case Opcode::resize_bilinear: return resize_bilinear;
    case Opcode::unidirectional_sequence_lstm: return lstm;

    case Opcode::abs:
    case Opcode::cast:
    case Opcode::cos:
    case Opcode::elu:
    case Opcode::exp:
    case Opcode::log:
    case Opcode::logical_not:
    case Opcode::sin:
    case Opcode::sqrt:
    case Opcode::square:
    case Opcode::hard_swish:
    case Opcode::leaky_relu:
    case Opcode::logistic:
    case Opcode::neg:
    case Opcode::relu:
    case Opcode::relu6:
    case Opcode::rsqrt:
    case Opcode::tanh: return unary;
    case Opcode::add:
    case Opcode::div:
    case Opcode::equal:
    case Opcode::greater:
    case Opcode::greater_equal:
    case Opcode::less:
    case Opcode::less_equal:
    case Opcode::logical_and:
    case Opcode::logical_or:
    case Opcode::not_equal:
    case Opcode::maximum:
    case Opcode::minimum:
    case Opcode::mul:
    case Opcode::prelu:
    case Opcode::squared_difference:
    case Opcode::sub: return binary;
    case Opcode::mean:
    case Opcode::reduce_max:
    case Opcode::sum: return reduce;
    case Opcode::arg_max:
    case Opcode::arg_min: return arg_extreme;
    case Opcode::l2_normalization:
    case Opcode::log_softmax:
    case Opcode::softmax: return along_rows;

    case Opcode::dequantize:
    case Opcode::expand_dims:
    case Opcode::quantize:  // between floats it marks where a tensor gets other steps
    case Opcode::reshape:
    case Opcode::squeeze: return view;
    case Opcode::broadcast_to:
    case Opcode::concatenation:
    case Opcode::depth_to_space:
    case Opcode::mirror_pad:
    case Opcode::pack:
    case Opcode::pad:
    case Opcode::padv2:
    case Opcode::resize_nearest_neighbor:
    case Opcode::reverse_v2:
    case Opcode::slice:
    case Opcode::space_to_depth:
    case Opcode::split:
    case Opcode::split_v:
    case Opcode::strided_slice:
    case Opcode::tile:
    case Opcode::transpose:
    case Opcode::unpack: return rearrange;
    case Opcode::embedding_lookup:
    case Opcode::gather: return gather;
    case Opcode::select:
    case Opcode::select_v2: return select;
    case Opcode::dynamic_update_slice: return update_slice;
    default: return nullptr;
  }
}

Step step_of(const Graph& graph, const Operator& op) {
  using enum graph::Activation;
  Step step = maker_of(op.opcode)(graph, op);
  const graph::Activation activation = op.options.activation;
  if (activation == none || activation == tanh) return step;  // an LSTM's tanh is part of its cell
  const float low = activation == relu_n1_to_1 ? -1 : 0;
  const float high = activation == relu ? INFINITY : activation == relu6 ? 6 : 1;
  return [low, high, step = std::move(step), output = op.outputs[0]](Tensors& tensors) {
    step(tensors);
    for (float& x : tensors[output]) x = std::min(std::max(x, low), high);
  };
}

void give_values(const Graph& graph, const std::vector<int>& indices, Tensors& tensors) {
  for (const int index : indices) {
    if (index == graph::absent || !tensors[index].empty()) continue;
    const graph::Tensor& tensor = graph.tensors[index];
    tensors[index] = tensor.is_constant() ? values_of(tensor) : Values(tensor.elements());
  }
}

}  // namespace

bool can_run(Opcode opcode) { return maker_of(opcode) != nullptr; }

bool only_moves(Opcode opcode) {
  const Maker maker = maker_of(opcode);
  return maker == view || maker == rearrange || maker == gather || maker == select || maker == update_slice;
}

std::vector<Values> fold(const Graph& graph, const Operator& op) {
  Tensors tensors(graph.tensors.size());
  give_values(graph, op.inputs, tensors);
  give_values(graph, op.outputs, tensors);
  step_of(graph, op)(tensors);
  std::vector<Values> outputs;
  for (const int output : op.outputs) outputs.push_back(std::move(tensors[output]));
  return outputs;
}

Runner::Runner(const Graph& graph) : tensors_(graph.tensors.size()) {
  for (const graph::Port& port : graph.inputs) inputs_.push_back(port.tensor);
  for (const graph::Port& port : graph.outputs) outputs_.push_back(port.tensor);
  for (int i = 0; i < std::ssize(graph.tensors); ++i) {
    if (graph.tensors[i].is_state) states_.push_back({i, i, Values(graph.tensors[i].elements())});
  }
  for (const graph::Variable& variable : graph.variables) {
    graph::Tensor initial = graph.tensors[variable.before];
    initial.data = variable.initial;
    initial.data.resize(initial.bytes());
    states_.push_back({variable.before, variable.after, values_of(initial)});
  }
  for (const Operator& op : graph.operators) {
    give_values(graph, op.inputs, tensors_);
    give_values(graph, op.outputs, tensors_);
    steps_.push_back(step_of(graph, op));
  }
  reset();
}

void Runner::reset() {
  for (State& state : states_) state.next = state.initial;
}

Sample Runner::run(const Sample& inputs) {
  for (size_t i = 0; i < inputs_.size(); ++i) tensors_[inputs_[i]] = inputs[i];
  for (const State& state : states_) tensors_[state.before] = state.next;
  for (const Step& step : steps_) step(tensors_);
  for (State& state : states_) state.next = tensors_[state.after];
  Sample outputs;
  for (const int output : outputs_) outputs.push_back(tensors_[output]);
  return outputs;
}

}  // namespace nnc64::real

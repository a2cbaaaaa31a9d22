#include "compiler/reference/reference.h"

#include <stdexcept>

#include "compiler/graph/edges.h"
#include "compiler/reference/operators.h"

namespace nnc64::reference {
namespace {

void compute(Call& call) {
  switch (call.op.opcode) {
    case Opcode::conv_2d:
    case Opcode::depthwise_conv_2d: return convolution(call);
    case Opcode::transpose_conv: return transpose_convolution(call);
    case Opcode::fully_connected: return fully_connected(call);
    case Opcode::batch_matmul: return batch_matmul(call);
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return pool(call);
    case Opcode::resize_bilinear: return resize_bilinear(call);
    case Opcode::resize_nearest_neighbor: return resize_nearest_neighbor(call);

    case Opcode::abs:
    case Opcode::cast:
    case Opcode::cos:
    case Opcode::exp:
    case Opcode::log:
    case Opcode::logical_not:
    case Opcode::sin:
    case Opcode::sqrt:
    case Opcode::square:
    case Opcode::dequantize:
    case Opcode::elu:
    case Opcode::hard_swish:
    case Opcode::leaky_relu:
    case Opcode::logistic:
    case Opcode::neg:
    case Opcode::quantize:
    case Opcode::relu:
    case Opcode::relu6:
    case Opcode::rsqrt:
    case Opcode::tanh: return unary(call);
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
    case Opcode::sub: return binary(call);

    case Opcode::mean:
    case Opcode::reduce_max:
    case Opcode::reduce_prod:
    case Opcode::sum: return reduce(call);
    case Opcode::arg_max:
    case Opcode::arg_min: return arg_extreme(call);
    case Opcode::softmax: return softmax(call);
    case Opcode::log_softmax: return log_softmax(call);
    case Opcode::l2_normalization: return l2_normalization(call);

    case Opcode::expand_dims:
    case Opcode::reshape:
    case Opcode::squeeze: call.outputs[0].values = call.inputs[0].values; return;
    case Opcode::shape: std::ranges::copy(call.inputs[0].shape(), call.outputs[0].values.begin()); return;
    case Opcode::fill: std::ranges::fill(call.outputs[0].values, call.inputs[1].values[0]); return;
    case Opcode::concatenation:
    case Opcode::pack: return concatenate(call);
    case Opcode::split:
    case Opcode::split_v:
    case Opcode::unpack: return split(call);
    case Opcode::reverse_v2:
    case Opcode::slice:
    case Opcode::strided_slice: return slice(call);
    case Opcode::pad:
    case Opcode::padv2: return pad(call);
    case Opcode::transpose: return transpose(call);
    case Opcode::tile: return tile(call);
    case Opcode::broadcast_to: return broadcast_to(call);
    case Opcode::mirror_pad: return mirror_pad(call);
    case Opcode::embedding_lookup:
    case Opcode::gather: return gather(call);
    case Opcode::select:
    case Opcode::select_v2: return select(call);
    case Opcode::dynamic_update_slice: return update_slice(call);
    case Opcode::depth_to_space: return depth_to_space(call);
    case Opcode::space_to_depth: return space_to_depth(call);

    case Opcode::svdf: return svdf(call);
    case Opcode::unidirectional_sequence_lstm: return lstm(call);
    case Opcode::assign_variable:
    case Opcode::call_once:
    case Opcode::custom:
    case Opcode::read_variable:
    case Opcode::var_handle: break;
  }
  throw std::logic_error("import let through " + name_of(call.op));
}

Array widen(const Tensor& tensor, ByteView bytes) {
  Array array{&tensor, std::vector<int64_t>(bytes.size() / size_of(tensor.type))};
  for (int i = 0; i < array.size(); ++i) array.values[i] = load_integer(tensor.type, bytes, i);
  return array;
}

Bytes narrow(const Array& array) {
  Bytes bytes(array.tensor->bytes());
  for (int i = 0; i < array.size(); ++i) store_integer(array.type(), bytes, i, array.values[i]);
  return bytes;
}

// Runs `op` on the bytes that `contents` gives for each tensor.
template <typename Contents>
Call evaluate(const graph::Graph& graph, const graph::Operator& op, Contents contents) {
  Call call{graph, op, op.options};
  for (const int input : op.inputs) {
    call.inputs.push_back(input == graph::absent ? Array{} : widen(graph.tensors[input], contents(input)));
  }
  for (const int output : op.outputs) {
    const Tensor& tensor = graph.tensors[output];
    call.outputs.push_back({&tensor, std::vector<int64_t>(tensor.elements())});
  }
  compute(call);
  return call;
}

}  // namespace

std::vector<Bytes> fold(const graph::Graph& graph, const graph::Operator& op) {
  const Call call = evaluate(graph, op, [&](int tensor) { return ByteView(graph.tensors[tensor].data); });
  std::vector<Bytes> outputs(call.outputs.size());
  std::ranges::transform(call.outputs, outputs.begin(), narrow);
  return outputs;
}

Runner::Runner(const graph::Graph& graph) : graph_(graph) { reset(); }

void Runner::reset() {
  tensors_.clear();
  for (const Tensor& tensor : graph_.tensors)
    tensors_.push_back(tensor.is_state ? initial_state(tensor) : tensor.data);
  variables_.clear();
  for (const graph::Variable& variable : graph_.variables) variables_.push_back(variable.initial);
}

void Runner::run_operator(const graph::Operator& op) {
  const Call call = evaluate(graph_, op, [&](int tensor) { return ByteView(tensors_[tensor]); });
  for (size_t i = 0; i < op.outputs.size(); ++i) tensors_[op.outputs[i]] = narrow(call.outputs[i]);
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    if (op.has_input(i) && graph_.input(op, i).is_state) tensors_[op.inputs[i]] = narrow(call.inputs[i]);
  }
}

std::vector<Bytes> Runner::run_edges(const std::vector<Bytes>& inputs) {
  const std::vector<graph::Edge> edges = input_edges(graph_);
  for (size_t i = 0; i < edges.size(); ++i) tensors_[edges[i].tensor] = inputs[i];
  for (size_t i = 0; i < variables_.size(); ++i) tensors_[graph_.variables[i].before] = variables_[i];
  for (const graph::Operator& op : graph_.operators) {
    if (!is_edge_conversion(graph_, op)) run_operator(op);
  }
  for (size_t i = 0; i < variables_.size(); ++i) variables_[i] = tensors_[graph_.variables[i].after];
  std::vector<Bytes> outputs;
  for (const graph::Edge& edge : output_edges(graph_)) outputs.push_back(tensors_[edge.tensor]);
  return outputs;
}

Bytes Runner::run(ByteView sample) {
  return to_sample(output_edges(graph_), run_edges(from_sample(input_edges(graph_), sample)));
}

}  // namespace nnc64::reference

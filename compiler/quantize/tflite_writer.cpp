#include "compiler/quantize/tflite_writer.h"

#include <tflite_generated.h>

#include <algorithm>
#include <map>

namespace nnc64::quantize {
namespace {

using flatbuffers::Offset;
using graph::Graph;
using graph::Opcode;
using graph::Operator;

template <typename Table>
tflite::OptionsUnion union_of(Table table) {
  tflite::OptionsUnion options;
  options.Set(std::move(table));
  return options;
}

// Fills each field that `Table` has from the option of the same name.
template <typename Table>
tflite::OptionsUnion written_options(const Graph& graph, const Operator& op) {
  Table table;
#define NNC64_WRITE(field) \
  if constexpr (requires { table.field; }) table.field = static_cast<decltype(table.field)>(op.options.field)
  NNC64_WRITE(activation);
  NNC64_WRITE(padding);
  NNC64_WRITE(filter_h);
  NNC64_WRITE(filter_w);
  NNC64_WRITE(stride_h);
  NNC64_WRITE(stride_w);
  NNC64_WRITE(dilation_h);
  NNC64_WRITE(dilation_w);
  NNC64_WRITE(depth_multiplier);
  NNC64_WRITE(axis);
  NNC64_WRITE(batch_dims);
  NNC64_WRITE(keep_dims);
  NNC64_WRITE(begin_mask);
  NNC64_WRITE(end_mask);
  NNC64_WRITE(ellipsis_mask);
  NNC64_WRITE(new_axis_mask);
  NNC64_WRITE(shrink_axis_mask);
  NNC64_WRITE(offset);
  NNC64_WRITE(beta);
  NNC64_WRITE(alpha);
  NNC64_WRITE(align_corners);
  NNC64_WRITE(half_pixel_centers);
  NNC64_WRITE(adjoint_x);
  NNC64_WRITE(adjoint_y);
  NNC64_WRITE(repeats_edge);
  NNC64_WRITE(block_size);
  NNC64_WRITE(rank);
  NNC64_WRITE(cell_clip);
  NNC64_WRITE(time_major);
#undef NNC64_WRITE
  if constexpr (requires { table.count; })
    table.count =
        static_cast<int>(std::max(op.opcode == Opcode::pack ? op.inputs.size() : 0, op.outputs.size()));
  if constexpr (requires { table.output_type; })
    table.output_type = static_cast<int8_t>(graph.output(op).type);
  return union_of(std::move(table));
}

tflite::OptionsUnion squeezed_axes(const graph::Shape& from, const graph::Shape& to) {
  tflite::SqueezeT table;
  for (size_t axis = 0; axis < from.size(); ++axis) {
    const size_t kept = axis - table.axes.size();
    if (kept == to.size() || from[axis] != to[kept]) table.axes.push_back(static_cast<int>(axis));
  }
  return union_of(std::move(table));
}

tflite::OptionsUnion written_options(const Graph& graph, const Operator& op) {
  switch (op.opcode) {
    case Opcode::add: return written_options<tflite::AddT>(graph, op);
    case Opcode::arg_max: return written_options<tflite::ArgMaxT>(graph, op);
    case Opcode::arg_min: return written_options<tflite::ArgMinT>(graph, op);
    case Opcode::average_pool_2d:
    case Opcode::max_pool_2d: return written_options<tflite::PoolT>(graph, op);
    case Opcode::batch_matmul: return written_options<tflite::BatchMatMulT>(graph, op);
    case Opcode::concatenation: return written_options<tflite::ConcatenationT>(graph, op);
    case Opcode::conv_2d: return written_options<tflite::ConvT>(graph, op);
    case Opcode::depth_to_space: return written_options<tflite::DepthToSpaceT>(graph, op);
    case Opcode::depthwise_conv_2d: return written_options<tflite::DepthwiseT>(graph, op);
    case Opcode::div: return written_options<tflite::DivT>(graph, op);
    case Opcode::fully_connected: return written_options<tflite::FullyConnectedT>(graph, op);
    case Opcode::gather: return written_options<tflite::GatherT>(graph, op);
    case Opcode::l2_normalization: return written_options<tflite::L2NormT>(graph, op);
    case Opcode::leaky_relu: return written_options<tflite::LeakyReluT>(graph, op);
    case Opcode::mean:
    case Opcode::reduce_max:
    case Opcode::sum: return written_options<tflite::ReducerT>(graph, op);
    case Opcode::mirror_pad: return written_options<tflite::MirrorPadT>(graph, op);
    case Opcode::mul: return written_options<tflite::MulT>(graph, op);
    case Opcode::pack: return written_options<tflite::StackT>(graph, op);
    case Opcode::resize_bilinear: return written_options<tflite::ResizeBilinearT>(graph, op);
    case Opcode::resize_nearest_neighbor: return written_options<tflite::ResizeNearestT>(graph, op);
    case Opcode::softmax: return written_options<tflite::SoftmaxT>(graph, op);
    case Opcode::space_to_depth: return written_options<tflite::SpaceToDepthT>(graph, op);
    case Opcode::split: return written_options<tflite::SplitT>(graph, op);
    case Opcode::split_v: return written_options<tflite::SplitVT>(graph, op);
    case Opcode::squeeze: return squeezed_axes(graph.input(op).shape, graph.output(op).shape);
    case Opcode::strided_slice: return written_options<tflite::StridedSliceT>(graph, op);
    case Opcode::sub: return written_options<tflite::SubT>(graph, op);
    case Opcode::svdf: return written_options<tflite::SvdfT>(graph, op);
    case Opcode::transpose_conv: return written_options<tflite::TransposeConvT>(graph, op);
    case Opcode::unidirectional_sequence_lstm: return written_options<tflite::LstmT>(graph, op);
    case Opcode::unpack: return written_options<tflite::UnpackT>(graph, op);
    default: return {};
  }
}

class FileWriter {
 public:
  explicit FileWriter(const Graph& graph) : graph_(graph), written_(graph.tensors.size(), graph::absent) {
    buffers_.push_back(tflite::CreateBuffer(builder_));  // the first is empty by convention
  }

  Bytes write() && {
    const auto [inputs, input_names] = add_ports(graph_.inputs);
    const auto [outputs, output_names] = add_ports(graph_.outputs);
    add_inference();
    std::vector subgraphs = {finish_subgraph(inputs, outputs)};
    if (!graph_.variables.empty()) {
      add_start();
      subgraphs.push_back(finish_subgraph({}, {}));
    }
    const std::vector signatures = {
        tflite::CreateSignatureDirect(builder_, &input_names, &output_names, "serving_default")};
    tflite::FinishModelBuffer(builder_, tflite::CreateModelDirect(builder_, 3, &codes_, &subgraphs, "nnc64",
                                                                  &buffers_, nullptr, &signatures));
    return {builder_.GetBufferPointer(), builder_.GetBufferPointer() + builder_.GetSize()};
  }

 private:
  std::pair<std::vector<int>, std::vector<Offset<tflite::NamedTensor>>> add_ports(
      const std::vector<graph::Port>& ports) {
    std::vector<int> indices;
    std::vector<Offset<tflite::NamedTensor>> names;
    for (const graph::Port& port : ports) {
      indices.push_back(index_of(port.tensor));
      names.push_back(tflite::CreateNamedTensorDirect(builder_, port.name.c_str(), indices.back()));
    }
    return {indices, names};
  }

  void add_inference() {
    if (!graph_.variables.empty())
      add_operator(Opcode::call_once, {}, {}, union_of(tflite::CallOnceT{.subgraph = 1}));
    std::vector<int> handles;
    for (const graph::Variable& variable : graph_.variables) {
      handles.push_back(add_handle(variable));
      add_operator(Opcode::read_variable, {handles.back()}, {index_of(variable.before)});
    }
    for (Operator op : graph_.operators) {
      const tflite::OptionsUnion options = written_options(graph_, op);
      if (op.opcode == Opcode::depthwise_conv_2d) add_last_axis_weights(op.inputs[1]);
      for (int& input : op.inputs) input = index_of(input);
      for (int& output : op.outputs) output = index_of(output);
      add_operator(op.opcode, op.inputs, op.outputs, options);
    }
    for (size_t i = 0; i < handles.size(); ++i)
      add_operator(Opcode::assign_variable, {handles[i], index_of(graph_.variables[i].after)}, {});
  }

  void add_start() {
    for (const graph::Variable& variable : graph_.variables) {
      graph::Tensor initial = graph_.tensors[variable.before];
      initial.data = variable.initial;
      add_operator(Opcode::assign_variable, {add_handle(variable), add_tensor(initial)}, {});
    }
  }

  int add_handle(const graph::Variable& variable) {
    const int handle = add_tensor({.name = variable.name, .type = graph::Type::resource});
    // Not the object API, which would leave out the empty container that TFLM compares.
    const auto options = tflite::CreateVarHandleDirect(builder_, "", variable.name.c_str());
    add_operator(Opcode::var_handle, {}, {handle}, tflite::Options::VarHandle, options.Union());
    return handle;
  }

  void add_last_axis_weights(int tensor) {
    if (written_[tensor] == graph::absent) written_[tensor] = add_tensor(graph_.tensors[tensor], 3);
  }

  int index_of(int tensor) {
    if (tensor == graph::absent) return tensor;
    if (written_[tensor] == graph::absent) written_[tensor] = add_tensor(graph_.tensors[tensor]);
    return written_[tensor];
  }

  int add_tensor(const graph::Tensor& tensor, int channel_axis = 0) {
    Offset<tflite::Quantization> quantization;
    if (!tensor.scales.empty()) {
      const std::vector<int64_t> zero_points(tensor.zero_points.begin(), tensor.zero_points.end());
      quantization =
          tflite::CreateQuantizationDirect(builder_, &tensor.scales, &zero_points, 0, channel_axis);
    }
    tensors_.push_back(tflite::CreateTensorDirect(builder_, &tensor.shape, static_cast<int8_t>(tensor.type),
                                                  buffer_of(tensor.data), tensor.name.c_str(), quantization,
                                                  tensor.is_state));
    return static_cast<int>(tensors_.size()) - 1;
  }

  uint32_t buffer_of(const Bytes& data) {
    constexpr size_t alignment = 16;
    if (data.empty()) return 0;
    const auto [found, is_new] = buffer_indices_.emplace(data, buffers_.size());
    if (is_new) {
      builder_.ForceVectorAlignment(data.size(), 1, alignment);
      buffers_.push_back(tflite::CreateBufferDirect(builder_, &data));
    }
    return found->second;
  }

  void add_operator(Opcode opcode, const std::vector<int>& inputs, const std::vector<int>& outputs,
                    const tflite::OptionsUnion& options = {}) {
    add_operator(opcode, inputs, outputs, options.type, options.Pack(builder_));
  }

  void add_operator(Opcode opcode, const std::vector<int>& inputs, const std::vector<int>& outputs,
                    tflite::Options kind, Offset<void> options) {
    const auto [found, is_new] = code_indices_.emplace(opcode, codes_.size());
    if (is_new) {
      const auto code = static_cast<int>(opcode);
      const int version = opcode == Opcode::broadcast_to ? 2 : 1;  // the first that LiteRT knows
      codes_.push_back(tflite::CreateOperatorCode(builder_, static_cast<int8_t>(std::min(code, INT8_MAX)), 0,
                                                  version, code));
    }
    operators_.push_back(
        tflite::CreateOperatorDirect(builder_, found->second, &inputs, &outputs, kind, options));
  }

  Offset<tflite::Subgraph> finish_subgraph(const std::vector<int>& inputs, const std::vector<int>& outputs) {
    const auto subgraph = tflite::CreateSubgraphDirect(builder_, &tensors_, &inputs, &outputs, &operators_);
    tensors_.clear();
    operators_.clear();
    return subgraph;
  }

  const Graph& graph_;
  std::vector<int> written_;  // each tensor's index in the file
  flatbuffers::FlatBufferBuilder builder_;
  std::vector<Offset<tflite::Buffer>> buffers_;
  std::map<Bytes, uint32_t> buffer_indices_;
  std::vector<Offset<tflite::OperatorCode>> codes_;
  std::map<Opcode, uint32_t> code_indices_;
  // Of the subgraph at hand.
  std::vector<Offset<tflite::Tensor>> tensors_;
  std::vector<Offset<tflite::Operator>> operators_;
};

}  // namespace

Bytes write_tflite(const Graph& graph) { return FileWriter(graph).write(); }

}  // namespace nnc64::quantize

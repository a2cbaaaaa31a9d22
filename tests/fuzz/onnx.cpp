// Damage to ONNX models, and what must hold for those that are still read.

#include "compiler/onnx/onnx.h"

#include <onnx/onnx_pb.h>

#include <algorithm>
#include <stdexcept>

#include "compiler/real/interpreter.h"
#include "compiler/support/error.h"
#include "tests/fuzz/fuzzing.h"

namespace nnc64::testing {
namespace {

constexpr std::string_view node_types =
    "Add Sub Mul Div Max Min Pow Clip Where Cast PRelu Gelu Reshape Flatten Squeeze Unsqueeze Transpose "
    "Concat "
    "Split Slice Gather GatherND Expand Tile Pad DepthToSpace SpaceToDepth MatMul Gemm BatchNormalization "
    "LayerNormalization InstanceNormalization GroupNormalization LpNormalization ReduceMean ReduceMax "
    "ReduceProd "
    "Softmax Conv ConvTranspose MaxPool AveragePool GlobalAveragePool Resize LSTM GRU RNN Shape Range Trilu "
    "ConstantOfShape Scaler Normalizer ArrayFeatureExtractor FeatureVectorizer LinearClassifier If ";
constexpr std::string_view attribute_names =
    "axis axes perm pads strides dilations group kernel_shape ceil_mode count_include_pad keepdims transA "
    "transB "
    "blocksize num_groups layout output_padding output_shape split starts ends scales coefficients to ";

class OnnxMutator {
 public:
  OnnxMutator(::onnx::GraphProto& graph, std::mt19937& random) : graph_(graph), random_(random) {}

  void change_one_field() {
    ::onnx::NodeProto& node = pick(*graph_.mutable_node());
    switch (below(8)) {
      case 0: return node.set_op_type(word_of(node_types));
      case 1: return node.add_input(some_name());
      case 2: return node.input().empty() ? void() : node.set_input(below(node.input_size()), some_name());
      case 3: return change_input_shape();
      case 4:
      case 5: return graph_.initializer().empty() ? void() : change(pick(*graph_.mutable_initializer()));
      default:
        if (node.attribute().empty() || below(3) == 0)
          node.add_attribute()->set_name(word_of(attribute_names));
        return change(pick(*node.mutable_attribute()));
    }
  }

 private:
  int below(int end) { return static_cast<int>(random_() % end); }

  template <typename List>
  auto pick(List& list) -> decltype(list[0]) {
    return list[below(list.size())];
  }

  int64_t number() {
    constexpr int64_t edges[] = {17, 1 << 23, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    return below(8) == 0 ? edges[below(std::size(edges))] : below(8) - 2;
  }

  std::string word_of(std::string_view words) {
    const size_t start = words.rfind(' ', below(static_cast<int>(words.size()) - 1)) + 1;
    return std::string(words.substr(start, words.find(' ', start) - start));
  }

  std::string some_name() {
    const ::onnx::NodeProto& node = pick(*graph_.mutable_node());
    return node.input().empty() ? "" : node.input(below(node.input_size()));
  }

  void change_input_shape() {
    if (graph_.input().empty()) return;
    auto& shape = *pick(*graph_.mutable_input()).mutable_type()->mutable_tensor_type()->mutable_shape();
    (shape.dim().empty() || below(4) == 0 ? *shape.add_dim() : pick(*shape.mutable_dim()))
        .set_dim_value(number());
  }

  void change(::onnx::TensorProto& tensor) {
    std::string& raw = *tensor.mutable_raw_data();
    if (tensor.data_type() == ::onnx::TensorProto::INT64 && raw.size() >= 8 && below(4) > 0) {
      const int64_t value = number();
      raw.replace(8 * below(static_cast<int>(raw.size()) / 8), 8, reinterpret_cast<const char*>(&value), 8);
    } else if (tensor.dims().empty() || below(3) == 0) {
      tensor.add_dims(1);
    } else if (below(4) == 0) {
      pick(*tensor.mutable_dims()) = 0;
      raw.clear();
    } else {
      std::swap(pick(*tensor.mutable_dims()), pick(*tensor.mutable_dims()));
    }
  }

  void change(::onnx::AttributeProto& attribute) {
    if (attribute.has_t()) return change(*attribute.mutable_t());
    if (attribute.has_i()) return attribute.set_i(number());
    if (attribute.ints().empty() || below(4) == 0) attribute.add_ints(1);
    pick(*attribute.mutable_ints()) = number();
  }

  ::onnx::GraphProto& graph_;
  std::mt19937& random_;
};

}  // namespace

Bytes mutate_onnx(ByteView file, std::mt19937& random) {
  const google::protobuf::LogSilencer silencer;
  ::onnx::ModelProto model;
  if (!model.ParseFromArray(file.data(), static_cast<int>(file.size())) || model.graph().node().empty())
    return {};
  OnnxMutator(*model.mutable_graph(), random).change_one_field();
  const std::string changed = model.SerializeAsString();
  return {changed.begin(), changed.end()};
}

bool exercise_onnx(ByteView file) {
  static const TemporaryFolder empty;
  graph::Graph graph;
  try {
    graph = onnx::load(file, empty.path());
  } catch (const Error&) {
    return false;
  }
  if (!is_quick_to_run(graph)) return true;
  real::Sample inputs;
  for (const graph::Port& port : graph.inputs)
    inputs.emplace_back(graph.tensors[port.tensor].elements(), 1.0F);
  const real::Sample outputs = real::Runner(graph).run(inputs);
  if (std::ssize(outputs.at(0)) != graph.tensors[graph.outputs[0].tensor].elements()) {
    throw std::logic_error("an output doesn't have its stated shape");
  }
  return true;
}

}  // namespace nnc64::testing

// The reader and the float interpreter against ONNX's own test data, which Debian has in libonnx-testdata.

#include <gtest/gtest.h>
#include <onnx/onnx_pb.h>

#include <cmath>
#include <cstring>
#include <regex>

#include "compiler/onnx/onnx.h"
#include "compiler/real/interpreter.h"
#include "compiler/support/error.h"

namespace nnc64::onnx {
namespace {

const Path test_data = "/usr/share/libonnx-testdata/data";

template <typename Message>
Message parsed(const Path& path) {
  Message message;
  EXPECT_TRUE(message.ParseFromString(read_text(path))) << path;
  return message;
}

template <typename Number>
real::Values raw_values(const std::string& raw) {
  std::vector<Number> numbers(raw.size() / sizeof(Number));
  std::memcpy(numbers.data(), raw.data(), raw.size());
  return {numbers.begin(), numbers.end()};
}

// Empty for other types.
real::Values values_in(const ::onnx::TensorProto& tensor) {
  if (tensor.data_type() == ::onnx::TensorProto::FLOAT) return raw_values<float>(tensor.raw_data());
  if (tensor.data_type() == ::onnx::TensorProto::INT64) return raw_values<int64_t>(tensor.raw_data());
  return {};
}

// Runs a case with all inputs after the first `live` as constants. False if the reader refuses it.
bool passes(const Path& folder, int live) {
  auto model = parsed<::onnx::ModelProto>(folder / "model.onnx");
  const auto data = [&](std::string_view kind, int index) {
    return folder / "test_data_set_0" / fmt::format("{}_{}.pb", kind, index);
  };
  // Its other outputs, the mean and the spread, are for training.
  if (model.graph().node(0).op_type() == "LayerNormalization") {
    model.mutable_graph()->mutable_output()->DeleteSubrange(1, 2);
  }
  real::Sample inputs;
  for (int index = 0; exists(data("input", index)); ++index) {
    if (!model.graph().input(index).type().has_tensor_type()) return false;
    auto tensor = parsed<::onnx::TensorProto>(data("input", index));
    tensor.set_name(model.graph().input(index).name());
    if (index >= live) *model.mutable_graph()->add_initializer() = tensor;
    if (index < live && inputs.emplace_back(values_in(tensor)).empty()) return false;
  }
  if (std::ssize(inputs) < live) return false;
  graph::Graph graph;
  try {
    const std::string file = model.SerializeAsString();
    graph = load(Bytes(file.begin(), file.end()), folder);
  } catch (const Error&) {
    return false;
  }
  const real::Sample outputs = real::Runner(graph).run(inputs);
  for (int index = 0; index < model.graph().output_size(); ++index) {
    const auto port =
        std::ranges::find(graph.outputs, model.graph().output(index).name(), &graph::Port::name);
    if (port == graph.outputs.end()) continue;
    const auto expected = parsed<::onnx::TensorProto>(data("output", index));
    const real::Values wanted = values_in(expected);
    const real::Values& found = outputs[port - graph.outputs.begin()];
    if (wanted.empty()) return false;
    const graph::Shape shape(expected.dims().begin(), expected.dims().end());
    EXPECT_EQ(graph.tensors[port->tensor].shape, shape.empty() ? graph::Shape{1} : shape) << folder;
    // The first two are approximations, TFLM's bilinear positions are in 1024ths, and floats have 24 bits.
    const bool is_near = std::regex_search(folder.filename().string(),
                                           std::regex("[Ss]oftplus|erf|resize.*linear|large_number"));
    for (size_t at = 0; at < std::min(wanted.size(), found.size()); ++at) {
      if (std::abs(found[at] - wanted[at]) <= (is_near ? 5e-3 : 1e-4) * std::max(1.0F, std::abs(wanted[at])))
        continue;
      ADD_FAILURE() << folder << " with " << live << ": element " << at << " is " << found[at] << ", not "
                    << wanted[at];
      break;
    }
  }
  return true;
}

TEST(Conformance, EveryCaseIsRightOrRefused) {
  if (!exists(test_data)) GTEST_SKIP() << "libonnx-testdata is not installed";
  // No quantized tensor holds a NaN, and no index counts from the end.
  const std::regex left_out("isnan|operator_sqrt|negative_indices");
  const std::regex needed(
      "test_(conv_|basic_conv|Conv[12]d|ConvTranspose|gemm|matmul_|Linear|Embedding|BatchNorm|layer_norm|"
      "instancenorm|"
      "global|averagepool_[12]d|softmax|logsoftmax|reduce_mean|concat|transpose|flatten|gru|lstm|simple_rnn|"
      "PReLU).*");
  const std::regex unneeded("expanded|peepholes|integer");
  int passed = 0;
  for (const char* kind : {"node", "pytorch-converted", "pytorch-operator", "simple"}) {
    for (const auto& entry : std::filesystem::directory_iterator(test_data / kind)) {
      const std::string name = entry.path().filename();
      if (std::regex_search(name, left_out)) continue;
      const bool with_one = passes(entry.path(), 1);
      const bool with_two = passes(entry.path(), 2);
      passed += with_one || with_two ? 1 : 0;
      EXPECT_TRUE(with_one || !std::regex_match(name, needed) || std::regex_search(name, unneeded)) << name;
    }
  }
  RecordProperty("passed", passed);
  EXPECT_GE(passed, 430);
}

}  // namespace
}  // namespace nnc64::onnx

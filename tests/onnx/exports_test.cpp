// What PyTorch and skl2onnx really write, against their own outputs.

#include <gmock/gmock.h>

#include <cmath>

#include "compiler/quantize/comparison.h"
#include "compiler/quantize/quantize.h"
#include "compiler/real/interpreter.h"
#include "compiler/reference/reference.h"
#include "tests/onnx/text_models.h"
#include "tests/support/cases.h"
#include "tools/samples/samples.h"

namespace nnc64::onnx {
namespace {

using ::testing::ElementsAre;

Path exports() { return testing::source_folder() / "tests/onnx/exports"; }

std::vector<Path> models_in(const Path& folder) {
  std::vector<Path> paths;
  for (const auto& entry : std::filesystem::recursive_directory_iterator(folder)) {
    if (entry.path().extension() == ".onnx") paths.push_back(entry.path());
  }
  return paths;
}

void expect_outputs(const Path& path, const Path& inputs, const Path& outputs, float tolerance) {
  const quantize::Original model = quantize::load_original(path);
  const std::vector<Bytes> samples = samples::read(inputs, model.inputs);
  const std::vector<Bytes> expected = samples::read(outputs, model.outputs);
  ASSERT_EQ(samples.size(), expected.size()) << path;
  real::Runner runner(model.graph);
  for (size_t at = 0; at < std::min<size_t>(samples.size(), 50); ++at) {
    ASSERT_THAT(runner.run(real::from_bytes(model.inputs, samples[at]))[0],
                ::testing::Pointwise(::testing::FloatNear(tolerance),
                                     real::from_bytes(model.outputs, expected[at])[0]))
        << path;
  }
}

std::string arrays_of(const Path& model) { return (exports() / model.stem().stem()).string() + ".npz"; }

TEST(Exports, GiveTheirFrameworksOutputs) {
  ASSERT_GE(models_in(exports()).size(), 20);
  for (const Path& path : models_in(exports())) {
    // GELU and softplus are approximations, and a layer norm loses its epsilon.
    const bool is_near = path.stem().stem() == "layer_norm";
    expect_outputs(path, arrays_of(path) + ":x", arrays_of(path) + ":y", is_near ? 1e-3F : 1e-4F);
  }
}

TEST(Exports, OfTheSharedCorpusGiveOnnxRuntimesOutputs) {
  const Path folder = testing::shared_corpus() / "float";
  if (!exists(folder)) GTEST_SKIP() << "there is no shared corpus";
  for (const Path& path : models_in(folder)) {
    const Path home = folder / *path.lexically_relative(folder).begin();
    expect_outputs(path, home / "test_x.npy", home / "float_out.npy", 1e-3F);
  }
}

TEST(Exports, QuantizeToNearlyTheSameOutputs) {
  for (const Path& path : models_in(exports())) {
    const quantize::Original model = quantize::load_original(path);
    const std::vector<Bytes> bytes = samples::read(arrays_of(path) + ":x", model.inputs);
    const quantize::Samples samples{model.inputs, bytes};
    const graph::Graph integers = quantize::quantize(model, samples).graph;
    EXPECT_EQ(input_edges(integers)[0].shape, model.inputs[0].shape) << path;
    EXPECT_FALSE(integers.has_state()) << path;
    EXPECT_LT(quantize::compare(model, integers, samples, {}).error, 0.1) << path;
  }
}

// Less RESHAPE, which costs nothing.
std::vector<std::string> operators_of(const std::string& name) {
  std::vector<std::string> names;
  for (const graph::Operator& op : quantize::load_original(exports() / (name + ".onnx")).graph.operators) {
    const bool is_fused = op.options.activation != graph::Activation::none;
    if (op.opcode != graph::Opcode::reshape) names.push_back(name_of(op) + (is_fused ? "+" : ""));
  }
  return names;
}

TEST(Exports, KeepNoOperatorThatALayerCanAbsorb) {
  for (const std::string exporter : {".dynamo", ".legacy"}) {
    EXPECT_THAT(operators_of("cnn" + exporter),
                ElementsAre("TRANSPOSE", "CONV_2D+", "MAX_POOL_2D", "FULLY_CONNECTED+", "FULLY_CONNECTED",
                            "LOG_SOFTMAX"));
    for (const std::string name : {"branches", "residual", "lstm", "gru"}) {
      EXPECT_THAT(operators_of(name + exporter), ::testing::Each(::testing::Ne("TRANSPOSE"))) << name;
    }
  }
  EXPECT_THAT(operators_of("mlp.skl2onnx"), ElementsAre("FULLY_CONNECTED+", "FULLY_CONNECTED", "LOGISTIC"));
  EXPECT_THAT(operators_of("columns.skl2onnx"), ElementsAre("FULLY_CONNECTED", "SOFTMAX"));
}

TEST(Exports, GiveTheStepsOfARecurrentLayerEqualWeightsAndScales) {
  for (const char* name : {"lstm.dynamo.onnx", "lstm.legacy.onnx"}) {
    const quantize::Original model = quantize::load_original(exports() / name);
    const std::vector<Bytes> bytes = samples::read(arrays_of(name) + ":x", model.inputs);
    const graph::Graph integers = quantize::quantize(model, {model.inputs, bytes}).graph;
    std::map<std::tuple<int, float, float>, int> uses;
    for (const graph::Operator& op : integers.operators) {
      if (op.opcode != graph::Opcode::fully_connected) continue;
      ++uses[{op.inputs[1], integers.input(op).scale(), integers.output(op).scale()}];
    }
    // Of six steps, the first has no state to read, and the second reads what that one left.
    EXPECT_THAT(uses, ::testing::Contains(::testing::Pair(::testing::_, ::testing::Ge(4)))) << name;
  }
}

TEST(LongLstm, KeepsItsPrecisionThoughItsCellCountsFar) {
  // With all gates open, the cell adds up the tanh of 100 inputs.
  const Bytes file = model_of(
      "initializer {name: 'w' data_type: 1 dims: [1, 4, 1] float_data: [0, 0, 0, 1]} "
      "initializer {name: 'r' data_type: 1 dims: [1, 4, 1] float_data: [0.1, 0.1, 0.1, 0.1]} "
      "initializer {name: 'b' data_type: 1 dims: [1, 8] float_data: [9, 9, 9, 0, 0, 0, 0, 0]} " +
          node("LSTM", "'x', 'w', 'r', 'b'", "y"),
      "dim {dim_value: 100} dim {dim_value: 1} dim {dim_value: 1}");
  const quantize::Original model = quantize::load_original("long.onnx", file);
  real::Values ramp;
  for (int step = 0; step < 100; ++step) ramp.push_back(step < 5 ? 0.2F : 3);
  const std::vector<Bytes> bytes{real::to_bytes(model.inputs, {ramp}),
                                 real::to_bytes(model.inputs, {real::Values(100, -3)})};
  const graph::Graph integers = quantize::quantize(model, {model.inputs, bytes}).graph;
  const real::Values found =
      real::from_bytes(output_edges(integers), reference::Runner(integers).run(bytes[0]))[0];
  EXPECT_THAT(found,
              ::testing::Pointwise(::testing::FloatNear(0.08F), real::Runner(model.graph).run({ramp})[0]));
}

}  // namespace
}  // namespace nnc64::onnx

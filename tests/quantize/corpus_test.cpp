// The float interpreter, the writer and the quantizer, against answers that other programs gave.

#include <gtest/gtest.h>

#include <set>

#include "compiler/import/import.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/tflite_writer.h"
#include "compiler/real/interpreter.h"
#include "compiler/reference/reference.h"
#include "tests/quantize/models.h"
#include "tests/support/cases.h"
#include "tools/samples/samples.h"

namespace nnc64::testing {
namespace {

std::vector<Path> small_cases() {
  std::vector<Path> folders = case_folders();
  std::erase_if(folders, [](const Path& folder) {
    return !std::set<Path>{"ops", "keras", "exports"}.contains(folder.parent_path().filename());
  });
  return folders;
}

std::vector<Path> float_models() {
  std::vector<Path> models;
  const bool has_all = exists(shared_corpus() / "float");
  for (const auto& entry : std::filesystem::recursive_directory_iterator(
           (has_all ? shared_corpus() : source_folder() / "tests/corpus") / "float")) {
    const bool is_model = entry.path().extension() == ".onnx" || entry.path().extension() == ".tflite";
    if (is_model && exists(entry.path().parent_path() / "float_out.npy")) models.push_back(entry.path());
  }
  return models;
}

TEST(Writer, WritesFilesThatStillGiveTflmsBytes) {
  const std::vector<Path> folders = small_cases();
  ASSERT_GT(folders.size(), 130);
  for (const Path& folder : folders) {
    const graph::Graph before = import::load(folder / "model.tflite").graph;
    const import::Model after = import::examine(quantize::write_tflite(before));
    if (!after.blockers.empty()) {
      ADD_FAILURE() << folder << to_string(after.blockers, "\n");
      continue;
    }
    EXPECT_EQ(after.graph.inputs[0].name, before.inputs[0].name) << folder;
    reference::Runner runner(after.graph);
    const std::vector<Bytes> inputs = split_samples(folder / "inputs.bin", input_edges(before));
    const std::vector<Bytes> expected = split_samples(folder / "expected.bin", output_edges(before));
    for (size_t i = 0; i < std::min<size_t>(inputs.size(), 4); ++i)
      EXPECT_EQ(runner.run(inputs[i]), expected[i]) << folder;
  }
}

// SVDF has no float form here.
std::vector<Path> cases_in_floats() {
  std::vector<Path> folders = small_cases();
  std::erase_if(folders, [](const Path& folder) { return folder.filename().string().starts_with("svdf"); });
  return folders;
}

// The worst miss of an operator in floats, as a share of its output's range, if it gets the int8 model's
// inputs.
float worst_miss(const quantize::Original& original, const graph::Graph& integers, ByteView sample) {
  real::Runner floats(original.graph);
  reference::Runner exact(integers);
  floats.run(real::from_bytes(original.inputs, sample));
  exact.run(sample);
  float worst = 0;
  for (size_t at = 0; at < original.graph.operators.size(); ++at) {
    const graph::Operator& op = original.graph.operators[at];
    if (op.opcode != graph::Opcode::unidirectional_sequence_lstm)
      floats.run_operator(at);  // it would step twice
    for (const int output : op.outputs) {
      graph::Tensor tensor = integers.tensors[output];
      tensor.data = exact.tensor(output);
      if (tensor.type == graph::Type::float32) continue;
      const real::Values expected = real::values_of(tensor);
      const quantize::Range range =
          original.ranges[output].is_empty() ? quantize::Range{-1e3F, 1e3F} : original.ranges[output];
      for (size_t i = 0; i < expected.size(); ++i) {
        const float miss =
            std::abs(std::clamp(floats.tensor(output)[i], range.low, range.high) - expected[i]);
        worst = std::max(worst, miss / (tensor.scales.empty() ? 1 : range.width()));
      }
      floats.tensor(output) = expected;
    }
  }
  return worst;
}

TEST(FloatInterpreter, GivesTflmsAnswerToEveryOperatorButForRounding) {
  for (const Path& folder : cases_in_floats()) {
    // TFLM's answer to the first is numerically wrong, and the second's hidden state saturates between steps.
    if (folder.filename() == "relu6_keras_alone" || folder.filename() == "bidirectional_lstm") continue;
    const quantize::Original original = quantize::load_original(folder / "model.tflite");
    const Bytes sample = split_samples(folder / "inputs.bin", original.inputs)[0];
    EXPECT_LT(worst_miss(original, import::load(folder / "model.tflite").graph, sample), 0.02) << folder;
  }
}

TEST(Quantizer, KeepsTheMeaningOfEveryOperator) {
  for (const Path& folder : cases_in_floats()) {
    const quantize::Original original = quantize::load_original(folder / "model.tflite");
    std::vector<Bytes> inputs = split_samples(folder / "inputs.bin", original.inputs);
    inputs.resize(std::min<size_t>(inputs.size(), 16));
    const quantize::Samples samples{original.inputs, inputs};
    EXPECT_LT(compare(original, quantize::quantize(original, samples).graph, samples, {}).error, 0.1)
        << folder;
  }
}

TEST(FloatModels, GiveTheAnswersOfTheirOwnRuntimes) {
  ASSERT_GE(float_models().size(), 2);
  for (const Path& path : float_models()) {
    const real::Model model = quantize::load_original(path);
    const std::vector<Bytes> inputs = samples::read(path.parent_path() / "test_x.npy", model.inputs);
    const std::vector<Bytes> outputs =
        samples::read(path.parent_path() / "float_out.npy", {model.outputs[0]});
    real::Runner runner(model.graph);
    float worst = 0;
    for (size_t i = 0; i < 50; ++i) {
      const real::Values found = runner.run(real::from_bytes(model.inputs, inputs[i]))[0];
      const real::Values expected = real::from_bytes({model.outputs[0]}, outputs[i])[0];
      for (size_t at = 0; at < found.size(); ++at)
        worst = std::max(worst, std::abs(found[at] - expected[at]));
    }
    EXPECT_LT(worst, 1e-3) << path;
  }
}

TEST(FloatModels, KeepTheirAccuracyAndGiveTheSameBytesEachTime) {
  for (const Path& path : float_models()) {
    if (path.stem() != "model") continue;
    const Path folder = path.parent_path();
    const quantize::Original original = quantize::load_original(path);
    const std::vector<Bytes> calibration = samples::read(folder / "calibration.npy", original.inputs);
    const quantize::Quantized quantized = quantize::quantize(original, {original.inputs, calibration});
    EXPECT_EQ(quantized.file, quantize::quantize(original, {original.inputs, calibration}).file);
    const samples::Labelled test = samples::read_labelled({folder / "test_x.npy"}, folder / "test_y.npy",
                                                          original.inputs, original.outputs);
    const quantize::Comparison comparison =
        compare(original, quantized.graph, {original.inputs, test.samples}, test.labels.classes);
    EXPECT_LE(comparison.original_accuracy.value_or(1) - comparison.accuracy.value_or(0), 0.008) << path;
    EXPECT_EQ(disagreement_warning(comparison), std::nullopt) << path;
  }
}

}  // namespace
}  // namespace nnc64::testing

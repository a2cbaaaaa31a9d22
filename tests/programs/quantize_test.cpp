// Quantizing from the command line.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "compiler/quantize/original.h"
#include "tests/programs/command.h"
#include "tests/support/vice.h"
#include "tools/samples/samples.h"

namespace nnc64 {
namespace {

using ::testing::AllOf;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::Not;

class Quantizing : public ::testing::Test {
 protected:
  ProcessResult run(const std::vector<std::string>& arguments, int status = 0) {
    ProcessResult result = testing::run_nnc64(arguments, folder.path());
    EXPECT_EQ(result.status, status) << ::testing::PrintToString(arguments) << "\n" << result.errors;
    return result;
  }

  nlohmann::json run_json(std::vector<std::string> arguments) {
    arguments.emplace_back("--json");
    return nlohmann::json::parse(run(arguments).output);
  }

  TemporaryFolder folder;
  const Path corpus = testing::source_folder() / "tests/corpus";
  const Path wine = corpus / "float/sklearn_wine";
  const Path digits = corpus / "float/keras_dscnn";
};

TEST_F(Quantizing, RefusesAFloatModelWithAdviceThatWorks) {
  for (const auto& [name, cause, values] : {std::tuple{"float32", "float32", 8},
                                            {"float16", "float16", 64},
                                            {"dynamic_range", "dynamic-range", 64}}) {
    const Path model = corpus / "refused" / (std::string(name) + ".tflite");
    const std::string refusal = run({"build", model, "-o", "out.prg"}, 1).errors;
    EXPECT_THAT(refusal, AllOf(HasSubstr(cause), HasSubstr("needs samples"), HasSubstr("--calibrate FILE")));
    EXPECT_EQ(std::ranges::count(refusal, '\n'), 2);
    std::string rows;
    for (int i = 0; i < 5 * values; ++i)
      rows += fmt::format("{}{}", i * 37 % 11 - 5, (i + 1) % values == 0 ? '\n' : ',');
    write_text(folder / "samples.csv", rows);
    EXPECT_THAT(run({"verify", model, "--calibrate", "samples.csv"}).output, HasSubstr("exact"));
  }
  const Path legacy = corpus / "refused/legacy_uint8.tflite";
  EXPECT_THAT(run({"build", legacy, "-o", "out.prg"}, 1).errors,
              AllOf(HasSubstr("uint8"), HasSubstr("nnc64 quantize")));
  run({"quantize", legacy, "-o", "int8.tflite"});
  run({"verify", "int8.tflite"});
}

TEST_F(Quantizing, GivesEveryCommandTheModelThatQuantizeWrites) {
  const std::string model = wine / "model.onnx";
  const std::string samples = wine / "calibration.npy";
  const nlohmann::json report = run_json({"quantize", model, "--calibrate", samples, "-o", "wine.tflite"});
  EXPECT_EQ(report["agreement"], 1);
  EXPECT_EQ(
      run({"run", model, "--calibrate", samples, "--input", wine / "test_x.npy", "--engine", "host"}).output,
      run({"run", "wine.tflite", "--input", wine / "test_x.npy", "--engine", "host"}).output);
  EXPECT_THAT(run({"inspect", model, "--calibrate", samples}).output, Not(HasSubstr("blocker")));

  run({"emit", model, "--calibrate", samples, "-o", "library"});
  EXPECT_THAT(read_text(folder / "library/net.h"),
              AllOf(HasSubstr("NET_INPUT0_SCALES {"), Not(HasSubstr("NET_INPUT0_SCALE ")),
                    HasSubstr("NET_OUTPUT0_SCALE ")));

  run({"quantize", "wine.tflite", "-o", "again.tflite"});
  EXPECT_EQ(read_file(folder / "again.tflite"), read_file(folder / "wine.tflite"));
}

TEST_F(Quantizing, PromptsForRawFeaturesThatEachHaveTheirOwnScale) {
  run({"build", wine / "model.onnx", "--calibrate", wine / "calibration.npy", "-o", "wine.prg"});
  const real::Model model = quantize::load_original(wine / "model.onnx");
  const samples::Labelled test =
      samples::read_labelled({wine / "test_x.npy"}, wine / "test_y.npy", model.inputs, model.outputs);
  for (size_t wanted = 0; wanted < 3; ++wanted) {
    std::string keys;
    const size_t sample = std::ranges::find(test.labels.classes, wanted) - test.labels.classes.begin();
    for (const double value : samples::real_values(model.inputs, test.samples[sample]))
      keys += fmt::format("{:g}\\n", value);
    // Alcohol runs from 11 to 15, and malic acid from 0.7 to 6.
    EXPECT_THAT(run({"run", "wine.prg", "--keys", keys + "2\\n99\\n"}).output,
                AllOf(ContainsRegex(fmt::format("Class {} +0.[89]", wanted)),
                      ContainsRegex("2\n Out of range: clamped to 10."),
                      ContainsRegex("99\n Out of range: clamped to 6.")));
  }
}

TEST_F(Quantizing, SpendsAccuracyOnCyclesAndTakesTheOriginalsFiles) {
  const Path original = testing::trained("digits_mlp");
  const nlohmann::json report =
      run_json({"quantize", original / "model.tflite", "--calibrate", digits / "test_x.npy", "--labels",
                digits / "test_y.npy", "--max-loss", "3", "-o", "fast.tflite"});
  EXPECT_LT(report["cycles"], 0.7 * report["original_cycles"].get<double>());
  EXPECT_LE(report["loss_bound"], 0.03);
  EXPECT_EQ(report["fitted_samples"].get<int>() + report["checked_samples"].get<int>(), 500);
  EXPECT_LT(report["layers"][0]["nonzero_weights"], report["layers"][0]["weights"]);
  run({"verify", "fast.tflite", "--input", original / "inputs.bin"});
  EXPECT_GE(run_json({"evaluate", "fast.tflite", "--input", digits / "calibration.npy", "--against",
                      original / "model.tflite"})["agreement"],
            0.93);
}

TEST_F(Quantizing, WritesModelsThatAreExactInVice) {
  NNC64_NEEDS_VICE();
  run({"quantize", wine / "model.onnx", "--calibrate", wine / "calibration.npy", "--max-loss", "1", "-o",
       "wine.tflite"});
  run({"quantize", digits / "model.tflite", "--calibrate", digits / "calibration.npy", "-o",
       "digits.tflite"});
  EXPECT_EQ(run_json({"verify", "wine.tflite", "digits.tflite", "--engine", "vice"})["passed"], 2);
}

TEST_F(Quantizing, RefusesWrongUsage) {
  const std::string model = wine / "model.onnx";
  const std::string samples = wine / "calibration.npy";
  const auto refusal = [&](std::vector<std::string> more, int status) {
    more.insert(more.begin(), {"quantize", model});
    return run(more, status).errors;
  };
  EXPECT_THAT(refusal({"-o", "a.tflite"}, 1), HasSubstr("needs samples"));
  EXPECT_THAT(refusal({"-o", "a.tflite", "--max-loss", "1"}, 2), HasSubstr("--calibrate"));
  EXPECT_THAT(refusal({"-o", "a.prg", "--calibrate", samples}, 2), HasSubstr(".tflite"));
  for (const char* points : {"-1", "101", "nan", "1,5", ""})
    EXPECT_THAT(refusal({"-o", "a.tflite", "--calibrate", samples, "--max-loss", points}, 2),
                HasSubstr("--max-loss"));
  EXPECT_THAT(refusal({"-o", "a.tflite", "--calibrate", digits / "calibration.npy"}, 1),
              HasSubstr("calibration.npy"));
  EXPECT_FALSE(exists(folder / "a.tflite"));
}

}  // namespace
}  // namespace nnc64

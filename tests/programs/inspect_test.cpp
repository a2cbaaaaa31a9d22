#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/programs/command.h"

namespace nnc64::testing {
namespace {

using Json = nlohmann::json;
using ::testing::AllOf;
using ::testing::HasSubstr;

std::string inspect(const Path& model, std::vector<std::string> options = {}) {
  options.insert(options.begin(), {"inspect", model});
  const ProcessResult result = run_nnc64(options);
  EXPECT_EQ(result.status, 0) << result.errors;
  return result.output;
}

Path operator_model(const std::string& name) {
  return source_folder() / "tests/corpus/ops" / name / "model.tflite";
}

TEST(Inspect, ShowsTensorsOptionsAndFitAsText) {
  EXPECT_THAT(inspect(trained("digits_cnn") / "model.tflite"),
              AllOf(HasSubstr("op 0 CONV_2D"), HasSubstr("[8, 3, 3, 1]"), HasSubstr("zero point -128"),
                    HasSubstr("filter 3x3, stride 1x1, dilation 1x1, padding SAME, activation RELU"),
                    HasSubstr("4,608"), HasSubstr("memory map"), HasSubstr("fits       yes")));
}

TEST(Inspect, CountsTheMacsThatTheCorpusRecords) {
  for (const char* name :
       {"conv_2d_groups", "depthwise_conv_2d_multiplier3", "batch_matmul_attention", "svdf_rank2",
        "transpose_conv_same_stride2", "unidirectional_sequence_lstm_int8"}) {
    const Path model = operator_model(name);
    const Json json = Json::parse(inspect(model, {"--format", "json"}));
    EXPECT_EQ(json["macs"], Json::parse(read_text(model.parent_path() / "case.json"))["macs"]) << name;
    EXPECT_EQ(json["fits"], true) << name;
  }
}

TEST(Inspect, WritesAConfigSectionForEachOperator) {
  EXPECT_EQ(
      inspect(operator_model("conv_2d_groups"), {"--format", "config"}),
      "[0]\n# CONV_2D\ninput: [1, 5, 6, 6]\ninput_type: INT8\nweights: [9, 3, 3, 2]\nweights_type: INT8\n"
      "bias: [9]\nbias_type: INT32\noutput_counts: 1\noutput0: [1, 3, 4, 9]\noutput0_type: INT8\n"
      "filter_w: 3\nfilter_h: 3\nstride_w: 1\nstride_h: 1\ndilation_w: 1\ndilation_h: 1\n"
      "padding: VALID\nfused_act: NONE\n\n");
  EXPECT_THAT(inspect(operator_model("depthwise_conv_2d_multiplier3"), {"--format", "config"}),
              AllOf(HasSubstr("input_counts: 3\n"), HasSubstr("input2_type: INT32\n"),
                    HasSubstr("depthmultiplier: 3\n")));
}

TEST(Inspect, GivesTheShortfallOfAModelThatDoesNotFit) {
  const Json json =
      Json::parse(inspect(trained("mnist_mlp") / "model.tflite", {"--format", "json", "--max-ram", "9000"}));
  EXPECT_EQ(json["fits"], false);
  EXPECT_GT(json["shortfall_bytes"], 0);
}

TEST(Inspect, DescribesTheModelsThatBuildRefuses) {
  const Path folder = source_folder() / "tests/corpus/refused";
  const TemporaryFolder scratch;
  const Json causes = Json::parse(read_text(folder / "causes.json"));
  for (const auto& entry : causes.items()) {
    const Path model = folder / (entry.key() + ".tflite");
    const auto cause = entry.value().get<std::string>();
    EXPECT_THAT(inspect(model), AllOf(HasSubstr("op 0 "), HasSubstr("blocker: "), HasSubstr(cause)));
    EXPECT_THAT(inspect(model, {"--format", "config"}), HasSubstr("[0]\n"));
    EXPECT_THAT(Json::parse(inspect(model, {"--format", "json"}))["blockers"].dump(), HasSubstr(cause));
    EXPECT_EQ(run_nnc64({"build", model, "-o", scratch / "out.prg"}).status, 1);
  }
  EXPECT_EQ(run_nnc64({"inspect", folder / "causes.json"}).status, 1);
}

}  // namespace
}  // namespace nnc64::testing

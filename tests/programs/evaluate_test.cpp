#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "compiler/import/import.h"
#include "compiler/quantize/tflite_writer.h"
#include "tests/programs/command.h"

namespace nnc64::testing {
namespace {

using ::testing::HasSubstr;

class Evaluate : public ::testing::Test {
 protected:
  static nlohmann::json evaluated(std::vector<std::string> arguments) {
    arguments.insert(arguments.begin(), {"evaluate", "--json"});
    const ProcessResult result = run_nnc64(arguments);
    EXPECT_EQ(result.status, 0) << result.errors;
    return nlohmann::json::parse(result.output);
  }

  std::string saved(const std::string& name, std::string_view text) {
    write_text(folder_ / name, text);
    return folder_ / name;
  }

  static std::string exported(const std::string& name) {
    return source_folder() / "tests/onnx/exports" / name;
  }

  const std::string iris_ = trained("iris") / "model.tflite";
  // The last is a setosa, whatever its label says.
  const std::string flowers_ =
      "a,b,c,d,species\n5.1,3.5,1.4,0.2,setosa\n5.7,2.8,4.1,1.3,versicolor\n6.9,3.1,5.9,2.3,virginica\n"
      "4.9,3.0,1.4,0.2,virginica\n";
  TemporaryFolder folder_;
};

TEST_F(Evaluate, CountsRightAnswersAndCycles) {
  const std::string input = saved("iris.csv", flowers_);
  const nlohmann::json json = evaluated({iris_, "--input", input});
  EXPECT_EQ(json["samples"], 4);
  EXPECT_EQ(json["accuracy"], 0.75);
  EXPECT_EQ(json["confusion"].dump(), "[[1,0,0],[0,1,0],[1,0,1]]");
  EXPECT_EQ(json["classes"][2], "virginica");
  EXPECT_EQ(json["cycles"],
            nlohmann::json::parse(run_nnc64({"run", iris_, "--input", input, "--json"}).output)["cycles"]);

  const std::string text = run_nnc64({"evaluate", iris_, "--input", input, "--engine", "host"}).output;
  EXPECT_THAT(text, HasSubstr("accuracy   75.0% (3 of 4)"));
  EXPECT_THAT(text, HasSubstr(" 2 virginica    1   .   1    50.0%"));
}

TEST_F(Evaluate, AModelThatDoesNotFitGoesWithoutCycles) {
  const nlohmann::json json = evaluated({iris_, "--input", saved("iris.csv", flowers_), "--max-ram", "100"});
  EXPECT_EQ(json["accuracy"], 0.75);
  EXPECT_FALSE(json.contains("cycles"));
}

TEST_F(Evaluate, GivesARegressionsErrorForFloatAndQuantizedModels) {
  const std::string model = exported("ridge.skl2onnx.onnx");
  const std::string data = exported("ridge.npz");
  // Its labels are scikit-learn's own predictions.
  EXPECT_LT(evaluated({model, "--input", data})["error"]["largest"], 1e-4);
  const nlohmann::json json =
      evaluated({model, "--input", data, "--calibrate", data, "--against", model, "--engine", "host"});
  EXPECT_TRUE(json["accuracy"].is_null() && json["agreement"].is_null());
  EXPECT_GT(json["error"]["mean_absolute"], 1e-4);
  EXPECT_GT(json["error"]["r_squared"], 0.999);
  EXPECT_TRUE(json["against"]["parts_at"].is_null());
}

TEST_F(Evaluate, FeedsBackTheStateOfAFloatModel) {
  graph::Graph graph;
  for (const char* name : {"x", "h", "next", "y"})
    graph.tensors.push_back({name, graph::Type::float32, {1, 1}});
  graph.operators = {{graph::Opcode::add, 0, {1, 0}, {2}}, {graph::Opcode::add, 1, {2, 0}, {3}}};
  graph.inputs = {{1, "h"}, {0, "x"}};
  graph.outputs = {{2, "next"}, {3, "y"}};
  const std::string model = folder_ / "sums.tflite";
  write_file(model, quantize::write_tflite(graph));
  // Each answer is the sum so far, and the input again.
  const std::string data = saved("data.csv", "x,target\n1.5,3\n2,5.5\n0.5,4.5\n");
  EXPECT_EQ(evaluated({model, "--state=next=h", "--input", data})["error"]["largest"], 0);
  const nlohmann::json json =
      evaluated({model, "--state=next=h", "--input", data, "--against", model, "--engine=host", "--calibrate",
                 saved("typical.csv", "0,0\n4,2\n1,1\n")});
  EXPECT_LT(json["against"]["output_difference"]["largest"], 0.1);
}

TEST_F(Evaluate, NamesTheFirstLayerWhereTwoModelsPart) {
  const Path original = trained("digits_cnn") / "model.tflite";
  Bytes file = read_file(original);
  const graph::Graph graph = import::load(file).graph;
  const auto dense =
      std::ranges::find(graph.operators, graph::Opcode::fully_connected, &graph::Operator::opcode);
  const Bytes& weights = graph.input(*dense, 1).data;
  std::fill_n(std::search(file.begin(), file.end(), weights.begin(), weights.end()), weights.size() / 2, 0);
  write_file(folder_ / "changed.tflite", file);

  const auto against = [&](const Path& model) {
    return evaluated(
        {model, "--input", trained("digits_cnn") / "inputs.bin", "--against", original, "--engine", "host"});
  };
  EXPECT_EQ(against(original)["agreement"], 1);
  EXPECT_TRUE(against(original)["against"]["parts_at"].is_null());
  const nlohmann::json changed = against(folder_ / "changed.tflite");
  EXPECT_LT(changed["agreement"], 1);
  EXPECT_EQ(changed["against"]["parts_at"]["index"], dense->index);
}

TEST_F(Evaluate, BlamesTheInputOfAModelThatWasCalibratedOnTheWrongRange) {
  const std::string model = exported("layer_norm.dynamo.onnx");
  const nlohmann::json json =
      evaluated({model, "--calibrate", saved("wild.csv", "900,900,900,900,900\n-900,-900,-900,-900,-900\n"),
                 "--input", exported("layer_norm.npz:x"), "--against", model, "--engine", "host"});
  EXPECT_THAT(json["against"]["parts_at"]["layer"].get<std::string>(), HasSubstr("input"));
}

TEST_F(Evaluate, SaysWhatIsMissing) {
  const std::string input = saved("bare.csv", "5.1,3.5,1.4,0.2\n");
  EXPECT_THAT(run_nnc64({"evaluate", iris_, "--input", input}).errors, HasSubstr("add --labels FILE"));
  EXPECT_EQ(
      evaluated({iris_, "--input", input, "--labels", saved("y.txt", "0"), "--engine", "host"})["accuracy"],
      1);
  EXPECT_THAT(run_nnc64({"evaluate", iris_, "--input", input, "--against", own_model("sine")}).errors,
              HasSubstr("its input is shaped [1, 1], but the model's is [1, 4]"));
}

}  // namespace
}  // namespace nnc64::testing

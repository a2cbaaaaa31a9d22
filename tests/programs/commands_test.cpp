// The command line, as a user meets it.

#include <gmock/gmock.h>

#include <nlohmann/json.hpp>

#include "tests/programs/command.h"
#include "tests/support/environment.h"
#include "tools/simulator/harness.h"

namespace nnc64 {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using testing::own_model;
using testing::trained;
using Arguments = std::vector<std::string>;

class Commands : public ::testing::Test {
 protected:
  Commands() { write_text(folder / "out.prg", "old"); }

  ProcessResult run(const Arguments& arguments, int status = 0) {
    ProcessResult result = testing::run_nnc64(arguments, folder.path());
    EXPECT_EQ(result.status, status) << ::testing::PrintToString(arguments) << "\n" << result.errors;
    return result;
  }

  void expect_refusal(const Arguments& arguments, const std::string& cause, int status = 1) {
    const ProcessResult result = run(arguments, status);
    EXPECT_THAT(result.errors, AllOf(HasSubstr("error: "), HasSubstr(cause)));
    EXPECT_EQ(result.output, "");
    EXPECT_EQ(read_text(folder / "out.prg"), "old");
  }

  TemporaryFolder folder;
  const Path iris = trained("iris");
  const std::string model = iris / "model.tflite";
  const std::string inputs = iris / "inputs.bin";
};

TEST_F(Commands, BuildsAHarnessThatADebuggerCanDriveByItsLabels) {
  const Path digits = trained("digits_mlp_logits");
  const ProcessResult result = run({"build", digits / "model.tflite", "-o", "out.prg", "--app", "harness",
                                    "--symbols", "out.lbl", "--keep", "my files"});
  EXPECT_THAT(result.output, AllOf(HasSubstr("toolchain"), HasSubstr("bytes used"), HasSubstr("cycles")));
  EXPECT_THAT(read_text(folder / "my files/nnc64.c"), HasSubstr("nnc64_invoke"));

  const auto labels = testing::read_labels(folder / "out.lbl");
  const auto at = [&](const char* name) { return static_cast<uint16_t>(labels.at(name)); };
  Bytes sample = read_file(digits / "inputs.bin");
  Bytes expected = read_file(digits / "expected.bin");
  sample.resize(64);
  expected.resize(10);
  const simulator::Harness harness{.media = {.program = read_file(folder / "out.prg")},
                                   .ready = at("nnc64_ready"),
                                   .done = at("nnc64_done"),
                                   .inputs = {{at("nnc64_input0"), 64}},
                                   .outputs = {{at("nnc64_output0"), 10}}};
  EXPECT_EQ(run_harness(harness, {sample})[0].output, expected);
}

TEST_F(Commands, KeepsTheKernelsThatTheToolchainNeverSees) {
  run({"build", own_model("sine"), "-o", "out.prg", "--memory", "reu", "--app", "harness", "--keep", "kept"});
  EXPECT_THAT(read_text(folder / "kept/fixed-kernels.s"), HasSubstr("step1_fully_connected:"));
}

TEST_F(Commands, BuildsTheSameBytesEachTimeOnEveryMedium) {
  for (const auto& [file, memory] :
       {std::pair{"a.prg", "reu"}, {"a.d64", "ram"}, {"a.d81", "reu"}, {"a.crt", "ram"}}) {
    const Arguments arguments{"build", own_model("sine"), "-o", file, "--memory", memory, "--app", "harness"};
    run(arguments);
    const Bytes first = read_file(folder / file);
    run(arguments);
    EXPECT_EQ(read_file(folder / file), first);
  }
  EXPECT_EQ(file_size(folder / "a.reu"), 128 * 1024);
}

TEST_F(Commands, RunWritesTflmsAnswers) {
  for (const char* engine : {"sim", "host"}) {
    const std::string output = engine + std::string(".bin");
    EXPECT_EQ(run({"run", model, "--input", inputs, "--output", output, "--engine", engine}).output, "");
    EXPECT_EQ(read_file(folder / output), read_file(iris / "expected.bin"));
  }
}

TEST_F(Commands, RunPrintsClassesAndProfiles) {
  write_text(folder / "flower.csv", "5.1,3.5,1.4,0.2\n");
  write_text(folder / "names.txt", "setosa\nversicolor\nvirginica\n");
  Arguments arguments{"run", model, "--input", "flower.csv", "--classes", "names.txt", "--profile"};
  EXPECT_THAT(run(arguments).output,
              AllOf(HasSubstr("setosa"), HasSubstr("FULLY_CONNECTED"), HasSubstr("█")));
  arguments.emplace_back("--json");
  const auto json = nlohmann::json::parse(run(arguments).output);
  double cycles = 0;
  for (const auto& layer : json.at("profile")) cycles += layer.at("cycles").get<double>();
  EXPECT_DOUBLE_EQ(cycles, json.at("cycles").get<double>());
  EXPECT_EQ(json.at("classes").at(0), "setosa");
  EXPECT_EQ(json.at("outputs").at(0).size(), 3);
}

TEST_F(Commands, VerifyTakesModelsAndFoldersAndGoesOnAfterAFailure) {
  EXPECT_THAT(run({"verify", model, iris}).output,
              AllOf(HasSubstr("8 samples exact"), HasSubstr("2 of 2 passed")));

  copy(iris, folder / "altered");
  Bytes expected = read_file(iris / "expected.bin");
  expected[(2 * 3 + 1) * sizeof(float)] ^= 1;
  write_file(folder / "altered/expected.bin", expected);
  const auto json = nlohmann::json::parse(run({"verify", "missing", "altered", iris, "--json"}, 1).output);
  EXPECT_EQ(json.at("failed"), 2);
  EXPECT_EQ(json.at("cases").at(1).at("difference").at("sample"), 2);
  EXPECT_EQ(json.at("cases").at(1).at("difference").at("element"), 1);

  expected.resize(3 * sizeof(float));
  write_file(folder / "short.bin", expected);
  EXPECT_THAT(run({"verify", model, "--input", inputs, "--expect", "short.bin"}, 1).errors,
              HasSubstr("has 1 samples"));
}

TEST_F(Commands, RefusalsNameTheirCauseAndLeaveTheOutputAlone) {
  Bytes damaged = read_file(model);
  damaged.resize(damaged.size() / 2);
  write_file(folder / "damaged.tflite", damaged);
  write_text(folder / "notes.txt", "These are no weights.");
  const Path refused = testing::source_folder() / "tests/corpus/refused";
  expect_refusal({"build", "absent.tflite", "-o", "out.prg"}, "absent.tflite");
  expect_refusal({"build", "notes.txt", "-o", "out.prg"}, "notes.txt: error: ");
  expect_refusal({"build", "damaged.tflite", "-o", "out.prg"}, "damaged.tflite: error: ");
  expect_refusal({"build", refused / "custom_operator.tflite", "-o", "out.prg"}, "custom operator");
  expect_refusal({"build", model, "-o", "out.prg", "--max-ram", "2000"}, "raise --max-ram");
  expect_refusal({"build", model, "-o", "out.prg", "--max-ram", "6000"}, "--app harness");
  expect_refusal({"build", model, "-o", "out.prg", "--zero-page", "$40-$4f"}, "32 are needed");
  expect_refusal({"build", model, "-o", "out.prg", "--app", "harness", "--symbols", "absent/out.lbl"},
                 "cannot write");
  expect_refusal(
      {"emit", model, "-o", "net", "--format", "blob", "--origin", "0x4000", "--zero-page", "64-100"},
      "58 are needed");
  const testing::Variable path("PATH", folder.path());
  const testing::Variable llvm_mos("LLVM_MOS", "");
  expect_refusal({"build", model, "-o", "out.prg"}, "install cc65");
}

TEST_F(Commands, WrongUsageIsStatusTwo) {
  const std::pair<Arguments, const char*> cases[] = {
      {{}, "command"},
      {{"build", model}, "--output"},
      {{"build", model, "-o", "out.txt"}, ".prg"},
      {{"build", model, "-o", "out.crt", "--memory", "reu"}, "easyflash"},
      {{"build", model, "-o", "out.prg", "--memory", "easyflash"}, ".crt"},
      {{"build", model, "-o", "out.prg", "--symbols", "./out.prg"}, "overwritten"},
      {{"build", model, "-o", "out.prg", "--memory", "tape"}, "ram|full|reu|easyflash"},
      {{"build", model, "-o", "out.prg", "--zero-page", "0x80-0x40"}, "--zero-page"},
      {{"build", model, "-o", "out.prg", "--reu-size", "300"}, "power of two"},
      {{"build", model, "-o", "out.prg", "--max-ram", "12k"}, "--max-ram"},
      {{"run", model}, "--input"},
      {{"run", model, "--input", inputs, "--keys", "a"}, "--keys"},
      {{"run", model, "--input", inputs, "--engine", "host", "--profile"}, "--profile"},
      {{"run", "out.prg", "--optimize", "size"}, "--optimize"},
      {{"verify", model, "--expect", inputs}, "--input"},
      {{"emit", model, "-o", "net", "--format", "blob"}, "--origin"},
      {{"emit", model, "-o", "net", "--name", "../net"}, "C name"},
  };
  for (const auto& [arguments, cause] : cases) expect_refusal(arguments, cause, 2);
  EXPECT_THAT(run({"--version"}).output, ::testing::StartsWith("nnc64 "));
}

}  // namespace
}  // namespace nnc64

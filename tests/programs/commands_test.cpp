// The command line, as a user meets it.

#include <fmt/core.h>
#include <gmock/gmock.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "tests/programs/command.h"
#include "tests/support/environment.h"
#include "tests/support/vice.h"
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
  EXPECT_THAT(read_text(folder / "kept/fixed-kernels.s"), HasSubstr("op1_fully_connected:"));
}

TEST_F(Commands, KeepReplacesOnlyWhatItWrote) {
  Arguments arguments{"build", model, "-o", "other.prg", "--keep", ".", "--app", "harness"};
  write_text(folder / "main.c", "mine");
  run(arguments);
  arguments.back() = "demo";
  expect_refusal(arguments, "main.c");
  EXPECT_EQ(read_text(folder / "main.c"), "mine");
  remove(folder / "main.c");
  run(arguments);
  arguments[1] = own_model("sine");
  run(arguments);
  write_text(folder / "main.c", "mine again");
  expect_refusal(arguments, "main.c");
}

TEST_F(Commands, AFailedCheckLeavesTheKeptFilesAndSuggestsCc65) {
  const testing::Variable llvm_mos = testing::llvm_mos_double();
  expect_refusal({"build", model, "-o", "out.prg", "--keep", "kept"}, "help: try --toolchain cc65");
  EXPECT_TRUE(exists(folder / "kept/basic-exit.s"));
}

TEST_F(Commands, PacksAllButTheHarnessAndTellsTheLoadingTime) {
  const auto unchanged = [&](Arguments options) {
    options.insert(options.begin(), {"build", model, "-o", "out.prg", "--keep", "kept"});
    const std::string report = run(options).output;
    const Bytes file = read_file(folder / "out.prg");
    EXPECT_NEAR(std::stoi(report.substr(report.find("about ") + 6)), file.size() / 390.0, 2) << report;
    return file == read_file(folder / "kept/program.prg");
  };
  EXPECT_FALSE(unchanged({}));
  EXPECT_TRUE(unchanged({"--no-pack"}));
  EXPECT_TRUE(unchanged({"--app", "harness"}));
}

TEST_F(Commands, ThePromptTakesItsNamesFromACsv) {
  write_text(folder / "flower.csv", "sepal length,sepal width,petal length,petal width\n5.1,3.5,1.4,0.2\n");
  for (const char* option : {"--sample", "--calibrate"}) {
    run({"build", model, "-o", "iris.d64", option, "flower.csv"});
    EXPECT_THAT(run({"run", "iris.d64", "--keys", "5.1\n"}).output,
                HasSubstr("sepal length? 5.1\n sepal width?"));
  }
}

TEST_F(Commands, RunRefusesAWrongAnswer) {
  // A compiler that makes the harness call the wrong function.
  write_text(folder / "cl65",
             fmt::format("#!/bin/sh\nsed -i s/nnc64_invoke/nnc64_reset/ harness.c\nexec {} \"$@\"\n",
                         find_program("cl65")->string()));
  permissions(folder / "cl65", std::filesystem::perms::owner_all);
  const testing::Variable path("PATH", folder.path().string() + ":" + std::getenv("PATH"));
  expect_refusal({"run", model, "--input", inputs, "--output", "wrong.bin", "--toolchain", "cc65"},
                 "not the host reference's: sample 0");
  EXPECT_FALSE(exists(folder / "wrong.bin"));
}

TEST_F(Commands, FailWhenStandardOutputIsFull) {
  run({"build", model, "-o", "iris.prg"});
  for (Arguments arguments : std::vector<Arguments>{{"run", model, "--input", inputs},
                                                    {"run", "iris.prg"},
                                                    {"verify", iris},
                                                    {"inspect", model},
                                                    {"--help"}}) {
    arguments.insert(arguments.begin(), {"-c", R"(exec "$0" "$@" >/dev/full)", NNC64_PROGRAM});
    const ProcessResult result = run_process({"sh", arguments, folder.path()});
    EXPECT_EQ(result.status, 1) << arguments[3];
    EXPECT_THAT(result.errors, HasSubstr("cannot write"));
  }
}

TEST_F(Commands, LeaveNoTemporaryFolderWhenInterrupted) {
  NNC64_NEEDS_VICE();
  run({"build", model, "-o", "endless.prg", "--app", "harness"});
  create_directory(folder / "temporary");
  const testing::Variable temporary("TMPDIR", folder / "temporary");
  // The signal comes once VICE's files are there.
  const char* script = R"((until [ -e temporary/*/program.prg ]; do sleep 0.1; done; kill -$1 $$) &
                          exec "$0" run endless.prg --screenshot shot.png)";
  for (const int signal : {SIGINT, SIGTERM}) {
    EXPECT_EQ(run_process({"env",
                           {"--default-signal", "sh", "-c", script, NNC64_PROGRAM, std::to_string(signal)},
                           folder.path()})
                  .status,
              128 + signal);
    EXPECT_TRUE(is_empty(folder / "temporary"));
  }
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
  expect_refusal({"build", model, "-o", "out.prg", "--max-ram", "2000"}, "it fits with --max-ram");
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

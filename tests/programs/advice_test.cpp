// Follows the `help:` lines of refusals, and sees that they work.

#include <gmock/gmock.h>

#include <regex>

#include "tests/programs/command.h"

namespace nnc64 {
namespace {

using ::testing::HasSubstr;
using ::testing::IsSupersetOf;

class Advice : public ::testing::Test {
 protected:
  using Words = std::vector<std::string>;
  using Flags = std::map<std::string, std::string>;

  ProcessResult run(Words words, const Flags& flags) {
    for (const auto& [flag, value] : flags) words.insert(words.end(), {flag, value});
    return testing::run_nnc64(words, folder.path());
  }

  // The command must be refused with `help`, and succeed once the flags are changed. An empty value removes
  // one.
  void expect_cure(const Words& command, Flags flags, const std::string& help, const Flags& changes) {
    const ProcessResult refusal = run(command, flags);
    EXPECT_NE(refusal.status, 0) << help;
    EXPECT_THAT(refusal.errors, HasSubstr("help: " + help));
    expect_success(command, std::move(flags), changes);
  }

  void expect_success(const Words& command, Flags flags, const Flags& changes) {
    for (const auto& [flag, value] : changes) flags[flag] = value;
    std::erase_if(flags, [](const auto& flag) { return flag.second.empty(); });
    const ProcessResult result = run(command, flags);
    EXPECT_EQ(result.status, 0) << ::testing::PrintToString(flags) << "\n" << result.errors;
  }

  // Takes the flags of each help line as they are written, and returns the first of each line.
  Words follow_all(const Words& command, const Flags& flags) {
    const std::regex flag(R"((without )?(--[a-z-]+|-o)(?: ([\w.]+))?)");
    std::istringstream lines(run(command, flags).errors);
    Words followed;
    for (std::string line; std::getline(lines, line);) {
      if (!line.starts_with("  help: ")) continue;
      SCOPED_TRACE(line);
      Flags changes;
      for (std::sregex_iterator next(line.begin(), line.end(), flag), end; next != end; ++next) {
        if (changes.empty()) followed.push_back((*next)[2]);
        changes[(*next)[2]] = (*next)[3];
      }
      expect_success(command, flags, changes);
    }
    return followed;
  }

  TemporaryFolder folder;
  const std::string sine = testing::own_model("sine");
  const std::string attention =
      testing::source_folder() / "tests/corpus/ops/batch_matmul_attention/model.tflite";
  const std::string iris = testing::trained("iris") / "model.tflite";
  const std::string digits = testing::trained("digits_mlp") / "model.tflite";
};

TEST_F(Advice, OnMemoryFitsAsItIsWritten) {
  EXPECT_THAT(follow_all({"emit", digits}, {{"-o", "."}, {"--format", "blob"}, {"--origin", "0xc000"}}),
              IsSupersetOf({"--origin", "--memory"}));
  EXPECT_THAT(follow_all({"build", testing::trained("mnist_mlp") / "model.tflite"},
                         {{"-o", "a.prg"}, {"--reserve", "0x4000-0x7fff"}}),
              IsSupersetOf({"--memory", "--reserve"}));
  EXPECT_THAT(follow_all({"build", sine}, {{"-o", "a.prg"}, {"--max-ram", "5400"}}),
              IsSupersetOf({"--app", "--max-ram"}));
}

// So short a slice allows only large kernels, and has no time to switch banks.
TEST_F(Advice, OnMemoryAllowsForTheSlice) {
  EXPECT_THAT(follow_all({"emit", digits}, {{"-o", "."}, {"--slice", "1500"}, {"--max-ram", "20000"}}),
              IsSupersetOf({"--slice", "--memory", "--max-ram"}));
  EXPECT_THAT(follow_all({"emit", attention}, {{"-o", "."},
                                               {"--format", "blob"},
                                               {"--origin", "0x4000"},
                                               {"--slice", "2500"},
                                               {"--max-ram", "9000"}}),
              IsSupersetOf({"--max-ram"}));
}

TEST_F(Advice, OnOptionsWorks) {
  const Words build{"build", sine, "-o", "a.prg"};
  const Words emit{"emit", sine, "-o", "."};
  for (const Flags& changes : {Flags{{"--app", "harness"}}, Flags{{"--zero-page", "0x70-0xff"}}})
    expect_cure(build, {{"--zero-page", "0x90-0xff"}}, "give a lower range, or use --app harness", changes);
  expect_cure(emit, {{"--zero-page", "0x02-0x30"}}, "give --zero-page a wider range; 64 bytes",
              {{"--zero-page", "0x02-0x41"}});
  expect_cure(emit, {{"--reserve", "0x0801-0x08ff"}}, "leave that address free",
              {{"--reserve", "0x0400-0x0800"}});
  expect_cure(emit, {{"--name", "9x"}}, "use letters, digits and _", {{"--name", "x_9"}});
  expect_cure(emit, {{"--head", "argmax"}}, "use --head logits", {{"--head", "logits"}});
  expect_cure(emit, {{"--slice", "6000"}, {"--kernels", "c"}}, "leave out --kernels c", {{"--kernels", ""}});
  expect_cure(build, {{"--app", "draw"}}, "leave out --app", {{"--app", ""}});
  expect_cure({"inspect", testing::source_folder() / "tests/corpus/exports/gru_step/model.tflite"},
              {{"--state", "h=h"}}, "write OUTPUT=INPUT", {{"--state", "h_out=h"}});
}

TEST_F(Advice, OnLabelsWorks) {
  write_text(folder / "x.csv", "5.1,3.5,1.4,0.2\n6.4,3.2,4.5,1.5\n");
  write_text(folder / "names.txt", "setosa\nversicolor\n");
  write_text(folder / "numbers.txt", "10\n20\n");
  write_text(folder / "all_names.txt", "setosa\nversicolor\nvirginica\n");
  write_text(folder / "all_numbers.txt", "10\n20\n30\n");
  const Words evaluate{"evaluate", iris, "--input", "x.csv", "--engine", "host"};
  expect_cure(evaluate, {}, "add --labels FILE, or --against MODEL", {{"--against", iris}});
  expect_cure(evaluate, {{"--labels", "names.txt"}}, "give all the names", {{"--classes", "all_names.txt"}});
  expect_cure(evaluate, {{"--labels", "numbers.txt"}}, "if the labels are names",
              {{"--classes", "all_numbers.txt"}});
}

}  // namespace
}  // namespace nnc64

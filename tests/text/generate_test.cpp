#include <nlohmann/json.hpp>
#include <set>

#include "compiler/llama/builder.h"
#include "compiler/quantize/tflite_writer.h"
#include "tests/programs/command.h"
#include "tests/support/vice.h"
#include "tests/text/files.h"
#include "tools/simulator/machine.h"

namespace nnc64::testing {
namespace {

using ::testing::HasSubstr;
using Words = std::vector<std::string>;

Words words_of(const std::string& text) {
  std::istringstream stream(text);
  return {std::istream_iterator<std::string>(stream), {}};
}

// `generate` fails unless the C64 tokenizes and draws as the host does.
class Generate : public ::testing::Test {
 protected:
  [[nodiscard]] ProcessResult run(const std::string& command, Words options) const {
    options.insert(options.begin(), {command, model_, "--vocabulary", pieces_});
    return run_nnc64(options);
  }

  [[nodiscard]] nlohmann::json generated(Words options) const {
    options.emplace_back("--json");
    const ProcessResult result = run("generate", options);
    EXPECT_EQ(result.status, 0) << result.errors;
    return nlohmann::json::parse(result.output);
  }

  std::string saved(const std::string& name, ByteView contents) {
    write_file(folder_ / name, contents);
    return folder_ / name;
  }

  // It takes a one-hot token, favours the one after it, and ends in `last`.
  void use_counting_model(int tokens, graph::Opcode last, const graph::Tensor& output) {
    llama::Builder builder;
    const int input = builder.add(builder.int8("token", {1, tokens}, {1.0F / 255, -128}));
    llama::Matrix weights{tokens, llama::Values(size_t{1} * tokens * tokens)};
    for (int i = 0; i < tokens; ++i) weights.row((i + 1) % tokens)[i] = 3;
    builder.graph.inputs = {{input, "token"}};
    builder.graph.outputs = {
        {builder.apply(last, {builder.dense("logits", input, weights, {0.05F, 0})}, output), "next"}};
    model_ = saved("counting.tflite", quantize::write_tflite(builder.graph));
  }

  TemporaryFolder folder_;
  std::string model_ = own_model("text");
  std::string pieces_ = source_folder() / "models/text/pieces.txt";
};

TEST_F(Generate, OurModelWritesWordsAtThreeCharactersASecond) {
  const nlohmann::json json = generated({"--prompt", "And the", "--tokens", "200", "--temperature", "0.5"});
  EXPECT_EQ(json["tokens"].size(), 200);
  EXPECT_LE(json["cycles_per_token"].get<double>(), 280'000);
  const Words words = words_of(json["text"]);
  const std::set<std::string> common{"the", "and",   "And",  "of",  "to",  "that", "in",
                                     "he",  "shall", "unto", "for", "his", "they", "be"};
  EXPECT_GE(std::ranges::count_if(words, [&](const std::string& word) { return common.contains(word); }), 12);
  EXPECT_NE(generated({"--engine", "host", "--seed", "1"})["text"],
            generated({"--engine", "host", "--seed", "2"})["text"]);
}

TEST_F(Generate, ThePersonAtTheC64SeesTheHostsText) {
  const ProcessResult built = run("build", {"--app", "text", "--tokens", "700", "-o", folder_ / "text.prg"});
  ASSERT_EQ(built.status, 0) << built.errors;
  simulator::Machine machine;
  machine.start({.program = read_file(folder_ / "text.prg")});
  const auto type = [&](std::string_view keys) {
    machine.type(simulator::parse_keys(keys));
    return machine.run();
  };
  type("5\n");
  EXPECT_THAT(machine.screen().text(), HasSubstr("no piece for \"5\""));

  const uint64_t start = machine.cycles();
  type("{del}{down}{down}{right}\\xd1ueen\n");
  EXPECT_LE(machine.cycles() - start, 705 * 328'000);
  const std::string screen = machine.screen().text();
  EXPECT_THAT(screen, ::testing::ContainsRegex("0\\.[0-3][0-9] s/token +Temp 0.60 Seed 3"));
  // The start has scrolled away, and no word is cut.
  const Words shown = words_of(screen.substr(screen.find('\n'), screen.rfind('>') - screen.find('\n')));
  const Words all = words_of(generated({"--engine", "host", "--prompt", "Queen", "--temperature", "0.6",
                                        "--seed", "2", "--tokens", "700"})["text"]);
  ASSERT_GT(shown.size(), 80);
  ASSERT_LT(shown.size(), all.size());
  EXPECT_EQ(shown, Words(all.end() - std::ssize(shown), all.end()));

  machine.type(simulator::parse_keys("\n"));
  ASSERT_EQ(machine.run_for(3'000'000), simulator::Stop::time_up);
  machine.type(simulator::parse_keys(" "));
  EXPECT_EQ(machine.run_for(2'000'000), simulator::Stop::waiting_for_key);
  EXPECT_EQ(type("{stop}"), simulator::Stop::returned_to_basic);
}

TEST_F(Generate, ATransformerWritesPastItsWindowFromTheLongestPrompt) {
  Words pieces{"<unk>", "\n<s>\n", "<0xC3>", "<0xA9>", "<0x61>", "ü", " ", " a", "a", "b", "c"};
  for (size_t i = 0; pieces.size() < 300; ++i) pieces.push_back(pieces[8 + i / 3] + "cab"[i % 3]);
  pieces_ = saved("tokenizer.bin", tokenizer_file(pieces));
  const std::string checkpoint = saved("tiny.bin", checkpoint_file({8, 8, 1, 2, 1, 300, 16}));
  model_ = folder_ / "tiny.tflite";
  ASSERT_EQ(run_nnc64({"quantize", checkpoint, "-o", model_, "--context", "4"}).status, 0);
  EXPECT_THAT(run_nnc64({"inspect", checkpoint}).output, HasSubstr("L2_NORMALIZATION"));
  std::string prompt = "éü";
  for (std::mt19937 random(1); prompt.size() < 1000;) prompt += "aabbcc "[random() % 7];
  const nlohmann::json json = generated({"--prompt", prompt, "--tokens", "20", "--temperature", "1.3"});
  EXPECT_TRUE(json["text"].get<std::string>().starts_with(prompt));
  EXPECT_LT(json["prompt_tokens"].size(), 600);
}

TEST_F(Generate, TakesOneHotTokensAndProbabilitiesAndStopsAtTheEnd) {
  use_counting_model(5, graph::Opcode::softmax, {"odds", graph::Type::int8, {1, 5}, {1.0F / 256}, {-128}});
  pieces_ = saved("pieces.txt", bytes_of("a\nab\nb\nc\n</s>\n"));
  const nlohmann::json json = generated({"--prompt", "baab", "--temperature", "0"});
  EXPECT_EQ(json["text"], "baabbc");
  EXPECT_EQ(json["tokens"], nlohmann::json({2, 3, 4}));
}

TEST_F(Generate, DrawsFromSixteenBitLogitsInVice) {
  NNC64_NEEDS_VICE();
  use_counting_model(3, graph::Opcode::quantize, {"wide", graph::Type::int16, {1, 3}, {0.001F}, {0}});
  pieces_ = saved("pieces.txt", bytes_of("a\nb\nc\n"));
  EXPECT_THAT(
      generated({"--engine", "vice", "--tokens", "40", "--temperature", "1.5"})["text"].get<std::string>(),
      HasSubstr("abc"));
}

TEST_F(Generate, SaysWhatIsWrong) {
  const auto expect_error = [](const ProcessResult& result, int status, const std::string& words) {
    EXPECT_EQ(result.status, status);
    EXPECT_THAT(result.errors, HasSubstr(words));
  };
  expect_error(run("generate", {"--prompt", "In 1982"}), 1, "fits at \"1\"");
  expect_error(run("generate", {"--temperature", "-1"}), 2, "--temperature takes");
  expect_error(run("build", {"-o", folder_ / "a.prg"}), 2, "go together");
  expect_error(run_nnc64({"quantize", model_, "-o", folder_ / "a.tflite", "--context", "8"}), 2,
               "--context is for");
  expect_error(run_nnc64({"quantize", saved("llama.bin", checkpoint_file({8, 8, 1, 2, 2, 8, 8})), "-o",
                          folder_ / "a.tflite", "--max-loss", "1"}),
               2, "leave out --calibrate, --labels and --max-loss");
  pieces_ = saved("pieces.txt", bytes_of("a\nb\n"));
  expect_error(run("generate", {}), 1,
               "pieces.txt: error: the vocabulary has 2 pieces, but the model gives 64");
  model_ = own_model("digits");
  expect_error(run("generate", {}), 1, "must take a token");
  model_ = saved("tokenizer.bin", tokenizer_file({"a", "b", "c", "d"}));
  expect_error(run("generate", {}), 1, "no llama2.c checkpoint");
}

}  // namespace
}  // namespace nnc64::testing

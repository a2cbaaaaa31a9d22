#include "tools/samples/vocabulary.h"

#include <cmath>

#include "compiler/text/sampler.h"
#include "tests/text/files.h"

namespace nnc64::testing {
namespace {

using samples::read_vocabulary;
using ::testing::ElementsAre;

std::vector<std::string> spellings(std::string_view file, int count) {
  std::vector<std::string> result;
  for (const text::Piece& piece : read_vocabulary(bytes_of(file), count).pieces) result.push_back(piece.text);
  return result;
}

TEST(Vocabulary, ListsReadAlikeHoweverTheyAreSaved) {
  for (const char* file :
       {"a\n \n\\n\n\"\né", "\ufeffa\r\n \r\n\\n\r\n\"\r\né\r\n\r\n  \r\n", "a\n\" \"\n\"\\n\"\n\"\né\n",
        "a\n\u2581\n<0x0A>\n\"\né\n", "\"a\"  \n\n\" \"\n\"\\n\"\n \"\\\"\"\n\"\\u00e9\"\n",
        R"(["a", " ", "\n", "\"", "é"])", R"({" ": 1, "a": 0, "é": 4, "\n": 2, "\"": 3})"}) {
    EXPECT_THAT(spellings(file, 5), ElementsAre("a", " ", "\n", "\"", "é")) << file;
  }
  EXPECT_THAT(spellings("a\n \n", 2), ElementsAre("a", " "));
}

TEST(Vocabulary, SaysWhatIsWrong) {
  EXPECT_THAT([] { spellings("a\nb\nc\n", 2); }, refuses_with("has 3 pieces, but the model gives 2 logits"));
  EXPECT_THAT([] { spellings("a \nb \n", 2); }, refuses_with("end in spaces"));
  EXPECT_THAT([] { spellings("", 2); }, refuses_with("has 0 pieces"));
  EXPECT_THAT([] { spellings("a\n\nc\n", 3); }, refuses_with("line 2 is empty"));
  EXPECT_THAT([] { spellings("\"a\"\nb\n\"c\"\n", 3); }, refuses_with("b is no string in quotes"));
  EXPECT_THAT([] { spellings(R"({"a": 0, "b": 0})", 2); }, refuses_with("\"b\" is not a piece"));
  EXPECT_THAT([] { spellings(R"(["a", 1])", 2); }, refuses_with("is not a piece"));
  for (const char* json :
       {R"(["a", "b",])", "```json\n[\"a\", \"b\"]\n```", "{\n// tokens\n\"a\": 0, \"b\": 1}"})
    EXPECT_THAT([&] { spellings(json, 2); }, refuses_with("its JSON is damaged: parse error at line"));
  EXPECT_EQ(spellings("[PAD]\n\",\n", 2).front(), "[PAD]");
  EXPECT_THAT([] { spellings("a\n" + std::string(128, 'b'), 2); }, refuses_with("piece 1 has 128 bytes"));
  EXPECT_THAT(
      [] {
        read_vocabulary(checkpoint_file({8, 8, 1, 2, 2, 8, 8}), 8);
      },
      refuses_with("not the checkpoint"));
  const Bytes whole = tokenizer_file({"a", "bc"});
  for (size_t size = 0; size < whole.size(); ++size)
    EXPECT_THROW(read_vocabulary(ByteView(whole).first(size), 2), Error) << size;
}

TEST(Tokenizer, TakesTheLongestPieceOfAList) {
  const text::Vocabulary vocabulary = read_vocabulary(bytes_of("a\nb\nabb\n \n"), 4);
  EXPECT_THAT(tokenize(vocabulary, "ab abbb"), ElementsAre(0, 1, 3, 2, 1));
  EXPECT_THAT(tokenize(vocabulary, ""), ElementsAre(3));
  EXPECT_THAT([&] { tokenize(vocabulary, "abé"); }, refuses_with("fits at \"é\""));
  EXPECT_THAT([&] { tokenize(vocabulary, std::string(1001, 'a')); }, refuses_with("1001 bytes"));
}

TEST(Tokenizer, JoinsThePairWithTheBestScoreFirst) {
  const text::Vocabulary vocabulary =
      read_vocabulary(tokenizer_file({"<unk>", "\n<s>\n", "\n</s>\n", "<0xC3>", "<0xA9>", "bc", "ab", " a",
                                      "a", "b", "c", " "}),
                      12);
  EXPECT_THAT(tokenize(vocabulary, "abcé"), ElementsAre(1, 7, 5, 3, 4));
  EXPECT_EQ(text_of(vocabulary, "", {7, 3, 4, 2}), "aé");
}

// float_choices.json starts with these.
TEST(Tokenizer, CutsAsTheStoriesModelWrites) {
  if (!exists(stories_folder())) GTEST_SKIP() << "the stories model is absent";
  EXPECT_THAT(tokenize(read_vocabulary(read_file(stories_folder() / "tok512.bin"), 512),
                       "Once upon a time, there was a little girl"),
              ElementsAre(1, 403, 407, 261, 378, 432, 383, 286, 261, 376, 298, 315, 421));
}

TEST(Sampler, DrawsAsASoftmaxWould) {
  constexpr int draws = 20'000;
  for (const graph::Type type : {graph::Type::int8, graph::Type::int16}) {
    const graph::Edge edge{.type = type, .shape = {4}, .scale = type == graph::Type::int8 ? 0.05F : 0.0005F};
    const std::vector<float> logits{1, 2, -1, 2};
    Bytes bytes(size_t{4} * size_of(type));
    for (int i = 0; i < 4; ++i) store_integer(type, bytes, i, edge.quantize(logits[i]));
    EXPECT_EQ(text::Sampler(edge, 0, 1).draw(bytes), 1);
    for (const double temperature : {0.5, 1.5}) {
      text::Sampler sampler(edge, temperature, 7);
      std::vector<double> shares(4);
      for (int i = 0; i < draws; ++i) shares[sampler.draw(bytes)] += 1.0 / draws;
      double sum = 0;
      for (const float logit : logits) sum += std::exp(logit / temperature);
      for (int i = 0; i < 4; ++i) EXPECT_NEAR(shares[i], std::exp(logits[i] / temperature) / sum, 0.015);
    }
  }
}

TEST(Sampler, NeverDrawsALogitThatWasClampedFromBelow) {
  text::Sampler sampler({.shape = {2}, .scale = 0.05F}, 1, 1);
  for (int i = 0; i < 100; ++i) EXPECT_EQ(sampler.draw(Bytes{0x80, 0x81}), 1);
}

}  // namespace
}  // namespace nnc64::testing

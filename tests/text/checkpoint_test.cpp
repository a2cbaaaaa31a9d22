#include <nlohmann/json.hpp>

#include "compiler/import/import.h"
#include "compiler/llama/llama.h"
#include "compiler/reference/reference.h"
#include "tests/text/files.h"

namespace nnc64::testing {
namespace {

using llama::read_checkpoint;

constexpr llama::Sizes tiny{
    .width = 12, .hidden = 20, .layers = 2, .heads = 2, .key_heads = 1, .tokens = 30, .positions = 32};

int first_choice(reference::Runner& runner, int token, int position) {
  Bytes inputs;
  append_word(inputs, token);
  append_word(inputs, position);
  const Bytes bytes = runner.run(inputs);
  const std::vector<int8_t> logits(bytes.begin(), bytes.end());
  return static_cast<int>(std::ranges::max_element(logits) - logits.begin());
}

TEST(Checkpoint, BothVersionsReadAlike) {
  for (const bool has_own_head : {false, true}) {
    const llama::Checkpoint legacy = read_checkpoint(checkpoint_file(tiny, 0, has_own_head));
    const llama::Checkpoint versioned = read_checkpoint(checkpoint_file(tiny, 1, has_own_head));
    EXPECT_EQ(legacy.head.values, versioned.head.values);
    EXPECT_EQ(legacy.layers[1].attention_in.values, versioned.layers[1].attention_in.values);
    EXPECT_EQ(legacy.layers[1].hidden_in.values, versioned.layers[1].hidden_in.values);
  }
}

TEST(Checkpoint, SaysWhatIsWrong) {
  Bytes file = checkpoint_file(tiny);
  EXPECT_THAT([&] { llama::quantize(read_checkpoint(file), 33); }, refuses_with("trained on 32 positions"));
  EXPECT_THAT([&] { read_checkpoint(ByteView(file).first(1000)); }, refuses_with("cut short"));
  EXPECT_THAT([&] { read_checkpoint(ByteView(file).first(10)); }, refuses_with("no llama2.c checkpoint"));
  EXPECT_THAT([] { read_checkpoint(tokenizer_file({"a", "b", "c", "d"})); }, refuses_with("--vocabulary"));
  EXPECT_THAT([] { read_checkpoint(checkpoint_file(tiny, 2)); }, refuses_with("version 2"));
  std::fill_n(file.begin() + 100, 4, 0xff);
  EXPECT_THAT([&] { read_checkpoint(file); }, refuses_with("not a number"));
}

// The stories are many windows long.
TEST(Checkpoint, OtherShapesAgreeWithFloats) {
  const std::pair<llama::Sizes, int> cases[] = {
      {tiny, 5}, {{16, 24, 1, 1, 1, 40, 8}, 8}, {{8, 9, 1, 4, 4, 20, 8}, 1}};
  for (const auto& [sizes, context] : cases) {
    const llama::Checkpoint model = read_checkpoint(checkpoint_file(sizes, 0, true));
    EXPECT_GE(llama::quantize(model, context).agreement, 0.9) << sizes.width;
  }
}

TEST(Checkpoint, StoriesAgreeWithTheFloatModelAtAnyPosition) {
  if (!exists(stories_folder())) GTEST_SKIP() << "the stories model is absent";
  const auto model = import::load(
      llama::quantize(read_checkpoint(read_file(stories_folder() / "stories260K.bin")), 64).file);
  EXPECT_TRUE(model.warnings.empty());
  reference::Runner runner(model.graph);
  double tokens = 0, agreed = 0;
  for (const auto& story : nlohmann::json::parse(read_text(stories_folder() / "float_choices.json"))) {
    runner.reset();
    for (int position = 0; position < std::ssize(story["tokens"]); ++position, ++tokens)
      agreed += first_choice(runner, story["tokens"][position], position) == story["next"][position] ? 1 : 0;
  }
  EXPECT_GE(agreed / tokens, 0.91);

  // "Once upon a time, there was a", across the place where the angles wrap.
  runner.reset();
  int position = 65'536 - 64 - 4;
  for (int i = 0; i < 64; ++i) first_choice(runner, 426, position++);
  for (const int token : {1, 403, 407, 261, 378, 432}) first_choice(runner, token, position++);
  EXPECT_EQ(first_choice(runner, 383, position), 286);
}

}  // namespace
}  // namespace nnc64::testing

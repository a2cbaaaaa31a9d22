#include <gmock/gmock.h>

#include "compiler/quantize/comparison.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/quantize/models.h"
#include "tests/support/cases.h"

namespace nnc64::testing {
namespace {

using graph::Activation;
using graph::Opcode;
using graph::Padding;
using real::Values;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using ::testing::ThrowsMessage;

struct Outcome {
  graph::Graph graph;
  quantize::Comparison comparison;  // on samples other than those it was calibrated on

  [[nodiscard]] std::vector<Opcode> opcodes() const {
    std::vector<Opcode> found;
    for (const graph::Operator& op : graph.operators) {
      if (!is_edge_conversion(graph, op)) found.push_back(op.opcode);
    }
    return found;
  }
  [[nodiscard]] bool has_element_scales() const { return !input_edges(graph)[0].gains.empty(); }
};

Outcome quantized(const FloatChain& chain, const Values& spreads = {1}, const Values& centres = {0}) {
  const quantize::Original original = chain.original();
  const std::vector<Bytes> calibration = noisy_samples(original, 200, spreads, centres);
  const std::vector<Bytes> others = noisy_samples(original, 50, spreads, centres, 2);
  graph::Graph graph = quantize::quantize(original, {original.inputs, calibration}).graph;
  const quantize::Comparison comparison = compare(original, graph, {original.inputs, others}, {});
  return {std::move(graph), comparison};
}

TEST(Balance, KeepsThePrecisionOfFeaturesSevenOrdersOfMagnitudeApart) {
  const Values spreads = {1e-3F, 1e4F, 1, 30};
  const Values centres = {0.01F, 0, -2, 2000};
  FloatChain chain({1, 4});
  chain.add(Opcode::sub, {1, 4}, {chain.constant({4}, centres)})
      .add(Opcode::div, {1, 4}, {chain.constant({4}, spreads)});
  const Outcome outcome = quantized(chain.dense(8, Activation::relu).dense(3), spreads, centres);
  EXPECT_LT(outcome.comparison.error, 0.03);
  EXPECT_THAT(outcome.opcodes(), ElementsAre(Opcode::fully_connected, Opcode::fully_connected));
}

TEST(Balance, KeepsThePrecisionOfChannelsBeforeAPaddedConvolution) {
  const Values spreads = {1e-2F, 1e3F};
  const Values centres = {5, 0};
  FloatChain chain({1, 4, 4, 2});
  chain.add(Opcode::sub, {1, 4, 4, 2}, {chain.constant({2}, centres)})
      .add(Opcode::div, {1, 4, 4, 2}, {chain.constant({2}, spreads)});
  const Outcome outcome = quantized(chain.convolution(3, Padding::same), spreads, centres);
  EXPECT_LT(outcome.comparison.error, 0.03);
  EXPECT_THAT(outcome.opcodes(), ElementsAre(Opcode::conv_2d));
}

TEST(Balance, KeepsThePrecisionOfHiddenChannels) {
  const Outcome outcome = quantized(
      FloatChain({1, 6}).dense(4, Activation::relu, {1, 100, 0.5F, 3}).dense(3, {}, {}, {1, 0.01F, 2, 0.3F}));
  EXPECT_LT(outcome.comparison.error, 0.04);
}

TEST(Balance, LeavesOneScaleOnAnInputThatNeedsNoMore) {
  EXPECT_FALSE(quantized(FloatChain({1, 4}).dense(3), {1, 2, 0.7F, 0}).has_element_scales());
  EXPECT_TRUE(quantized(FloatChain({1, 4}).dense(3), {1}, {100}).has_element_scales());
}

TEST(Simplify, FoldsScalingIntoTheLayersAroundIt) {
  const graph::Shape shape = {1, 4, 4, 3};
  FloatChain chain({1, 6, 6, 1});
  chain.add(Opcode::mul, {1, 6, 6, 1}, {chain.constant({1}, {1.0F / 255})}).convolution(3, Padding::valid);
  chain.add(Opcode::mul, shape, {chain.constant({3}, {2, -1, 0.5F})})
      .add(Opcode::add, shape, {chain.constant({3}, {1, 0, -1})});
  chain.add(Opcode::relu, shape)
      .add(Opcode::mul, shape, {chain.constant({3}, {1, 2, -1})})
      .add(Opcode::neg, shape);
  const Outcome outcome =
      quantized(chain.add(Opcode::add, shape, {chain.constant({3}, {3, 2, 1})}).dense(4), {127}, {128});
  EXPECT_LT(outcome.comparison.error, 0.03);
  EXPECT_THAT(outcome.opcodes(), ElementsAre(Opcode::conv_2d, Opcode::fully_connected));
}

TEST(Simplify, FoldsNoOffsetPastPaddingAndNoNegativeGainPastAMaximum) {
  const graph::Shape shape = {1, 4, 4, 2};
  FloatChain padded(shape);
  padded.add(Opcode::tanh, shape)
      .add(Opcode::add, shape, {padded.constant({2}, {1, -2})})
      .convolution(2, Padding::same);
  EXPECT_LT(quantized(padded).comparison.error, 0.03);

  FloatChain pooled(shape);
  pooled.add(Opcode::tanh, shape).add(Opcode::mul, shape, {pooled.constant({2}, {1, -1})});
  pooled.add(Opcode::max_pool_2d, {1, 2, 2, 2}, {},
             {.filter_h = 2, .filter_w = 2, .stride_h = 2, .stride_w = 2});
  EXPECT_LT(quantized(pooled.dense(3)).comparison.error, 0.03);
}

TEST(Quantizer, TakesFunctionsThatTflmHasOnlyInFloats) {
  for (const Opcode opcode :
       {Opcode::exp, Opcode::log, Opcode::sqrt, Opcode::square, Opcode::sin, Opcode::cos, Opcode::neg})
    EXPECT_LT(quantized(FloatChain({1, 8}).add(opcode, {1, 8}), {1}, {2}).comparison.error, 0.03)
        << name_of(opcode);
  FloatChain ratio({1, 8});
  const int input = ratio.last();
  EXPECT_LT(
      quantized(ratio.add(Opcode::sin, {1, 8}).add(Opcode::div, {1, 8}, {input}), {1}, {2}).comparison.error,
      0.03);
}

TEST(Quantizer, TakesLayersThatAreDeadOrOnlyABias) {
  const Outcome outcome =
      quantized(FloatChain({1, 3}).dense(3, Activation::relu, {0, 0, 0}).dense(4, {}, {}, {0, 1e-20F, 1}));
  EXPECT_LT(outcome.comparison.error, 0.02);
}

TEST(Quantizer, WarnsWhenAWildSampleRuinsTheModel) {
  const quantize::Original original =
      FloatChain({1, 8}).dense(8, Activation::relu).dense(4).add(Opcode::softmax, {1, 4}).original();
  std::vector<Bytes> samples = noisy_samples(original, 100);
  const auto warning = [&] {
    const quantize::Samples all{original.inputs, samples};
    return disagreement_warning(compare_some(original, quantize::quantize(original, all).graph, all, {}))
        .value_or("");
  };
  EXPECT_EQ(warning(), "");
  samples[7] = noisy_samples(original, 1, {9999})[0];
  EXPECT_THAT(warning(), HasSubstr("disagrees with its original"));
}

TEST(Quantizer, NamesWhatIsNotANumber) {
  FloatChain diverged({1, 2});
  EXPECT_THAT(
      [&] {
        std::ignore = diverged.dense(2, {}, {1, NAN}).original();
      },
      ThrowsMessage<Error>(AllOf(HasSubstr("op 0 (FULLY_CONNECTED"), HasSubstr("not a finite number"))));
  EXPECT_THAT(
      [] {
        quantized(FloatChain({1, 2}).dense(2), {1}, {NAN});
      },
      ThrowsMessage<Error>(HasSubstr("sample 1 has a NaN")));
  EXPECT_THAT(
      [] {
        quantized(FloatChain({1, 2}).add(Opcode::sqrt, {1, 2}));
      },
      ThrowsMessage<Error>(HasSubstr("(SQRT \"y\") gives NaN")));
  EXPECT_THAT(
      [] {
        quantized(FloatChain({1, 2}).add(Opcode::exp, {1, 2}), {1000});
      },
      ThrowsMessage<Error>(HasSubstr("infinite")));
}

TEST(Quantizer, ListsAllThatItCannotTakeAndNothingElse) {
  FloatChain chain({1, 4});
  const int input = chain.last();
  constexpr auto floor = static_cast<Opcode>(8);
  chain.dense(4)
      .add(floor, {1, 4})
      .add(Opcode::fully_connected, {1, 1}, {input}, {.activation = Activation::relu})
      .add(Opcode::custom, {1, 1});
  EXPECT_THAT([&] { std::ignore = chain.original(); },
              ThrowsMessage<Error>(AllOf(HasSubstr("op 1 (FLOOR"),
                                         HasSubstr("op 2 (FULLY_CONNECTED \"layer2\") computes its weights"),
                                         HasSubstr("op 3 ("), Not(HasSubstr("op 0")))));
}

TEST(Quantizer, ConvertsLegacyUint8WithoutSamplesAndKeepsItsImplicitRelu) {
  const auto unsigned_bytes = [](graph::Shape shape, float scale, int zero_point, Bytes data = {}) {
    return graph::Tensor{.type = graph::Type::uint8,
                         .shape = std::move(shape),
                         .scales = {scale},
                         .zero_points = {zero_point},
                         .data = std::move(data)};
  };
  FloatChain chain({1, 2});
  chain.graph = {
      .tensors = {unsigned_bytes({1, 2}, 0.5F, 100), unsigned_bytes({2, 2}, 0.01F, 55, {255, 55, 0, 155}),
                  unsigned_bytes({1, 2}, 0.25F, 0), unsigned_bytes({1, 2}, 0.01F, 0, {100, 100}),
                  unsigned_bytes({1, 1}, 0.25F, 50)},
      .operators = {{.opcode = Opcode::fully_connected, .inputs = {0, 1}, .outputs = {2}},
                    {.opcode = Opcode::fully_connected, .inputs = {2, 3}, .outputs = {4}}},
      .inputs = {{0, "x"}},
      .outputs = {{4, "y"}}};
  const quantize::Original original = chain.original();
  ASSERT_EQ(original.kind, quantize::Kind::legacy_uint8);
  const graph::Graph graph = quantize::quantize(original, {original.inputs, {}}).graph;
  // x = (10, -10), so the hidden layer is (20, -15.5) before it saturates.
  EXPECT_EQ(reference::Runner(graph).run(Bytes{120, 80}), Bytes{50 + 80});
}

TEST(DamagedOriginals, AreRefusedOrQuantized) {
  std::vector<Path> paths = {source_folder() / "tests/corpus/float/keras_dscnn/model.tflite"};
  for (const char* name : {"float32", "float16", "dynamic_range", "legacy_uint8"})
    paths.push_back(source_folder() / "tests/corpus/refused" / (std::string(name) + ".tflite"));
  for (const Path& folder : case_folders()) {
    if (folder.parent_path().filename() == "ops") paths.push_back(folder / "model.tflite");
  }
  int accepted = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const Path& path = paths[seed % 3 == 0 ? seed / 3 % 5 : seed % paths.size()];
    Bytes file = read_file(path);
    for (unsigned times = 1 + random() % 2; times > 0 && !file.empty(); --times)
      file = mutate_model(file, random);
    EXPECT_NO_THROW(accepted += exercise_quantizer(file)) << path << " with seed " << seed;
  }
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 900);
}

}  // namespace
}  // namespace nnc64::testing

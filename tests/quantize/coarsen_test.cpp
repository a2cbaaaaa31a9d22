#include "compiler/coarsen/coarsen.h"

#include <gmock/gmock.h>

#include "compiler/coarsen/regression.h"
#include "compiler/coarsen/rounding.h"
#include "compiler/coarsen/variations.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "tests/quantize/models.h"
#include "tests/support/cases.h"

namespace nnc64::testing {
namespace {

using coarsen::Matrix;
using coarsen::Measure;
using graph::Activation;
using graph::Opcode;
using real::Values;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

coarsen::RoundedRow rounded(const std::vector<Values>& covariance, const Values& weights, int largest,
                            float price) {
  Matrix matrix(static_cast<int>(weights.size()), static_cast<int>(weights.size()));
  Matrix row(1, matrix.columns);
  for (int i = 0; i < matrix.rows; ++i) std::ranges::copy(covariance[i], matrix[i].begin());
  row.values = weights;
  const Matrix correlation = row_products(row, matrix);
  const coarsen::Quadratic part{&matrix, correlation[0]};
  return coarsen::round_row({&part, 1}, largest, price, 100);
}

TEST(Rounding, KeepsTheWeightsThatAreWorthTheirPrice) {
  const std::vector<Values> independent = {{1, 0, 0}, {0, 1, 0}, {0, 0, 1}};
  const coarsen::RoundedRow row = rounded(independent, {0.6F, -0.1F, -0.6F}, 1, 0.02F);
  EXPECT_THAT(row.weights, ElementsAre(1, 0, -1));
  EXPECT_NEAR(row.scale, 0.6, 1e-4);
  EXPECT_THAT(rounded(independent, {0.6F, -0.1F, -0.6F}, 1, 1).weights, ElementsAre(0, 0, 0));
}

TEST(Rounding, LetsOneOfTwoLikeInputsStandForBoth) {
  const coarsen::RoundedRow row = rounded({{1, 0.99F}, {0.99F, 1}}, {0.51F, 0.5F}, 7, 0.1F);
  EXPECT_EQ(row.weights[1], 0);
  EXPECT_NEAR(row.scale * static_cast<float>(row.weights[0]), 1.005, 1e-3);
}

// Two classes, whose labels follow the original's own probabilities, and noise on its score.
TEST(Judge, EstimatesWhatCountingFindsOnManySamples) {
  std::mt19937 random;
  const auto uniform = [&] { return static_cast<float>(random() % 100'000) / 50'000 - 1; };
  std::vector<Values> before;
  std::vector<Values> after;
  std::vector<size_t> classes;
  for (int i = 0; i < 100'000; ++i) {
    const float score = 10 * uniform();
    before.push_back({30 * score});
    after.push_back({30 * (score + uniform() + uniform())});
    classes.push_back((uniform() + 1) / 2 < 1 / (1 + std::exp(-score)) ? 1 : 0);
  }
  for (const Measure measure : {Measure::accuracy, Measure::agreement}) {
    const std::span<const size_t> labels =
        std::span(classes).first(measure == Measure::accuracy ? classes.size() : 0);
    const coarsen::Judge judge(measure, {before.begin(), before.begin() + 2000},
                               labels.first(std::min<size_t>(labels.size(), 2000)));
    const double counted = judge.counted_loss(before, after, labels);
    const coarsen::Estimate few =
        judge.loss({before.begin(), before.begin() + 400}, {after.begin(), after.begin() + 400});
    const double estimated = judge.loss(before, after).mean;
    EXPECT_GT(estimated, 0.9 * counted);
    EXPECT_LT(estimated, 1.6 * counted);  // it errs on the side of caution
    EXPECT_GT(few.bound, counted);
    EXPECT_LT(few.bound, 2.5 * counted);
  }
}

TEST(Variations, MovePicturesButNotTablesOfTheSameShape) {
  const quantize::Original model =
      quantize::load_original(source_folder() / "tests/corpus/trained/mnist_mlp/model.tflite");
  const auto count_after = [&](const std::vector<Bytes>& bytes) {
    std::vector<real::Sample> samples;
    for (const Bytes& sample : std::span(bytes).first(20))
      samples.push_back(real::from_bytes(model.inputs, sample));
    coarsen::add_variations(samples, model.inputs, 90);
    return samples.size();
  };
  EXPECT_EQ(
      count_after(split_samples(source_folder() / "tests/corpus/trained/mnist_mlp/inputs.bin", model.inputs)),
      90);
  EXPECT_EQ(count_after(noisy_samples(model, 20, {0.5F}, {0.5F})), 20);
}

// The search trusts its simulation in floats, so the int8 model must do the same.
TEST(Sites, GiveAnInt8ModelThatMatchesTheirSimulation) {
  FloatChain chain({1, 8, 8, 2});
  chain.convolution(4, graph::Padding::same, Activation::relu);
  chain.add(Opcode::average_pool_2d, {1, 4, 4, 4}, {},
            {.filter_h = 2, .filter_w = 2, .stride_h = 2, .stride_w = 2});
  chain.convolution(4, graph::Padding::same);
  const int skipped = chain.last();
  chain.convolution(4, graph::Padding::same, Activation::relu6)
      .add(Opcode::add, {1, 4, 4, 4}, {skipped})
      .dense(12)
      .dense(5);
  const quantize::Original original = chain.original();
  const std::vector<Bytes> bytes = noisy_samples(original, 200);
  const quantize::Samples samples{original.inputs, bytes};
  coarsen::Draft draft = calibrate(original, samples).draft;
  const std::vector<coarsen::Site> sites = coarsen::add_sites(draft.graph);
  ASSERT_EQ(sites.size(), 5);
  std::vector<real::Sample> reals;
  for (size_t i = 0; i < samples.size(); ++i) reals.push_back(samples[i]);
  const coarsen::Stage plain{draft, {draft, reals}};
  coarsen::Stage stage = plain;
  for (const coarsen::Site& site : sites) {
    make_coarse(stage, plain, site, {15, 7, 0.001F});
    stage.batch.run(stage.draft, site.layer, stage.draft.graph.operators.size());
  }
  const graph::Graph graph = quantize::finish({stage.draft, ranges_of(stage.draft, samples)}, original).graph;
  for (const graph::Operator& op : graph.operators) {
    if (!quantize::is_layer(op)) continue;
    EXPECT_THAT(graph.input(op, 1).ints(),
                ::testing::Each(::testing::AllOf(::testing::Ge(-7), ::testing::Le(7))));
  }
  const std::vector<Bytes> others = noisy_samples(original, 200, {1}, {0}, 2);
  for (size_t i = 0; i < others.size(); ++i) reals[i] = real::from_bytes(original.inputs, others[i]);
  const int output = draft.graph.outputs[0].tensor;
  const std::vector<Values> before = coarsen::Batch(draft, reals)[output];
  const coarsen::Judge judge(Measure::variance, before, {});
  const double simulated = judge.loss(before, coarsen::Batch(stage.draft, reals)[output]).mean;
  reference::Runner runner(graph);
  std::vector<Values> exact;
  exact.reserve(others.size());
  for (const Bytes& sample : others)
    exact.push_back(real::from_bytes(output_edges(graph), runner.run(sample))[0]);
  EXPECT_LT(simulated, 0.5);
  EXPECT_NEAR(judge.loss(before, exact).mean, simulated, 0.2 * simulated);
}

TEST(MaxLoss, RefusesTooFewSamplesAndModelsWithState) {
  const quantize::Original dense = FloatChain({1, 2}).dense(2).original();
  const std::vector<Bytes> few = noisy_samples(dense, coarsen::fewest_samples - 1);
  EXPECT_THAT(
      [&] {
        coarsen::coarsen(dense, {dense.inputs, few}, {});
      },
      ThrowsMessage<Error>(HasSubstr("at least 50 samples")));
  const quantize::Original lstm = quantize::load_original(
      source_folder() / "tests/corpus/ops/unidirectional_sequence_lstm_int8/model.tflite");
  EXPECT_THAT(
      [&] {
        coarsen::coarsen(lstm, {lstm.inputs, noisy_samples(lstm, 100)}, {});
      },
      ThrowsMessage<Error>(HasSubstr("keeps state")));
}

TEST(MaxLoss, KeepsARegressionWithinItsShareOfVarianceOnTheFewestSamples) {
  const quantize::Original original = FloatChain({1, 3}).dense(12, Activation::relu).dense(1).original();
  const std::vector<Bytes> samples = noisy_samples(original, coarsen::fewest_samples);
  const coarsen::Request request{
      .most_loss = 0.02, .measure = Measure::variance, .report_progress = [](const std::string&) {}};
  const coarsen::Coarsened result = coarsen::coarsen(original, {original.inputs, samples}, request);
  EXPECT_NE(result.coarse.file, result.plain.file);
  const double error =
      compare(original, result.coarse.graph, {original.inputs, noisy_samples(original, 500, {1}, {0}, 2)}, {})
          .error;
  EXPECT_LT(error * error, 0.03);
}

}  // namespace
}  // namespace nnc64::testing

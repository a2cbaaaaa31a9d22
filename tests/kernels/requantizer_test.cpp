// Takes every Dot and Depthwise kernel, with each way of requantizing, to both sides of every step.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include <array>
#include <functional>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/dot/staircase.h"
#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

using kernels::dot::Clamp;
using kernels::dot::find_steps;

constexpr int swept_channels = 3;
constexpr int swept_taps = 6;
// With an input zero point of 0, these weights reach every sum up to `farthest_sum` either way.
constexpr std::array<int8_t, swept_taps> swept_weights{127, 127, 127, 127, 127, 1};
constexpr int farthest_sum = 5 * 127 * 127;

Clamp random_clamp(Maker& make) {
  const int zero_point = make.zero_point();
  switch (make.between(0, 4)) {
    case 0: return {-128, -128, 127};
    case 1: return {-128, -128, -113};
    case 2: return {zero_point, std::min(zero_point, 126), 127};
    case 3: return {zero_point, make.between(-128, -1), make.between(0, 127)};
    default: return {zero_point, -128, 127};
  }
}

// Each channel's multiplier has about this shift, and its bias puts one of its steps at a sum of 0.
struct Swept {
  Swept(Maker& make, int shift) {
    const Clamp clamp = random_clamp(make);
    requantization = {{}, clamp.zero_point, clamp.low, clamp.high};
    const int spread = make.one_of({-1, 0, 1, 3});
    for (int channel = 0; channel < swept_channels; ++channel) {
      std::vector<fixed::Multiplier>& all = requantization.multipliers;
      all.push_back(spread < 0 && channel > 0
                        ? all.front()
                        : make.multiplier(shift + make.between(0, std::max(spread, 0))));
      const std::vector<int64_t> steps = find_steps(all.back(), clamp);
      bias.push_back(static_cast<int32_t>(steps[make.between(0, static_cast<int>(steps.size()) - 1)]));
      weights.insert(weights.end(), swept_weights.begin(), swept_weights.end());
      for (const int64_t step : steps) {
        const auto sum = static_cast<int>(step - bias.back());
        if (std::abs(sum) < farthest_sum) sums.insert({sum - 1, sum});
      }
    }
    for (int more = 0; more < 100; ++more)
      sums.insert(make.between(-farthest_sum, farthest_sum) >> make.between(0, 9));
  }

  // A window for each sum.
  [[nodiscard]] Bytes input() const {
    Bytes bytes;
    for (int rest : sums) {
      for (const int weight : swept_weights) {
        const int value = std::clamp(rest / weight, -127, 127);
        bytes.push_back(static_cast<uint8_t>(value));
        rest -= value * weight;
      }
    }
    return bytes;
  }

  fixed::Requantization requantization;
  std::vector<int8_t> weights;
  std::vector<int32_t> bias;
  std::set<int> sums;
};

void sweep_all_kernels(Case tested, const Bytes& input, bool compact_runtime) {
  tested.options.reu_bytes = 1 << 20;
  int number = 0;
  for (const kernels::Kernel& kernel : tested.kernels()) {
    Bench bench(tested.task(), kernel, compact_runtime);
    ++number;
    if (!bench.fits()) continue;
    EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << number << ": " << kernel.method;
  }
}

void for_each_sweep(const std::function<void(const Swept&, bool compact_runtime)>& run) {
  for (int seed = 0; seed < 84 && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Maker make(seed);
    const Swept swept(make, seed % 21 - 17);
    run(swept, make.one_in(2));
  }
}

TEST(Requantizer, IsExactAtEveryStepInDotKernels) {
  for_each_sweep([](const Swept& swept, bool compact_runtime) {
    Case tested = convolution(
        {.columns = static_cast<int>(swept.sums.size()), .depth = swept_taps, .channels = swept_channels}, 0);
    auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
    dot.weights = swept.weights;
    dot.bias = swept.bias;
    dot.requantization = swept.requantization;
    sweep_all_kernels(tested, swept.input(), compact_runtime);
  });
}

TEST(Requantizer, IsExactAtEveryStepInDepthwiseKernels) {
  for_each_sweep([](const Swept& swept, bool compact_runtime) {
    const int count = static_cast<int>(swept.sums.size());
    sweep_all_kernels(depthwise_case({.columns = {count * swept_taps, count, swept_taps, swept_taps},
                                      .channels = swept_channels,
                                      .depth_multiplier = swept_channels,
                                      .input = {input_buffer},
                                      .weights = swept.weights,
                                      .bias = swept.bias,
                                      .requantization = swept.requantization,
                                      .output = {output_buffer}}),
                      swept.input(), compact_runtime);
  });
}

// A worst case has to take the side path for every output.
TEST(Requantizer, HasAShortSlowPathForEveryOrdinaryMultiplier) {
  constexpr int channels = 32;
  for (int shift = -13; shift <= 0; ++shift) {
    Maker make(1);
    Case tested = convolution({.depth = 2, .channels = channels}, 0);
    auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
    dot.weights = make.typical_weights(2 * channels);
    dot.bias.assign(channels, 1 << (4 - shift));
    dot.requantization = {{}, -128};
    for (int channel = 0; channel < channels; ++channel)
      dot.requantization->multipliers.push_back(make.multiplier(shift));
    int64_t least = INT64_MAX;
    for (const kernels::Kernel& kernel : tested.kernels())
      least = std::min(least, Bench(tested.task(), kernel).worst_case().cycles.value_or(INT64_MAX));
    EXPECT_LE(least / channels, shift < -9 ? 1100 : 750) << shift;
  }
}

TEST(Staircase, StepsAreWhereTflmsOutputRises) {
  Maker make(1);
  for (int round = 0; round < 400; ++round) {
    const fixed::Multiplier multiplier = make.multiplier(round % 30 - 21);
    const Clamp clamp = random_clamp(make);
    int level = clamp.low - clamp.zero_point;
    for (const int64_t step : find_steps(multiplier, clamp)) {
      ++level;
      ASSERT_LT(fixed::requantize(static_cast<int32_t>(step - 1), multiplier), level);
      ASSERT_GE(fixed::requantize(static_cast<int32_t>(step), multiplier), level);
    }
  }
}

TEST(Staircase, EveryOneLiesOnALineWithSixteenBitsOfFraction) {
  Maker make(2);
  for (int round = 0; round < 2000; ++round) {
    const fixed::Multiplier multiplier = make.multiplier(round % 16 - 13);
    const Clamp clamp = random_clamp(make);
    const std::vector<int64_t> steps = find_steps(multiplier, clamp);
    const auto line = kernels::dot::fit_line(multiplier, steps, clamp);
    ASSERT_TRUE(line) << round;
    for (int step = 0; step < std::ssize(steps); ++step) {
      const int64_t start = clamp.low + step < clamp.zero_point ? line->negative_start : line->start;
      if ((start + step * line->slope) >> 16 != steps[step]) FAIL() << round;
    }
  }
}

}  // namespace
}  // namespace nnc64::testing

// Drives the Dot kernel that fetches each channel's weights from an REU.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

fixed::Dot& layer_of(Case& tested) { return std::get<fixed::Dot>(tested.program.steps.front().primitive); }

std::optional<kernels::Kernel> fetching_kernel(const Case& tested) {
  const std::vector<kernels::Method>& methods = kernels::tuned_methods(tested.program.steps.front());
  return (*std::ranges::find(methods, "fetched weights", &kernels::Method::name))(tested.task());
}

// Some channels have all their weights at one end, where the count of overflows reaches furthest.
Case small_weights_case(Maker& make, int taps, int channels) {
  const bool stores_sums = make.one_in(3);
  Case tested = convolution({.depth = taps, .channels = channels}, make.zero_point(), stores_sums ? 4 : 1);
  fixed::Dot& dot = layer_of(tested);
  const int largest = std::min(make.one_of({1, 8, 40, 127}), 26'000 / taps);
  for (int channel = 0; channel < channels; ++channel) {
    const int same = make.one_in(8) ? make.one_of({-largest, largest}) : 0;
    for (int tap = 0; tap < taps; ++tap)
      dot.weights.push_back(static_cast<int8_t>(same != 0 ? same : make.between(-largest, largest)));
    dot.bias.push_back(make.between(-20'000, 20'000));
  }
  if (!stores_sums) dot.requantization = make.requantization(channels, taps);
  tested.options = {.reu_bytes = 2 << 20, .longest_transfer = make.one_of({64, 0x8000, 0x8000})};
  return tested;
}

// Mostly small, so that the deepest levels have only a few inputs.
Bytes with_outliers(Maker& make, int count, int zero_point) {
  Bytes bytes(count);
  const int spread = make.one_of({0, 3, 20, 60});
  for (uint8_t& byte : bytes) {
    const int near = std::clamp(zero_point + make.between(-spread, spread), -128, 127);
    byte = make.between(1, count) <= 12 ? make.between(0, 255) : near;
  }
  return bytes;
}

TEST(FetchedWeights, MatchTheInterpreterWithinTheirWorstCase) {
  int kernel_count = 0;
  for (unsigned seed = 0; seed < 40 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Maker make(seed);
    const int taps = make.one_of({48, 64, 127, 128, 200, 254, 255, 256, 257, 510, 511, 784});
    const Case tested = small_weights_case(make, taps, make.one_of({48, 49, 64, 256, 257, 300}));
    const std::optional<kernels::Kernel> kernel = fetching_kernel(tested);
    if (!kernel) continue;
    Bench bench(tested.task(), *kernel);
    ASSERT_TRUE(bench.fits());
    ++kernel_count;
    EXPECT_TRUE(bench.worst_case().cycles) << bench.worst_case().obstacle;
    for (const Data kind :
         {Data::uniform, Data::after_relu, Data::lowest, Data::highest, Data::zero_point, Data::extremes}) {
      EXPECT_TRUE(bench.matches_interpreter({{input_buffer, make.data(kind, taps, tested.input_zero_point)}}))
          << "data " << static_cast<int>(kind);
    }
    for (int round = 0; round < 3; ++round)
      EXPECT_TRUE(
          bench.matches_interpreter({{input_buffer, with_outliers(make, taps, tested.input_zero_point)}}));
  }
  EXPECT_GT(kernel_count, 30);
}

// The simulator's REU wraps at each multiple of 512 KB, as a real one does.
TEST(FetchedWeights, TakeTheLongestRowsAcrossTheWrapOfTheReu) {
  Maker make(1);
  const Case tested = small_weights_case(make, 1020, 600);
  const std::optional<kernels::Kernel> kernel = fetching_kernel(tested);
  ASSERT_TRUE(kernel);
  Bench bench(tested.task(), *kernel);
  ASSERT_TRUE(bench.fits());
  EXPECT_TRUE(bench.matches_interpreter({{input_buffer, make.data(Data::uniform, 1020, 0)}}));
}

}  // namespace
}  // namespace nnc64::testing

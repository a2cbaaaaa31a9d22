// Drives every Dot kernel, not only the fastest, with seeded shapes, scales and extremes.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <bit>
#include <set>

#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

using fixed::Access;
using fixed::Element;

void mirror(const fixed::Dot& dot, Access& access) {
  for (size_t loop = 0; loop < dot.positions.size(); ++loop) {
    access.offset += (dot.positions[loop] - 1) * access.strides[loop];
    access.strides[loop] = -access.strides[loop];
  }
}

Shape random_shape(Maker& make) {
  switch (make.between(0, 9)) {
    case 0:
      return {.depth = make.one_of({64, 65, 254, 255, 256, 257, 511, 600, 2000}),
              .channels = make.between(1, 6)};
    case 1:
      return {.columns = make.between(1, 2),
              .depth = make.between(2, 4),
              .channels = make.one_of({64, 65, 128, 129, 255, 256, 257, 300})};
    case 2: return {.columns = make.one_of({255, 256, 257, 513}), .depth = make.between(1, 2), .channels = 2};
    case 4:
      return {make.between(4, 20), make.between(4, 20), make.between(1, 5), make.between(1, 5),
              make.between(1, 5),  make.between(1, 3),  make.between(1, 2), make.between(1, 3)};
    case 5: return {make.between(4, 5), 4, 3, 3, make.one_of({28, 29, 57, 60}), make.between(1, 2)};
    case 6: return {.columns = 2, .depth = make.between(10, 300), .channels = make.one_of({16, 20, 32})};
    case 3: return {2, 2, 3, 3, make.between(20, 90), make.between(1, 4), make.between(1, 2)};
    default:
      return {make.between(1, 3), make.between(1, 3), make.between(1, 4), make.between(1, 4),
              make.between(1, 9), make.between(1, 9), make.between(1, 2)};
  }
}

Case random_dot(Maker& make) {
  const Shape shape = random_shape(make);
  const int taps = shape.filter_rows * shape.filter_columns * shape.depth;
  const bool stores_sums = make.one_in(6);
  Case result = convolution(shape, make.zero_point(), stores_sums ? 4 : 1);
  auto& dot = std::get<fixed::Dot>(result.program.steps.front().primitive);
  if (make.one_in(8)) {
    const Bytes weights =
        make.data(make.one_in(3) ? Data::extremes : Data::uniform, taps * shape.channels, 0);
    result.program.buffers.push_back(
        {"weights", taps * shape.channels, fixed::Buffer::Role::constant, weights});
    dot.variable_weights = Access{weight_buffer, Element::uint8};
  } else {
    dot.weights = make.weights(shape.channels, taps);
  }
  dot.bias = make.biases(shape.channels);
  if (!stores_sums) dot.requantization = make.requantization(shape.channels, taps);
  if (make.one_in(3)) {
    mirror(dot, dot.input);
    mirror(dot, dot.output);
  }
  return result;
}

fixed::Dot& dot_of(Case& tested) { return std::get<fixed::Dot>(tested.program.steps.front().primitive); }

// A convolution whose positions are taken together in pools, if `shape` has a multiple of them.
Case pooled(Shape shape, int pool_rows, int pool_columns, int zero_point) {
  Case result = convolution(shape, zero_point);
  fixed::Dot& dot = dot_of(result);
  dot.positions = {shape.rows / pool_rows, shape.columns / pool_columns};
  dot.pool = {pool_rows, pool_columns};
  std::vector<int>& strides = dot.input.strides;
  strides.insert(strides.end(), {strides[0], strides[1]});
  strides[0] *= pool_rows;
  strides[1] *= pool_columns;
  dot.output.strides[0] = dot.positions[1] * shape.channels;
  result.program.buffers[output_buffer].bytes = dot.positions[0] * dot.output.strides[0];
  return result;
}

Case random_pooled_shape(Maker& make, int zero_point) {
  const int rows = make.between(1, 3);
  const int columns = make.between(2, 3);
  const int side = make.between(1, 4);
  Case result = pooled({rows * make.between(1, 3), columns * make.between(1, 4), side, side,
                        make.one_of({1, 1, 3, 6, 20}), make.between(1, 8), 1, make.between(1, 2)},
                       rows, columns, zero_point);
  dot_of(result).pools_by_mean = std::has_single_bit(static_cast<unsigned>(rows * columns)) && make.one_in(2);
  return result;
}

int taps_of(const fixed::Dot& dot) { return dot.window[0] * dot.window[1] * dot.window[2]; }

Case random_pooled_dot(Maker& make) {
  Case result = random_pooled_shape(make, make.zero_point());
  fixed::Dot& dot = dot_of(result);
  dot.weights = make.weights(dot.channels, taps_of(dot));
  dot.bias = make.biases(dot.channels);
  // Past this a sum could wrap, and no pool is then fused.
  for (int32_t& bias : dot.bias) bias = std::clamp(bias, -20'000'000, 20'000'000);
  dot.requantization = make.requantization(dot.channels, taps_of(dot));
  for (fixed::Multiplier& multiplier : dot.requantization->multipliers)
    multiplier.shift = std::min(multiplier.shift, 0);
  if (make.one_in(3)) {
    mirror(dot, dot.input);
    mirror(dot, dot.output);
  }
  return result;
}

// Few different weights, many of them zero, on inputs of a few bits. The bounds may be unknown.
Case random_small_values(Maker& make) {
  const bool has_bounds = !make.one_in(4);
  const int low = has_bounds && make.one_in(3) ? make.between(-128, 60) : -128;
  const int high = low + (has_bounds ? make.one_of({1, 8, 15, 15, 31, 63}) : 15);
  const int zero_point = make.one_in(2) || !has_bounds ? low : make.between(low, high);
  const bool pools = make.one_in(3);
  const bool stores_sums = has_bounds && !pools && make.one_in(8);
  Case result = pools ? random_pooled_shape(make, zero_point)
                      : convolution(random_shape(make), zero_point, stores_sums ? 4 : 1);
  fixed::Dot& dot = dot_of(result);
  result.largest_input = high;
  if (has_bounds) dot.input_bounds = {low, high};
  if (has_bounds && make.one_in(5)) {
    for (int byte = 0; byte < 256; ++byte)
      dot.input_table.push_back(static_cast<int8_t>(make.between(low, high)));
    result.largest_input = INT8_MAX;
  }

  const int largest = make.one_of({1, 1, 3, 7, 127});
  const int unit = largest < 8 ? make.one_of({1, 1, 3, 16}) : 1;
  const int sparsity = make.one_of({1, 2, 6});
  for (int index = 0; index < dot.channels * taps_of(dot); ++index)
    dot.weights.push_back(
        static_cast<int8_t>(make.one_in(sparsity) ? unit * make.between(-largest, largest) : 0));
  const double deviation = unit * largest * (high - low) * std::sqrt(taps_of(dot) / (8.0 * sparsity));
  for (int channel = 0; channel < dot.channels; ++channel)
    dot.bias.push_back(make.between(-1 - static_cast<int>(deviation), static_cast<int>(deviation)));
  if (stores_sums) return result;

  const int levels = make.one_of({8, 15, 15, 255});
  const int lowest = make.between(-128, 127 - levels);
  dot.requantization = {{}, lowest + (make.one_in(3) ? levels / 2 : 0), lowest, lowest + levels};
  for (int channel = 0; channel < dot.channels; ++channel) {
    const int shift = static_cast<int>(std::log2(levels / (deviation + 1))) + make.between(-2, 1);
    dot.requantization->multipliers.push_back(make.multiplier(std::min(shift, 3)));
  }
  return result;
}

TEST(DotKernels, AllMatchTheInterpreter) {
  EXPECT_THAT(check_random_cases(120, random_dot),
              ::testing::IsSupersetOf({"fully unrolled", "input buckets", "input templates", "lookup",
                                       "product slots", "tap lists", "unrolled", "weight buckets"}));
}

TEST(DotKernels, TakePools) {
  EXPECT_THAT(check_random_cases(60, random_pooled_dot),
              ::testing::IsSupersetOf({"input buckets", "input templates", "product slots", "tap lists",
                                       "unrolled", "weight buckets"}));
}

TEST(DotKernels, TakeSmallAndSparseValues) {
  EXPECT_THAT(check_random_cases(70, random_small_values),
              ::testing::IsSupersetOf({"packed buckets", "small inputs", "tap lists"}));
}

// The fastest kernel for a layer between two ReLUs, in cycles per multiply-accumulate.
double best_rate(Shape shape) {
  Maker make(1);
  Case tested = convolution(shape, -128);
  tested.options.zero_page_bytes = 110;
  fixed::Dot& dot = dot_of(tested);
  dot.weights = make.typical_weights(shape.channels * taps_of(dot));
  dot.bias.resize(shape.channels);
  dot.requantization = {std::vector(shape.channels, make.multiplier(Maker::typical_shift(taps_of(dot)))),
                        -128};
  const Bytes input = make.data(Data::after_relu, tested.program.buffers.front().bytes, -128);
  int64_t fewest = INT64_MAX;
  for (const kernels::Kernel& kernel : tested.kernels()) {
    Bench bench(tested.task(), kernel);
    if (!bench.fits()) continue;
    EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << kernel.method;
    fewest = std::min(fewest, bench.cycles());
  }
  return static_cast<double>(fewest) /
         static_cast<double>(std::ssize(dot.weights) * shape.rows * shape.columns);
}

TEST(DotKernels, HaveNoCliffs) {
  EXPECT_LT(best_rate({6, 6, 3, 3, 28, 1}), 30);
  EXPECT_LT(best_rate({6, 6, 3, 3, 29, 1}), 30);
  EXPECT_LT(best_rate({4, 4, 3, 3, 64, 4}), 20);
  EXPECT_LT(best_rate({.depth = 512}), 26);
  EXPECT_LT(best_rate({.depth = 5000}), 60);
  EXPECT_LT(best_rate({.depth = 8, .channels = 512}), 42);
  EXPECT_LT(best_rate({.depth = 4000, .channels = 4}), 35);
}

// Input templates give a sum up by a bound that is tight for low digits of 15 on equal positive weights.
TEST(DotKernels, GiveUpNoSumThatItsLowDigitsLift) {
  for (const int8_t weight : {4, 16, 31, 63, 126}) {
    constexpr int taps = 100;
    constexpr int channels = 120;
    Case tested = convolution({.depth = taps, .channels = channels}, -128);
    tested.options.zero_page_bytes = 110;
    fixed::Dot& dot = dot_of(tested);
    constexpr int used_taps = 16;
    for (int index = 0; index < taps * channels; ++index)
      dot.weights.push_back(index % taps < used_taps ? weight : 0);
    Bytes input(taps, 0x80);
    std::fill_n(input.begin(), used_taps, 31 ^ 0x80);
    for (int channel = 0; channel < channels; ++channel)
      dot.bias.push_back(150 * (channel - 60) - 31 * weight * used_taps);
    dot.requantization = {std::vector(channels, fixed::Multiplier{1 << 30, -5}), -128};
    int tried = 0;
    for (const kernels::Kernel& kernel : tested.kernels()) {
      if (kernel.method != "input templates") continue;
      ++tried;
      EXPECT_TRUE(Bench(tested.task(), kernel).matches_interpreter({{input_buffer, input}}));
    }
    EXPECT_GE(tried, 2);
  }
}

TEST(DotKernels, SpendLittleOnConstantChannels) {
  const auto cycles_of_buckets = [](size_t one_live_in) {
    Maker make(1);
    Case tested = convolution({.columns = 3, .depth = 64, .channels = 64}, -128);
    tested.options = {.zero_page_bytes = 110, .reu_bytes = 4 << 20};
    fixed::Dot& dot = dot_of(tested);
    dot.weights = make.typical_weights(64 * 64);
    for (size_t index = 0; index < dot.weights.size(); ++index) {
      if (index / 64 % one_live_in != 0) dot.weights[index] = 0;
    }
    dot.bias = make.biases(64);
    dot.requantization = {std::vector(64, make.multiplier(Maker::typical_shift(64))), -128};
    Bytes input = make.data(Data::after_relu, 3 * 64, -128);
    std::fill_n(input.begin() + 64, 64, 0x80);
    int64_t fewest = INT64_MAX;
    for (const kernels::Kernel& kernel : tested.kernels()) {
      Bench bench(tested.task(), kernel);
      if (!bench.fits()) continue;
      EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << kernel.method;
      if (kernel.method == "input buckets") fewest = std::min(fewest, bench.cycles());
    }
    return fewest;
  };
  EXPECT_LT(cycles_of_buckets(4), cycles_of_buckets(1) / 2);
}

// With the largest weights and inputs, a sum passes 24 bits several times on its way.
TEST(DotKernels, TakeSumsThatWrapTheirThirdByte) {
  for (const int zero_point : {-128, 127}) {
    Case tested = convolution({.depth = 1500, .channels = 3}, zero_point, 4);
    tested.options.zero_page_bytes = 110;
    fixed::Dot& dot = dot_of(tested);
    for (const int8_t weight : {127, -128, 100}) dot.weights.insert(dot.weights.end(), 1500, weight);
    dot.bias = {-30'000'000, 8'355'000, 0};
    for (const kernels::Kernel& kernel : tested.kernels()) {
      Bench bench(tested.task(), kernel);
      if (!bench.fits()) continue;
      EXPECT_TRUE(bench.matches_interpreter({{input_buffer, Bytes(1500, ~zero_point)}})) << kernel.method;
    }
  }
}

}  // namespace
}  // namespace nnc64::testing

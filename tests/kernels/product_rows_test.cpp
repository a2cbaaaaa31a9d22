// Drives the Dot kernels that fetch their products from an REU.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

// Keeps the larger of each two neighbours in a row, which needs sums that cannot wrap.
void pool_pairs(Case& tested, Maker& make) {
  auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
  dot.positions[1] /= 2;
  dot.pool = {2};
  dot.input.strides.push_back(dot.input.strides[1]);
  dot.input.strides[1] *= 2;
  for (int32_t& bias : dot.bias) bias %= 5000;
  for (fixed::Multiplier& multiplier : dot.requantization->multipliers)
    multiplier = make.multiplier(make.between(-9, -6));
}

Case case_for_rows(Shape shape, Maker& make, bool stores_sums) {
  Case tested = convolution(shape, make.zero_point(), stores_sums ? 4 : 1);
  auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
  const int taps = shape.filter_rows * shape.filter_columns * shape.depth;
  dot.weights = make.weights(shape.channels, taps);
  std::ranges::replace(dot.weights, INT8_MIN, -INT8_MAX);
  dot.bias = make.biases(shape.channels);
  if (!stores_sums) dot.requantization = make.requantization(shape.channels, taps);
  if (!stores_sums && shape.columns % 2 == 0 && make.one_in(2)) pool_pairs(tested, make);
  if (tested.input_zero_point == -128 && make.one_in(4)) dot.input_bounds.high = -113;
  tested.options.reu_bytes = 2 << 20;
  return tested;
}

std::vector<kernels::Kernel> row_kernels(const Case& tested) {
  std::vector<kernels::Kernel> found;
  for (const kernels::Method& method : kernels::tuned_methods(tested.program.steps.front())) {
    if (method.name != "product rows") continue;
    if (std::optional<kernels::Kernel> kernel = method(tested.task())) found.push_back(std::move(*kernel));
  }
  return found;
}

Shape shape_for_rows(Maker& make) {
  switch (make.between(0, 6)) {
    case 2:
      if (make.one_in(2)) return {2, 1, 3, 3, make.one_of({29, 70}), make.between(3, 4)};
      return {.depth = make.one_of({256, 320, 700}), .channels = make.between(3, 5)};
    case 0:
      return {.columns = 2,
              .depth = make.one_of({20, 21, 40, 41, 128, 144, 255}),
              .channels = make.between(3, 4)};
    case 1:
      return {.columns = 16, .depth = make.between(2, 9), .channels = make.one_of({43, 64, 65, 127, 128})};
    default:
      return {make.between(1, 6), make.between(1, 6),  make.between(1, 3), make.between(1, 3),
              make.between(1, 6), make.between(3, 20), make.between(1, 2), make.between(1, 2)};
  }
}

// The simulator's REU wraps at each multiple of 512 KB, as a real one does, and many of these tables are
// longer.
TEST(ProductRows, MatchTheInterpreterWithinTheirWorstCase) {
  int kernel_count = 0;
  for (unsigned seed = 0; seed < 70 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    Maker make(seed);
    const Shape shape = shape_for_rows(make);
    const Case tested = case_for_rows(shape, make, make.one_in(6));
    const fixed::InputBounds bounds =
        std::get<fixed::Dot>(tested.program.steps.front().primitive).input_bounds;
    for (const kernels::Kernel& kernel : row_kernels(tested)) {
      Bench bench(tested.task(), kernel);
      if (!bench.fits()) continue;
      ++kernel_count;
      EXPECT_TRUE(bench.worst_case().cycles) << bench.worst_case().obstacle;
      for (const Data kind :
           {Data::uniform, Data::after_relu, Data::lowest, Data::highest, Data::zero_point, Data::extremes}) {
        Bytes input = make.data(kind, tested.program.buffers.front().bytes, tested.input_zero_point);
        for (uint8_t& byte : input) byte = ((byte ^ 0x80) % (bounds.high + 129)) ^ 0x80;
        EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << "data " << static_cast<int>(kind);
      }
    }
  }
  EXPECT_GT(kernel_count, 100);
}

TEST(ProductRows, KeepToTheLongestTransferAndTheRoomInTheReu) {
  Maker make(1);
  Case tested = case_for_rows({.depth = 8, .channels = 32}, make, true);
  auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
  std::ranges::fill(dot.bias, 0);
  dot.input_zero_point = 0;
  tested.options = {.reu_bytes = 128 << 10, .longest_transfer = 64};
  EXPECT_EQ(row_kernels(tested).size(), 1);
  tested.options = {.reu_bytes = 128 << 10, .longest_transfer = 32};
  EXPECT_TRUE(row_kernels(tested).empty());
  tested.options = {.reu_bytes = 127 << 10, .longest_transfer = 64};
  EXPECT_TRUE(row_kernels(tested).empty());
}

}  // namespace
}  // namespace nnc64::testing

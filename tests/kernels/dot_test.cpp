// Drives every Dot kernel, not only the fastest, with seeded shapes, scales and extremes.

#include <gtest/gtest.h>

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
  switch (make.between(0, 7)) {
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

TEST(DotKernels, AllMatchTheInterpreter) {
  EXPECT_EQ(
      check_random_cases(400, random_dot),
      (std::set<std::string>{"fully unrolled", "input buckets", "lookup", "unrolled", "weight buckets"}));
}

}  // namespace
}  // namespace nnc64::testing

// Drives every Depthwise kernel, not only the fastest, with seeded shapes, scales and extremes.

#include <gtest/gtest.h>

#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

Case random_depthwise(Maker& make) {
  const int kind = make.between(0, 9);
  fixed::Depthwise layer{.rows = make.slide(kind == 0  ? 300
                                            : kind < 3 ? 3
                                                       : 20),
                         .columns = make.slide(kind == 1  ? 600
                                               : kind < 3 ? 3
                                                          : 20),
                         .depth_multiplier = make.one_of({1, 1, 1, 2, 3}),
                         .input = {input_buffer},
                         .input_zero_point = make.zero_point(),
                         .output = {output_buffer}};
  layer.channels = layer.depth_multiplier * (kind == 2 ? make.one_of({90, 256, 257}) : make.between(1, 3));
  const int taps = layer.rows.filter_size * layer.columns.filter_size;
  layer.weights = make.weights(layer.channels, taps);
  layer.bias = make.biases(layer.channels);
  layer.requantization = make.requantization(layer.channels, taps);
  return depthwise_case(layer);
}

TEST(DepthwiseKernels, AllMatchTheInterpreter) {
  EXPECT_EQ(check_random_cases(250, random_depthwise),
            (std::set<std::string>{"depthwise Horner", "depthwise squares"}));
}

}  // namespace
}  // namespace nnc64::testing

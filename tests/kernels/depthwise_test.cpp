// Drives every Depthwise kernel, not only the fastest, with seeded shapes, scales and extremes.

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "compiler/fixed/overlap.h"
#include "tests/kernels/layers.h"

namespace nnc64::testing {
namespace {

fixed::Slide same_padded(int size, int filter_size) {
  return {.input_size = size,
          .output_size = size,
          .filter_size = filter_size,
          .padding_before = (filter_size - 1) / 2};
}

// Half of the layers have no weight of -128, as a converter's never have, and some have only small values.
void fill_in_numbers(fixed::Depthwise& layer, Maker& make) {
  const int taps = layer.rows.filter_size * layer.columns.filter_size;
  layer.weights = make.weights(layer.channels, taps);
  layer.bias = make.biases(layer.channels);
  layer.requantization = make.requantization(layer.channels, taps);
  if (!make.one_in(4)) std::ranges::replace(layer.weights, INT8_MIN, -INT8_MAX);
  if (!make.one_in(3)) return;
  layer.input_zero_point = make.one_of({-128, -128, -125});
  layer.input_bounds.high = -128 + make.one_of({3, 8, 15, 15, 36});
  layer.requantization = {{}, -128, -128, make.one_of({-113, 127})};
  const int most = make.one_of({1, 7, 7, 127});
  for (int channel = 0; channel < layer.channels; ++channel) {
    const int factor = most < 8 ? make.one_of({1, 1, 3, 16}) : 1;
    for (int tap = 0; tap < taps; ++tap)
      layer.weights[channel * taps + tap] = static_cast<int8_t>(factor * make.between(-most, most));
    layer.bias[channel] = make.between(-40, 40) * factor + make.between(0, 3);
    layer.requantization.multipliers.push_back(make.multiplier(make.between(-6, 0)));
  }
}

fixed::Depthwise random_layer(Maker& make) {
  const int kind = make.between(0, 11);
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
  if (kind == 3) {
    const int filter_rows = make.one_of({1, 8, 9, 15});
    layer.rows = same_padded(make.between(1, 8), filter_rows);
    layer.columns = same_padded(make.between(1, 12), filter_rows == 1 ? make.one_of({60, 61, 128, 255}) : 17);
  } else if (kind == 4) {
    layer.rows = same_padded(make.between(13, 20), 3);
    layer.columns = same_padded(make.between(14, 20), 3);
  }
  layer.channels = layer.depth_multiplier * (kind == 2 ? make.one_of({90, 256, 257}) : make.between(1, 3));
  fill_in_numbers(layer, make);
  return layer;
}

Bytes input_for(const fixed::Depthwise& layer, const Case& tested, Data kind, Maker& make) {
  Bytes bytes = make.data(kind, tested.program.buffers.front().bytes, layer.input_zero_point);
  const int values = layer.input_bounds.high + 129;
  for (uint8_t& byte : bytes) byte = (byte == 0x7f ? values - 1 : (byte ^ 0x80) % values) ^ 0x80;
  return bytes;
}

// Runs `check` on each kernel of each seeded layer, and returns the names of the kernels.
template <typename Check>
std::set<std::string> for_each_kernel(unsigned first_seed, unsigned end_seed, const Check& check) {
  std::set<std::string> names;
  for (unsigned seed = first_seed; seed < end_seed && !::testing::Test::HasFailure(); ++seed) {
    Maker make(seed);
    const fixed::Depthwise layer = random_layer(make);
    Case tested = depthwise_case(layer);
    tested.options.reu_bytes = make.one_in(2) ? 1 << 20 : 0;
    int number = 0;
    for (const kernels::Kernel& kernel : tested.kernels()) {
      SCOPED_TRACE(fmt::format("seed {}, kernel {}: {}", seed, ++number, kernel.method));
      if (check(layer, tested, kernel, make)) names.emplace(kernel.method);
    }
  }
  return names;
}

std::set<std::string> all_depthwise_methods() {
  return {"depthwise Horner", "depthwise byte tables", "depthwise fetched taps", "depthwise squares",
          "depthwise tap tables"};
}

TEST(DepthwiseKernels, AllMatchTheInterpreterWithinTheirWorstCase) {
  const auto check = [](const fixed::Depthwise& layer, const Case& tested, const kernels::Kernel& kernel,
                        Maker& make) {
    Bench bench(tested.task(), kernel, make.one_in(3));
    if (!bench.fits()) return false;
    EXPECT_TRUE(bench.worst_case().cycles) << bench.worst_case().obstacle;
    for (const Data kind :
         {Data::uniform, Data::after_relu, Data::highest, Data::zero_point, Data::extremes}) {
      EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input_for(layer, tested, kind, make)}}))
          << "data " << static_cast<int>(kind);
    }
    return true;
  };
  EXPECT_EQ(for_each_kernel(0, 120, check), all_depthwise_methods());
}

TEST(DepthwiseKernels, AllMayWriteOverTheirInput) {
  const auto check = [](const fixed::Depthwise& layer, const Case& tested, const kernels::Kernel& kernel,
                        Maker& make) {
    const fixed::Clash overlap =
        fixed::overlap_of(tested.program, tested.program.steps.front(), input_buffer).forwards;
    std::vector<int> distances;
    for (int distance = overlap.low; distance <= overlap.high; ++distance) {
      const bool shares_bytes = -tested.program.buffers[output_buffer].bytes < distance &&
                                distance < tested.program.buffers[input_buffer].bytes;
      if (shares_bytes && !overlap.at(distance)) distances.push_back(distance);
    }
    if (distances.empty()) return false;
    const int distance = !overlap.at(0) && make.one_in(2)
                             ? 0
                             : distances[make.between(0, static_cast<int>(distances.size()) - 1)];
    Bench bench(tested.task(), kernel, false, select::InPlace{input_buffer, distance});
    if (!bench.fits()) return false;
    EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input_for(layer, tested, Data::after_relu, make)}}))
        << "distance " << distance;
    return true;
  };
  EXPECT_EQ(for_each_kernel(1000, 1070, check), all_depthwise_methods());
}

// The fewest cycles that any kernel takes for a multiply-accumulate.
int64_t cycles_per_mac(const fixed::Depthwise& layer, Data kind, Maker& make) {
  const Case tested = depthwise_case(layer);
  const Bytes input = input_for(layer, tested, kind, make);
  int64_t fewest = INT64_MAX;
  for (const kernels::Kernel& kernel : tested.kernels()) {
    Bench bench(tested.task(), kernel);
    EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << kernel.method;
    fewest = std::min(fewest, bench.cycles());
  }
  return fewest / (std::ssize(layer.weights) * layer.rows.output_size * layer.columns.output_size);
}

fixed::Depthwise typical_layer(fixed::Slide rows, fixed::Slide columns, int shift, Maker& make) {
  constexpr int channels = 4;
  fixed::Depthwise layer{rows, columns, channels, 1, {input_buffer}};
  layer.weights = make.typical_weights(channels * rows.filter_size * columns.filter_size);
  layer.bias.resize(channels);
  layer.requantization.zero_point = -128;
  for (int channel = 0; channel < channels; ++channel)
    layer.requantization.multipliers.push_back(make.multiplier(shift));
  layer.output = {output_buffer};
  return layer;
}

TEST(DepthwiseKernels, LargeFiltersAreNoCliff) {
  Maker make(1);
  EXPECT_LE(
      cycles_per_mac(typical_layer(same_padded(12, 9), same_padded(12, 9), -8, make), Data::uniform, make),
      40);
  EXPECT_LE(cycles_per_mac(typical_layer({}, same_padded(128, 50), -8, make), Data::uniform, make), 40);
}

TEST(DepthwiseKernels, SmallValuesAreFast) {
  Maker make(2);
  fixed::Depthwise layer = typical_layer(same_padded(7, 3), same_padded(7, 3), -3, make);
  for (int8_t& weight : layer.weights) weight = static_cast<int8_t>(weight / 18);
  layer.input_zero_point = -128;
  layer.input_bounds.high = layer.requantization.high = -113;
  EXPECT_LE(cycles_per_mac(layer, Data::uniform, make), 23);
}

}  // namespace
}  // namespace nnc64::testing

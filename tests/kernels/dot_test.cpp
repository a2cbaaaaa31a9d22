// Drives every Dot and Depthwise kernel, not only the fastest, with seeded shapes, scales and extremes.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <set>

#include "compiler/kernels/dot/dot_kernels.h"
#include "compiler/kernels/dot/staircase.h"
#include "tests/kernels/bench.h"

namespace nnc64::testing {
namespace {

using fixed::Access;
using fixed::Element;

enum Buffers { input_buffer, output_buffer, weight_buffer };
enum class Data { uniform, after_relu, lowest, highest, zero_point, extremes };

class Maker {
 public:
  explicit Maker(unsigned seed) : random_(seed) {}

  int between(int low, int high) { return std::uniform_int_distribution(low, high)(random_); }
  bool one_in(int count) { return between(1, count) == 1; }
  int one_of(std::initializer_list<int> values) {
    return values.begin()[between(0, static_cast<int>(values.size()) - 1)];
  }
  int zero_point() { return one_in(2) ? -128 : one_of({127, 0, -1, between(-128, 127), between(-128, 127)}); }

  Bytes data(Data kind, int count, int zero) {
    Bytes bytes(count);
    for (uint8_t& byte : bytes) {
      switch (kind) {
        case Data::uniform: byte = between(0, 255); break;
        case Data::after_relu: byte = std::min(zero + std::max(gaussian(45), 0), 127); break;
        case Data::lowest: byte = 0x80; break;
        case Data::highest: byte = 0x7f; break;
        case Data::zero_point: byte = zero; break;
        case Data::extremes: byte = one_of({-128, 127, zero}); break;
      }
    }
    return bytes;
  }

  std::vector<int8_t> typical_weights(int count) {
    std::vector<int8_t> weights(count);
    for (int8_t& weight : weights) weight = static_cast<int8_t>(std::clamp(gaussian(45), -127, 127));
    return weights;
  }

  std::vector<int8_t> weights(int channels, int taps) {
    std::vector<int8_t> all;
    for (int channel = 0; channel < channels; ++channel) {
      const int kind = between(0, 11);
      const int same = one_of({-128, 127, 0, 85, -85, 1});
      for (const int8_t typical : typical_weights(taps)) {
        const int weight = kind == 0                 ? same
                           : kind == 1               ? typical / 16
                           : kind == 2 && !one_in(8) ? 0
                           : kind == 3               ? between(-128, 127)
                                                     : typical;
        all.push_back(static_cast<int8_t>(weight));
      }
    }
    return all;
  }

  fixed::Multiplier multiplier(int shift) {
    return {one_in(8) ? one_of({1 << 30, INT32_MAX, 3 << 29}) : between(1 << 30, INT32_MAX), shift};
  }

  static int typical_shift(int taps) { return -6 - static_cast<int>(std::log2(taps) / 2); }

  fixed::Requantization requantization(int channels, int taps) {
    fixed::Requantization result{.zero_point = zero_point()};
    if (one_in(3)) result.low = result.zero_point;
    if (one_in(4)) result.high = between(result.low, 127);
    const bool is_wild = one_in(4);
    const bool is_per_tensor = one_in(4);
    for (int channel = 0; channel < channels; ++channel) {
      fixed::Multiplier next = multiplier(is_wild && one_in(2) ? between(-31, one_in(4) ? 12 : 0)
                                                               : typical_shift(taps) + between(-2, 2));
      if (is_wild && one_in(30)) next = {};
      result.multipliers.push_back(is_per_tensor && channel > 0 ? result.multipliers.front() : next);
    }
    return result;
  }

  std::vector<int32_t> biases(int channels) {
    const bool is_wild = one_in(6);
    std::vector<int32_t> all(channels);
    for (int32_t& bias : all)
      bias = is_wild && one_in(2) ? between(-INT32_MAX, INT32_MAX) >> between(0, 10) : gaussian(4000);
    return all;
  }

  fixed::Slide slide(int largest_input) {
    fixed::Slide slide{.input_size = between(1, largest_input),
                       .filter_size = one_of({1, 2, 3, 3, 5, 7}),
                       .stride = one_of({1, 1, 2, 3}),
                       .dilation = one_of({1, 1, 1, 2, 4})};
    const int extent = (slide.filter_size - 1) * slide.dilation + 1;
    if (extent <= slide.input_size && one_in(2)) {
      slide.output_size = (slide.input_size - extent) / slide.stride + 1;
    } else {
      slide.output_size = (slide.input_size + slide.stride - 1) / slide.stride;
      slide.padding_before =
          std::max((slide.output_size - 1) * slide.stride + extent - slide.input_size, 0) / 2;
    }
    return slide;
  }

 private:
  int gaussian(double deviation) {
    return static_cast<int>(std::normal_distribution(0.0, deviation)(random_));
  }

  std::mt19937 random_;
};

struct Case {
  fixed::Program program;
  int input_zero_point = 0;
  kernels::Options options;

  [[nodiscard]] kernels::Task task() const { return {program, program.steps.front(), "step", options}; }
  [[nodiscard]] std::vector<kernels::Kernel> kernels() const { return tuned_kernels(task()); }
};

struct Shape {
  int rows = 1;  // of positions
  int columns = 1;
  int filter_rows = 1;
  int filter_columns = 1;
  int depth = 1;
  int channels = 1;
  int dilation = 1;
  int stride = 1;
};

// An unpadded convolution, without its numbers.
Case convolution(Shape shape, int input_zero_point, int output_bytes = 1) {
  const int row_bytes =
      ((shape.columns - 1) * shape.stride + 1 + (shape.filter_columns - 1) * shape.dilation) * shape.depth;
  const int pixel_bytes = shape.channels * output_bytes;
  const fixed::Dot dot{.positions = {shape.rows, shape.columns},
                       .window = {shape.filter_rows, shape.filter_columns, shape.depth},
                       .channels = shape.channels,
                       .input = {input_buffer,
                                 Element::int8,
                                 0,
                                 {shape.stride * row_bytes, shape.stride * shape.depth, row_bytes,
                                  shape.depth * shape.dilation, 1}},
                       .input_zero_point = input_zero_point,
                       .output = {output_buffer,
                                  output_bytes == 1 ? Element::int8 : Element::int32,
                                  0,
                                  {shape.columns * pixel_bytes, pixel_bytes}}};
  return {{.buffers = {{"input", ((shape.rows - 1) * shape.stride + shape.filter_rows) * row_bytes},
                       {"output", shape.rows * shape.columns * pixel_bytes}},
           .steps = {{dot}}},
          input_zero_point};
}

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

Case depthwise_case(const fixed::Depthwise& layer) {
  const int input_bytes =
      layer.rows.input_size * layer.columns.input_size * layer.channels / layer.depth_multiplier;
  const int output_bytes = layer.rows.output_size * layer.columns.output_size * layer.channels;
  return {{.buffers = {{"input", input_bytes}, {"output", output_bytes}}, .steps = {{layer}}},
          layer.input_zero_point};
}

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

// Returns the names of the kernels that ran.
std::set<std::string> check_random_cases(unsigned count, Case (*random_case)(Maker&)) {
  std::set<std::string> names;
  for (unsigned seed = 0; seed < count && !::testing::Test::HasFailure(); ++seed) {
    Maker make(seed);
    Case tested = random_case(make);
    tested.options = {.zero_page_bytes = make.one_of({32, 38, 116})};
    const bool compact_runtime = make.one_in(4);
    for (const kernels::Kernel& kernel : tested.kernels()) {
      SCOPED_TRACE(fmt::format("seed {}, {}", seed, kernel.method));
      Bench bench(tested.task(), kernel, compact_runtime);
      if (!bench.fits()) continue;
      names.emplace(kernel.method);
      EXPECT_LE(kernel.zero_page_bytes, tested.options.zero_page_bytes);
      for (const Data kind :
           {Data::uniform, Data::after_relu, Data::lowest, Data::highest, Data::zero_point, Data::extremes}) {
        const Bytes input = make.data(kind, tested.program.buffers.front().bytes, tested.input_zero_point);
        EXPECT_TRUE(bench.matches_interpreter({{input_buffer, input}})) << "data " << static_cast<int>(kind);
      }
    }
  }
  return names;
}

TEST(DotKernels, AllMatchTheInterpreter) {
  EXPECT_EQ(
      check_random_cases(400, random_dot),
      (std::set<std::string>{"fully unrolled", "input buckets", "lookup", "unrolled", "weight buckets"}));
}

TEST(DepthwiseKernels, AllMatchTheInterpreter) {
  EXPECT_EQ(check_random_cases(250, random_depthwise),
            (std::set<std::string>{"depthwise Horner", "depthwise squares"}));
}

// Inputs (a, b) with the weights (127, 1) reach every sum in a range, and so both sides of every step in it.
TEST(Requantization, IsExactForEverySum) {
  constexpr int sums = 127 * 128;
  Bytes input;
  for (int sum = 0; sum < sums; ++sum)
    input.insert(input.end(), {static_cast<uint8_t>(sum / 127), static_cast<uint8_t>(sum % 127)});
  Maker make(1);
  for (int shift = -12; shift <= -2; ++shift) {
    for (int round = 0; round < 4; ++round) {
      Case tested = convolution({.columns = sums, .depth = 2}, 0);
      auto& dot = std::get<fixed::Dot>(tested.program.steps.front().primitive);
      dot.weights = {127, 1};
      dot.requantization = {{make.multiplier(shift)}, make.zero_point()};
      const auto steps = kernels::dot::find_steps(dot.requantization->multipliers.front(),
                                                  {dot.requantization->zero_point, -128, 127});
      dot.bias = {static_cast<int32_t>(steps[round * 84] - sums / 2)};
      for (const kernels::Kernel& kernel : tested.kernels()) {
        if (!kernel.method.ends_with("unrolled")) continue;
        EXPECT_TRUE(Bench(tested.task(), kernel, round % 2 == 1).matches_interpreter({{input_buffer, input}}))
            << shift << ", " << round;
      }
    }
  }
}

}  // namespace
}  // namespace nnc64::testing

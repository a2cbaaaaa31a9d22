#pragma once

// Seeded layers and inputs for the tests of the Dot and Depthwise kernels.

#include <algorithm>
#include <cmath>
#include <random>
#include <set>
#include <string>
#include <vector>

#include "tests/kernels/bench.h"

namespace nnc64::testing {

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
  int largest_input = INT8_MAX;  // of most data; the bounds of a Dot or a Depthwise hold for all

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
Case convolution(Shape shape, int input_zero_point, int output_bytes = 1);
Case depthwise_case(const fixed::Depthwise& layer);

// Runs every kernel of each case on several kinds of data. Returns the names of the kernels that ran.
std::set<std::string> check_random_cases(unsigned count, Case (*random_case)(Maker&));

}  // namespace nnc64::testing

#pragma once

// The output channels of a Dot or a Depthwise, with what the compiler can know about their sums.

#include <cstdint>
#include <functional>
#include <optional>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::kernels::dot {

struct Channel {
  std::vector<int8_t> weights;  // empty where they are known only at run time
  int32_t bias = 0;
  fixed::Multiplier multiplier;
  // Bounds of the sum before the bias, over every input.
  int64_t least = 0;
  int64_t most = 0;
  // The output, if no input can change it. The weights are then zero.
  std::optional<int8_t> constant;

  [[nodiscard]] int64_t weight_sum() const;
  [[nodiscard]] int64_t nonzero_weights() const;
};

struct Clamp {
  int zero_point = 0;
  int low = 0;
  int high = 0;
};

struct Channels {
  std::vector<Channel> all;
  int taps = 0;
  int input_zero_point = 0;
  std::optional<Clamp> clamp;  // without it the int32 sums are stored
  fixed::InputBounds input_bounds;

  [[nodiscard]] int count() const { return static_cast<int>(all.size()); }
  [[nodiscard]] int8_t output(const Channel& channel, int64_t sum) const;
  [[nodiscard]] int64_t nonzero_weights() const;
  [[nodiscard]] Channels slice(int first, int count) const;
  [[nodiscard]] std::vector<int64_t> for_each(const std::function<int64_t(int)>& value_of_channel) const;
  // The outputs for a window that is all zero point.
  [[nodiscard]] std::vector<int64_t> blank_outputs() const;
  // Inputs then are mostly small, and about half of them zero.
  [[nodiscard]] bool follows_relu() const { return input_zero_point == INT8_MIN; }
};

// Exact: a channel is made constant only if its lowest and highest sums give one output and nothing
// between them can overflow.
Channels channels_of(const fixed::Dot& dot);
Channels channels_of(const fixed::Depthwise& depthwise);

// Whether the output never falls as the sum rises. Only an int32 overflow in TFLM can make it fall.
bool rises(const Channel& channel);

}  // namespace nnc64::kernels::dot

#include "compiler/kernels/dot/channels.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "compiler/fixed/arithmetic.h"

namespace nnc64::kernels::dot {
namespace {

constexpr fixed::Multiplier one_256th{.mantissa = 1 << 30, .shift = -7};

void find_bounds(Channel& channel, const Channels& channels) {
  const int64_t lowest_input = channels.input_bounds.low - channels.input_zero_point;
  const int64_t highest_input = channels.input_bounds.high - channels.input_zero_point;
  if (channel.weights.empty()) {
    channel.most = int64_t{128} * channels.taps * std::max(-lowest_input, highest_input);
    channel.least = -channel.most;
  }
  for (const int8_t weight : channel.weights) {
    channel.least += std::min(weight * lowest_input, weight * highest_input);
    channel.most += std::max(weight * lowest_input, weight * highest_input);
  }
}

// Dead channels come with wild multipliers and biases. This gives one a tame pair with the same output,
// if possible with a live channel's multiplier, so that a layer that had only one still has.
void make_constant(const Channels& channels, Channel& channel, fixed::Multiplier preferred) {
  const int8_t output = channels.output(channel, 0);
  const int steps = output - channels.clamp->zero_point;
  std::ranges::fill(channel.weights, 0);
  channel.constant = output;
  channel.least = channel.most = 0;
  channel.multiplier = preferred;
  channel.bias = static_cast<int32_t>(
      std::clamp(std::round(steps / std::ldexp(preferred.mantissa, preferred.shift - 31)), -1e9, 1e9));
  if (channels.output(channel, 0) == output) return;
  channel.multiplier = one_256th;
  channel.bias = steps * 256;
}

void settle_dead_channels(Channels& channels) {
  const auto is_dead = [&](const Channel& channel) {
    return channel.multiplier.mantissa == 0 || channel.least == channel.most ||
           (rises(channel) &&
            channels.output(channel, channel.least) == channels.output(channel, channel.most));
  };
  const auto live = std::ranges::find_if_not(channels.all, is_dead);
  const fixed::Multiplier preferred = live == channels.all.end() ? one_256th : live->multiplier;
  for (Channel& channel : channels.all) {
    if (!is_dead(channel)) continue;
    // Variable weights cannot be zeroed, and need not be unless the multiplier is.
    if (channel.weights.empty() && channel.multiplier.mantissa != 0) continue;
    if (channel.weights.empty()) {
      channel.multiplier = {.mantissa = 1 << 30, .shift = -31};
      channel.bias = 0;
    } else {
      make_constant(channels, channel, preferred);
    }
  }
}

Channels gather(int taps, int input_zero_point, fixed::InputBounds bounds, const std::vector<int8_t>& weights,
                const std::vector<int32_t>& bias, const fixed::Requantization* requantization) {
  Channels channels{.taps = taps, .input_zero_point = input_zero_point, .input_bounds = bounds};
  for (size_t index = 0; index < bias.size(); ++index) {
    Channel channel{.bias = bias[index]};
    if (!weights.empty()) channel.weights.assign(&weights[index * taps], &weights[index * taps] + taps);
    if (requantization != nullptr) channel.multiplier = requantization->multipliers[index];
    find_bounds(channel, channels);
    channels.all.push_back(std::move(channel));
  }
  if (requantization != nullptr) {
    channels.clamp = {requantization->zero_point, requantization->low, requantization->high};
    settle_dead_channels(channels);
  }
  return channels;
}

}  // namespace

int8_t Channels::output(const Channel& channel, int64_t sum) const {
  const int64_t scaled = fixed::requantize(static_cast<int32_t>(sum + channel.bias), channel.multiplier);
  return static_cast<int8_t>(std::clamp<int64_t>(scaled + clamp->zero_point, clamp->low, clamp->high));
}

Channels Channels::slice(int first, int count) const {
  return {{all.begin() + first, all.begin() + first + count}, taps, input_zero_point, clamp, input_bounds};
}

std::vector<int64_t> Channels::for_each(const std::function<int64_t(int)>& value_of_channel) const {
  std::vector<int64_t> values(all.size());
  for (int index = 0; index < count(); ++index) values[index] = value_of_channel(index);
  return values;
}

std::vector<int64_t> Channels::blank_outputs() const {
  return for_each([&](int index) { return output(all[index], 0); });
}

int64_t Channel::weight_sum() const { return std::accumulate(weights.begin(), weights.end(), int64_t{0}); }

int64_t Channel::nonzero_weights() const { return std::ssize(weights) - std::ranges::count(weights, 0); }

int64_t Channels::nonzero_weights() const {
  int64_t count = 0;
  for (const Channel& channel : all) count += channel.nonzero_weights();
  return count;
}

bool rises(const Channel& channel) {
  const int64_t limit = INT32_MAX >> std::max(channel.multiplier.shift, 0);
  return channel.least + channel.bias >= -limit && channel.most + channel.bias <= limit;
}

Channels channels_of(const fixed::Dot& dot) {
  const int taps = std::accumulate(dot.window.begin(), dot.window.end(), 1, std::multiplies());
  return gather(taps, dot.input_zero_point, dot.input_bounds, dot.weights, dot.bias,
                dot.requantization ? &*dot.requantization : nullptr);
}

Channels channels_of(const fixed::Depthwise& depthwise) {
  return gather(depthwise.rows.filter_size * depthwise.columns.filter_size, depthwise.input_zero_point,
                depthwise.input_bounds, depthwise.weights, depthwise.bias, &depthwise.requantization);
}

}  // namespace nnc64::kernels::dot

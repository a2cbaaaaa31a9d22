#include "compiler/kernels/dot/weight_digits.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <tuple>
#include <utility>

namespace nnc64::kernels::dot {
namespace {

constexpr int deepest_low = 10;
constexpr int deepest_high = 8;

// The largest digits allowed. A larger one is split into several.
struct Depths {
  int high = 0;
  int low = 0;
};

int pieces(int digit, int depth) { return digit == 0 ? 0 : (std::abs(digit) + depth - 1) / depth; }

int adds_for(int weight, int high, Depths depths) {
  return pieces(high, depths.high) + pieces(weight - 16 * high, depths.low);
}

int best_high_digit(int weight, Depths depths) {
  if (depths.high == 0) return 0;
  const int below = weight >> 4;
  const auto cost = [&](int high) {
    return std::pair(adds_for(weight, high, depths), std::abs(weight - 16 * high));
  };
  return std::min({0, below, below + 1}, [&](int a, int b) { return cost(a) < cost(b); });
}

// For each pair of depths, the adds that a weight of each size takes.
using AddCounts = std::array<std::array<std::array<uint8_t, 129>, deepest_low + 1>, deepest_high + 1>;

AddCounts count_adds() {
  AddCounts counts{};
  for (int high = 0; high <= deepest_high; ++high) {
    for (int low = 1; low <= deepest_low; ++low) {
      for (int size = 0; size <= 128; ++size)
        counts[high][low][size] = adds_for(size, best_high_digit(size, {high, low}), {high, low});
    }
  }
  return counts;
}

Depths fastest_depths(std::span<const int8_t> weights, ChainCosts costs) {
  static const AddCounts adds = count_adds();
  Depths best;
  int fewest_cycles = INT32_MAX;
  for (int high = 0; high <= deepest_high; ++high) {
    for (int low = 1; low <= deepest_low; ++low) {
      int cycles = (high + low) * costs.step + (high > 0 ? costs.high_chain : 0);
      for (const int8_t weight : weights) cycles += costs.add * adds[high][low][std::abs(weight)];
      if (cycles < fewest_cycles) std::tie(fewest_cycles, best) = std::pair(cycles, Depths{high, low});
    }
  }
  return best;
}

void split_into(std::vector<Digit>& chain, int tap, int value, int depth) {
  while (value != 0) {
    chain.push_back({tap, std::clamp(value, -depth, depth)});
    value -= chain.back().value;
  }
}

}  // namespace

int depth_of(const std::vector<Digit>& chain) { return chain.empty() ? 0 : std::abs(chain.front().value); }

int WeightDigits::cycles(ChainCosts costs) const {
  return adds() * costs.add + (depth_of(high) + depth_of(low)) * costs.step +
         (high.empty() ? 0 : costs.high_chain);
}

WeightDigits choose_digits(std::span<const int8_t> weights, ChainCosts costs, LowDigits low_digits) {
  Depths depths = fastest_depths(weights, costs);
  const bool leans = low_digits == LowDigits::mostly_negative && depths.high > 0 && depths.low >= 7;
  if (leans) depths.low = deepest_low;
  WeightDigits digits;
  for (int tap = 0; tap < std::ssize(weights); ++tap) {
    const int high = leans ? (weights[tap] + deepest_low) >> 4 : best_high_digit(weights[tap], depths);
    split_into(digits.high, tap, high, depths.high);
    split_into(digits.low, tap, weights[tap] - 16 * high, depths.low);
  }
  for (std::vector<Digit>* chain : {&digits.high, &digits.low}) {
    std::ranges::stable_sort(*chain, {},
                             [](Digit digit) { return std::pair(-std::abs(digit.value), digit.value > 0); });
  }
  return digits;
}

}  // namespace nnc64::kernels::dot

#pragma once

// Products that are read from tables, as 255 * high - low. A kernel adds up the high parts first. Since the
// low parts can only take away, it may stop there if the sum is at the low clamp already.
//
// The high parts are small and signed, so they are added in ones' complement, and only an overflow needs more
// than `adc part / bvs`. The low parts are subtracted with `sbc part / bcs`, which counts the borrows.

#include <cstdint>

namespace nnc64::kernels::dot {

// The high part must lie from -127 to 127, so no weight may be -128.
struct SplitProduct {
  uint8_t low = 0;
  uint8_t high = 0;  // in ones' complement
};

constexpr int64_t floor_by_255(int64_t value) { return value / 255 - (value % 255 < 0 ? 1 : 0); }
constexpr uint8_t ones_complement(int64_t value) {
  return static_cast<uint8_t>(value < 0 ? value - 1 : value);
}

constexpr SplitProduct split_product(int product) {
  const int64_t high = -floor_by_255(-product);
  return {static_cast<uint8_t>(255 * high - product), ones_complement(high)};
}

// Where the two sums start, for a constant of low + 255 * (middle + 255 * top - 1). They are bytes 0, 1 and 2
// of the result, the middle one in ones' complement.
constexpr int64_t split_constant(int64_t constant) {
  const int64_t high = floor_by_255(constant) + 1;
  const int64_t top = floor_by_255(high + 127);
  return constant - 255 * (high - 1) + 256 * int64_t{ones_complement(high - 255 * top)} + 65536 * top;
}

// Within this, a byte holds the top of the sum of high parts.
inline constexpr int64_t largest_split_sum = 8'000'000;

}  // namespace nnc64::kernels::dot

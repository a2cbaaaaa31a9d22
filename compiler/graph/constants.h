#pragma once

// Numbers in TFLM's fixed-point arithmetic, for the reference and for lowering. All have 31 fraction bits.

#include <cstdint>

namespace nnc64::graph {

// What the Newton steps of DIV's reciprocal come to for a divisor of 0, as they overflow on x86-64.
inline constexpr int32_t reciprocal_of_zero = -1515870788;

namespace logarithm {
inline constexpr int32_t of_two = 1488522236;
inline constexpr int32_t root_half = 1518500250;
inline constexpr int32_t fourth_root_half = 1805811301;
inline constexpr int32_t numerator_cubic = 117049297;
inline constexpr int32_t denominator_base = 1057819769;
inline constexpr int32_t denominator_linear = 638450708;
inline constexpr int32_t denominator_square = 127690142;
}  // namespace logarithm

}  // namespace nnc64::graph

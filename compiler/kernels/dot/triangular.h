#pragma once

// A short dot product by triangular numbers. With T(n) = n * (n + 1) / 2, w * x = T(w + x) - T(w) - T(x).
// The sum of T(w) is a constant, and all channels share the sum of T(x), which leaves one 16-bit table read
// for each weight, whatever the data.
//
// The high bytes are added first, and give the sum to within 256 for each term. If that is too low to matter,
// the low bytes are never added. Both chains count their carries, so a high chain that leaves (rest, count)
// is worth 256 * (rest + 255 * count), which is rest + 255 * (rest + 256 * count).

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/dot/outputs.h"

namespace nnc64::kernels::dot {

// With more the count of carries could overflow.
inline constexpr int most_triangular_terms = 128;

constexpr int64_t triangle(int64_t n) { return n * (n + 1) / 2; }

// A constant as bytes 0 to 2: what the low chain adds, what the high chain adds, and the high chain's count.
int64_t high_first_bytes(int64_t value);

// Leaves the sum of T(x), complemented, at `scratch_place`. The inputs are unsigned, and a tap with an empty
// operand is left out.
void emit_triangular_sum(Writer& code, const std::vector<std::string>& inputs);

// Leaves constant + the sum of weight * input in radix 255. Changes X.
void emit_triangular(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                     int64_t constant, const std::optional<GiveUp>& give_up);

}  // namespace nnc64::kernels::dot

#pragma once

// A short dot product by triangular numbers. With T(n) = n * (n + 1) / 2, w * x = T(w + x) - T(w) - T(x).
// The sum of T(w) is a constant, and all channels share the sum of T(x), which leaves one 16-bit table read
// for each weight, whatever the data. A tap with an empty operand is left out.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

// With more the count of carries could overflow.
inline constexpr int most_triangular_terms = 128;

// Leaves the sum of T(x), complemented, in the three bytes at `shared`. The inputs are unsigned.
void emit_triangular_sum(Writer& code, const std::vector<std::string>& inputs, std::string_view shared);

// Leaves constant + the sum of weight * input as a binary sum. Changes X.
void emit_triangular(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                     int64_t constant, std::string_view shared);

}  // namespace nnc64::kernels::dot

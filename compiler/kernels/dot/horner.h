#pragma once

// A short dot product by Horner's rule. Each weight is a sum of signed powers of two. From the lowest bit
// up, the inputs whose weight has that bit are added or subtracted, and the 16-bit sum is halved. After
// eight bits, the sum and the byte that dropped out of it are the 24-bit result.
//
// The carry is never set up: what each add inherits is known, and counts towards the constant part. So does
// the offset that keeps the sum positive.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

// With more non-zero weights the sum could leave 16 bits.
inline constexpr int most_horner_terms = 60;
inline constexpr int horner_first_high_byte = 0xaa;

// The bits after which a one, not a zero, is shifted into a sum of up to `terms` terms.
int horner_offset_bits(int terms);

// What the result holds besides the dot product, if the sum starts as (horner_first_high_byte, 0).
int64_t horner_constant(std::span<const int8_t> weights, int offset_bits);

// The adds and subtractions that `weights` take.
int horner_digit_count(std::span<const int8_t> weights);

// Leaves constant + the sum of weight * input as a binary sum, for unsigned inputs. Keeps X and Y.
void emit_horner(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                 int64_t constant);

}  // namespace nnc64::kernels::dot

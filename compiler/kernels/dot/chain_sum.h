#pragma once

// A long dot product with constant weights, as straight code for the two chains of weight_digits.h.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/weight_digits.h"

namespace nnc64::kernels::dot {

inline constexpr ChainCosts unrolled_chain_costs{.add = 7, .step = 19, .high_chain = 38};

// The digits in as few parts as keep each chain's count of carries within a byte.
std::vector<WeightDigits> chain_parts(std::span<const int8_t> weights, LowDigits low_digits);

// Shared code adds up the notes in about 35 cycles more for each chain, and 80 bytes fewer.
enum class Endings { own, shared };

// Leaves constant + the sum of weight * input in radix 255, for unsigned inputs. With a single part, it may
// give up after the high chain.
void emit_chain_sum(Writer& code, const std::vector<WeightDigits>& parts,
                    const std::vector<std::string>& inputs, int64_t constant,
                    const std::optional<GiveUp>& give_up, Endings endings);

}  // namespace nnc64::kernels::dot

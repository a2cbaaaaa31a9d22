#pragma once

// A long dot product with constant weights. Each weight is 16 * high + low. One chain of adds for each of the
// two digits takes the inputs with the largest digit first, and notes its running sum at each step down. An
// input with the digit d is then in d of the notes, so the notes add up to the dot product.

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

struct Digit {
  int tap = 0;
  int value = 0;
};

// Each is sorted by falling size. A tap may have several digits in one chain, to save steps.
struct WeightBuckets {
  std::vector<Digit> high;
  std::vector<Digit> low;

  [[nodiscard]] int adds() const { return static_cast<int>(high.size() + low.size()); }
  // Without the adds.
  [[nodiscard]] int overhead_cycles() const;
};

// The fastest digits, or nothing if a chain would count more carries than Y holds.
std::optional<WeightBuckets> choose_weight_buckets(std::span<const int8_t> weights);

// Leaves constant + the sum of weight * input as a sum in radix 255, for unsigned inputs. If
// `not_positive` is given, that code runs instead of the low chain where no low digits could lift the result
// above 0; it must not fall through.
void emit_weight_buckets(Writer& code, const WeightBuckets& buckets, const std::vector<std::string>& inputs,
                         int64_t constant, std::string_view not_positive);

}  // namespace nnc64::kernels::dot

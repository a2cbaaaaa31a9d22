#pragma once

// A requantization is a staircase: as the sum rises, the output climbs from its low clamp to its high one.
// A cheaper function is exact if it agrees on both sides of every step.

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "compiler/kernels/dot/channels.h"

namespace nnc64::kernels::dot {

// The largest v that both forms of a 24-bit sum hold.
inline constexpr int64_t largest_narrow = int64_t{255} * 32767;

// Whether the sums below zero all give the low clamp.
constexpr bool is_relu(Clamp clamp) { return clamp.low >= clamp.zero_point; }

// Element k is the lowest biased sum whose output is above low + k. Steps that no int32 reaches lie just
// outside that range.
std::vector<int64_t> find_steps(fixed::Multiplier multiplier, Clamp clamp);

// The steps that a channel's sums can reach, in terms of v = sum / unit + bias. They all lie above 0.
struct Staircase {
  int low = 0;
  std::vector<int64_t> steps;

  [[nodiscard]] int output(int64_t v) const;
  [[nodiscard]] int top() const { return low + static_cast<int>(steps.size()); }
  // A page is the 256 values of v's low byte. Past these pages the output is `top`.
  [[nodiscard]] int64_t pages(int radix) const { return steps.empty() ? 0 : steps.back() / radix + 1; }
  // The low bytes at which the output rises within a page, in rising order.
  [[nodiscard]] std::vector<int64_t> thresholds(int64_t page, int radix) const;
  // The most that any of these pages has.
  [[nodiscard]] int steepness(int64_t first_page, int64_t end_page, int radix) const;
};

struct Staircases {
  std::vector<Staircase> distinct;
  // For each channel:
  std::vector<int> index;
  std::vector<int64_t> biases;
  std::vector<int> units;
};

// Every channel must rise. With `may_divide`, a channel's unit is the common factor of its weights.
Staircases staircases_of(const Channels& channels, bool may_divide);

// The short multiply takes v = biased sum - origin, shifts it to 16 bits, subtracts `nudge`, and multiplies
// by 1 and the next 16 bits of the mantissa, with two of the partial products cut to their high bytes. Its
// result is the output above the low clamp, with 8 bits of fraction.
struct ShortMultiply {
  int64_t origin = 0;  // every sum up to it gives the low clamp
  int nudge = 0;
  // A result whose fraction is below this is exact; the rest may be 1 too low. If it is 0, by any amount.
  int fraction_limit = 0;
};

// How far v is shifted left.
constexpr int normalising_shift(fixed::Multiplier multiplier) { return multiplier.shift + 7; }

// The mantissa after its leading one, as 32 bits.
constexpr int64_t fraction_of(fixed::Multiplier multiplier) {
  return static_cast<uint32_t>(multiplier.mantissa) << 2U;
}

// Nothing, if the short multiply could overshoot a step.
std::optional<ShortMultiply> prove_short_multiply(fixed::Multiplier multiplier,
                                                  std::span<const int64_t> steps, bool nudges);

// The bytes of a v in radix 255, read as a binary number, are 256/255 of v or up to 1 less. So the short
// multiply can take them as they are, with a smaller multiplier and a lower fraction limit.
struct InRadix255 {
  fixed::Multiplier multiplier;
  int further_loss = 0;
};
InRadix255 in_radix_255(fixed::Multiplier multiplier);

// Step k is (start + k * slope) >> 16. TFLM rounds negative results the other way, so the steps up to the
// zero point have a start of their own.
struct StepLine {
  int64_t slope = 0;
  int64_t negative_start = 0;
  int64_t start = 0;
};

// How many steps lead to outputs up to the zero point.
int negative_steps(Clamp clamp);
std::optional<StepLine> fit_line(fixed::Multiplier multiplier, std::span<const int64_t> steps, Clamp clamp);

}  // namespace nnc64::kernels::dot

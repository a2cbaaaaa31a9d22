#pragma once

// Constant weights as 16 * high + low. One chain of adds for each of the two digits takes the inputs with the
// largest digit first, and notes its running sum at each step down. An input with the digit d is then in d of
// the notes, so the notes add up to the dot product.

#include <cstdint>
#include <span>
#include <vector>

namespace nnc64::kernels::dot {

struct Digit {
  int tap = 0;
  int value = 0;
};

// In cycles.
struct ChainCosts {
  int add = 0;
  int step = 0;
  int high_chain = 0;  // for having one at all
};

// Each chain is sorted by falling size, with negative digits first. A tap may have several digits in one
// chain, to save steps.
struct WeightDigits {
  std::vector<Digit> high;
  std::vector<Digit> low;

  [[nodiscard]] int adds() const { return static_cast<int>(high.size() + low.size()); }
  [[nodiscard]] int cycles(ChainCosts costs) const;
};

// Its largest digit, and so its count of notes.
int depth_of(const std::vector<Digit>& chain);

enum class LowDigits {
  cheapest,
  mostly_negative,  // at most 5, so that on small inputs the high chain bounds the sum more closely
};

// Digits up to 8 in the high chain and 10 in the low.
WeightDigits choose_digits(std::span<const int8_t> weights, ChainCosts costs,
                           LowDigits low_digits = LowDigits::cheapest);

}  // namespace nnc64::kernels::dot

#include "compiler/kernels/dot/narrow_sum.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/kernels/dot/window_copy.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int highest_bit = 7;
constexpr int adds_that_cost_as_much_as_a_bit = 4;

// The fewest adds that make `weight`, if it may be doubled `bits` times.
int fewest_adds(int weight, int bits) {
  if (bits == 0 || std::abs(weight) <= 1) return std::abs(weight);
  if (weight % 2 == 0) return fewest_adds(weight / 2, bits - 1);
  return 1 + std::min(fewest_adds((weight - 1) / 2, bits - 1), fewest_adds((weight + 1) / 2, bits - 1));
}

int best_top_bit(std::span<const int> weights) {
  std::vector<int> costs;
  for (int top = 0; top <= highest_bit; ++top) {
    costs.push_back(top * adds_that_cost_as_much_as_a_bit);
    for (const int weight : weights) costs.back() += fewest_adds(weight, top);
  }
  return static_cast<int>(std::ranges::min_element(costs) - costs.begin());
}

struct BitTerms {
  std::vector<std::string_view> added;
  std::vector<std::string_view> subtracted;

  [[nodiscard]] bool empty() const { return added.empty() && subtracted.empty(); }
};

std::vector<BitTerms> terms_by_bit(std::span<const int> weights, const std::vector<std::string>& inputs) {
  const int top = best_top_bit(weights);
  std::vector<BitTerms> bits(top + 1);
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    for (int bit = 0, rest = weights[tap]; rest != 0; ++bit) {
      int digit = bit == top ? rest : rest % 2;
      if (bit < top && fewest_adds((rest + digit) / 2, top - bit - 1) < fewest_adds(rest / 2, top - bit - 1))
        digit = -digit;
      auto& list = digit > 0 ? bits[bit].added : bits[bit].subtracted;
      list.insert(list.end(), std::abs(digit), inputs[tap]);
      rest = (rest - digit) / 2;
    }
  }
  return bits;
}

// Every carry but that out of a whole group is known, and counts towards the offset.
class NarrowWriter {
 public:
  explicit NarrowWriter(int largest_input) : largest_input_(largest_input) {}

  void add(BitTerms terms, bool is_last_bit) {
    const auto room = static_cast<int>((UINT8_MAX - 1 - sum_.most - carry_) / largest_input_);
    if (has_started_ && room > 0) add_group(terms, room, false);
    while (!terms.empty()) {
      if (has_started_ && !is_parked_) line("sta {}", scratch_place);
      const bool was_word = sum_.is_word();
      if (carry_ == 1) line("clc");
      carry_ = 0;
      add_group(terms, (UINT8_MAX - 1) / largest_input_, true);
      if (!std::exchange(has_started_, true)) continue;
      line("adc {}", scratch_place);
      grow(std::exchange(carry_, 0));
      is_parked_ = false;
      if (!sum_.is_word()) continue;
      if (!was_word) line("ldy #0");
      line("bcc :+ / iny{} / :", terms.empty() && !is_last_bit ? "" : " / clc");
    }
  }

  void double_it() {
    if (!has_started_) return;
    const bool was_word = sum_.is_word();
    sum_.most *= 2;
    sum_.offset *= 2;
    carry_ = 0;
    if (!sum_.is_word()) return line("asl a");
    line(is_parked_ ? "asl {}" : "asl a / sta {}", scratch_place);
    line("{} / rol a / tay", was_word ? "tya" : "lda #0");
    is_parked_ = true;
  }

  NarrowSum finish() {
    if (is_parked_) line("lda {}", scratch_place);
    sum_.code = (has_started_ ? "clc" : "lda #0") + sum_.code;
    return sum_;
  }

 private:
  void line(std::string_view format, std::string_view operand = {}) {
    sum_.code += " / " + fmt::format(fmt::runtime(format), operand);
  }

  void grow(int constant) {
    sum_.most += constant;
    sum_.offset += constant;
  }

  // Takes up to `count` of the terms. A constant goes first, so that no subtraction borrows.
  void add_group(BitTerms& terms, int count, bool loads) {
    const int adds = std::min(count, static_cast<int>(terms.added.size()));
    const int subtractions = std::min(count - adds, static_cast<int>(terms.subtracted.size()));
    const auto take = [&](std::string_view operand) {
      line(std::exchange(loads, false) ? "lda {}" : "adc {}", operand);
    };
    if (subtractions > 0) {
      take(fmt::format("#{}", subtractions * largest_input_ + 1));
      grow(subtractions * largest_input_);
    }
    for (int index = 0; index < adds; ++index, terms.added.pop_back()) take(terms.added.back());
    sum_.most += int64_t{adds} * largest_input_;
    for (int index = 0; index < subtractions; ++index, terms.subtracted.pop_back())
      line("sbc {}", terms.subtracted.back());
    if (subtractions > 0) carry_ = 1;
  }

  int largest_input_;
  NarrowSum sum_;
  int carry_ = 0;
  bool has_started_ = false;
  bool is_parked_ = false;  // the low byte is at `scratch_place`, not in A
};

}  // namespace

NarrowSum narrow_sum(std::span<const int> weights, const std::vector<std::string>& inputs,
                     int largest_input) {
  const std::vector<BitTerms> bits = terms_by_bit(weights, inputs);
  NarrowWriter writer(largest_input);
  for (size_t bit = bits.size(); bit-- > 0;) {
    writer.double_it();
    writer.add(bits[bit], bit == 0);
  }
  return writer.finish();
}

}  // namespace nnc64::kernels::dot

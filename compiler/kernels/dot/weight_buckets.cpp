#include "compiler/kernels/dot/weight_buckets.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/requantizer.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int deepest_low = 10;
constexpr int deepest_high = 8;
constexpr size_t most_adds_in_a_chain = 240;

constexpr int add_cycles = 7;
constexpr int step_cycles = 19;
constexpr int chain_cycles = 22;
constexpr int high_part_cycles = 38;

// Places in zero page, from its start. The notes of A are spent before a finished sum overwrites them.
constexpr int sum_notes = 0;
constexpr int count_notes = 11;
constexpr int high_part = 21;

// The largest digits allowed. A larger one is split into several.
struct Depths {
  int high = 0;
  int low = 0;
};

int pieces(int digit, int depth) { return digit == 0 ? 0 : (std::abs(digit) + depth - 1) / depth; }

int adds_for(int weight, int high, Depths depths) {
  return pieces(high, depths.high) + pieces(weight - 16 * high, depths.low);
}

int best_high_digit(int weight, Depths depths) {
  if (depths.high == 0) return 0;
  const int below = weight >> 4;
  const auto cost = [&](int high) {
    return std::pair(adds_for(weight, high, depths), std::abs(weight - 16 * high));
  };
  return std::min({0, below, below + 1}, [&](int a, int b) { return cost(a) < cost(b); });
}

Depths fastest_depths(std::span<const int8_t> weights) {
  std::array<int, 129> sizes{};
  for (const int8_t weight : weights) ++sizes[std::abs(weight)];
  Depths best;
  int fewest_cycles = INT32_MAX;
  for (int high = 0; high <= deepest_high; ++high) {
    for (int low = 1; low <= deepest_low; ++low) {
      int cycles = (high + low) * step_cycles + (high > 0 ? high_part_cycles : 0);
      for (int size = 1; size <= 128; ++size) {
        if (sizes[size] > 0)
          cycles +=
              sizes[size] * add_cycles * adds_for(size, best_high_digit(size, {high, low}), {high, low});
      }
      if (cycles < fewest_cycles) std::tie(fewest_cycles, best) = std::pair(cycles, Depths{high, low});
    }
  }
  return best;
}

void split_into(std::vector<Digit>& chain, int tap, int value, int depth) {
  while (value != 0) {
    chain.push_back({tap, std::clamp(value, -depth, depth)});
    value -= chain.back().value;
  }
}

int depth_of(const std::vector<Digit>& chain) { return chain.empty() ? 0 : std::abs(chain.front().value); }

// An SBC adds 255 - input.
int64_t excess_of(const std::vector<Digit>& chain) {
  int64_t excess = 0;
  for (const Digit& digit : chain) excess += int64_t{255} * std::max(-digit.value, 0);
  return excess;
}

// A byte to add, and how large it can be.
struct Term {
  std::string operand;
  int most = 255;
};

struct Notes {
  std::vector<Term> sums;
  std::vector<Term> counts;
  int adds = 0;
};

std::string zero_page_byte(int offset) { return fmt::format("zero_page+{}", offset); }

// The carry of each add falls into the next one, so the running sum is A + C + 255 * Y.
Notes emit_chain(Writer& code, const std::vector<Digit>& chain, const std::vector<std::string>& inputs) {
  Notes notes;
  code("ldy #0 / clc");
  if (chain.empty()) code("tya");
  for (size_t index = 0; index < chain.size(); ++index) {
    const auto [tap, value] = chain[index];
    const bool is_last = index + 1 == chain.size();
    const int steps = std::abs(value) - (is_last ? 1 : std::abs(chain[index + 1].value));
    if (index == 0) {
      code("lda {}{}", inputs[tap], value < 0 ? " / eor #$ff" : "");
    } else {
      code("{} {} / bcc :+ / iny{} / :", value > 0 ? "adc" : "sbc", inputs[tap],
           steps > 0 ? " / adc #0" : "");
      ++notes.adds;
    }
    if (steps == 0) continue;
    const int level = std::abs(value) - 2;
    code("sta {}", zero_page_byte(sum_notes + level));
    notes.sums.insert(notes.sums.end(), steps, {zero_page_byte(sum_notes + level)});
    if (notes.adds == 0) continue;
    code("sty {}", zero_page_byte(count_notes + level));
    notes.counts.insert(notes.counts.end(), steps, {zero_page_byte(count_notes + level), notes.adds});
  }
  return notes;
}

// Leaves the low part in A, with the carry clear, and the count in Y.
void emit_sum_of_sums(Writer& code, const std::vector<Term>& terms) {
  for (const Term& term : terms) code("adc {} / bcc :+ / iny / :", term.operand);
  code("adc #0");
}

// Adds to A, which holds at most `most`, with carries into Y. Returns whether there can be any.
bool emit_sum_of_counts(Writer& code, const std::vector<Term>& terms, int most) {
  for (const Term& term : terms) {
    most += term.most;
    code("adc {}{}", term.operand, most > 255 ? " / bcc :+ / iny / clc / :" : "");
  }
  return most > 255;
}

// The high chain's result is at most 255 * (count + 1). Returns the least count with which the whole
// result, 16 times that plus the low chain's plus `missing`, may be above 0.
int64_t least_promising_count(const WeightBuckets& buckets, int64_t missing) {
  int64_t most_low = 0;
  for (const Digit& digit : buckets.low) most_low += int64_t{255} * std::abs(digit.value);
  return std::max<int64_t>(-missing - most_low, 0) / (16 * 255);
}

// 16 * (low + 255 * count) moves every half byte up by one place. The top byte also takes `constant`.
void emit_high_part(Writer& code, const Notes& notes, int constant, int64_t least_count,
                    std::string_view give_up) {
  emit_sum_of_sums(code, notes.sums);
  code("tax / lda swapped_nibbles,x / sta {} / tya / ldy #0", zero_page_byte(high_part));
  const bool has_two_bytes =
      emit_sum_of_counts(code, notes.counts, notes.adds + static_cast<int>(notes.sums.size()));
  code("tax");
  const bool may_give_up = least_count > 0 && least_count <= UINT16_MAX && !give_up.empty();
  if (may_give_up) {
    code("cmp #{}", byte_of(least_count, 0));
    if (has_two_bytes || least_count > 255) code("tya / sbc #{}", byte_of(least_count, 1));
    code("bcs :+ / {} / :", give_up);
  }
  code("lda swapped_nibbles,x / eor {0} / and #$f0 / eor {0} / sta {1}", zero_page_byte(high_part),
       zero_page_byte(high_part + 1));
  code("lda swapped_nibbles,x / and #$0f{}", has_two_bytes ? " / ora swapped_nibbles,y" : "");
  code("adc #{} / sta {}", byte_of(constant - (may_give_up ? 1 : 0), 0), zero_page_byte(high_part + 2));
}

}  // namespace

int WeightBuckets::overhead_cycles() const {
  return (depth_of(high) + depth_of(low)) * step_cycles + chain_cycles +
         (high.empty() ? 0 : high_part_cycles);
}

std::optional<WeightBuckets> choose_weight_buckets(std::span<const int8_t> weights) {
  const Depths depths = fastest_depths(weights);
  WeightBuckets buckets;
  for (int tap = 0; tap < std::ssize(weights); ++tap) {
    const int high = best_high_digit(weights[tap], depths);
    split_into(buckets.high, tap, high, depths.high);
    split_into(buckets.low, tap, weights[tap] - 16 * high, depths.low);
  }
  for (std::vector<Digit>* chain : {&buckets.high, &buckets.low}) {
    if (chain->size() > most_adds_in_a_chain) return std::nullopt;
    std::ranges::stable_sort(*chain, {},
                             [](Digit digit) { return std::pair(-std::abs(digit.value), digit.value < 0); });
  }
  return buckets;
}

void emit_weight_buckets(Writer& code, const WeightBuckets& buckets, const std::vector<std::string>& inputs,
                         int64_t constant, std::string_view not_positive) {
  const int64_t lacking = constant - 16 * excess_of(buckets.high) - excess_of(buckets.low);
  const Radix255 missing = to_radix_255(lacking);
  const bool has_high = !buckets.high.empty();
  if (has_high) {
    emit_high_part(code, emit_chain(code, buckets.high, inputs), byte_of(missing.high, 1),
                   least_promising_count(buckets, lacking), not_positive);
  }

  Notes notes = emit_chain(code, buckets.low, inputs);
  notes.sums.push_back({fmt::format("#{}", missing.low)});
  if (has_high) {
    notes.sums.push_back({zero_page_byte(high_part)});
    notes.counts.push_back({zero_page_byte(high_part + 1)});
  }
  emit_sum_of_sums(code, notes.sums);
  code("sta sum_low / tya");
  code("ldy {}", has_high ? zero_page_byte(high_part + 2) : fmt::format("#{}", byte_of(missing.high, 1)));
  emit_sum_of_counts(code, notes.counts, notes.adds + static_cast<int>(notes.sums.size()));
  code("adc #{} / sta sum_middle / tya / adc #0", byte_of(missing.high, 0));
}

}  // namespace nnc64::kernels::dot

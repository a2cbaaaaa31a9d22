#include "compiler/kernels/dot/chain_sum.h"

#include <algorithm>
#include <cstdlib>

#include "compiler/kernels/dot/window_copy.h"

namespace nnc64::kernels::dot {
namespace {

constexpr size_t most_adds_in_a_chain = 240;
constexpr int least_shared_depth = 4;

// Places in zero page, as in chain_endings.s. The notes of A are spent before a finished sum overwrites them.
constexpr int sum_notes = 0;
constexpr int count_notes = 11;
constexpr int high_part = 21;

int subtractions_of(const std::vector<Digit>& chain) {
  return static_cast<int>(std::ranges::count_if(chain, [](Digit digit) { return digit.value < 0; }));
}

// A chain starts from 255 for each subtraction, and that is in every note.
int64_t excess_of(const std::vector<Digit>& chain) {
  return int64_t{255} * subtractions_of(chain) * depth_of(chain);
}

// A byte to add, and how large it can be.
struct Term {
  std::string operand;
  int most = 255;
};

struct Notes {
  std::vector<Term> sums;
  std::vector<Term> counts;
  int shared = 0;      // how many more notes of each kind runtime6502/dot/chain_endings.s is to add
  int most_count = 0;  // that Y can hold so far
};

std::string zero_page_byte(int offset) { return fmt::format("zero_page+{}", offset); }

// The carry of each add falls into the next one, so the running sum is A + C + 255 * Y. Small inputs seldom
// carry or borrow, so those are what is counted.
Notes emit_chain(Writer& code, const std::vector<Digit>& chain, const std::vector<std::string>& inputs,
                 Endings endings) {
  Notes notes{.most_count = subtractions_of(chain) - (!chain.empty() && chain.front().value < 0 ? 1 : 0)};
  if (endings == Endings::shared && depth_of(chain) >= least_shared_depth) notes.shared = depth_of(chain) - 1;
  code("ldy #{} / clc", notes.most_count);
  if (chain.empty()) code("tya");
  for (size_t index = 0; index < chain.size(); ++index) {
    const auto [tap, value] = chain[index];
    const bool is_last = index + 1 == chain.size();
    const int steps = std::abs(value) - (is_last ? 1 : std::abs(chain[index + 1].value));
    const std::string_view take_in_carry = steps > 0 ? " / adc #0" : "";
    if (index == 0) {
      code("lda {}{}", inputs[tap], value < 0 ? " / eor #$ff" : "");
    } else if (value > 0) {
      code("adc {} / bcc :+ / iny{} / :", inputs[tap], take_in_carry);
      ++notes.most_count;
    } else {
      code("sbc {} / bcs :+ / dey / :{}", inputs[tap], take_in_carry);
    }
    if (steps == 0) continue;
    const int level = std::abs(value) - 2;
    if (notes.shared > 0) {
      for (int note = level; note > level - steps; --note)
        code("sta {} / sty {}", zero_page_byte(sum_notes + note), zero_page_byte(count_notes + note));
      continue;
    }
    code("sta {}", zero_page_byte(sum_notes + level));
    notes.sums.insert(notes.sums.end(), steps, {zero_page_byte(sum_notes + level)});
    if (index == 0) {
      notes.counts.insert(notes.counts.end(), notes.most_count > 0 ? steps : 0,
                          {fmt::format("#{}", notes.most_count), notes.most_count});
      continue;
    }
    code("sty {}", zero_page_byte(count_notes + level));
    notes.counts.insert(notes.counts.end(), steps, {zero_page_byte(count_notes + level), notes.most_count});
  }
  return notes;
}

// Leaves the low part in A, with the carry clear, and the count in Y.
void emit_sum_of_sums(Writer& code, const Notes& notes) {
  for (const Term& term : notes.sums) code("adc {} / bcc :+ / iny / :", term.operand);
  notes.shared > 0 ? code("jsr add_{}_sum_notes", notes.shared) : code("adc #0");
}

// Adds to that count, now in A, with carries into Y. Returns whether there can be any.
bool emit_sum_of_counts(Writer& code, const Notes& notes) {
  int most = notes.most_count + static_cast<int>(notes.sums.size());
  if (notes.shared > 0) {
    code("jsr add_{}_count_notes", notes.shared);
    most = 256;
  }
  for (const Term& term : notes.counts) {
    most += term.most;
    code("adc {}{}", term.operand, most > 255 ? " / bcc :+ / iny / clc / :" : "");
  }
  return most > 255;
}

// The most that the chain can count, if its sum is written in radix 255.
int64_t largest_count(const std::vector<Digit>& chain) {
  int64_t count = excess_of(chain) / 255;
  for (const Digit& digit : chain) count += std::max(digit.value, 0);
  return count;
}

// The high chain's result is at most 255 * (count + 1). Returns the least count with which the whole
// result, 16 times that plus the low chain's plus `missing`, may be above 0.
int64_t least_promising_count(const WeightDigits& digits, int64_t missing) {
  return std::max<int64_t>(-missing - 255 * largest_count(digits.low), 0) / (int64_t{16} * 255);
}

// 16 * (low + 255 * count) moves every half byte up by one place. The top byte also takes `constant`.
void emit_high_part(Writer& code, const Notes& notes, int constant, int64_t least_count,
                    std::string_view give_up) {
  emit_sum_of_sums(code, notes);
  code("tax / lda swapped_nibbles,x / sta {} / tya / ldy #0", zero_page_byte(high_part));
  const bool has_two_bytes = emit_sum_of_counts(code, notes);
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

// The rest of the sum adds at most `slack` to the count of the high part, whose top byte is in A.
void emit_pool_test(Writer& code, int64_t slack, const GiveUp& give_up) {
  code("tay / clc / lda {} / adc #{} / tax / tya / adc #{}", zero_page_byte(high_part + 1), byte_of(slack, 0),
       byte_of(slack, 1));
  code("bmi :+ / cpx {} / sbc {} / bcs :++ / : {} / :", give_up.largest->middle, give_up.largest->top,
       give_up.code);
}

void emit_part(Writer& code, const WeightDigits& digits, const std::vector<std::string>& inputs,
               int64_t constant, const std::optional<GiveUp>& give_up, Endings endings) {
  const int64_t lacking = constant - 16 * excess_of(digits.high) - excess_of(digits.low);
  const Radix255 missing = to_radix_255(lacking);
  const bool has_high = !digits.high.empty();
  if (has_high) {
    emit_high_part(code, emit_chain(code, digits.high, inputs, endings), byte_of(missing.high, 1),
                   least_promising_count(digits, lacking), give_up && !give_up->largest ? give_up->code : "");
    if (give_up && give_up->largest)
      emit_pool_test(code, byte_of(missing.high, 0) + largest_count(digits.low) + 2, *give_up);
  }

  Notes notes = emit_chain(code, digits.low, inputs, endings);
  notes.sums.push_back({fmt::format("#{}", missing.low)});
  if (has_high) {
    notes.sums.push_back({zero_page_byte(high_part)});
    notes.counts.push_back({zero_page_byte(high_part + 1)});
  }
  emit_sum_of_sums(code, notes);
  code("sta sum_low / tya");
  code("ldy {}", has_high ? zero_page_byte(high_part + 2) : fmt::format("#{}", byte_of(missing.high, 1)));
  emit_sum_of_counts(code, notes);
  code("adc #{} / sta sum_middle / tya / adc #0", byte_of(missing.high, 0));
}

std::vector<WeightDigits> in_parts(const WeightDigits& whole, size_t count) {
  std::vector<WeightDigits> parts(count);
  for (const auto chain : {&WeightDigits::high, &WeightDigits::low}) {
    const std::vector<Digit>& digits = whole.*chain;
    for (size_t index = 0; index < digits.size(); ++index)
      (parts[index * count / digits.size()].*chain).push_back(digits[index]);
  }
  return parts;
}

}  // namespace

// The later parts have the small digits, and so take few steps.
std::vector<WeightDigits> chain_parts(std::span<const int8_t> weights, LowDigits low_digits) {
  const WeightDigits whole = choose_digits(weights, unrolled_chain_costs, low_digits);
  const size_t longest = std::max({whole.high.size(), whole.low.size(), size_t{1}});
  return in_parts(whole, (longest - 1) / most_adds_in_a_chain + 1);
}

void emit_chain_sum(Writer& code, const std::vector<WeightDigits>& parts,
                    const std::vector<std::string>& inputs, int64_t constant,
                    const std::optional<GiveUp>& give_up, Endings endings) {
  emit_part(code, parts.front(), inputs, constant, parts.size() == 1 ? give_up : std::nullopt, endings);
  for (size_t index = 1; index < parts.size(); ++index) {
    code("sta {0}+2 / lda sum_middle / sta {0}+1 / lda sum_low / sta {0}", scratch_place);
    emit_part(code, parts[index], inputs, 0, std::nullopt, endings);
    code("tay / clc / lda sum_low / adc {} / bcc :+ / adc #0 / sec / : sta sum_low", scratch_place);
    code("lda sum_middle / adc {0}+1 / sta sum_middle / tya / adc {0}+2", scratch_place);
  }
}

}  // namespace nnc64::kernels::dot

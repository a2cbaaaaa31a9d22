#include "compiler/kernels/dot/triangular.h"

#include <algorithm>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

// Past this it is cheaper to let each carry fall into the next add, and to correct for that once.
constexpr size_t most_terms_that_clear_the_carry = 11;

struct Product {
  std::string_view input;
  int weight = 0;
};

// Adds up T(weight + input - 128) over the terms, `constant`, and the first two bytes of `shared` if given.
// The bytes of the result are in math_a, A and Y; the carry still belongs to Y.
void emit_table_sums(Writer& code, const std::vector<Product>& terms, int64_t constant,
                     std::string_view shared) {
  const bool clears = terms.size() <= most_terms_that_clear_the_carry;
  const int carry_worth = clears ? 256 : 255;
  const std::string_view count_carry = clears ? "bcc :+ / iny / clc / :" : "bcc :+ / iny / :";
  // As much of the constant as leaves room for the carries starts out in Y.
  const int first_count =
      std::min(static_cast<int>(constant & 0xffff) / carry_worth, 253 - static_cast<int>(terms.size()));
  const int rest = static_cast<int>(constant & 0xffff) - first_count * carry_worth;

  code("lda #{} / ldy #{} / clc", byte_of(rest, 0), first_count);
  if (!shared.empty()) code("adc {} / {}", shared, count_carry);
  for (const Product& term : terms)
    code("ldx {} / adc triangle_low+{},x / {}", term.input, term.weight + 128, count_carry);
  code("{}", clears ? "sta math_a / tya"
                    : "adc #0 / sty partial / sec / sbc partial / sta math_a / tya / sbc #0 / clc");

  code("ldy #{}", byte_of(constant, 2));
  if (rest > 255) code("adc #{} / bcc :+ / iny / clc / :", byte_of(rest, 1));
  // Backwards, because X still holds the last input.
  for (auto term = terms.rbegin(); term != terms.rend(); ++term) {
    if (term != terms.rbegin()) code("ldx {}", term->input);
    code("adc triangle_high+{},x / bcc :+ / iny / clc / :", term->weight + 128);
  }
  if (!shared.empty()) code("adc {}+1", shared);
}

}  // namespace

void emit_triangular_sum(Writer& code, const std::vector<std::string>& inputs, std::string_view shared) {
  std::vector<Product> terms;
  for (const std::string& input : inputs) {
    if (!input.empty()) terms.push_back({input});
  }
  emit_table_sums(code, terms, 0, "");
  code("eor #$ff / sta {0}+1 / tya / eor #$ff / sta {0}+2 / lda math_a / eor #$ff / sta {0}", shared);
}

void emit_triangular(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                     int64_t constant, std::string_view shared) {
  std::vector<Product> terms;
  constant += 1;  // a complement is one short of a negative
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    if (inputs[tap].empty()) continue;
    const int weight = weights[tap];
    terms.push_back({inputs[tap], weight});
    constant += 128 * weight - weight * (weight + 1) / 2;
  }
  emit_table_sums(code, terms, constant, shared);
  code("sta math_a+1 / tya / adc {}+2", shared);
}

}  // namespace nnc64::kernels::dot

#include "compiler/kernels/dot/triangular.h"

#include <algorithm>

#include "compiler/kernels/dot/window_copy.h"

namespace nnc64::kernels::dot {
namespace {

constexpr int64_t high_count_worth = int64_t{255} * 256;

struct Product {
  std::string_view input;
  int weight = 0;
};

// Adds one byte of T(weight + input - 128) for each term, and takes in the last carry. The second chain goes
// backwards, because X still holds the last input.
void emit_table_chain(Writer& code, std::vector<Product> terms, std::string_view half, bool is_second) {
  if (is_second) std::ranges::reverse(terms);
  for (const Product& term : terms) {
    if (!is_second || &term != &terms.front()) code("ldx {}", term.input);
    code("adc triangle_{}+{},x / bcc :+ / iny{} / :", half, term.weight + 128,
         &term == &terms.back() ? " / adc #0" : "");
  }
}

}  // namespace

int64_t high_first_bytes(int64_t value) {
  const int64_t rest = (value % high_count_worth + high_count_worth) % high_count_worth;
  return rest + 65536 * ((value - rest) / high_count_worth);
}

void emit_triangular_sum(Writer& code, const std::vector<std::string>& inputs) {
  std::vector<Product> terms;
  for (const std::string& input : inputs) {
    if (!input.empty()) terms.push_back({input});
  }
  code("lda #0 / tay / clc");
  emit_table_chain(code, terms, "low", false);
  code("sty partial / sec / sbc partial / eor #$ff / sta {} / tya / sbc #0 / ldy #0 / clc", scratch_place);
  emit_table_chain(code, terms, "high", true);
  code("eor #$ff / sta {0}+1 / tya / eor #$ff / sta {0}+2", scratch_place);
}

void emit_triangular(Writer& code, std::span<const int8_t> weights, const std::vector<std::string>& inputs,
                     int64_t constant, const std::optional<GiveUp>& give_up) {
  std::vector<Product> terms;
  for (size_t tap = 0; tap < weights.size(); ++tap) {
    if (inputs[tap].empty()) continue;
    terms.push_back({inputs[tap], weights[tap]});
    constant += int64_t{128} * weights[tap] - triangle(weights[tap]);
  }
  // The low chain's count starts so far below 0 that it stays there. The three complements add 255 too much.
  const int head_start = static_cast<int>(terms.size()) + 3;
  const int64_t bytes = high_first_bytes(constant + int64_t{255} * (head_start - 1));

  code("lda {0}+1 / ldy {0}+2 / clc / adc #{1} / bcc :+ / iny / :", scratch_place, byte_of(bytes, 1));
  emit_table_chain(code, terms, "high", false);
  code("sta sum_middle / tya / adc #{}", byte_of(bytes, 2));
  if (give_up && give_up->largest) {
    code("bmi :+ / tay / lda sum_middle / cmp {} / tya / sbc {} / bcs :++", give_up->largest->middle,
         give_up->largest->top);
    code(": {} / : sty sum_high", give_up->code);
  } else {
    if (give_up) code("bpl :+ / {} / :", give_up->code);
    code("sta sum_high");
  }
  code("lda sum_middle / ldy #{} / clc", 256 - head_start);
  code("adc #{} / bcc :+ / iny / : adc {} / bcc :+ / iny / :", byte_of(bytes, 0), scratch_place);
  emit_table_chain(code, terms, "low", true);
  code("sta sum_low / tya / adc sum_middle / sta sum_middle / lda sum_high / adc #$ff");
}

}  // namespace nnc64::kernels::dot

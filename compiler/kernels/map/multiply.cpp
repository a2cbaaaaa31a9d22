#include "compiler/kernels/map/multiply.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace nnc64::kernels::map {
namespace {

constexpr std::array<const char*, 4> square_tables = {"square_sum_low", "square_difference_low",
                                                      "square_sum_high", "square_difference_high"};

// Beyond this many products of bytes, the routines are as quick and far smaller.
constexpr int most_lookups = 8;

// The four table entries whose differences are `digit` times the variable `index`.
std::vector<Operand> tables_for(int digit, const Operand& index) {
  std::vector<Operand> tables;
  for (size_t i = 0; i < square_tables.size(); ++i) {
    tables.push_back({.kind = Operand::Kind::memory_x,
                      .number = i % 2 == 0 ? digit : 255 - digit,
                      .index = index.variable,
                      .symbol = square_tables[i]});
  }
  return tables;
}

int nonzero_bytes(const Number& a) {
  return static_cast<int>(
      std::count_if(a.bytes.begin(), a.bytes.end(), [](const Operand& byte) { return !byte.is(0); }));
}

}  // namespace

Factor::Factor(Number number, fixed::Range range, std::optional<int> known_before)
    : whole(std::move(number)), digits(whole.as_unsigned()), depth(known_before) {
  const int64_t reach = int64_t{1} << (8 * std::min(whole.size() - 1, 7));
  if (whole.is_signed && whole.size() > 1 && range.inside({-reach, reach - 1})) digits.bytes.pop_back();
}

Number Multiplication::difference(const std::vector<Operand>& tables, bool with_high) {
  Number result;
  // No product is negative, so the carry stays set after a high byte.
  if (!carry_is_set_) code_("sec");
  carry_is_set_ = with_high;
  for (const size_t first : {0, 2}) {
    if (first > 0 && !with_high) break;
    code_("lda", tables[first]);
    code_("sbc", tables[first + 1]);
    result.bytes.push_back(code_.stored());
  }
  return result;
}

std::vector<int> Multiplication::new_pointers() {
  std::vector<int> pointers(square_tables.size());
  for (int& pointer : pointers) pointer = code_.new_pointer();
  return pointers;
}

void Multiplication::point(const std::vector<int>& pointers, const Operand& digit) {
  code_("lda", digit);
  for (const size_t table : {0, 2, 1, 3}) {
    if (table == 1) code_("eor", immediate(0xff));
    code_("sta", variable(pointers[table]));
  }
}

std::vector<int> Multiplication::held_pointers(const Operand& digit, int depth) {
  const auto [entry, is_new] = held_.try_emplace(digit.variable);
  if (is_new) {
    entry->second = new_pointers();
    loops_.before(depth, [this, digit, pointers = entry->second] { point(pointers, digit); });
  }
  return entry->second;
}

// With a `depth`, the pointers to a's digits are set once, before that loop.
std::vector<Multiplication::Partial> Multiplication::looked_up(const Number& a, std::optional<int> depth,
                                                               const Number& b, int width) {
  carry_is_set_ = false;
  std::vector<Partial> found;
  for (int i = 0; i < a.size(); ++i) {
    const Operand& digit = a.bytes[i];
    if (digit.is(0)) continue;
    const bool is_held = depth && digit.is_variable();
    if (!is_held && !digit.is_immediate()) {
      if (shared_.empty()) shared_ = new_pointers();
      point(shared_, digit);
    }
    for (int j = 0; j < b.size() && i + j < width; ++j) {
      if (b.bytes[j].is(0)) continue;
      std::vector<Operand> tables;
      if (digit.is_immediate()) {
        tables = tables_for(digit.number, b.bytes[j]);
      } else {
        for (const int pointer : is_held ? held_pointers(digit, *depth) : shared_) {
          Operand table{Operand::Kind::pointer, 0, pointer, b.bytes[j].variable};
          if (is_held)
            table = {Operand::Kind::pointer_x, 0, pointer, table.index, square_tables[tables.size()]};
          tables.push_back(table);
        }
      }
      found.push_back({i + j, digit.is(1) ? b.part(j, 1) : difference(tables, i + j + 1 < width)});
    }
  }
  return found;
}

void Multiplication::prepare() {
  for (size_t i = 0; i < shared_.size(); ++i)
    code_.move(address_of(square_tables[i], 0).bytes[1], variable(shared_[i] + 1));
}

Number Multiplication::called(const Number& a, const Number& b) {
  const int longer = std::max(a.size(), b.size());
  const int bytes = longer == 3 ? 4 : longer;
  return call(code_, "multiply_" + std::to_string(8 * bytes) + "x" + std::to_string(8 * bytes),
              {{a, math_a, bytes}, {b, math_b, bytes}}, cells(math_product, a.size() + b.size()));
}

std::vector<Multiplication::Partial> Multiplication::partials(const Factor& first, const Factor& second,
                                                              int width) {
  Number a = first.digits.part(0, width);
  Number b = second.digits.part(0, width);
  if (in_line_ && nonzero_bytes(a) * nonzero_bytes(b) <= most_lookups) {
    // The pointers take a constant, or else what changes seldom, or else the shorter factor.
    const auto rank = [](const Factor& it) {
      return std::tuple(!it.digits.is_constant(), !it.depth, it.digits.size());
    };
    const bool swaps = rank(second) < rank(first);
    if (swaps) std::swap(a, b);
    for (Operand& byte : b.bytes) {
      if (!byte.is(0)) byte = code_.in_variable(byte);
    }
    return looked_up(a, (swaps ? second : first).depth, b, width);
  }
  if (nonzero_bytes(a) > nonzero_bytes(b)) std::swap(a, b);
  std::vector<Partial> found;
  for (int i = 0; i < a.size(); i += 4) {
    for (int j = 0; j < b.size() && i + j < width; j += 4)
      found.push_back({i + j, called(a.part(i, 4), b.part(j, 4))});
  }
  return found;
}

// Partial products that don't overlap can be added as one number.
std::vector<Number> Multiplication::rows(const std::vector<Partial>& partials) {
  std::vector<Number> rows;
  for (const Partial& partial : partials) {
    const auto fitting = std::find_if(rows.begin(), rows.end(),
                                      [&](const Number& row) { return row.size() == partial.position; });
    if (fitting == rows.end()) {
      rows.push_back(partial.value.raised(partial.position));
    } else {
      fitting->bytes.insert(fitting->bytes.end(), partial.value.bytes.begin(), partial.value.bytes.end());
    }
  }
  return rows;
}

void Multiplication::correct_signs(const Number& total, const Factor& a, const Factor& b) {
  const auto correct = [&](const Factor& factor, const Number& other) {
    if (!factor.whole.is_signed || factor.digits.size() >= total.size()) return;
    const Number upper = total.part(factor.digits.size(), total.size());
    const Operand& sign = factor.whole.bytes.back();
    if (sign.is_immediate()) {
      if (sign.number >= 0x80) subtract_from(code_, upper, other);
      return;
    }
    const Operand done = code_.new_label();
    code_("lda", sign);
    code_("bpl", done);
    subtract_from(code_, upper, other);
    code_.place(done);
  };
  correct(a, b.whole);
  correct(b, a.digits);
}

Number Multiplication::multiply(const Factor& a, const Factor& b, int width) {
  width = std::min(width, a.whole.size() + b.whole.size());
  Number total = constant(0);
  for (const Number& row : rows(partials(a, b, width)))
    total = add(code_, total, row, std::min(width, a.digits.size() + b.digits.size()));
  if (!a.whole.is_signed && !b.whole.is_signed) return total;
  total = copy(code_, total.as_unsigned(), width);
  correct_signs(total, a, b);
  total.is_signed = true;
  return total;
}

void Multiplication::multiply_and_add(const Number& total, const Factor& a, const Factor& b) {
  for (const Number& row : rows(partials(a, b, total.size()))) add_to(code_, total, row);
  correct_signs(total, a, b);
}

}  // namespace nnc64::kernels::map

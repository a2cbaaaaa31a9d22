#include "compiler/kernels/map/multiply.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/kernels/map/estimate.h"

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

// `negative` if the top bit of `sign` is set, else `positive`.
Number by_sign(Code& code, const Operand& sign, const Number& negative, Number positive) {
  Number differing;
  Number otherwise;
  for (int i = 0; i < positive.size(); ++i) {
    if (positive.bytes[i] == negative.bytes[i]) continue;
    positive.bytes[i] = code.in_variable(positive.bytes[i]);
    differing.bytes.push_back(positive.bytes[i]);
    otherwise.bytes.push_back(negative.bytes[i]);
  }
  const Operand done = code.new_label();
  code("lda", sign);
  code.branch("bpl", done);
  code.sometimes(0.5, [&] { assign(code, differing, otherwise); });
  code.place(done);
  return positive;
}

}  // namespace

Number Multiplication::difference(const std::vector<Operand>& tables, bool with_low, bool with_high) {
  Number result;
  // No product is negative, so the carry stays set after a high byte.
  if (!carry_is_set_) code_("sec");
  carry_is_set_ = with_high;
  for (const size_t first : {0, 2}) {
    if (!(first == 0 ? with_low : with_high)) continue;
    code_("lda", tables[first]);
    code_("sbc", tables[first + 1]);
    result.bytes.push_back(code_.stored());
  }
  return result;
}

std::vector<Multiplication::Partial> Multiplication::looked_up(const Number& a, const Number& b, int width) {
  carry_is_set_ = false;
  std::vector<Partial> found;
  for (int i = 0; i < a.size(); ++i) {
    const Operand& digit = a.bytes[i];
    if (digit.is(0)) continue;
    if (!digit.is_immediate()) {
      while (pointers_.size() < square_tables.size()) pointers_.push_back(code_.new_pointer());
      code_("lda", digit);
      for (const size_t table : {0, 2, 1, 3}) {
        if (table == 1) code_("eor", immediate(0xff));
        code_("sta", variable(pointers_[table]));
      }
    }
    for (int j = 0; j < b.size() && i + j < width; ++j) {
      if (b.bytes[j].is(0)) continue;
      std::vector<Operand> tables;
      if (digit.is_immediate()) {
        tables = tables_for(digit.number, b.bytes[j]);
      } else {
        for (const int pointer : pointers_)
          tables.push_back({Operand::Kind::pointer, 0, pointer, b.bytes[j].variable});
      }
      found.push_back({i + j, digit.is(1) ? b.part(j, 1) : difference(tables, true, i + j + 1 < width)});
    }
  }
  return found;
}

void Multiplication::prepare() {
  for (size_t i = 0; i < pointers_.size(); ++i) {
    code_.move(address_of(square_tables[i], 0).bytes[1], variable(pointers_[i] + 1));
  }
}

double Multiplication::long_multiply_cycles(const Number& a) const {
  const int rows = std::min(nonzero_bytes(a), 4);
  return compact_runtime_ ? 190 + 360 * rows : 280 + 155 * rows;
}

Number Multiplication::called(const Number& a, const Number& b) {
  const int longer = std::max(a.size(), b.size());
  const int bytes = longer == 3 ? 4 : longer;
  const double cycles = bytes == 1   ? (compact_runtime_ ? 155 : 55)
                        : bytes == 2 ? (compact_runtime_ ? 580 : 235)
                                     : long_multiply_cycles(a) + 14;
  return call(code_, "multiply_" + std::to_string(8 * bytes) + "x" + std::to_string(8 * bytes),
              {{a, math_a, bytes}, {b, math_b, bytes}}, cells(math_product, a.size() + b.size()), cycles);
}

// Of the operands' bytes, taken as unsigned.
std::vector<Multiplication::Partial> Multiplication::partials(Number a, Number b, int width) {
  a = a.part(0, width).as_unsigned();
  b = b.part(0, width).as_unsigned();
  if (in_line_ && nonzero_bytes(a) * nonzero_bytes(b) <= most_lookups) {
    if (b.is_constant() || (!a.is_constant() && a.size() > b.size())) std::swap(a, b);
    for (Operand& byte : b.bytes) {
      if (!byte.is(0)) byte = code_.in_variable(byte);
    }
    return looked_up(a, b, width);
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

// A negative number of n bytes was taken for 256^n more than it is.
void Multiplication::correct_signs(const Number& total, const Number& a, const Number& b) {
  const auto correct = [&](const Number& factor, const Number& other) {
    if (!factor.is_signed || factor.size() >= total.size()) return;
    const Number upper = total.part(factor.size(), total.size());
    if (factor.bytes.back().is_immediate()) {
      if (factor.bytes.back().number >= 0x80) subtract_from(code_, upper, other);
      return;
    }
    const Operand done = code_.new_label();
    code_("lda", factor.bytes.back());
    code_.branch("bpl", done);
    code_.sometimes(0.5, [&] { subtract_from(code_, upper, other); });
    code_.place(done);
  };
  correct(a, b);
  correct(b, a.as_unsigned());
}

Number Multiplication::multiply(const Number& a, const Number& b, int width) {
  width = std::min(width, a.size() + b.size());
  Number total = constant(0);
  for (const Number& row : rows(partials(a, b, width))) total = add(code_, total, row, width);
  if (!a.is_signed && !b.is_signed) return total;
  total = copy(code_, total, width);
  correct_signs(total, a, b);
  total.is_signed = true;
  return total;
}

void Multiplication::multiply_and_add(const Number& total, const Number& a, const Number& b) {
  for (const Number& row : rows(partials(a, b, total.size()))) add_to(code_, total, row);
  correct_signs(total, a, b);
}

Number Multiplication::high_multiply(const Number& a, const Number& b) {
  if (nonzero_bytes(b) < nonzero_bytes(a)) return high_multiply(b, a);
  return call(code_, "high_multiply", {{a, math_a, 4}, {b, math_b, 4}}, cells(math_a, 4, true),
              long_multiply_cycles(a) + 150);
}

Number Multiplication::requantize(const Number& a, const Number& mantissa, const Number& shift) {
  return call(code_, "requantize", {{a, math_a, 4}, {mantissa, math_b, 4}}, cells(math_a, 4, true),
              long_multiply_cycles(a) + 310, shift.bytes[0]);
}

Number Multiplication::requantize(const Number& a, fixed::Range range, fixed::Multiplier multiplier,
                                  int width) {
  const auto exactly = [&] {
    return requantize(a, constant(multiplier.mantissa), constant(multiplier.shift));
  };
  if (!in_line_) return exactly();

  const Estimate estimate(multiplier);
  const int guard = estimate.fraction_bytes - 1;
  const int columns = width + 1;
  const Number x = biased(code_, a);
  const int64_t highest = range.high + bias_of(a);
  std::vector<Partial> found;
  int high_halves = 0;  // each is off by less than a unit, either way
  double dropped = 0;
  carry_is_set_ = false;
  for (int i = 0; i < x.size(); ++i) {
    const Operand index = code_.in_variable(x.bytes[i]);
    for (int j = 0; estimate.factor >> (8 * j) != 0; ++j) {
      const auto digit = static_cast<int>(estimate.factor >> (8 * j) & 0xff);
      const int position = i + j - guard;
      if (digit == 0 || position >= columns) continue;
      const double largest = static_cast<double>(std::min<int64_t>(highest >> (8 * i), 255)) * digit;
      if (position < -1 || (position == -1 && largest <= 512)) {
        dropped += std::ldexp(largest, 8 * position);
      } else if (position == -1) {
        found.push_back({0, difference(tables_for(digit, index), false, true)});
        ++high_halves;
      } else if (digit == 1) {
        found.push_back({position, {{index}}});
      } else {
        found.push_back(
            {position, difference(tables_for(digit, index), true, position + 1 < columns && largest > 255)});
      }
    }
  }

  const auto start = [&](bool negative) {
    const auto nudge = estimate.nudge(negative) - estimate.factor * bias_of(a);
    return extended(code_, constant(estimate.in_guard_units(nudge) - high_halves), columns);
  };
  const bool ignores_sign = range.is_signed() && estimate.second_rounding != 0 && estimate.may_ignore_sign();
  Number total = start(range.is_signed());
  if (range.is_signed() && !ignores_sign && estimate.second_rounding != 0) {
    total = by_sign(code_, a.bytes.back(), total, start(false));
  }
  for (const Number& row : rows(found)) total = add(code_, total, row, columns);

  const int error = 1 + 2 * high_halves + static_cast<int>(std::ceil(dropped)) + (ignores_sign ? 1 : 0);
  if (error == 1) return total.part(1, width);
  const Operand done = code_.new_label();
  Number result = copy(code_, total.part(1, width), width);
  const double doubt = (error - 1) / 256.0;
  code_("lda", total.bytes[0]);
  code_("cmp", immediate(Estimate::first_doubtful(error)));
  code_.branch("bcc", done, 1 - doubt);
  code_.sometimes(doubt, [&] { assign(code_, result, exactly()); });
  code_.place(done);
  return result;
}

}  // namespace nnc64::kernels::map

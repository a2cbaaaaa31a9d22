#include "compiler/kernels/map/number.h"

#include <algorithm>
#include <functional>

#include "compiler/fixed/arithmetic.h"

namespace nnc64::kernels::map {
namespace {

bool are_zero(const Number& a, int first) {
  return std::all_of(a.bytes.begin() + first, a.bytes.end(), [](const Operand& byte) { return byte.is(0); });
}

Operand sign_byte(Code& code, const Number& a) {
  if (!a.is_signed) return immediate(0);
  if (a.bytes.back().is_immediate()) return immediate(a.bytes.back().number >= 0x80 ? 0xff : 0);
  const Operand done = code.new_label();
  code("lda", a.bytes.back());
  code("ora", immediate(0x7f));
  code("bmi", done);
  code("lda", immediate(0));
  code.place(done);
  return code.stored();
}

// If so, A probably still holds it, and it is best taken first.
bool was_just_stored(const Code& code, const Operand& byte, size_t instructions_ago) {
  const size_t size = code.instructions.size();
  return size >= instructions_ago && byte.is_variable() &&
         code.instructions[size - instructions_ago].operand == byte;
}

// Whether X still holds the index of a table's byte, from the addition before.
bool is_indexed_already(const Code& code, const Operand& byte) {
  const size_t size = code.instructions.size();
  return byte.kind == Operand::Kind::memory_x && size >= 2 &&
         code.instructions[size - 2].operand.index == byte.index;
}

// Adds the carry to the variables of `total` from `first` on. It is cleared on the rarer path, where that
// costs least, in case another addition follows.
void propagate_carry(Code& code, const Number& total, int first) {
  const Operand carried = code.new_label();
  const Operand done = code.new_label();
  code("bcc", done);
  for (int i = first; i < total.size(); ++i) {
    code.sometimes(i == first ? 0.3 : 0.001, [&] {
      code("inc", total.bytes[i]);
      if (i + 1 < total.size()) code("bne", carried);
    });
  }
  code.place(carried);
  code("clc");
  code.place(done);
}

void propagate_borrow(Code& code, const Operand& top) {
  const Operand done = code.new_label();
  code("bcs", done);
  code("dec", top);
  code.place(done);
}

// Adds or subtracts numbers of one width. Without variables in `result`, it makes or borrows them.
Number chain(Code& code, bool subtracts, const Number& a, const Number& b, Number result = {}) {
  const int width = a.size();
  const bool is_new = result.bytes.empty();
  if (is_new) result = new_number(code, width);
  int i = 0;
  for (; i < width && (b.bytes[i].is(0) || (!subtracts && a.bytes[i].is(0))); ++i) {
    if (is_new) result.bytes[i] = b.bytes[i].is(0) ? a.bytes[i] : b.bytes[i];
  }
  if (i == width - 1 && b.bytes[i].is(0x80)) {
    code("lda", a.bytes[i]);
    code("eor", b.bytes[i]);
    code("sta", result.bytes[i]);
    return result;
  }
  if (i < width) code(subtracts ? "sec" : "clc");
  for (; i < width; ++i) {
    if (!subtracts && are_zero(b, i) && is_new && are_zero(a, i)) {
      code("lda", immediate(0));
      code("rol");
      code("sta", result.bytes[i]);
      std::fill(result.bytes.begin() + i + 1, result.bytes.end(), immediate(0));
      break;
    }
    if (!subtracts && are_zero(b, i) && a.bytes[i].is_variable()) {
      assign(code, result.part(i, width), a.part(i, width));
      propagate_carry(code, result, i);
      break;
    }
    if (subtracts && i == width - 1 && b.bytes[i].is(0) && a.bytes[i].is_variable()) {
      code.move(a.bytes[i], result.bytes[i]);
      propagate_borrow(code, result.bytes[i]);
      break;
    }
    const bool swaps =
        !subtracts && (was_just_stored(code, b.bytes[i], 2) || is_indexed_already(code, b.bytes[i]));
    code("lda", swaps ? b.bytes[i] : a.bytes[i]);
    code(subtracts ? "sbc" : "adc", swaps ? a.bytes[i] : b.bytes[i]);
    code("sta", result.bytes[i]);
  }
  return result;
}

int significant_bytes(const Number& a, int width) {
  if (a.is_signed) return width;
  int size = a.size();
  while (size > 0 && a.bytes[size - 1].is(0)) --size;
  return size;
}

// Shifts the bytes of `a` from `first` on as one number, with the top byte in A.
Number shift_in_place(Code& code, Number a, int first, const std::function<void(const Number&)>& passes) {
  const int top = a.size() - 1;
  const Number lower = copy(code, a.part(first, top - first), top - first);
  code("lda", a.bytes[top]);
  passes(lower);
  std::copy(lower.bytes.begin(), lower.bytes.end(), a.bytes.begin() + first);
  a.bytes[top] = code.stored();
  return a;
}

// A single pass takes each byte through A, which copies it too.
Number shift_once(Code& code, Number a, int first, bool leftwards, bool keeps_sign) {
  for (int i = first; i < a.size(); ++i) {
    Operand& byte = a.bytes[leftwards ? i : a.size() - 1 - i + first];
    code("lda", byte);
    if (i == first && keeps_sign) code("cmp", immediate(0x80));
    const bool takes_carry = i > first || keeps_sign;
    code(leftwards ? (takes_carry ? "rol" : "asl") : (takes_carry ? "ror" : "lsr"));
    byte = code.stored();
  }
  return a;
}

void pass_left(Code& code, const Number& lower) {
  for (int i = 0; i < lower.size(); ++i) code(i == 0 ? "asl" : "rol", lower.bytes[i]);
  code(lower.size() == 0 ? "asl" : "rol");
}

void pass_right(Code& code, const Number& lower, bool is_signed) {
  if (is_signed) code("cmp", immediate(0x80));
  code(is_signed ? "ror" : "lsr");
  for (int i = lower.size(); i-- > 0;) code("ror", lower.bytes[i]);
}

// Repeats `pass` as often as the variable `count` says, keeping A.
void repeat(Code& code, const Operand& count, int most, const std::function<void()>& pass) {
  const Operand again = code.new_label();
  const Operand done = code.new_label();
  code("ldx", count);
  code("beq", done);
  code.place_loop(again, most);
  code.sometimes(most / 2.0, [&] {
    pass();
    code("dex");
    code("bne", again);
  });
  code.place(done);
}

}  // namespace

bool Number::is_constant() const {
  return std::all_of(bytes.begin(), bytes.end(), std::mem_fn(&Operand::is_immediate));
}

int64_t Number::constant() const {
  uint64_t bits = 0;
  for (int i = size(); i-- > 0;) bits = bits << 8 | static_cast<uint64_t>(bytes[i].number);
  const auto value = static_cast<int64_t>(bits);
  return is_signed ? fixed::wrap(value, std::min(size(), 8)) : value;
}

Number Number::part(int first, int count) const {
  first = std::min(first, size());
  const int end = std::min(first + count, size());
  return {{bytes.begin() + first, bytes.begin() + end}, is_signed && end == size() && end > first};
}

Number Number::raised(int count) const {
  Number result = *this;
  result.bytes.insert(result.bytes.begin(), count, immediate(0));
  return result;
}

Number constant(int64_t value) {
  Number result{.is_signed = value < 0};
  for (int i = 0; i < fixed::Range{value, value}.bytes(); ++i)
    result.bytes.push_back(immediate(value >> (8 * i)));
  return result;
}

Number cells(int place, int count, bool is_signed) {
  Number result{.is_signed = is_signed};
  for (int i = 0; i < count; ++i) result.bytes.push_back(variable(place + i));
  return result;
}

Number new_number(Code& code, int width) {
  code.places += width;
  return cells(code.places - width, width);
}

Number in_memory(Operand first, int size, bool is_signed) {
  Number result{.is_signed = is_signed};
  for (int i = 0; i < size; ++i, ++first.number) result.bytes.push_back(first);
  return result;
}

Number address_of(const std::string& symbol, int offset) {
  return {{{.kind = Operand::Kind::address_low, .number = offset, .symbol = symbol},
           {.kind = Operand::Kind::address_high, .number = offset, .symbol = symbol}}};
}

Number extended(Code& code, const Number& a, int width) {
  Number result = a;
  result.bytes.resize(width, width > a.size() ? sign_byte(code, a) : Operand{});
  return result;
}

void assign(Code& code, const Number& to, const Number& from) {
  const Number whole = extended(code, from, to.size());
  for (int i = 0; i < to.size(); ++i) code.move(whole.bytes[i], to.bytes[i]);
}

Number copy(Code& code, const Number& a, int width) {
  Number result = new_number(code, width);
  result.is_signed = a.is_signed;
  assign(code, result, a);
  return result;
}

int64_t bias_of(const Number& a) {
  return a.is_signed ? static_cast<int64_t>(uint64_t{1} << (8 * a.size() - 1)) : 0;
}

Number biased(Code& code, const Number& a) {
  if (!a.is_signed) return a;
  Number result = a.as_unsigned();
  code("lda", a.bytes.back());
  code("eor", immediate(0x80));
  result.bytes.back() = code.stored();
  return result;
}

Number add(Code& code, Number a, Number b, int width) {
  if (a.is_constant()) std::swap(a, b);
  if (b.is_constant() && b.size() <= 8 && width <= 8 && a.is_signed && a.size() < width) {
    b = constant(
        static_cast<int64_t>(static_cast<uint64_t>(b.constant()) - static_cast<uint64_t>(bias_of(a))));
    a = biased(code, a);
  }
  if (significant_bytes(a, width) < significant_bytes(b, width)) std::swap(a, b);
  a = extended(code, a, width);
  b = extended(code, b, width);
  return chain(code, false, a, b);
}

Number subtract(Code& code, Number a, Number b, int width) {
  if (a.is_signed && b.is_signed && a.size() == b.size() && a.size() < width) {
    b = biased(code, b);
    a = biased(code, a);
  }
  b = extended(code, b, width);
  a = extended(code, a, width);
  return chain(code, true, a, b);
}

void add_to(Code& code, const Number& total, const Number& term) {
  chain(code, false, total, extended(code, term, total.size()), total);
}

void subtract_from(Code& code, const Number& total, const Number& term) {
  chain(code, true, total, extended(code, term, total.size()), total);
}

Number bit_and(Code& code, const Number& a, const Number& b, int width) {
  Number result = extended(code, a, width);
  const Number mask = extended(code, b, width);
  for (int i = 0; i < width; ++i) {
    if (mask.bytes[i].is(0xff) || result.bytes[i].is(0)) continue;
    if (mask.bytes[i].is(0)) {
      result.bytes[i] = immediate(0);
    } else {
      code("lda", result.bytes[i]);
      code("and", mask.bytes[i]);
      result.bytes[i] = code.stored();
    }
  }
  return result;
}

Number shifted_right(Code& code, const Number& a, int bits, int width) {
  const int whole_bytes = bits >> 3;
  const int rest = bits & 7;
  if (whole_bytes >= a.size()) return {{sign_byte(code, a)}, a.is_signed};
  // The result lies in these bytes, from bit `rest` on.
  Number source =
      (whole_bytes < 0 ? a.raised(-whole_bytes) : a.part(whole_bytes, a.size())).part(0, width + 1);
  if (rest == 0) return source;
  int zeros = 0;
  while (zeros < source.size() && source.bytes[zeros].is(0)) ++zeros;
  if (zeros == source.size()) return constant(0);

  // Shift right by `rest`, or left by the remaining bits and drop the low byte: whichever is less work.
  const int left_size = std::min(source.size(), width) + 1;
  const int right_first = std::max(zeros - 1, 0);
  const bool keeps_sign = source.is_signed && source.size() <= width;
  const int right_work = rest * (5 * (source.size() - right_first) - (keeps_sign ? 1 : 3));
  const int left_work = (8 - rest) * (5 * (left_size - zeros) - 3) + (keeps_sign ? 12 : 0);
  if (right_work <= left_work) {
    if (rest == 1) return shift_once(code, source, right_first, false, keeps_sign);
    return shift_in_place(code, source, right_first, [&](const Number& lower) {
      for (int i = 0; i < rest; ++i) pass_right(code, lower, keeps_sign);
    });
  }
  if (rest == 7)
    return shift_once(code, extended(code, source, left_size), zeros, true, false).part(1, width);
  return shift_in_place(code, extended(code, source, left_size), zeros,
                        [&](const Number& lower) {
                          for (int i = rest; i < 8; ++i) pass_left(code, lower);
                        })
      .part(1, width);
}

Number shifted_left_by(Code& code, const Number& a, const Operand& bits, int width, int most_bits) {
  const Operand count = code.in_variable(bits);
  return shift_in_place(code, extended(code, a, width), 0, [&](const Number& lower) {
    repeat(code, count, most_bits, [&] { pass_left(code, lower); });
  });
}

Number shifted_right_by(Code& code, const Number& a, const Operand& bits, int most_bits) {
  const Operand count = code.in_variable(bits);
  return shift_in_place(code, a, 0, [&](const Number& lower) {
    repeat(code, count, most_bits, [&] { pass_right(code, lower, a.is_signed); });
  });
}

bool compare(Code& code, Number a, Number b, fixed::Range both) {
  const int width = both.bytes();
  const bool against_constant = b.is_constant();
  a = extended(code, a, width);
  b = extended(code, b, width);
  const int top = width - 1;
  if (both.is_signed() && are_zero(b, 0)) {
    code("lda", a.bytes[top]);
    code("cmp", immediate(0x80));
    return false;
  }
  int first = 0;
  while (first < top && b.bytes[first].is(0)) ++first;
  const bool flips = both.is_signed() && against_constant;
  const bool overflows = both.is_signed() && !against_constant;
  if (overflows && first == top) code("sec");
  for (int i = first; i < width; ++i) {
    code("lda", a.bytes[i]);
    if (flips && i == top) code("eor", immediate(0x80));
    code(i == first && !(overflows && i == top) ? "cmp" : "sbc",
         flips && i == top ? immediate(b.bytes[i].number ^ 0x80) : b.bytes[i]);
  }
  if (!overflows) return true;
  const Operand true_sign = code.new_label();
  code("bvc", true_sign);
  code("eor", immediate(0x80));
  code.place(true_sign);
  code("asl");
  return false;
}

void choose_extreme(Code& code, const Number& result, const Number& a, const Number& b, fixed::Range both,
                    bool larger) {
  const Operand done = code.new_label();
  if (both.bytes() == 1 && !both.is_signed()) {
    if (was_just_stored(code, b.bytes[0], 1) && a.bytes[0] != b.bytes[0])
      return choose_extreme(code, result, b, a, both, larger);
    code("lda", a.bytes[0]);
    code("cmp", b.bytes[0]);
    code(larger ? "bcs" : "bcc", done);
    code("lda", b.bytes[0]);
    code.place(done);
    code("sta", result.bytes[0]);
    return;
  }
  const bool carry_keeps_a = compare(code, a, b, both) == larger;
  assign(code, result, a);
  code(carry_keeps_a ? "bcs" : "bcc", done);
  assign(code, result, b);
  code.place(done);
}

void test_zero(Code& code, const Number& a) {
  code("lda", a.bytes.back());
  for (int i = 0; i + 1 < a.size(); ++i) code("ora", a.bytes[i]);
}

Number call(Code& code, std::string routine, const std::vector<Argument>& arguments, const Number& result,
            std::string givens, const Operand& in_a) {
  std::vector<int> inputs;
  for (const Argument& argument : arguments) {
    assign(code, cells(argument.place, argument.bytes), argument.value);
    for (int i = 0; i < argument.bytes; ++i) inputs.push_back(argument.place + i);
  }
  if (in_a != Operand{}) {
    code("lda", in_a);
    inputs.push_back(register_a);
  }
  code.call(std::move(routine), std::move(inputs), std::move(givens));
  return copy(code, result, result.size());
}

}  // namespace nnc64::kernels::map

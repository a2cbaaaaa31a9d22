#pragma once

// Code for arithmetic on numbers of several bytes. Where a function takes a `width`, its result is right
// modulo 256^width; it may have fewer bytes if the rest only repeat its sign.

#include <string>
#include <vector>

#include "compiler/fixed/ranges.h"
#include "compiler/kernels/map/code.h"

namespace nnc64::kernels::map {

// Low byte first. The bytes may be shared with other numbers, so only their maker may change them.
struct Number {
  std::vector<Operand> bytes;
  bool is_signed = false;

  [[nodiscard]] int size() const { return static_cast<int>(bytes.size()); }
  [[nodiscard]] bool is_constant() const;
  [[nodiscard]] int64_t constant() const;
  // Up to `count` bytes from `first` on. It is signed only if it reaches the top.
  [[nodiscard]] Number part(int first, int count) const;
  // Times 256^count.
  [[nodiscard]] Number raised(int count) const;
  [[nodiscard]] Number as_unsigned() const { return {bytes}; }
};

Number constant(int64_t value);
// The variables from `place` on.
Number cells(int place, int count, bool is_signed = false);
Number new_number(Code& code, int width);
// The bytes in memory from `first` on.
Number in_memory(Operand first, int size, bool is_signed);
Number address_of(const std::string& symbol, int offset);

// Exactly `width` bytes.
Number extended(Code& code, const Number& a, int width);
void assign(Code& code, const Number& to, const Number& from);
// In new variables.
Number copy(Code& code, const Number& a, int width);
// The unsigned a + bias_of(a), which is cheaper to extend and to compare than a signed number.
Number biased(Code& code, const Number& a);
int64_t bias_of(const Number& a);

Number add(Code& code, Number a, Number b, int width);
Number subtract(Code& code, Number a, Number b, int width);
// These change the variables of `total`.
void add_to(Code& code, const Number& total, const Number& term);
void subtract_from(Code& code, const Number& total, const Number& term);

Number bit_and(Code& code, const Number& a, const Number& b, int width);
// floor(a / 2^bits), where `bits` may be negative.
Number shifted_right(Code& code, const Number& a, int bits, int width);
// By a count known only at run time, of at most `most_bits`.
Number shifted_left_by(Code& code, const Number& a, const Operand& bits, int width, int most_bits);
Number shifted_right_by(Code& code, const Number& a, const Operand& bits, int most_bits);

// Compares two numbers that lie in `both`, by the carry, which outlives loads and stores. Returns true if a
// set carry means a >= b, and false if it means a < b.
bool compare(Code& code, Number a, Number b, fixed::Range both);

// Sets `result` to the larger or the smaller of two numbers that lie in `both`. It may be `a` itself.
void choose_extreme(Code& code, const Number& result, const Number& a, const Number& b, fixed::Range both,
                    bool larger);

// Sets Z if the number is 0.
void test_zero(Code& code, const Number& a);

// An operand of a routine in runtime6502/math.
struct Argument {
  Number value;
  int place;
  int bytes;
};

// Returns a copy of `result`, which names the routine's cells. `givens` tighten its worst case. A holds
// `in_a`, if that is given.
Number call(Code& code, std::string routine, const std::vector<Argument>& arguments, const Number& result,
            std::string givens = {}, const Operand& in_a = {});

}  // namespace nnc64::kernels::map

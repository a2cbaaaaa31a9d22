#pragma once

// Expressions, and arithmetic on addresses that only the linker will know.

#include <cstdint>
#include <optional>
#include <string_view>

namespace nnc64::assembler {

// Each chunk that models may share has a base of its own, though its offsets count from `initialised`.
enum class Base : uint8_t { none, initialised, uninitialised, first_shared };

// offset + scale * (the page on which `base` will start). An address has scale 256, its high byte scale 1.
struct Value {
  int64_t offset = 0;
  int64_t scale = 0;
  Base base = Base::none;

  [[nodiscard]] bool is_constant() const { return scale == 0; }
};

enum class Op : uint8_t {
  number,
  symbol,
  negate,
  invert,
  low,
  high,
  logical_not,
  shift_left,
  shift_right,
  multiply,
  divide,
  modulo,
  bit_and,
  bit_xor,
  add,
  subtract,
  bit_or,
  not_equal,
  less_or_equal,
  greater_or_equal,
  equal,
  less,
  greater,
  logical_and,
  logical_or,
};

struct Operator {
  std::string_view text;
  Op op;
  int precedence;  // higher binds tighter
};

inline constexpr int unary_precedence = 6;

inline constexpr Operator unary_operators[] = {
    {"-", Op::negate, unary_precedence}, {"~", Op::invert, unary_precedence},
    {"<", Op::low, unary_precedence},    {">", Op::high, unary_precedence},
    {"!", Op::logical_not, 0},
};

// An operator stands before any that its text starts with.
inline constexpr Operator binary_operators[] = {
    {"&&", Op::logical_and, 2}, {"||", Op::logical_or, 1},    {"<<", Op::shift_left, 5},
    {">>", Op::shift_right, 5}, {"*", Op::multiply, 5},       {"/", Op::divide, 5},
    {".mod", Op::modulo, 5},    {"&", Op::bit_and, 5},        {"^", Op::bit_xor, 5},
    {"+", Op::add, 4},          {"-", Op::subtract, 4},       {"|", Op::bit_or, 4},
    {"<>", Op::not_equal, 3},   {"<=", Op::less_or_equal, 3}, {">=", Op::greater_or_equal, 3},
    {"=", Op::equal, 3},        {"<", Op::less, 3},           {">", Op::greater, 3},
};

const Operator& operator_of(Op op);

using NodeId = int;
inline constexpr NodeId no_node = -1;

struct Node {
  Op op = Op::number;
  bool hexadecimal = false;  // how a number was written
  NodeId left = no_node;
  NodeId right = no_node;  // not of unary operators
  int64_t number = 0;      // or the symbol's index
};

// Unary operators ignore `right`. Throws if the result cannot be written as a Value.
Value apply(Op op, Value left, Value right);

}  // namespace nnc64::assembler

#pragma once

// Maps written as formulas:
//   make_map({count}, output, clamp(requantize(load(input) - zero_point, multiplier), -128, 127))
// A formula of constants is a constant, so the same code also computes tables at compile time.

#include <cstdint>
#include <memory>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// A whole number: a constant, or an operation on other values.
class Value {
 public:
  struct Operation;

  Value(int64_t constant) : constant_(constant) {}  // implicit, so that numbers stand in formulas
  explicit Value(Operation operation);

  [[nodiscard]] bool is_constant() const { return !operation_; }
  [[nodiscard]] bool is(int64_t number) const { return is_constant() && constant_ == number; }
  [[nodiscard]] int64_t constant() const { return constant_; }
  [[nodiscard]] const Operation* operation() const { return operation_.get(); }

 private:
  int64_t constant_ = 0;
  std::shared_ptr<const Operation> operation_;
};

// Each of these is the Node::Op of the same meaning.
Value load(const Access& access);
Value load(const Access& access, const Value& index);
Value operator+(const Value& a, const Value& b);
Value operator-(const Value& a, const Value& b);
Value operator-(const Value& a);
Value operator*(const Value& a, const Value& b);
Value operator/(const Value& a, const Value& b);
Value operator&(const Value& a, const Value& b);
Value operator<<(const Value& a, const Value& bits);
Value operator>>(const Value& a, const Value& bits);
Value triangle(const Value& a, const Value& b = 0);
Value minimum(const Value& a, const Value& b);
Value maximum(const Value& a, const Value& b);
Value magnitude_of(const Value& a);
Value clamp(const Value& a, const Value& low, const Value& high);
Value rounding_shift(const Value& a, const Value& bits);
Value high_multiply(const Value& a, const Value& b);
Value requantize(const Value& a, const Value& mantissa, const Value& shift);
Value requantize(const Value& a, Multiplier multiplier);
Value leading_zeros(const Value& a);
// `chance_of_otherwise` is in 256ths, or 0 if unknown. It guides the code's layout only.
Value if_negative(const Value& a, const Value& then, const Value& otherwise, int chance_of_otherwise = 0);
Value wrap(const Value& a, int bytes);
Value within(const Value& a, int64_t low, int64_t high);
Value sum_over(const Value& a);
Value maximum_over(const Value& a);

// Equal parts of the formula become one node, and the loops are simplified as by `merge_loops`.
Map make_map(std::vector<int> loops, const Access& output, const Value& result,
             std::vector<int> reduction = {});

// Drops loops that run once, and joins neighbours that every access walks as one. `loops` are those
// whose strides start at index `first`; each list in `strides` reaches to their end.
void merge_loops(std::vector<int>& loops, const std::vector<std::vector<int>*>& strides, size_t first = 0);

// The strides of a tensor that lies whole, in its own element order.
std::vector<int> dense_strides(const std::vector<int>& shape, int element_bytes = 1);

}  // namespace nnc64::fixed

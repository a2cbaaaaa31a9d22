#pragma once

// A layer's side of runtime6502/dot/buckets_*.s, which sorts one factor of a dot product by its digits and
// writes the code that adds up the other.

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

inline constexpr int most_bucket_entries = 256;

// What sorting adds to a byte + 128, and in which high list the digit 0 then falls.
constexpr int rounding_for(int zero_point) { return (7 - zero_point) & 15; }
constexpr int zero_list_for(int zero_point) { return (zero_point + 128 + rounding_for(zero_point)) >> 4; }

// The addresses are assembly expressions. The tables of columns are LABEL_columns_low and LABEL_columns_high.
struct BucketsSetup {
  std::string label;
  int entries = 0;
  int zero_point = 0;  // of the sorted factor
  std::string source;
  std::string columns_base;  // the high bytes of the columns count from its page
  std::string bias_low;
  std::string bias_middle;
  bool bias_is_table = true;  // that X indexes

  // The runtime takes this much from the start of the workspace.
  [[nodiscard]] int workspace_bytes() const;
  // Sets the runtime up, to end each sum at LABEL_finish.
  void emit_call(Writer& code) const;
  void emit_settings(Writer& code) const;
  // For columns at constant `offsets` from `columns_base`.
  void emit_column_tables(Writer& code, const std::vector<int>& offsets) const;
};

// The signed digits that the runtime splits a number into: 16 * high + low.
struct Digits {
  int high = 0;
  int low = 0;
};
constexpr Digits digits_of(int value) { return {(value + 7) >> 4, ((value + 7) & 15) - 7}; }

// What sorting `values` would leave, with the zero point 0, as a record that the other two use.
Bytes presorted(std::span<const int8_t> values);
int presorted_bytes(int entries);
// Stands in for a call of buckets_sort, with the record that buckets_source points at.
void emit_presorted_lists(Writer& code, int entries);

// The most that one set of lists can hold, and the worst cases that follow.
struct BucketsLoad {
  int digits = 0;
  int steps = 0;

  [[nodiscard]] int compile_cycles() const { return 76 * digits + 330 * steps + 1500; }
  // A chain has no step after its last digit.
  [[nodiscard]] int sum_cycles() const { return 9 * digits + 24 * std::min(steps, 15 + 7) + 190; }
};

}  // namespace nnc64::kernels::dot

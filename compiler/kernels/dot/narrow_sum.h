#pragma once

// A dot product of small inputs, by Horner's rule from the weights' top bit down. As many inputs as cannot
// overflow a byte are added with no test of the carry: 16, if they are at most 15.

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

struct NarrowSum {
  std::string code;    // leaves the value's low byte in A, and its high byte in Y if it `is_word`
  int64_t offset = 0;  // the value less the dot product
  int64_t most = 0;    // of the value, which is never negative

  [[nodiscard]] bool is_word() const { return most > UINT8_MAX; }
};

// The inputs run from 0 to `largest_input`. The code is of use only if `most` fits 16 bits.
NarrowSum narrow_sum(std::span<const int> weights, const std::vector<std::string>& inputs, int largest_input);

}  // namespace nnc64::kernels::dot

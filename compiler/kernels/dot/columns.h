#pragma once

// Weights by columns, for the kernels that run through the channels with X: for each tap, w + 128 for each
// channel.

#include <string>
#include <vector>

#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels::dot {

struct Columns {
  std::string first;  // an assembly expression
  int stride = 0;

  // The Dot's variable weights, or else the table LABEL_weights.
  explicit Columns(const DotGroup& group);

  [[nodiscard]] std::string of(int tap) const;
  // LABEL_columns_low and LABEL_columns_high, for the first `count` taps. A table of high bytes would need a
  // relocation that nothing can check under llvm-mos, so code at the kernel's entry fills it, the first time.
  void emit_high_addresses(Writer& code, std::string_view label, int count) const;
  void emit_addresses(Writer& code, std::string_view label, int count) const;
};

// Writes LABEL_weights if the weights are constant. With an `order`, its elements are the taps of the
// columns.
void emit_columns(Writer& code, const DotGroup& group, const std::vector<int>& order = {});

}  // namespace nnc64::kernels::dot

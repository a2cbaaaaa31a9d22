#pragma once

// Columns of weights with 4 or 2 bits for each, which number the few values that a layer's weights take.

#include <optional>
#include <string_view>
#include <vector>

#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

class PackedColumns {
 public:
  // Nothing if the weights are variable, or take more than 16 values.
  static std::optional<PackedColumns> of(const Channels& channels);

  [[nodiscard]] int column_bytes() const { return (channels_->count() + fields() - 1) / fields(); }
  [[nodiscard]] int unpacked_bytes() const { return column_bytes() * fields(); }

  // LABEL_weights, and the subroutine LABEL_unpack. That copies the column at which math_a points to entry
  // X's column among the input buckets, as w + 128. It keeps X and Y.
  void emit(Writer& code, std::string_view label) const;

 private:
  [[nodiscard]] int bits() const { return values_.size() <= 4 ? 2 : 4; }
  [[nodiscard]] int fields() const { return 8 / bits(); }

  const Channels* channels_ = nullptr;
  std::vector<int8_t> values_;  // in rising order
};

}  // namespace nnc64::kernels::dot

#pragma once

#include <algorithm>
#include <cmath>

#include "compiler/llama/matrix.h"

namespace nnc64::llama {

inline float quantile(Values values, double share) {
  const auto place = values.begin() + std::lround(share * static_cast<double>(values.size() - 1));
  std::ranges::nth_element(values, place);
  return *place;
}

// A magnitude that all but the rarest values stay within. It is never 0.
inline float peak(Values values) {
  for (float& value : values) value = std::abs(value);
  return std::max(quantile(std::move(values), 0.9999), 1e-4F);
}

}  // namespace nnc64::llama

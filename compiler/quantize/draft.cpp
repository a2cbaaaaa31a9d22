#include "compiler/quantize/draft.h"

namespace nnc64::quantize {

Steps Steps::spanning(Range range, int levels) {
  constexpr float least_width = 1e-12F;
  range = range.with_zero();
  if (range.width() < least_width) range = {0, 1};  // any steps hold a tensor that is always 0
  const float scale = range.width() / static_cast<float>(levels);
  return {scale, INT8_MIN + static_cast<int>(std::lround(-range.low / scale))};
}

}  // namespace nnc64::quantize

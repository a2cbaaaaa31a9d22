#pragma once

// The largest models that import reads. The largest C64 memory, a 16 MB REU, holds less.

#include <cstdint>
#include <string_view>

namespace nnc64::import {

struct Limit {
  int64_t most;
  std::string_view what;

  // Throws if `count` is past the limit.
  void check(int64_t count) const;
};

namespace limit {
inline constexpr Limit preamble{1 << 20, "characters before the model's array in a C file"};
inline constexpr Limit operators{4096, "operators"};
inline constexpr Limit tensors{16384, "tensors"};
inline constexpr Limit ports{64, "inputs, or outputs"};
inline constexpr Limit operands{1024, "inputs, or outputs, of one operator"};
inline constexpr Limit all_operands{1 << 16, "inputs of all operators together"};
inline constexpr Limit all_scales{1 << 20, "scales in the inputs of all operators together"};
inline constexpr Limit axes{16, "axes in one tensor"};
inline constexpr Limit tensor_bytes{1 << 24, "bytes in one tensor"};
inline constexpr Limit total_bytes{1 << 26, "bytes in all tensors together"};
inline constexpr Limit folded_elements{1 << 23, "elements in operators that are folded"};
inline constexpr Limit work{1 << 30, "multiply-accumulates and pooled elements in one inference"};
inline constexpr Limit all[] = {preamble,     operators,    tensors,         ports,
                                operands,     all_operands, all_scales,      axes,
                                tensor_bytes, total_bytes,  folded_elements, work};
}  // namespace limit

}  // namespace nnc64::import

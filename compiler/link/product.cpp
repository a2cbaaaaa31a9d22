#include "compiler/link/product.h"

#include <algorithm>

#include "compiler/support/error.h"

namespace nnc64::link {

plan::ZeroPage zero_page_from(int first, plan::ZeroPage range, toolchain::Kind taken_by) {
  const plan::ZeroPage rest{std::max(first, range.first), range.last};
  if (rest.bytes() >= kernels::least_zero_page_bytes) return rest;
  const int taken = rest.first - range.first;
  throw Error(
      "the zero page ${:02x}-${:02x} has {} bytes, but {} are needed{}\n"
      "  help: give --zero-page a wider range; 64 bytes always suffice",
      range.first, range.last, range.bytes(), taken + kernels::least_zero_page_bytes,
      taken == 0 ? "" : fmt::format("\n  note: the first {} of them are {}'s own", taken, name_of(taken_by)));
}

}  // namespace nnc64::link

#pragma once

// Where a step's output may lie on top of an input that is not needed afterwards.
// Exact: follows from the orders that kernels::tuned_kernels promises; no store hits a byte still to be read.

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// The distances, from the start of the input's buffer to the start of the output's, that would go wrong:
// those strictly between `low` and `high`, except for `phase` plus a multiple of `period`.
struct Clash {
  int low = 0;
  int high = 0;
  int period = 0;
  int phase = 0;

  [[nodiscard]] bool at(int distance) const {
    return low < distance && distance < high && (period == 0 || (distance - phase) % period != 0);
  }
  // The same, measured from the output to the input.
  [[nodiscard]] Clash reversed() const { return {-high, -low, period, -phase}; }
};

// For buffers that must not share a byte.
constexpr Clash any_contact(int input_bytes, int output_bytes) { return {-output_bytes, input_bytes}; }

struct Overlap {
  Clash forwards;
  Clash backwards;  // with the step mirrored
};

// Needs: `step` reads the buffer `input`, and does not read the buffer that it writes.
Overlap overlap_of(const Program& program, const Step& step, int input);

}  // namespace nnc64::fixed

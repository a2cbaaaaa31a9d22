#pragma once

// The kernels for a Depthwise. They differ in how they sum a window; plane_sums.h describes the ways.

#include <optional>

#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels::dot {

enum class DepthwiseSum { horner, squares, byte_tables, built_tap_tables, fetched_tap_tables };

// How a channel gets to its plane and back. Straight code, for a plane of one page, takes 8 bytes an input
// and 7 an output, and saves about 30 cycles of each pair.
enum class PlaneMoves { looped, straight, straight_if_small };

// Lean Horner's rule with looped moves takes any group.
std::optional<Kernel> depthwise_kernel(const Group& group, const fixed::Depthwise& layer, DepthwiseSum sum,
                                       PlaneMoves moves);

}  // namespace nnc64::kernels::dot

#pragma once

// The code for a Dot that stores the mean of each pool's outputs.

#include <string_view>

#include "compiler/kernels/dot/group.h"

namespace nnc64::kernels::dot {

// Adds the output in A to a channel's total. The `channel` ends an operand, as ",x" or "+3" do.
void emit_add_to_mean(Writer& code, const DotGroup& group, std::string_view channel);

// The totals, and two subroutines. LABEL_start_means clears them all. LABEL_mean leaves channel X's mean in A
// and clears its total.
void emit_means(Writer& code, const DotGroup& group);

}  // namespace nnc64::kernels::dot

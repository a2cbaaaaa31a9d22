#pragma once

// Lowers the time steps of an unrolled recurrent layer as one loop. Where exporters give each step its own
// scales, the loop reads them from tables.

#include <functional>

#include "compiler/lower/time_steps.h"

namespace nnc64::lower {

// `lower_one` adds the steps of an operator that is the same in all time steps.
void lower_rolled(Lowering& lowering, Elementwise& elementwise, const TimeSteps& steps,
                  const std::function<void(const Operator&)>& lower_one);

}  // namespace nnc64::lower

#pragma once

#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// Whether a Dot's inputs have no bounds, yet its scales only make sense if they lie within
// `largest_likely_input` of -128. That is so where a model was quantized for coarse inputs.
bool expects_small_inputs(const fixed::Dot& layer);
inline constexpr int largest_likely_input = 15;

const std::vector<Method>& dot_methods();
const std::vector<Method>& depthwise_methods();

}  // namespace nnc64::kernels

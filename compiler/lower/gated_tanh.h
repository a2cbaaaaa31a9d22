#pragma once

// An LSTM's output: the product of a sigmoid and a tanh, rescaled to int8.

#include "compiler/lower/functions.h"

namespace nnc64::lower {

// logistic_16(gate) * tanh_16(cell) as an element of `output`, for an int16 gate with 12 fraction bits.
// Few bits of that product count, so it is first estimated, from a coarser sigmoid.
Value gated_tanh(Lowering& lowering, const Value& gate, const SigmoidArgument& cell, Multiplier multiplier,
                 const Tensor& output);

}  // namespace nnc64::lower

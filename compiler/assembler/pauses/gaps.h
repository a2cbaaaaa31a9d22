#pragma once

#include <vector>

#include "compiler/assembler/flow.h"

namespace nnc64::assembler {

// For each point, whether code may be put in just before it. It may not
//   between a label and the byte that an expression such as `label+1` means, or two that are subtracted;
//   within the reach of an indexed operand in code;
//   between a label of `.goes` and the next named one, where a computed jump may land;
//   between a directive and its instruction, a JSR and its arguments, PHP and PLP, or TSX and RTS.
std::vector<bool> open_gaps(Flow& flow);

}  // namespace nnc64::assembler

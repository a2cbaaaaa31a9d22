#pragma once

#include "compiler/kernels/map/code.h"

namespace nnc64::kernels::map {

// Renames the variables of optimized code to the bytes that will hold them. Place first_cell + n is byte n
// of the zero page, or past `zero_page_bytes`, of the workspace. Variables that are never needed at the
// same time share a byte, by preference those of which one is a copy of the other.
// Leaves: in Code::pointers, the pointers that are to live in the instructions that use them.
void allocate(Code& code, int zero_page_bytes);

}  // namespace nnc64::kernels::map

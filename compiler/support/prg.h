#pragma once

#include "compiler/support/bytes.h"

// A .prg file is a two-byte load address and then the bytes to put there.
namespace nnc64 {

inline constexpr int basic_start = 0x0801;
inline constexpr int io_area_start = 0xd000;  // LOAD cannot write through the I/O registers

// Checks that a .prg can be loaded and RUN, and returns the address in its SYS statement.
uint16_t entry_point(ByteView program);

}  // namespace nnc64

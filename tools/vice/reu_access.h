#pragma once

// VICE's monitor cannot see into an REU, so these have the stopped C64 do the transfers. They need I/O
// visible and interrupts off, and leave RAM and the program counter as they were.

#include "tools/vice/emulator.h"

namespace nnc64::vice {

void write_reu(Emulator& emulator, int address, ByteView bytes);
Bytes read_reu(Emulator& emulator, int address, size_t size);

}  // namespace nnc64::vice

#pragma once

// Makes a model's code a coroutine that runtime6502/memory/slices.s can run a slice at a time.
// Needs:  sized chunks, and `slice_root`: a subroutine that calls the steps, and keeps nothing in registers,
//         in the zero page or on the stack across those calls.
// Leaves: checks in all that it reaches, and a keeper for each step that has any.

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {

// What every root gains, whatever it calls: its first check, and a jump at its end.
inline constexpr int bare_root_pause_bytes = 16;

// Throws CannotPause.
void add_pauses(Listing& listing, const Slicing& slicing);

}  // namespace nnc64::assembler

#pragma once

// Makes a model's code a coroutine that runtime6502/memory/slices.s can run a slice at a time.
// Needs:  sized chunks, and `slice_root`: a subroutine that calls the steps, keeps nothing in registers or in
//         the zero page across those calls, and ends by jumping to slice_end.
// Leaves: checks in all that it reaches, and for each step that has any, a routine that saves and restores
//         the zero page that is in use at them.

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {

// Returns the most cycles that a pause and a resume take from a slice. Throws CannotPause.
int add_pauses(Listing& listing, const Slicing& slicing);

}  // namespace nnc64::assembler

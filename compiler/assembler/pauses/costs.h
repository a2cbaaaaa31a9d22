#pragma once

// The most cycles that the parts of runtime6502/memory/slices.s, and the code that calls them, can take.

namespace nnc64::assembler {

// A check that does not pause, and what it takes to keep A and the flags as well.
inline constexpr int check_cycles = 26;
inline constexpr int keeping_cycles = 14;
// A countdown that has not run out, and what it adds to its check.
inline constexpr int turn_cycles = 10;
inline constexpr int rewind_cycles = 6;

// A resume and a pause between steps, from the start of the check that pauses to the end of the one that goes
// on.
inline constexpr int idle_pause_cycles = 300;
inline constexpr int stack_byte_cycles = 29;
inline constexpr int stack_byte_restoring_cycles = 14;  // of those, at least
inline constexpr int zero_page_byte_cycles = 14;        // half to save it, and half to restore it
inline constexpr int countdown_reset_cycles = 4;
// Entering and leaving a step that can pause, and the frame of its swap routine.
inline constexpr int step_frame_cycles = 116;

}  // namespace nnc64::assembler

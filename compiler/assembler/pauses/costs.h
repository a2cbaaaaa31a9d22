#pragma once

// The most cycles that the parts of runtime6502/memory/slices.s, and the code that calls them, can take.

namespace nnc64::assembler {

// A check that does not pause, and what it takes for each register that it keeps.
inline constexpr int check_cycles = 14;
inline constexpr int keeping_cycles = 7;
// The JSR and RTS of one that is a subroutine.
inline constexpr int calling_cycles = 12;
// A countdown that has not run out, and what it adds to its check.
inline constexpr int turn_cycles = 10;
inline constexpr int rewind_cycles = 6;

// A pause between steps and its resume, from the start of the check that pauses to its return.
inline constexpr int idle_pause_cycles = 209;
// What a keeper takes for a byte.
inline constexpr int stack_saving_cycles = 9;
inline constexpr int zero_page_saving_cycles = 7;
inline constexpr int restoring_cycles = 5;
// A call of slice_enter_step or of slice_leave_step.
inline constexpr int step_change_cycles = 24;

}  // namespace nnc64::assembler

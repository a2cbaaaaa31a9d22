#pragma once

// Gives variables their state buffers, and takes out the copies that need not be made.

#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::lower {

// A variable, while it still lies in temporary buffers.
struct Carried {
  int before = 0;       // the buffer that it fills as an inference starts
  fixed::Access after;  // where its next value starts; never in a `before`
  Bytes initial;
};

// Where the last use of a buffer is to be copied whole into a new one, makes the two one. Where a variable's
// next value is made after the last use of the old one, or by moving the old one down, makes it in the state
// itself. Returns the variables whose next value must still be copied there.
// Needs: a program with its edges.
std::vector<Carried> update_in_place(fixed::Program& program, std::vector<Carried> variables);

}  // namespace nnc64::lower

#pragma once

// A map, rewritten into the operations and loops that suit the 6502.

#include <cstdint>
#include <optional>
#include <vector>

#include "compiler/fixed/program.h"
#include "compiler/fixed/ranges.h"
#include "compiler/kernels/kernel.h"

namespace nnc64::kernels::map {

// How many bytes a kernel may spend on speed.
enum class Effort {
  small,   // calls the shared routines
  quick,   // multiplies in line, unrolls short reductions, and lays tables out afresh
  tables,  // also requantizes by table
};

// These stand as the Access::buffer of a load that reads no buffer. Their operands wrap.
inline constexpr int own_table = -1;     // entry a of Formula::tables[Node::value]
inline constexpr int triangle_row = -2;  // no number, but pointers to entry a of the runtime's triangles
inline constexpr int triangles = -3;     // their entry a, counted from the row b or else from Node::value
inline constexpr int reu_table = -4;     // entry a, or a + 256 b, of Formula::reu_tables[Node::value]

// As the Node::value of an if_negative.
inline constexpr int64_t likely_negative = 16;

// Every access has a stride for each loop and then for each reduction loop, and no loop runs just once.
// A requantize by a constant is never asked to wrap.
struct Formula {
  fixed::Map map;
  int result = 0;  // the node to store
  std::vector<fixed::Range> ranges;
  std::vector<std::vector<int64_t>> tables;
  std::vector<ReuTable> reu_tables;
  std::optional<int> displacement;  // a node: the output lies so many elements further on
};

// The passes, in order. None changes a stored byte.

// Leaves: full strides, as few loops as possible, and inner loops that an index register spans; no ranges.
Formula arrange_loops(fixed::Map map);

// Replaces each costly function of one 16-bit value, or of two bytes, by a table in the REU. Nothing if there
// is none, or if their tables need more than `reu_bytes`.
std::optional<Formula> tabulate(const fixed::Program& program, Formula formula, int reu_bytes);

// Unrolls short reductions, and moves comparisons to where they are cheapest.
// Needs:  requantizations still whole.
Formula reshape(const fixed::Program& program, const Formula& formula, Effort effort);

// Replaces costly operations on constants by shifts, additions and tables.
Formula expand(const fixed::Program& program, const Formula& formula, Effort effort);

}  // namespace nnc64::kernels::map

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

// A table in the REU with more entries than this goes by three bytes of a. Its Access::offset is then the
// place of entry 0, a multiple of 64 KB that may lie outside it.
inline constexpr int short_table_entries = 1 << 16;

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

inline bool is_long_look_up(const Formula& formula, const fixed::Node& load) {
  return formula.reu_tables[load.value].bytes > short_table_entries * size_of(load.access.element);
}

// Whether all that a reduction's terms read moves alike in the loops around it.
bool terms_share_an_index(const fixed::Map& map);

// The passes, in order. None changes a stored byte.

// Leaves: full strides, as few loops as possible, and inner loops that an index register spans; no ranges.
Formula arrange_loops(fixed::Map map);

// Replaces each costly function of two bytes, or of one number with at most 2^`index_bits` values, by a table
// in the REU. Nothing if there is none, if 16 bits would do where more are allowed, or if the tables need
// more than `reu_bytes`.
std::optional<Formula> tabulate(const fixed::Program& program, Formula formula, int index_bits,
                                int reu_bytes);

// Unrolls short reductions, and moves comparisons to where they are cheapest.
// Needs:  requantizations still whole.
Formula reshape(const fixed::Program& program, const Formula& formula, Effort effort);

// Replaces costly operations on constants by shifts, additions and tables.
Formula expand(const fixed::Program& program, const Formula& formula, Effort effort);

}  // namespace nnc64::kernels::map

#pragma once

// Gives a model's blocks their addresses in the C64's RAM, for any target.
// Leaves: blocks on pages, as high as they will go, so that the program below them has the most room.

#include <optional>
#include <vector>

#include "compiler/assembler/packing.h"
#include "compiler/place/machine.h"

namespace nnc64::place {

// What is linked besides the kernels.
struct Frame {
  int c_end = 0;               // where the C ends and the assembly starts: a page boundary
  assembler::Shapes assembly;  // the application's, and the model's calls
};

struct Blocks {
  Frame frame;
  assembler::Shapes core;                  // the routines, tables and constants that kernels share
  std::vector<assembler::Shapes> kernels;  // those that stay in RAM
  int data_bytes = 0;                      // the workspace, the tensors and the room for fetched steps
  int edges_end = 0;                       // how far into the data the inputs and outputs reach
  int bytes_apart = 0;                     // a workspace that has a place of its own
};

// Code at a fixed address.
struct Piece {
  Span span;
  std::vector<int> kernels;
};

struct Placement {
  std::optional<int> data;    // without an address it is linked
  std::vector<Piece> pieces;  // the first holds the core; none if the code is linked
  Span variables;             // the core's, if it is in a piece
  int linked_end = 0;
  int ceiling = 0;  // for what is linked

  // Negative if the blocks do not fit. Otherwise about how much more code would, and how much more data.
  int spare_bytes = 0;
  int spare_data_bytes = 0;
};

Placement place_blocks(const Target& target, const Limits& limits, const Blocks& blocks);

}  // namespace nnc64::place

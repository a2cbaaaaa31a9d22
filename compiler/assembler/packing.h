#pragma once

// Puts chunks side by side so that little is lost to padding.

#include <vector>

namespace nnc64::assembler {

struct ChunkShape {
  int bytes = 0;
  bool aligned = false;  // it starts on a page
  bool in_page = false;  // it crosses none
};

struct Packing {
  std::vector<int> offsets;  // for each chunk
  std::vector<int> order;    // the chunks by rising offset
  int bytes = 0;             // does not depend on the order in which the chunks are given
};

Packing pack(const std::vector<ChunkShape>& chunks);

// The chunks of some sources, from which the size of any block that holds them follows.
struct Shapes {
  std::vector<ChunkShape> initialised;
  std::vector<ChunkShape> uninitialised;

  Shapes& operator+=(const Shapes& more);
  [[nodiscard]] int initialised_bytes() const { return pack(initialised).bytes; }
  [[nodiscard]] int uninitialised_bytes() const { return pack(uninitialised).bytes; }
};

}  // namespace nnc64::assembler

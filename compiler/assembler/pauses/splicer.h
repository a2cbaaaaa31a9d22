#pragma once

#include <string>
#include <vector>

#include "compiler/assembler/flow.h"

namespace nnc64::assembler {

// Collects new code for a listing, and then puts it all in at once, since that makes a Flow useless.
class Splicer {
 public:
  explicit Splicer(const Flow& flow) : flow_(flow) {}

  // Pieces for one point keep their order.
  void insert_before(Point point, std::string_view lines) { add(point, true, lines); }
  // As a chunk that belongs to the same source as the point, and goes where its code goes.
  void add_chunk_near(Point point, std::string_view lines) { add(point, false, lines); }

  void apply(Listing& listing);

 private:
  struct Piece {
    int chunk = 0;
    int statement = 0;
    bool is_inline = false;
  };

  void add(Point point, bool is_inline, std::string_view lines);

  const Flow& flow_;
  std::vector<Piece> pieces_;
  std::string text_;
};

}  // namespace nnc64::assembler

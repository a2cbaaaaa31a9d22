#pragma once

// Where control can go in a sized listing, and what each move costs at most. timing.h explains the directives
// that this relies on.

#include <climits>
#include <map>
#include <optional>
#include <string>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "compiler/assembler/listing.h"

namespace nnc64::assembler {

// A statement, or the end of a chunk. Points rise in the order of the text.
using Point = int;
// Where an RTS leads.
inline constexpr Point to_caller = INT_MAX;

struct Edge {
  Point to = 0;
  int cycles = 0;  // without those of what the instruction sets off
};

struct Moves {
  std::vector<Edge> edges;
  std::vector<Point> callees;        // one of them runs before an edge is taken
  std::vector<Point> named_targets;  // by `.goes`
  NodeId stated_cycles = no_node;
  std::vector<NodeId> givens;
  std::string obstacle;  // why control cannot be followed from here
};

// The values that `.given` has put in place of equates, by symbol.
using Givens = std::map<int, int64_t>;

class Flow {
 public:
  // If code is still to be put in, branches may cross other pages or become long.
  enum class Growth : uint8_t { none, expected };

  explicit Flow(const Listing& listing, Growth growth = Growth::none);

  [[nodiscard]] const Listing& listing() const { return listing_; }
  [[nodiscard]] int point_count() const { return chunk_starts_.back(); }
  [[nodiscard]] Point entry(std::string_view label) const;
  [[nodiscard]] int chunk_of(Point point) const;
  [[nodiscard]] Point point_at(int chunk, int statement) const { return chunk_starts_[chunk] + statement; }
  [[nodiscard]] Point end_of_chunk(Point point) const { return chunk_starts_[chunk_of(point) + 1] - 1; }
  // The end of a chunk is an empty comment.
  [[nodiscard]] const Statement& statement(Point point) const;
  // Its file, its line and the label before it.
  [[nodiscard]] std::string describe(Point point) const;

  const Moves& moves(Point point);

  // Gives each chunk an address of its own, far above 64 KB, so that it works before the layout.
  [[nodiscard]] std::optional<int64_t> evaluate(NodeId node, const Givens& givens = {}) const;
  [[nodiscard]] int64_t address_of(Point point) const;
  // The operand of a directive at `point`. Throws unless it is a count.
  [[nodiscard]] int64_t count(Point point, NodeId node, const Givens& givens = {}) const;
  // Whether an instruction stores straight into one of the bytes `first` to `last` of this one.
  [[nodiscard]] bool is_patched(Point point, int first, int last) const;

 private:
  [[nodiscard]] Moves find_moves(Point point) const;
  [[nodiscard]] Moves moves_of_instruction(Point point) const;
  [[nodiscard]] std::optional<Point> code_at(NodeId address) const;
  [[nodiscard]] std::optional<Point> code_at(int chunk, int64_t offset) const;
  [[nodiscard]] Point after_arguments(Point call) const;
  [[nodiscard]] std::vector<Edge> branch_edges(Point branch, const std::vector<Point>& targets) const;
  [[nodiscard]] int crossing_cycles(Point branch, Point target) const;

  const Listing& listing_;
  Growth growth_;
  std::vector<Point> chunk_starts_;
  std::unordered_map<int, Point> labels_;
  std::unordered_set<int64_t> patched_;
  std::unordered_map<Point, Moves> moves_;
};

// The points that control reaches from an entry without following calls, each with a rank. Edges lead to
// higher ranks, except back to the head of a loop: its first point in the text. A loop takes a run of ranks.
struct Routine {
  static constexpr int no_loop = -1;

  struct Member {
    Point point = 0;
    int loop = no_loop;  // the head of the innermost loop that it is part of
    // Of a head:
    int end = 0;
    int outer_loop = no_loop;
  };

  Routine(Flow& flow, Point entry);

  [[nodiscard]] int rank(Point point) const { return point == to_caller ? to_caller : ranks.at(point); }
  // The head of the loop directly within `loop` that holds this one of its members.
  [[nodiscard]] std::optional<int> inner_loop(int loop, int member) const;

  std::vector<Member> members;
  std::unordered_map<Point, int> ranks;
};

}  // namespace nnc64::assembler

#pragma once

// Interval analysis: bounds on the value of each node of a map, over every possible input.

#include <cstdint>
#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

struct Range {
  int64_t low = 0;
  int64_t high = 0;

  [[nodiscard]] bool is_signed() const { return low < 0; }
  [[nodiscard]] bool is_constant() const { return low == high; }
  [[nodiscard]] bool inside(Range other) const { return other.low <= low && high <= other.high; }
  // The fewest bytes that hold every value: unsigned if none is negative, else two's complement.
  [[nodiscard]] int bytes() const;

  bool operator==(const Range&) const = default;
};

Range range_of(Element element);

// The smallest range that holds both.
Range joined(Range a, Range b);

// The range of one node of `map`, given those of the nodes before it.
Range node_range(const Program& program, const Map& map, const Node& node, const std::vector<Range>& earlier);

// One range for each node. A load from a constant buffer takes the range of the elements it can reach.
// Exact: a bound may be loose, but holds for every input that keeps the promises of Node::Op.
std::vector<Range> node_ranges(const Program& program, const Map& map);

}  // namespace nnc64::fixed

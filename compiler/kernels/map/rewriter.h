#pragma once

// Builds one formula from another, node by node. `reshape` and `expand` derive from it.

#include <functional>
#include <map>
#include <tuple>

#include "compiler/kernels/map/formula.h"

namespace nnc64::kernels::map {

class Rewriter {
 public:
  using Op = fixed::Node::Op;

  Rewriter(const fixed::Program& program, const Formula& source);
  virtual ~Rewriter() = default;

  Formula run();

  // These fold constants, drop operations that the ranges show to change nothing, and share equal nodes.
  int make(fixed::Node node);
  int make(Op op, std::vector<int> operands, int64_t value = 0) {
    return make({op, std::move(operands), value});
  }
  int number(int64_t value) { return intern({Op::constant, {}, value}, {value, value}); }
  int plus(int a, int64_t constant) { return make(Op::add, {a, number(constant)}); }
  int intern(const fixed::Node& node, fixed::Range range);

  int left(int x, int bits) { return make(Op::shift_left, {x, number(bits)}); }
  int right(int x, int bits) { return make(Op::shift_right, {x, number(bits)}); }
  int low_bytes(int x, int count) { return make(Op::bit_and, {x, number((int64_t{1} << (8 * count)) - 1)}); }
  // Drops the bytes that every count shifts out before it shifts by the rest.
  int right_by(int x, int count);
  int inside(int x, fixed::Range known) {
    return make(Op::within, {x, number(known.low), number(known.high)});
  }
  int magnitude(int x);
  // A table of the kernel's own, for an index with at most 256 values.
  int look_up(int index, const std::function<int64_t(int64_t)>& entry);

  [[nodiscard]] fixed::Node node(int index) const { return formula_.map.nodes[index]; }
  [[nodiscard]] fixed::Range range(int index) const { return formula_.ranges[index]; }
  [[nodiscard]] bool is_constant(int index) const { return range(index).is_constant(); }
  [[nodiscard]] int64_t value(int index) const { return range(index).low; }
  // The node as another one plus a constant, which may be 0.
  [[nodiscard]] std::pair<int, int64_t> split_constant(int index) const;
  // The x of a node that is 0 - x, or else -1.
  [[nodiscard]] int negation_of(int index) const;

  static constexpr fixed::Range int32{INT32_MIN, INT32_MAX};

 protected:
  // What a node of the source becomes. By default it is `rebuilt` on its rewritten operands.
  virtual int rewrite(const fixed::Node& node);
  virtual int rebuild(fixed::Node node) = 0;

  int rewritten(int source_node);
  // Makes `rewritten` start afresh on these nodes of the source.
  void forget(const std::vector<bool>& source_nodes);

  const fixed::Program& program_;
  const Formula& source_;
  Formula formula_;

 private:
  using Key = std::tuple<Op, std::vector<int>, int64_t, int, fixed::Element, int, std::vector<int>>;

  // An operand that the node always equals, or -1.
  [[nodiscard]] int passed_on(const fixed::Node& node, fixed::Range result) const;

  std::vector<int> rewritten_;
  std::map<Key, int> known_;
};

// For each node, whether it changes from one term of a reduction to the next.
std::vector<bool> varies_in_reduction(const fixed::Map& map);

}  // namespace nnc64::kernels::map

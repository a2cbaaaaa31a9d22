#include "compiler/kernels/map/rewriter.h"

#include <algorithm>
#include <bit>

namespace nnc64::kernels::map {

using fixed::Node;
using fixed::Range;
using Op = Node::Op;

std::vector<bool> varies_in_reduction(const fixed::Map& map) {
  std::vector<bool> varies;
  for (const Node& node : map.nodes) {
    bool found = false;
    for (size_t i = map.loops.size(); i < node.access.strides.size(); ++i)
      found |= node.access.strides[i] != 0;
    for (const int operand : node.operands) found |= varies[operand];
    varies.push_back(found && node.op != Op::sum_over && node.op != Op::maximum_over);
  }
  return varies;
}

Rewriter::Rewriter(const fixed::Program& program, const Formula& source)
    : program_(program),
      source_(source),
      formula_{{source.map.loops, source.map.reduction, {}, source.map.output}},
      rewritten_(source.map.nodes.size(), -1) {
  formula_.reu_tables = source.reu_tables;
}

Formula Rewriter::run() {
  formula_.result = rewritten(source_.result);
  if (source_.displacement) formula_.displacement = rewritten(*source_.displacement);
  return std::move(formula_);
}

int Rewriter::rewrite(const Node& node) {
  Node copy = node;
  // Nodes are evaluated in their order, and a test is best left until just before its branch.
  if (node.op == Op::if_negative) {
    for (const int side : {1, 2}) rewritten(node.operands[side]);
  }
  for (int& operand : copy.operands) operand = rewritten(operand);
  if (node.access.buffer == reu_table) return intern(copy, source_.ranges[&node - source_.map.nodes.data()]);
  return rebuild(std::move(copy));
}

int Rewriter::rewritten(int source_node) {
  if (rewritten_[source_node] < 0) rewritten_[source_node] = rewrite(source_.map.nodes[source_node]);
  return rewritten_[source_node];
}

void Rewriter::forget(const std::vector<bool>& source_nodes) {
  for (size_t i = 0; i < source_nodes.size(); ++i) {
    if (source_nodes[i]) rewritten_[i] = -1;
  }
}

int Rewriter::intern(const Node& node, Range range) {
  const fixed::Access& access = node.access;
  const auto [entry, is_new] = known_.try_emplace(
      {node.op, node.operands, node.value, access.buffer, access.element, access.offset, access.strides},
      static_cast<int>(formula_.map.nodes.size()));
  if (is_new) {
    formula_.map.nodes.push_back(node);
    formula_.ranges.push_back(range);
  }
  return entry->second;
}

int Rewriter::right_by(int x, int count) {
  const int whole_bytes = static_cast<int>(range(count).low) & ~7;
  return make(Op::shift_right, {right(x, whole_bytes), plus(count, -whole_bytes)});
}

int Rewriter::magnitude(int x) {
  return inside(make(Op::if_negative, {x, make(Op::subtract, {number(0), x}), x}), {0, INT64_MAX});
}

int Rewriter::look_up(int index, const std::function<int64_t(int64_t)>& entry) {
  const Range reach = range(index);
  if (reach.is_constant()) return number(entry(reach.low));
  // Indexing by the low byte as it is saves an addition, but may leave much of the table unused.
  constexpr int most_unused = 64;
  const bool wraps = reach.low >> 8 != reach.high >> 8;
  if (const auto size =
          static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(reach.high - reach.low + 1)));
      wraps && size <= 16) {
    // A mask is quicker than an addition, and keeps the carry.
    return look_up(make(Op::bit_and, {index, number(size - 1)}), [&](int64_t bits) {
      return entry(std::min(reach.low + ((bits - reach.low) & (size - 1)), reach.high));
    });
  }
  const int64_t size_as_is = wraps ? 256 : (reach.high & 255) + 1;
  const int64_t base = size_as_is - (reach.high - reach.low + 1) > most_unused ? reach.low : 0;
  std::vector<int64_t> table(base == 0 ? size_as_is : reach.high - reach.low + 1, entry(reach.low));
  for (int64_t i = reach.low; i <= reach.high; ++i) table[(i - base) & 255] = entry(i);

  const auto [low, high] = std::minmax_element(table.begin(), table.end());
  const Range entries{*low, *high};
  if (entries.is_constant()) return number(entries.low);
  formula_.tables.push_back(std::move(table));
  return intern({Op::load, {plus(index, -base)}, std::ssize(formula_.tables) - 1, {own_table}}, entries);
}

std::pair<int, int64_t> Rewriter::split_constant(int index) const {
  const Node& sum = formula_.map.nodes[index];
  if (sum.op == Op::add && is_constant(sum.operands[1])) return {sum.operands[0], value(sum.operands[1])};
  return {index, 0};
}

int Rewriter::negation_of(int index) const {
  const Node& difference = formula_.map.nodes[index];
  return difference.op == Op::subtract && range(difference.operands[0]) == Range{0, 0}
             ? difference.operands[1]
             : -1;
}

int Rewriter::passed_on(const Node& node, Range result) const {
  if (node.operands.empty()) return -1;
  const int first = node.operands[0];
  const Range a = range(first);
  const Range b = node.operands.size() > 1 ? range(node.operands[1]) : Range{};
  if ((node.op == Op::minimum || node.op == Op::maximum) && first == node.operands[1]) return first;
  switch (node.op) {
    case Op::add:
    case Op::subtract:
    case Op::shift_left:
    case Op::shift_right:
    case Op::rounding_shift: return b == Range{0, 0} ? first : -1;
    case Op::multiply:
    case Op::divide: return b == Range{1, 1} ? first : -1;
    case Op::minimum: return a.high <= b.low ? first : b.high <= a.low ? node.operands[1] : -1;
    case Op::maximum: return a.low >= b.high ? first : b.low >= a.high ? node.operands[1] : -1;
    case Op::bit_and:
      return b.is_constant() && std::has_single_bit(static_cast<uint64_t>(b.low) + 1) && a.inside({0, b.low})
                 ? first
                 : -1;
    case Op::if_negative: return a.high < 0 ? node.operands[1] : a.low >= 0 ? node.operands[2] : -1;
    case Op::wrap:
    case Op::within: return result == a ? first : -1;
    default: return -1;
  }
}

int Rewriter::make(Node node) {
  const bool commutes = node.op == Op::add || node.op == Op::multiply || node.op == Op::minimum ||
                        node.op == Op::maximum || node.op == Op::bit_and || node.op == Op::high_multiply;
  if (commutes && is_constant(node.operands[0])) std::swap(node.operands[0], node.operands[1]);

  const Range result = fixed::node_range(program_, formula_.map, node, formula_.ranges);
  if (result.is_constant()) return number(result.low);
  if (const int operand = passed_on(node, result); operand >= 0) return operand;

  const auto is_modest = [](int64_t constant) { return Range{constant, constant}.bytes() < 8; };
  if ((node.op == Op::add || node.op == Op::subtract) && is_constant(node.operands[1]) &&
      is_modest(value(node.operands[1]))) {
    const auto [rest, inner] = split_constant(node.operands[0]);
    const int64_t outer = node.op == Op::add ? value(node.operands[1]) : -value(node.operands[1]);
    if (is_modest(inner) && (inner != 0 || node.op == Op::subtract)) return plus(rest, inner + outer);
  }
  // A constant that makes an unsigned term signed is added last, which spares extending the sign.
  for (size_t i = 0; node.op == Op::add && !is_constant(node.operands[1]) && i < 2; ++i) {
    const auto [rest, inner] = split_constant(node.operands[i]);
    if (range(node.operands[i]).is_signed() && !range(rest).is_signed() && result.bytes() < 7) {
      node.operands[i] = rest;
      return plus(make(std::move(node)), inner);
    }
  }
  return intern(node, result);
}

}  // namespace nnc64::kernels::map

#include "compiler/kernels/map/schedule.h"

#include <algorithm>

#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Node;
using Op = Node::Op;

constexpr int all_bytes = 8;

// How many low bytes of an operand decide the low `width` bytes of the node.
int bytes_needed(const Formula& formula, const Node& node, size_t operand, int width) {
  switch (node.op) {
    case Op::load:
      if (node.access.buffer == reu_table) return is_long_look_up(formula, node) ? 3 : 2;
      return node.access.buffer >= 0 ? 2 : 1;
    case Op::add:
    case Op::subtract:
    case Op::multiply:
    case Op::bit_and:
    case Op::within:
    case Op::wrap:
    case Op::sum_over: return width;
    case Op::if_negative: return operand == 0 ? all_bytes : width;
    case Op::shift_left: return operand == 0 ? width : 1;
    case Op::shift_right: {
      const fixed::Range bits = formula.ranges[node.operands[1]];
      return operand == 0 && bits.is_constant() ? width + static_cast<int>((bits.low + 7) / 8) : all_bytes;
    }
    default: return all_bytes;
  }
}

int depth_of_access(const fixed::Map& map, const fixed::Access& access) {
  int depth = static_cast<int>(map.loops.size());
  if (access.buffer == map.output.buffer) return depth;  // an earlier round may have stored there
  if (access.strides.empty()) return 0;
  while (depth > 0 && access.strides[depth - 1] == 0) --depth;
  return depth;
}

// Whether the node is quick and harmless on any operands, so that it may run where its value is not wanted.
bool is_light(const Formula& formula, const Node& node) {
  switch (node.op) {
    case Op::load:
      if (node.access.buffer < 0) return node.access.buffer != reu_table;
      return node.operands.empty() ||
             (size_of(node.access.element) == 1 && formula.ranges[node.operands[0]].inside({0, 255}));
    case Op::shift_left:
    case Op::shift_right: return formula.ranges[node.operands[1]].is_constant();
    case Op::constant:
    case Op::add:
    case Op::subtract:
    case Op::bit_and:
    case Op::within:
    case Op::wrap: return true;
    default: return false;
  }
}

}  // namespace

Schedule::Schedule(const Formula& formula) : entries(formula.map.nodes.size()) {
  const fixed::Map& map = formula.map;
  const int loops = static_cast<int>(map.loops.size());
  const std::vector<bool> varies = varies_in_reduction(map);
  std::vector<int> outer_depths(entries.size());
  std::vector<bool> light(entries.size());
  for (size_t i = 0; i < entries.size(); ++i) {
    const Node& node = map.nodes[i];
    const auto needs = [&](size_t operand, size_t other) -> bool {
      return entries[node.operands[operand]].needs[other];
    };
    if (node.op == Op::load) outer_depths[i] = depth_of_access(map, node.access);
    for (const int operand : node.operands)
      outer_depths[i] = std::max(outer_depths[i], outer_depths[operand]);
    entries[i].depth = varies[i] ? loops + 1 : outer_depths[i];
    light[i] = is_light(formula, node);

    entries[i].needs.resize(entries.size());
    entries[i].needs[i] = true;
    for (size_t other = 0; other < i; ++other) {
      bool is_needed = false;
      for (size_t operand = 0; operand < node.operands.size(); ++operand) is_needed |= needs(operand, other);
      if (node.op == Op::if_negative) {
        // A likely side's light work moves out of the loops that do not change it.
        const bool moves_out = light[other] && entries[other].depth < entries[i].depth &&
                               std::ranges::all_of(map.nodes[other].operands,
                                                   [&](int it) -> bool { return entries[i].needs[it]; });
        is_needed = needs(0, other) || (needs(1, other) && needs(2, other)) ||
                    (moves_out && node.value != 0 &&
                     ((node.value <= 128 && needs(1, other)) || (node.value >= 128 && needs(2, other))));
      }
      entries[i].needs[other] = is_needed && (varies[i] || !varies[other]);
    }
  }

  const auto use = [&](int node, int bytes, int depth) {
    Entry& entry = entries[node];
    entry.width = std::max(entry.width, std::min(bytes, formula.ranges[node].bytes()));
    entry.is_used_deeper |= depth > entry.depth;
    ++entry.uses;
  };
  use(formula.result, size_of(map.output.element), loops);
  if (formula.displacement) use(*formula.displacement, 2, loops);
  for (size_t i = entries.size(); i-- > 0;) {
    const Node& node = map.nodes[i];
    for (size_t operand = 0; entries[i].uses > 0 && operand < node.operands.size(); ++operand) {
      use(node.operands[operand], bytes_needed(formula, node, operand, entries[i].width), entries[i].depth);
    }
    if (entries[i].uses > 0 && node.op == Op::if_negative) ++entries[node.operands[0]].tests;
  }
}

}  // namespace nnc64::kernels::map

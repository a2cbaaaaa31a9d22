#include "compiler/transform/fuse_pools.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <utility>
#include <vector>

#include "compiler/fixed/builder.h"
#include "compiler/transform/fusing.h"

namespace nnc64::transform {
namespace {

using fixed::Access;
using fixed::Dot;
using fixed::Map;
using Op = fixed::Node::Op;

// Kernels count the blank windows of a pool in a byte.
constexpr int most_pooled_windows = 255;
constexpr int most_mean_bits = 6;

struct PoolLoop {
  int count = 1;
  int stride = 0;
};

// A map that stores the largest of some bytes, or their mean.
struct Pool {
  Access first;  // with strides for the map's own loops
  std::vector<PoolLoop> taps;
  bool is_mean = false;
};

// Rows and columns, if the offsets form them.
std::optional<std::vector<PoolLoop>> grid_of(const std::set<int>& set) {
  const std::vector<int> offsets(set.begin(), set.end());
  const int size = static_cast<int>(offsets.size());
  if (size == 1) return std::vector<PoolLoop>{};
  PoolLoop columns{2, offsets[1] - offsets[0]};
  while (columns.count < size && offsets[columns.count] == offsets[0] + columns.count * columns.stride)
    ++columns.count;
  const PoolLoop rows{size / columns.count, size > columns.count ? offsets[columns.count] - offsets[0] : 0};
  for (int tap = 0; tap < size; ++tap) {
    if (offsets[tap] != offsets[0] + tap / columns.count * rows.stride + tap % columns.count * columns.stride)
      return std::nullopt;
  }
  return size % columns.count == 0 ? std::optional(std::vector{rows, columns}) : std::nullopt;
}

// The loads that `node` joins by `op`, with `reduction` over each if the map has such loops. False if it does
// more.
bool collect_loads(const Map& map, int node, Op op, std::optional<Op> reduction, std::vector<Access>& loads) {
  const fixed::Node& here = map.nodes[node];
  if (here.op == Op::load && here.operands.empty() && !reduction) {
    loads.push_back(here.access);
    return true;
  }
  if (here.op == reduction) return collect_loads(map, here.operands[0], op, std::nullopt, loads);
  return (here.op == op || (here.op == Op::wrap && here.value == 4)) &&
         std::ranges::all_of(here.operands,
                             [&](int operand) { return collect_loads(map, operand, op, reduction, loads); });
}

std::optional<Pool> pool_of(const Map& map) {
  int top = static_cast<int>(map.nodes.size()) - 1;
  if (map.nodes[top].op == Op::within) top = map.nodes[top].operands[0];
  int divisor = 0;
  if (const fixed::Node& last = map.nodes[top]; last.op == Op::rounding_shift) {
    const fixed::Node& bits = map.nodes[last.operands[1]];
    if (bits.op != Op::constant || bits.value < 1 || bits.value > most_mean_bits) return std::nullopt;
    divisor = 1 << bits.value;
    top = last.operands[0];
  }
  std::vector<Access> loads;
  const std::optional<Op> reduction =
      map.reduction.empty() ? std::nullopt : std::optional(divisor > 0 ? Op::sum_over : Op::maximum_over);
  if (!collect_loads(map, top, divisor > 0 ? Op::add : Op::maximum, reduction, loads)) return std::nullopt;

  Access first = std::ranges::min(loads, {}, &Access::offset);
  std::set<int> offsets;
  for (Access& load : loads) {
    const bool is_new = offsets.insert(std::exchange(load.offset, first.offset)).second;
    if (!is_new || load != first) return std::nullopt;
  }
  std::optional<std::vector<PoolLoop>> taps = grid_of(offsets);
  if (!taps || first.element != fixed::Element::int8 || map.output.element != fixed::Element::int8)
    return std::nullopt;
  first.strides.resize(map.loops.size() + map.reduction.size());
  int size = static_cast<int>(loads.size());
  for (size_t loop = 0; loop < map.reduction.size(); ++loop) {
    taps->push_back({map.reduction[loop], first.strides[map.loops.size() + loop]});
    size *= map.reduction[loop];
  }
  if (size == 1 || size > most_pooled_windows || (divisor > 0 && divisor != size)) return std::nullopt;
  return Pool{first, *taps, divisor > 0};
}

bool cannot_overflow(const Dot& dot) {
  const size_t taps = dot.weights.size() / dot.channels;
  for (int channel = 0; channel < dot.channels; ++channel) {
    int64_t reach = std::abs(int64_t{dot.bias[channel]});
    for (size_t tap = 0; tap < taps; ++tap)
      reach += int64_t{255} * std::abs(dot.weights[channel * taps + tap]);
    if (reach > INT32_MAX >> std::max(dot.requantization->multipliers[channel].shift, 0)) return false;
  }
  return true;
}

// Turns loops through a Dot's dense output into loops through its input.
class PositionMap {
 public:
  explicit PositionMap(const Dot& dot) : dot_(dot), reach_(dot.positions.size()) {}

  // The loop's stride in the input.
  int follow(PoolLoop loop) {
    if (loop.count == 1) return 0;
    is_valid_ &= loop.stride > 0 && loop.stride % dot_.channels == 0;
    int rest = loop.stride / dot_.channels;
    int stride = 0;
    for (size_t axis = reach_.size(); axis-- > 0; rest /= dot_.positions[axis]) {
      reach_[axis] += (loop.count - 1) * (rest % dot_.positions[axis]);
      stride += rest % dot_.positions[axis] * dot_.input.strides[axis];
      is_valid_ &= reach_[axis] < dot_.positions[axis];
    }
    is_valid_ &= rest == 0;
    windows_ *= loop.count;
    return stride;
  }

  // Whether no loop ran over the end of an axis, and all together take no more windows than the Dot has.
  [[nodiscard]] bool is_valid() const {
    int64_t positions = 1;
    for (const int count : dot_.positions) positions *= count;
    return is_valid_ && windows_ <= positions;
  }

 private:
  const Dot& dot_;
  std::vector<int> reach_;
  int64_t windows_ = 1;
  bool is_valid_ = true;
};

std::optional<Dot> fused(Dot dot, const Map& map, const Pool& pool) {
  if (!dot.requantization || dot.variable_weights || !dot.pool.empty() || !cannot_overflow(dot))
    return std::nullopt;
  dot.input.strides.resize(dot.positions.size() + dot.window.size());
  dot.output.strides.resize(dot.positions.size());
  if (pool.first.buffer != dot.output.buffer || pool.first.offset != dot.output.offset ||
      dot.output.strides != fixed::dense_strides(dot.positions, dot.channels)) {
    return std::nullopt;
  }

  Dot result = dot;
  result.positions = map.loops;
  result.output = map.output;
  result.output.strides.resize(map.loops.size());
  if (dot.channels > 1) {
    if (map.loops.empty() || map.loops.back() != dot.channels || result.output.strides.back() != 1 ||
        pool.first.strides[map.loops.size() - 1] != 1) {
      return std::nullopt;
    }
    result.positions.pop_back();
    result.output.strides.pop_back();
  }
  PositionMap positions(dot);
  std::vector<int>& strides = result.input.strides;
  strides.clear();
  for (size_t loop = 0; loop < result.positions.size(); ++loop)
    strides.push_back(positions.follow({map.loops[loop], pool.first.strides[loop]}));
  strides.insert(strides.end(), dot.input.strides.begin() + std::ssize(dot.positions),
                 dot.input.strides.end());
  for (const PoolLoop& loop : pool.taps) {
    if (loop.count == 1) continue;
    result.pool.push_back(loop.count);
    strides.push_back(positions.follow(loop));
  }
  result.pools_by_mean = pool.is_mean;
  return positions.is_valid() ? std::optional(result) : std::nullopt;
}

}  // namespace

void fuse_pools(fixed::Program& program) {
  for (int index = 0; index + 1 < std::ssize(program.steps); ++index) {
    const auto* dot = std::get_if<Dot>(&program.steps[index].primitive);
    const auto* map = std::get_if<Map>(&program.steps[index + 1].primitive);
    const std::optional<Pool> pool = dot && map ? pool_of(*map) : std::nullopt;
    if (!pool || !can_fuse(program, index)) continue;
    if (std::optional<Dot> whole = fused(*dot, *map, *pool))
      fuse(program, index, {std::move(*whole), program.steps[index].layer});
  }
}

}  // namespace nnc64::transform

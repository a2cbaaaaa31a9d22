#include "compiler/transform/fuse_pools.h"

#include <algorithm>
#include <cstdlib>
#include <optional>
#include <set>
#include <vector>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/steps.h"

namespace nnc64::transform {
namespace {

using fixed::Access;
using fixed::Dot;
using fixed::Map;
using Op = fixed::Node::Op;

// Kernels count the blank windows of a pool in a byte.
constexpr int most_pooled_windows = 255;

struct PoolLoop {
  int count = 1;
  int stride = 0;
};

// A map that stores the largest of some bytes.
struct MaxPool {
  Access first;  // with strides for the map's own loops
  std::vector<PoolLoop> taps;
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

std::optional<MaxPool> max_pool_of(const Map& map) {
  std::optional<Access> first;
  std::set<int> offsets;
  for (const fixed::Node& node : map.nodes) {
    if (node.op == Op::maximum || node.op == Op::maximum_over) continue;
    if (node.op != Op::load || !node.operands.empty() || node.access.element != fixed::Element::int8)
      return std::nullopt;
    if (!first) first = node.access;
    if (node.access.buffer != first->buffer || node.access.strides != first->strides) return std::nullopt;
    offsets.insert(node.access.offset);
  }
  std::optional<std::vector<PoolLoop>> taps = first ? grid_of(offsets) : std::nullopt;
  if (!taps || map.output.element != fixed::Element::int8) return std::nullopt;
  if (!map.reduction.empty() && (map.nodes.back().op != Op::maximum_over || map.nodes.size() != 2))
    return std::nullopt;
  first->offset = *offsets.begin();
  first->strides.resize(map.loops.size() + map.reduction.size());
  for (size_t loop = 0; loop < map.reduction.size(); ++loop)
    taps->push_back({map.reduction[loop], first->strides[map.loops.size() + loop]});
  return MaxPool{*first, *taps};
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

std::optional<Dot> fused(Dot dot, const Map& map) {
  const std::optional<MaxPool> pool = max_pool_of(map);
  if (!pool || !dot.requantization || dot.variable_weights || !dot.pool.empty() || !cannot_overflow(dot))
    return std::nullopt;
  dot.input.strides.resize(dot.positions.size() + dot.window.size());
  dot.output.strides.resize(dot.positions.size());
  if (pool->first.buffer != dot.output.buffer || pool->first.offset != dot.output.offset ||
      dot.output.strides != fixed::dense_strides(dot.positions, dot.channels)) {
    return std::nullopt;
  }

  Dot result = dot;
  result.positions = map.loops;
  result.output = map.output;
  result.output.strides.resize(map.loops.size());
  if (dot.channels > 1) {
    if (map.loops.empty() || map.loops.back() != dot.channels || result.output.strides.back() != 1 ||
        pool->first.strides[map.loops.size() - 1] != 1) {
      return std::nullopt;
    }
    result.positions.pop_back();
    result.output.strides.pop_back();
  }
  PositionMap positions(dot);
  std::vector<int>& strides = result.input.strides;
  strides.clear();
  for (size_t loop = 0; loop < result.positions.size(); ++loop)
    strides.push_back(positions.follow({map.loops[loop], pool->first.strides[loop]}));
  strides.insert(strides.end(), dot.input.strides.begin() + std::ssize(dot.positions),
                 dot.input.strides.end());
  int size = 1;
  for (const PoolLoop& loop : pool->taps) {
    if (loop.count == 1) continue;
    result.pool.push_back(loop.count);
    strides.push_back(positions.follow(loop));
    size *= loop.count;
  }
  return positions.is_valid() && size > 1 && size <= most_pooled_windows ? std::optional(result)
                                                                         : std::nullopt;
}

bool is_private(const fixed::Program& program, int buffer) {
  const auto lies_there = [&](const fixed::TensorPlace& place) { return place.buffer == buffer; };
  const auto uses = [&](const fixed::Step& step) { return std::ranges::count(buffers_of(step), buffer) > 0; };
  return program.buffers[buffer].role == fixed::Buffer::Role::temporary &&
         std::ranges::none_of(program.inputs, lies_there) &&
         std::ranges::none_of(program.outputs, lies_there) && std::ranges::count_if(program.steps, uses) == 2;
}

}  // namespace

void fuse_pools(fixed::Program& program) {
  for (int index = 0; index + 1 < std::ssize(program.steps); ++index) {
    auto* dot = std::get_if<Dot>(&program.steps[index].primitive);
    const auto* map = std::get_if<Map>(&program.steps[index + 1].primitive);
    const auto parts_them = [&](const fixed::Repeat& repeat) {
      return repeat.last == index || repeat.first == index + 1;
    };
    if (!dot || !map || map->output.buffer == dot->input.buffer ||
        std::ranges::any_of(program.repeats, parts_them))
      continue;
    const int between = dot->output.buffer;
    std::optional<Dot> whole =
        max_pool_of(*map) && is_private(program, between) ? fused(*dot, *map) : std::nullopt;
    if (!whole) continue;
    *dot = std::move(*whole);
    program.steps.erase(program.steps.begin() + index + 1);
    for (fixed::Repeat& repeat : program.repeats) {
      repeat.first -= repeat.first > index ? 1 : 0;
      repeat.last -= repeat.last > index ? 1 : 0;
    }
    std::erase_if(program.intermediates,
                  [&](const fixed::TensorPlace& place) { return place.buffer == between; });
  }
}

}  // namespace nnc64::transform

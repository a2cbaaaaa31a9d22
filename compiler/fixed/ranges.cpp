#include "compiler/fixed/ranges.h"

#include <algorithm>
#include <bit>
#include <limits>
#include <numeric>

#include "compiler/fixed/arithmetic.h"

namespace nnc64::fixed {
namespace {

using Op = Node::Op;
using Wide = __int128;

constexpr Range any_int32{std::numeric_limits<int32_t>::min(), std::numeric_limits<int32_t>::max()};
constexpr Range any_int64{std::numeric_limits<int64_t>::min(), std::numeric_limits<int64_t>::max()};

// Results are promised to fit 64 bits, so a bound beyond them says nothing.
int64_t saturated(Wide value) {
  return static_cast<int64_t>(std::clamp<Wide>(value, any_int64.low, any_int64.high));
}

// The part of `range` that keeps a promise. If none does, the node is never evaluated and any range will do.
Range limited(Range range, Range promise) {
  return {std::clamp(range.low, promise.low, promise.high),
          std::clamp(range.high, promise.low, promise.high)};
}

// For a function that only rises or only falls along each operand while the other stays fixed.
template <typename Function>
Range corners(Range a, Range b, Function function) {
  const auto [low, high] = std::minmax<Wide>(
      {function(a.low, b.low), function(a.low, b.high), function(a.high, b.low), function(a.high, b.high)});
  return {saturated(low), saturated(high)};
}

Range applied(Op op, Range a, Range b) {
  return corners(a, b, [op](int64_t x, int64_t y) { return apply(op, x, y); });
}

Range product(Range a, Range b) {
  return corners(a, b, [](Wide x, Wide y) { return x * y; });
}

Range shifted_left(Range a, Range bits) {
  return corners(a, limited(bits, {0, 63}), [](Wide x, int64_t n) { return x * (Wide{1} << n); });
}

Range masked(Range a, Range b) {
  if (!a.is_signed() && !b.is_signed()) return {0, std::min(a.high, b.high)};
  if (!a.is_signed()) return {0, a.high};
  if (!b.is_signed()) return {0, b.high};
  const int bits = static_cast<int>(std::bit_width(static_cast<uint64_t>(~std::min(a.low, b.low))));
  return {saturated(-(Wide{1} << bits)), std::max(a.high, b.high)};
}

Range wrapped(Range a, int64_t bytes) {
  if (bytes >= 8) return a;
  const int64_t half = int64_t{1} << (8 * bytes - 1);
  const Range all{-half, half - 1};
  return a.inside(all) ? a : all;
}

Range requantized(Range a, Range mantissa, Range shift) {
  const Range raised = wrapped(shifted_left(limited(a, any_int32), limited(shift, {0, 31})), 4);
  const Range high = applied(Op::high_multiply, raised, limited(mantissa, any_int32));
  const Range right = limited(shift, {-31, 0});
  return applied(Op::rounding_shift, high, {-right.high, -right.low});
}

Range zeros_of(Range a) {
  if (!a.inside({0, std::numeric_limits<uint32_t>::max()})) return {0, 32};
  return {std::countl_zero(static_cast<uint32_t>(a.high)), std::countl_zero(static_cast<uint32_t>(a.low))};
}

// Scans every element from the lowest place that the load can reach to the highest.
Range loaded(const Buffer& buffer, const Map& map, const Access& access, Range index) {
  if (buffer.role != Buffer::Role::constant) return range_of(access.element);
  const int size = size_of(access.element);
  const auto bytes = static_cast<int64_t>(buffer.contents.size());
  index = limited(index, any_int32);
  Range reach{access.offset + index.low * size, access.offset + index.high * size};
  int step = index.is_constant() ? 0 : size;
  for (size_t i = 0; i < access.strides.size() && i < map.loops.size() + map.reduction.size(); ++i) {
    const int count = i < map.loops.size() ? map.loops[i] : map.reduction[i - map.loops.size()];
    const int64_t span = int64_t{count - 1} * access.strides[i];
    (span < 0 ? reach.low : reach.high) += span;
    if (span != 0) step = std::gcd(step, access.strides[i]);
  }
  step = std::max(step, 1);
  if (reach.low < 0) reach.low += (step - 1 - reach.low) / step * step;

  Range seen{any_int64.high, any_int64.low};
  for (int64_t at = reach.low; at <= std::min(reach.high, bytes - size); at += step) {
    const int64_t value = read_element(&buffer.contents[static_cast<size_t>(at)], access.element);
    seen = joined(seen, {value, value});
  }
  return seen.low <= seen.high ? seen : range_of(access.element);
}

}  // namespace

int Range::bytes() const {
  const auto largest = static_cast<uint64_t>(std::max({high, ~low, int64_t{0}}));
  const int bits = static_cast<int>(std::bit_width(largest)) + (is_signed() ? 1 : 0);
  return std::max(1, (bits + 7) / 8);
}

Range range_of(Element element) {
  if (element == Element::uint8) return {0, 0xff};
  if (element == Element::uint16) return {0, 0xffff};
  return wrapped(any_int64, size_of(element));
}

Range joined(Range a, Range b) { return {std::min(a.low, b.low), std::max(a.high, b.high)}; }

Range node_range(const Program& program, const Map& map, const Node& node,
                 const std::vector<Range>& earlier) {
  const auto operand = [&](size_t i) {
    return i < node.operands.size() ? earlier[node.operands[i]] : Range{};
  };
  const Range a = operand(0);
  const Range b = operand(1);
  const Range c = operand(2);
  switch (node.op) {
    case Op::constant: return {node.value, node.value};
    case Op::load: return loaded(program.buffers[node.access.buffer], map, node.access, a);
    case Op::add: return corners(a, b, [](Wide x, Wide y) { return x + y; });
    case Op::subtract: return corners(a, b, [](Wide x, Wide y) { return x - y; });
    case Op::multiply: return product(a, b);
    case Op::triangle:
      return {
          0, applied(node.op, limited(a, range_of(Element::int8)), limited(b, range_of(Element::int8))).high};
    case Op::divide: return applied(node.op, a, limited(b, {1, any_int64.high}));
    case Op::minimum:
    case Op::maximum: return applied(node.op, a, b);
    case Op::bit_and: return masked(a, b);
    case Op::shift_left: return shifted_left(a, b);
    case Op::shift_right: return corners(a, limited(b, {0, 63}), [](int64_t x, int64_t n) { return x >> n; });
    case Op::rounding_shift: return applied(node.op, limited(a, any_int32), limited(b, {0, 31}));
    case Op::high_multiply: return applied(node.op, limited(a, any_int32), limited(b, any_int32));
    case Op::requantize: return requantized(a, b, c);
    case Op::leading_zeros: return zeros_of(a);
    case Op::if_negative: return a.high < 0 ? b : !a.is_signed() ? c : joined(b, c);
    case Op::wrap: return wrapped(a, node.value);
    case Op::within: return limited(a, {b.low, c.high});
    case Op::sum_over: {
      const int64_t terms =
          std::accumulate(map.reduction.begin(), map.reduction.end(), int64_t{1}, std::multiplies<>());
      return product(a, {terms, terms});
    }
    case Op::maximum_over: break;
  }
  return a;
}

std::vector<Range> node_ranges(const Program& program, const Map& map) {
  std::vector<Range> ranges;
  ranges.reserve(map.nodes.size());
  for (const Node& node : map.nodes) ranges.push_back(node_range(program, map, node, ranges));
  return ranges;
}

}  // namespace nnc64::fixed

#include <algorithm>
#include <bit>
#include <utility>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/map/estimate.h"
#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Node;
using fixed::Range;

constexpr int seldom = 8;  // as a chance in 256

class Expander : public Rewriter {
 public:
  Expander(const fixed::Program& program, const Formula& source, Effort effort)
      : Rewriter(program, source), effort_(effort) {}

 private:
  int rebuild(Node built) override {
    const std::vector<int>& operands = built.operands;
    if (built.op == Op::load && !operands.empty()) return indexed_load(built);
    if (built.op == Op::triangle) return triangle(operands[0], operands[1]);
    if (built.op == Op::shift_right && !is_constant(operands[1])) return right_by(operands[0], operands[1]);
    const bool by_constants = operands.size() > 1 && std::all_of(operands.begin() + 1, operands.end(),
                                                                 [&](int i) { return is_constant(i); });
    if (!by_constants || is_constant(operands[0])) return make(std::move(built));
    const int x = operands[0];
    const int64_t constant = value(operands[1]);
    switch (built.op) {
      case Op::multiply: return times(x, constant);
      case Op::divide: return constant > 0 ? divided(x, constant) : x;
      case Op::rounding_shift:
        if (constant < 1 || constant > 31) return x;
        return rounded(x, int64_t{1} << (constant - 1), -1, 0, static_cast<int>(constant));
      default: return make(std::move(built));
    }
  }

  // (x + half + one of two nudges, by the sign of x) >> bits.
  int rounded(int x, int64_t half, int if_negative, int otherwise, int bits) {
    const int nudge = make(Op::if_negative, {x, number(half + if_negative), number(half + otherwise)});
    // A constant that only makes x signed is added after the shift, where it is shorter.
    const auto [rest, addend] = split_constant(x);
    if (!range(rest).is_signed() && addend % (int64_t{1} << bits) == 0)
      return plus(right(make(Op::add, {rest, nudge}), bits), addend >> bits);
    return right(make(Op::add, {x, nudge}), bits);
  }

  int times(int x, int64_t factor) {
    if (factor == -1) return make(Op::subtract, {number(0), x});
    const int product = make(Op::multiply, {x, number(factor)});
    if (factor <= 0 || range(product).bytes() == 8) return product;
    const auto bits = static_cast<uint64_t>(factor);
    const int lowest = std::countr_zero(bits);
    const uint64_t lowest_bit = uint64_t{1} << lowest;
    if (bits == lowest_bit) return left(x, lowest);
    for (const Op op : {Op::add, Op::subtract}) {
      const uint64_t rest = op == Op::add ? bits - lowest_bit : bits + lowest_bit;
      if (!std::has_single_bit(rest)) continue;
      return inside(make(op, {left(x, std::countr_zero(rest)), left(x, lowest)}), range(product));
    }
    if (effort_ != Effort::tables || factor < 256 || factor >= 1 << 16 || range(x).bytes() < 3)
      return product;
    // All bytes of x but the top one share a table.
    int sum = number(0);
    for (int bit = 0, top = 8 * (range(x).bytes() - 1); bit <= top; bit += 8) {
      const int digit = bit == top ? right(x, bit) : low_bytes(right(x, bit), 1);
      sum = make(Op::add, {sum, left(look_up(digit, [&](int64_t it) { return it * factor; }), bit)});
    }
    return inside(sum, range(product));
  }

  int divided(int x, int64_t divisor) {
    const int quotient = make(Op::divide, {x, number(divisor)});
    if (!range(x).inside(int32) || divisor > int32.high) return quotient;
    if (std::has_single_bit(static_cast<uint64_t>(divisor))) {
      return right(make(Op::if_negative, {x, plus(x, divisor - 1), x}),
                   std::countr_zero(static_cast<uint64_t>(divisor)));
    }
    // With 2^bits above |x| * divisor, the reciprocal's excess adds less than 1 / divisor. So a positive x
    // gives the quotient, and a negative one the quotient less one.
    const auto largest = static_cast<uint64_t>(std::max(-range(x).low, range(x).high) * divisor);
    const int bits = (static_cast<int>(std::bit_width(largest)) + 7) / 8 * 8;
    if (bits > 32 || effort_ == Effort::small) return quotient;
    const int floor = right(make(Op::multiply, {x, number((int64_t{1} << bits) / divisor + 1)}), bits);
    return inside(make(Op::if_negative, {x, plus(floor, 1), floor}), range(quotient));
  }

  // Whatever is added to a requantization, and the clamp after that.
  struct Finish {
    int64_t addend = 0;
    Range limits{INT64_MIN, INT64_MAX};
  };

  // Takes a clamp and the requantization under it together, and a quotient with its known range.
  int rewrite(const Node& original) override {
    if (original.op == Op::if_negative && original.value > 0 && original.value <= seldom)
      return with_seldom_side(original);
    Finish finish;
    const Node* inner = &original;
    const auto peel = [&](Op op, int64_t& constant) {
      if (inner->op != op) return;
      const Range operand = source_.ranges[inner->operands[1]];
      if (!operand.is_constant() || !operand.inside(int32)) return;
      constant = operand.low;
      inner = &source_.map.nodes[inner->operands[0]];
    };
    peel(Op::minimum, finish.limits.high);
    peel(Op::maximum, finish.limits.low);
    const bool clamps = inner != &original;
    if (finish.limits.low > finish.limits.high) return Rewriter::rewrite(original);
    peel(Op::add, finish.addend);
    if (inner->op == Op::requantize) {
      const int x = inside(rewritten(inner->operands[0]), int32);
      const int mantissa = rewritten(inner->operands[1]);
      return requantized(x, mantissa, rewritten(inner->operands[2]), finish);
    }
    if (clamps) return finished(rewritten(static_cast<int>(inner - source_.map.nodes.data())), finish);
    if (original.op == Op::within) {
      const int promised = Rewriter::rewrite(original);
      const Node quotient = node(rewritten(original.operands[0]));
      const int64_t high = range(promised).high;
      if (quotient.op != Op::divide || range(promised).is_signed() || is_constant(promised)) return promised;
      return intern({Op::divide, quotient.operands, high}, {0, high});
    }
    return Rewriter::rewrite(original);
  }

  // The side that hardly ever runs deserves no bytes.
  int with_seldom_side(const Node& choice) {
    const int test = rewritten(choice.operands[0]);
    const int usual = rewritten(choice.operands[1]);
    const Effort effort = std::exchange(effort_, Effort::small);
    const int rare = rewritten(choice.operands[2]);
    effort_ = effort;
    return make(Op::if_negative, {test, usual, rare}, choice.value);
  }

  // Limits of x that span whole bytes, or less at the top: those given, and wider where x never reaches them.
  [[nodiscard]] static Range spanned(Range x, Range limits) {
    const Range reached{std::clamp(x.low, limits.low, limits.high),
                        std::clamp(x.high, limits.low, limits.high)};
    const int64_t mask = (int64_t{1} << (8 * std::min(reached.bytes(), 7))) - 1;
    const int64_t low = x.low < limits.low     ? limits.low
                        : x.high > limits.high ? limits.high - mask
                        : reached.is_signed()  ? ~(mask >> 1)
                                               : 0;
    return {low, x.high > limits.high ? limits.high : low + mask};
  }

  // With the low limit moved to 0, a number is inside the limits if its upper bytes are all 0.
  int finished(int x, Finish finish) {
    x = plus(x, finish.addend);
    const int plain =
        make(Op::minimum, {make(Op::maximum, {x, number(finish.limits.low)}), number(finish.limits.high)});
    const int bytes = range(plain).bytes();
    if (is_constant(plain) || range(x).bytes() <= bytes || range(x).bytes() > 6) return plain;
    const auto [low, high] = spanned(range(x), finish.limits);
    const int raised = plus(x, -low);
    const int inner = make(Op::minimum, {low_bytes(raised, bytes), number(high - low)});
    const Range results{range(plain).low - low, range(plain).high - low};
    return plus(inside(saturated(raised, bytes, inner, high - low), results), low);
  }

  // `inner` if x fits so many unsigned bytes, and otherwise 0 or `top`, by its sign.
  int saturated(int x, int bytes, int inner, int64_t top) {
    const int upper = right(x, 8 * bytes);
    const int outer = make(Op::if_negative, {x, number(0), number(top)});
    return make(Op::if_negative, {plus(low_bytes(upper, range(upper).bytes()), -1), inner, outer},
                likely_negative);
  }

  // An estimate that lies outside the result's bytes needs no check, so it gets a guard byte of 0.
  int saturated_estimate(int estimate, int bytes) {
    if (Node choice = node(estimate); choice.op == Op::if_negative) {
      for (const int side : {1, 2}) choice.operands[side] = saturated_estimate(choice.operands[side], bytes);
      return make(std::move(choice));
    }
    return saturated(estimate, bytes + 1, low_bytes(estimate, bytes + 1),
                     ((int64_t{1} << (8 * bytes)) - 1) << 8);
  }

  int requantized(int x, int mantissa, int shift, Finish finish) {
    const int exact = make(Op::requantize, {x, mantissa, shift});
    const bool is_known = is_constant(mantissa) && is_constant(shift) &&
                          range(mantissa).inside({1, INT32_MAX}) && range(shift).inside({-31, 31});
    const fixed::Multiplier multiplier{static_cast<int32_t>(value(mantissa)), static_cast<int>(value(shift))};
    if (is_known && multiplier.mantissa == 1 << 30) return finished(halved(x, multiplier.shift), finish);
    if (!is_known || effort_ == Effort::small || is_constant(exact)) return finished(exact, finish);

    // The estimate takes the addend in, and the move of the low limit to 0.
    const Range sums = range(plus(exact, finish.addend));
    const Range kept = sums.bytes() == 1 ? sums : spanned(sums, finish.limits);
    const int64_t low = sums.bytes() == 1 ? 0 : kept.low;
    const auto estimated = effort_ == Effort::tables ? estimate_by_tables : estimate_by_products;
    Estimate estimate = estimated(*this, x, multiplier, finish.addend - low);
    if (const int bytes = Range{0, kept.high - low}.bytes();
        Range{sums.low - low, sums.high - low}.bytes() > bytes && !sums.inside(kept))
      estimate.node = saturated_estimate(estimate.node, bytes);
    const int likely = inside(right(estimate.node, 8), {sums.low - low, sums.high - low});
    return checked(estimate, finished(plus(likely, low), {0, finish.limits}), finished(exact, finish));
  }

  // `likely` unless the estimate's guard byte leaves it in doubt.
  int checked(Estimate estimate, int likely, int exact) {
    const int guard = low_bytes(estimate.node, 1);
    const int64_t shared = split_constant(likely).second;  // added after the choice, where it may cancel
    const int chosen = make(Op::if_negative,
                            {plus(guard, estimate.error - 257), plus(likely, -shared), plus(exact, -shared)},
                            estimate.error);
    return plus(inside(chosen, range(plus(exact, -shared))), shared);
  }

  // Requantization by a power of two.
  int halved(int x, int shift) {
    if (shift > 0) return left(x, shift - 1);
    if (shift == 0) return right(plus(x, 1), 1);
    const int64_t half = int64_t{1} << -shift;
    if (const int magnitude = negation_of(x); magnitude >= 0 && !range(magnitude).is_signed())
      return make(Op::subtract, {number(0), right(plus(magnitude, half), 1 - shift)});
    return rounded(x, half, -1, 1, 1 - shift);
  }

  int triangle(int row, int column) {
    if (is_constant(column)) std::swap(row, column);
    const int plain = make(Op::triangle, {row, column});
    if (is_constant(plain)) return plain;
    const int index = plus(column, 128);
    if (is_constant(row))
      return intern({Op::load, {index}, (value(row) + 128) & 255, {triangles}}, range(plain));
    const int pointers = intern({Op::load, {plus(row, 128)}, 0, {triangle_row}}, {0, 255});
    return intern({Op::load, {index, pointers}, 0, {triangles}}, range(plain));
  }

  // A table of its own has one plane for each byte of the elements, so the index needs no scaling.
  int indexed_load(const Node& built) {
    const fixed::Access& access = built.access;
    const fixed::Buffer& buffer = program_.buffers[access.buffer];
    const Range reach = range(built.operands[0]);
    const int size = size_of(access.element);
    const bool stays =
        std::all_of(access.strides.begin(), access.strides.end(), [](int bytes) { return bytes == 0; });
    if (effort_ == Effort::small || buffer.role != fixed::Buffer::Role::constant || !stays ||
        !reach.inside(int32) || reach.high - reach.low > 255 || (size == 1 && reach.inside({0, 255})) ||
        std::ssize(buffer.contents) < size) {
      return make(built);
    }
    // A loose range may reach past the buffer, where nothing is ever read.
    const Range entries = range(make(built));
    return inside(look_up(built.operands[0],
                          [&](int64_t index) {
                            const int64_t at = access.offset + index * size;
                            if (at < 0 || at + size > std::ssize(buffer.contents)) return entries.low;
                            return fixed::read_element(&buffer.contents[at], access.element);
                          }),
                  entries);
  }

  Effort effort_;
};

}  // namespace

Formula expand(const fixed::Program& program, const Formula& formula, Effort effort) {
  return Expander(program, formula, effort).run();
}

}  // namespace nnc64::kernels::map

#include <algorithm>
#include <bit>
#include <functional>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/map/estimate.h"
#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Multiplier;
using fixed::Node;
using fixed::Range;

class Expander : public Rewriter {
 public:
  Expander(const fixed::Program& program, const Formula& source, Effort effort)
      : Rewriter(program, source), effort_(effort) {}

 private:
  int rebuild(Node built) override {
    const std::vector<int>& operands = built.operands;
    if (built.op == Op::load && !operands.empty()) return indexed_load(built);
    if (built.op == Op::multiply && effort_ != Effort::small && has_nine_bits(operands[1]) &&
        range(operands[0]).bytes() == 2) {
      return times_nine_bits(operands[0], operands[1]);
    }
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
        return rounded(x, int64_t{1} << (constant - 1), -1, 0, constant);
      case Op::requantize:
        if (constant <= 0 || !Range{constant, constant}.inside(int32) ||
            !range(operands[2]).inside({-31, 31})) {
          return make(Op::requantize, operands, seldom);
        }
        return requantized(x, {static_cast<int32_t>(constant), static_cast<int>(value(operands[2]))});
      default: return make(std::move(built));
    }
  }

  int left(int x, int64_t bits) { return make(Op::shift_left, {x, number(bits)}); }
  int right(int x, int64_t bits) { return make(Op::shift_right, {x, number(bits)}); }
  int inside(int x, Range known) { return make(Op::within, {x, number(known.low), number(known.high)}); }

  // (x + half + one of two nudges, by the sign of x) >> bits.
  int rounded(int x, int64_t half, int if_negative, int otherwise, int64_t bits) {
    const int nudge = make(Op::if_negative, {x, number(half + if_negative), number(half + otherwise)});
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
    return product;
  }

  [[nodiscard]] bool has_nine_bits(int x) const {
    return !is_constant(x) && range(x).inside({0, 511}) && range(x).high > 255 && node(x).op == Op::bit_and;
  }

  // The ninth bit needs no multiplication.
  int times_nine_bits(int x, int factor) {
    const int low = make(Op::multiply, {x, make(Op::bit_and, {factor, number(255)})});
    const int product = make(Op::if_negative, {plus(factor, -256), low, make(Op::add, {low, left(x, 8)})});
    return inside(product, range(make(Op::multiply, {x, factor})));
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

  int requantized(int x, Multiplier multiplier) {
    x = inside(x, int32);
    if (multiplier.mantissa == 1 << 30) {
      if (multiplier.shift > 0) return left(x, multiplier.shift - 1);
      if (multiplier.shift == 0) return right(plus(x, 1), 1);
      return rounded(x, int64_t{1} << -multiplier.shift, -1, 1, 1 - multiplier.shift);
    }
    const std::vector<int> operands = {x, number(multiplier.mantissa), number(multiplier.shift)};
    if (effort_ != Effort::tables) return make(Op::requantize, operands);
    const int exact = make(Op::requantize, operands, seldom);

    // Each byte of x looks up its share of the estimate, short by less than a unit. The top byte knows the
    // sign.
    const Estimate estimate(multiplier);
    const int bytes = range(x).bytes();
    int total = number(0);
    for (int i = bytes; i-- > 0;) {
      const bool is_top = i == bytes - 1;
      const int upper = right(x, int64_t{8} * i);
      const int share = look_up(is_top ? upper : make(Op::bit_and, {upper, number(255)}), [&](int64_t digit) {
        const auto product = estimate.factor * digit * (int64_t{1} << (8 * i));
        return estimate.in_guard_units(product + (is_top ? estimate.nudge(digit < 0) : 0));
      });
      total = make(Op::add, {total, share});
    }
    const int doubt = plus(make(Op::bit_and, {total, number(255)}), -Estimate::first_doubtful(bytes));
    return inside(make(Op::if_negative, {doubt, right(total, 8), exact}, bytes - 1), range(exact));
  }

  // For an index with at most 256 values.
  int look_up(int index, const std::function<int64_t(int64_t)>& entry) {
    const Range reach = range(index);
    if (reach.is_constant()) return number(entry(reach.low));
    // Indexing by the low byte as it is saves an addition, but may leave much of the table unused.
    constexpr int most_unused = 64;
    const bool wraps = reach.low >> 8 != reach.high >> 8;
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

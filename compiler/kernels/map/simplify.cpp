// Two passes. The first reshapes the formula, while requantizations can still be recognised; the second
// replaces costly operations by shifts, additions and tables.

#include <algorithm>
#include <bit>
#include <functional>
#include <numeric>
#include <utility>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/map/estimate.h"
#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Multiplier;
using fixed::Node;
using fixed::Range;

constexpr Range int32{INT32_MIN, INT32_MAX};
constexpr int64_t likely_first = 16;  // as the value of an if_negative

class Reshaper : public Rewriter {
 public:
  Reshaper(const fixed::Program& program, const Formula& source, Effort effort)
      : Rewriter(program, source), varies_(varies_in_reduction(source.map)) {
    const std::vector<int>& reduction = source.map.reduction;
    terms_ = std::accumulate(reduction.begin(), reduction.end(), int64_t{1}, std::multiplies<>());
    const int most_unrolled_loads = effort == Effort::tables ? 160 : 16;
    const bool only_loads = std::count(varies_.begin(), varies_.end(), true) == 1;
    unrolls_ = terms_ == 1 || (effort != Effort::small && only_loads && terms_ <= most_unrolled_loads);
  }

 private:
  int rewrite(const Node& original) override {
    if (!unrolls_ || (original.op != Op::sum_over && original.op != Op::maximum_over)) {
      return Rewriter::rewrite(original);
    }
    // Unsigned terms are cheaper to add, and the constants that make them so are gathered at the end.
    int total = -1;
    int64_t biases = 0;
    for (term_ = 0; term_ < terms_; ++term_) {
      forget(varies_);
      int term = rewritten(original.operands[0]);
      if (original.op == Op::sum_over && terms_ > 1 && range(term).is_signed() && range(term).bytes() < 4) {
        const int64_t bias = int64_t{1} << (8 * range(term).bytes() - 1);
        term = plus(term, bias);
        biases += bias;
      }
      total =
          total < 0 ? term : rebuild({original.op == Op::sum_over ? Op::add : Op::maximum, {total, term}});
    }
    return plus(total, -biases);
  }

  int rebuild(Node built) override {
    switch (built.op) {
      case Op::load: return load(std::move(built));
      case Op::minimum:
      case Op::maximum: return extreme(built.op, built.operands[0], built.operands[1]);
      case Op::requantize: return requantize(built.operands[0], built.operands[1], built.operands[2]);
      case Op::high_multiply:
        if (is_constant(built.operands[0])) std::swap(built.operands[0], built.operands[1]);
        if (!is_constant(built.operands[1])) break;
        return requantize(built.operands[0], built.operands[1], number(0));
      case Op::shift_left:
      case Op::shift_right:
        built.operands[1] =
            make(Op::within, {make(Op::minimum, {built.operands[1], number(64)}), number(0), number(64)});
        break;
      case Op::if_negative: return choice(built.operands[0], built.operands[1], built.operands[2]);
      default: break;
    }
    return make(std::move(built));
  }

  int load(Node built) {
    fixed::Access& access = built.access;
    int64_t term = term_;
    for (size_t i = source_.map.reduction.size(); unrolls_ && i-- > 0; term /= source_.map.reduction[i]) {
      access.offset += static_cast<int>(term % source_.map.reduction[i]) *
                       std::exchange(access.strides[source_.map.loops.size() + i], 0);
    }
    if (built.operands.empty()) return make(std::move(built));
    const int index = built.operands[0];
    const auto [rest, further] = is_constant(index) ? std::pair{-1, value(index)} : split_constant(index);
    if (Range{further, further}.bytes() <= 2) {
      access.offset += static_cast<int>(further) * size_of(access.element);
      built.operands.assign(rest < 0 ? 0 : 1, rest);
    }
    return make(std::move(built));
  }

  int requantize(int x, int mantissa, int shift) {
    if (is_constant(mantissa) && is_constant(shift) && value(shift) > 0) {
      const int raised = make(Op::shift_left, {x, shift});
      const int wrapped = make(Op::wrap, {raised}, 4);
      if (wrapped != raised) return make(Op::requantize, {wrapped, mantissa, number(0)});
    }
    return make(Op::requantize, {x, mantissa, shift});
  }

  // A positive factor changes no sign, and is cheaper to apply to a magnitude.
  int choice(int test, int first, int second) {
    const Node product = node(test);
    const Node negation = node(first);
    const bool is_magnitude = second == test && negation.op == Op::subtract && negation.operands[1] == test &&
                              range(negation.operands[0]) == Range{0, 0};
    if (product.op == Op::multiply && is_constant(product.operands[1]) && value(product.operands[1]) > 0) {
      const int x = product.operands[0];
      if (!is_magnitude) return choice(x, first, second);
      return make(Op::multiply, {choice(x, make(Op::subtract, {number(0), x}), x), product.operands[1]});
    }
    const int chosen = make(Op::if_negative, {test, first, second});
    return is_magnitude ? make(Op::within, {chosen, number(0), number(INT64_MAX)}) : chosen;
  }

  int extreme(Op op, int a, int b) {
    if (is_constant(a)) std::swap(a, b);
    if (op == Op::minimum && is_constant(b)) {
      if (const int settled = clamped_early(a, value(b)); settled >= 0) return settled;
    }
    const int plain = make(op, {a, b});
    const Range both = joined(range(a), range(b));
    if (plain == a || plain == b || !both.is_signed() || both.bytes() > 1) return plain;
    // Unsigned bytes compare in one instruction, and in a chain of these the additions cancel.
    return plus(make(op, {plus(a, 128), plus(b, 128)}), -128);
  }

  // Rewrites min(max(requantize(x) + c, low), high) to compare x instead, so that results at the limits need
  // no multiplication, and the others often a shorter one. Returns -1 if `raised` is not of that form.
  // Exact: requantization never falls as x rises.
  int clamped_early(int raised, int64_t high) {
    const Node limit = node(raised);
    const bool has_low = limit.op == Op::maximum && is_constant(limit.operands[1]);
    const int unclamped = has_low ? limit.operands[0] : raised;
    const int64_t low = range(raised).low;
    const std::pair<int, int64_t> sum = split_constant(unclamped);
    const Node scaled = node(sum.first);
    if (scaled.op != Op::requantize) return -1;
    const int x = scaled.operands[0];
    const int mantissa = scaled.operands[1];
    const int shift = scaled.operands[2];
    if (!is_constant(mantissa) || !is_constant(shift) || value(mantissa) <= 0 || value(mantissa) == 1 << 30 ||
        !range(mantissa).inside(int32) || !range(shift).inside({-31, 31}) || !range(x).inside(int32) ||
        !Range{low, high}.inside(int32) || low >= high) {
      return -1;
    }
    // The first x whose result is above `bound`, or one past the last.
    const auto first_above = [&](int64_t bound) {
      Range rest{range(x).low, range(x).high + 1};
      while (!rest.is_constant()) {
        const int64_t middle = rest.low + (rest.high - rest.low) / 2;
        const bool is_above =
            fixed::apply(Op::requantize, middle, value(mantissa), value(shift)) > bound - sum.second;
        rest = is_above ? Range{rest.low, middle} : Range{middle + 1, rest.high};
      }
      return rest.low;
    };
    const Range between{first_above(low - 1), first_above(high) - 1};
    if (between.low > between.high) return -1;

    const int inner = make(Op::within, {x, number(between.low), number(between.high)});
    const int exact = plus(make(Op::requantize, {inner, mantissa, shift}), sum.second);
    const int below_high =
        make(Op::if_negative, {plus(x, -between.high - 1), exact, number(high)}, likely_first);
    return make(Op::if_negative, {plus(x, -between.low), number(low), below_high}, 256 - likely_first);
  }

  std::vector<bool> varies_;
  int64_t terms_;
  bool unrolls_;
  int64_t term_ = 0;  // being unrolled
};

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

Formula simplify(const fixed::Program& program, const fixed::Map& map, Effort effort) {
  const Formula given{arrange_loops(map), static_cast<int>(map.nodes.size()) - 1};
  const Formula reshaped = Reshaper(program, given, effort).run();
  return Expander(program, reshaped, effort).run();
}

}  // namespace nnc64::kernels::map

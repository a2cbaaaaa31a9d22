#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/map/rewriter.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Node;
using fixed::Range;

class Reshaper : public Rewriter {
 public:
  Reshaper(const fixed::Program& program, const Formula& source, Effort effort)
      : Rewriter(program, source), effort_(effort), varies_(varies_in_reduction(source.map)) {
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
    int total = -1;
    for (term_ = 0; term_ < terms_; ++term_) {
      forget(varies_);
      const int term = rewritten(original.operands[0]);
      total =
          total < 0 ? term : rebuild({original.op == Op::sum_over ? Op::add : Op::maximum, {total, term}});
    }
    return total;
  }

  int rebuild(Node built) override {
    switch (built.op) {
      case Op::load: return load(std::move(built));
      case Op::add: return sum(built.operands[0], built.operands[1]);
      case Op::minimum:
      case Op::maximum: return extreme(built.op, built.operands[0], built.operands[1]);
      case Op::requantize: return requantize(built.operands[0], built.operands[1], built.operands[2]);
      case Op::high_multiply:
        if (is_constant(built.operands[0])) std::swap(built.operands[0], built.operands[1]);
        if (!is_constant(built.operands[1])) break;
        return requantize(built.operands[0], built.operands[1], number(0));
      case Op::shift_right:
        if (const int joined = as_one_shift(built.operands[0], built.operands[1]); joined >= 0) return joined;
        [[fallthrough]];
      case Op::shift_left:
        built.operands[1] =
            make(Op::within, {make(Op::minimum, {built.operands[1], number(64)}), number(0), number(64)});
        break;
      case Op::if_negative:
        return choice(built.operands[0], built.operands[1], built.operands[2], built.value);
      default: break;
    }
    return make(std::move(built));
  }

  // Unsigned terms are cheaper to widen, and the constants that make them so are gathered at the end.
  int sum(int a, int b) {
    const int plain = make(Op::add, {a, b});
    if (is_constant(a) || is_constant(b) || !range(a).is_signed() || !range(b).is_signed() ||
        range(plain).bytes() > 4)
      return plain;
    int64_t biases = 0;
    for (int* term : {&a, &b}) {
      const auto [rest, addend] = split_constant(*term);
      const int bytes = range(*term).bytes();
      const int64_t bias = !range(rest).is_signed()       ? -addend
                           : bytes < range(plain).bytes() ? int64_t{1} << (8 * bytes - 1)
                                                          : 0;
      *term = plus(*term, bias);
      biases += bias;
    }
    return plus(make(Op::add, {a, b}), -biases);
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
    const bool is_best_as_it_is = rest >= 0 && range(index).inside({0, 255}) && range(rest).is_signed();
    if (Range{further, further}.bytes() <= 2 && !is_best_as_it_is) {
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

  // ((x >> a) + c) >> b, which is how TFLM often rounds, is (x + (c << a)) >> (a + b). Returns -1 for other
  // forms.
  int as_one_shift(int shifted, int bits) {
    const auto [rest, addend] = split_constant(shifted);
    const Node inner = node(rest);
    if (inner.op != Op::shift_right || !is_constant(bits) || !is_constant(inner.operands[1]) || addend < 0 ||
        addend > 255)
      return -1;
    const int64_t first = value(inner.operands[1]);
    if (value(bits) < 0 || value(bits) > 32 || first > 30 || range(inner.operands[0]).bytes() > 7) return -1;
    return right(plus(inner.operands[0], addend << first), static_cast<int>(first + value(bits)));
  }

  // A positive factor changes no sign, and is cheaper to apply to a magnitude.
  int choice(int test, int first, int second, int64_t chance = 0) {
    const Node product = node(test);
    const bool is_magnitude = second == test && negation_of(first) == test;
    if (product.op == Op::multiply && is_constant(product.operands[1]) && value(product.operands[1]) > 0) {
      const int x = product.operands[0];
      if (!is_magnitude) return choice(x, first, second, chance);
      return make(Op::multiply, {magnitude(x), product.operands[1]});
    }
    const int chosen = make(Op::if_negative, {test, first, second}, chance);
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
    const std::pair<int, int64_t> shifted = split_constant(unclamped);
    const Node scaled = node(shifted.first);
    if (scaled.op != Op::requantize) return -1;
    const int x = scaled.operands[0];
    const int mantissa = scaled.operands[1];
    const int shift = scaled.operands[2];
    if (!is_constant(mantissa) || !is_constant(shift) || value(mantissa) <= 0 || value(mantissa) == 1 << 30 ||
        !range(mantissa).inside(int32) || !range(shift).inside({-31, 31}) || !range(x).inside(int32) ||
        !Range{low, high}.inside(int32) || low >= high) {
      return -1;
    }
    // Tables are quicker than two comparisons, unless a ReLU settles half of all results or x is wide.
    const bool is_rectified = has_low && low == shifted.second;
    if (effort_ == Effort::tables && !is_rectified &&
        range(unclamped).bytes() <= Range{0, high - low}.bytes() + 1 && range(x).bytes() < 4) {
      return -1;
    }
    // The first x whose result is above `bound`, or one past the last.
    const auto first_above = [&](int64_t bound) {
      Range rest{range(x).low, range(x).high + 1};
      while (!rest.is_constant()) {
        const int64_t middle = rest.low + (rest.high - rest.low) / 2;
        const bool is_above =
            fixed::apply(Op::requantize, middle, value(mantissa), value(shift)) > bound - shifted.second;
        rest = is_above ? Range{rest.low, middle} : Range{middle + 1, rest.high};
      }
      return rest.low;
    };
    const Range between{first_above(low - 1), first_above(high) - 1};
    if (between.low > between.high) return -1;

    const int inner = make(Op::within, {x, number(between.low), number(between.high)});
    const int exact = plus(make(Op::requantize, {inner, mantissa, shift}), shifted.second);
    const int below_high =
        make(Op::if_negative, {plus(x, -between.high - 1), exact, number(high)}, likely_negative);
    return make(Op::if_negative, {plus(x, -between.low), number(low), below_high}, 256 - likely_negative);
  }

  Effort effort_;
  std::vector<bool> varies_;
  int64_t terms_;
  bool unrolls_;
  int64_t term_ = 0;  // being unrolled
};

}  // namespace

Formula reshape(const fixed::Program& program, const Formula& formula, Effort effort) {
  return Reshaper(program, formula, effort).run();
}

}  // namespace nnc64::kernels::map

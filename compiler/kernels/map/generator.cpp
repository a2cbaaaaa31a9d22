#include "compiler/kernels/map/generator.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <optional>

#include "compiler/kernels/map/loops.h"
#include "compiler/kernels/map/multiply.h"
#include "compiler/kernels/map/schedule.h"
#include "compiler/kernels/map/weighted_sum.h"
#include "compiler/support/text.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Node;
using fixed::Range;
using Kind = Operand::Kind;
using Op = Node::Op;

std::string symbol_of(const fixed::Access& access) { return buffer_label(access.buffer); }

double middle(Range range) { return (static_cast<double>(range.low) + static_cast<double>(range.high)) / 2; }

bool reads_little(const Formula& formula, const Schedule& schedule) {
  int bytes = 0;
  for (size_t i = 0; i < schedule.entries.size(); ++i) {
    const Node& node = formula.map.nodes[i];
    if (node.op == Op::load && node.operands.empty()) bytes += schedule.entries[i].width;
  }
  return bytes <= 2;
}

class Generator {
 public:
  Generator(const Task& task, const Formula& formula, Effort effort)
      : task_(task),
        formula_(formula),
        map_(formula.map),
        schedule_(formula),
        loops_(code_, reads_little(formula, schedule_)),
        multiplication_(code_, false, effort != Effort::small),
        tables_(task.label),
        weighted_sums_(task.program, map_, code_, loops_, tables_),
        effort_(effort),
        values_(map_.nodes.size()) {
    absorb_biases();
  }

  Kernel run() {
    const int depth = static_cast<int>(map_.loops.size());
    for (int loop = 0; loop < depth; ++loop) {
      evaluate_needs(formula_.result, loop);
      // A fill can then keep its byte in A.
      if (range(formula_.result).is_constant()) code_("lda", immediate(range(formula_.result).low));
      loops_.open(loop, map_.loops[loop]);
    }
    store(evaluated(formula_.result));
    for (int loop = 0; loop < depth; ++loop) loops_.close();
    code_.insert(0, [&] {
      multiplication_.prepare();
      weighted_sums_.prepare();
    });

    const Listing listing = finish(std::move(code_), task_.options.zero_page_bytes);
    Writer writer;
    writer("{}:\n{}", task_.label, listing.assembly);
    tables_.write(writer);
    return writer.finish(listing.workspace_bytes, listing.zero_page_bytes);
  }

 private:
  [[nodiscard]] Range range(int node) const { return formula_.ranges[node]; }

  // The two factors of a sum that suits WeightedSums.
  struct Factors {
    int x;
    int weight;
  };

  [[nodiscard]] std::optional<Factors> factors_of(const Node& sum) const {
    if (effort_ == Effort::small || sum.op != Op::sum_over) return std::nullopt;
    const Node& term = map_.nodes[sum.operands[0]];
    for (size_t i = 0; term.op == Op::multiply && i < 2; ++i) {
      const Factors factors{term.operands[i], term.operands[1 - i]};
      if (schedule_.entries[factors.x].width == range(factors.x).bytes() && !range(factors.x).is_constant() &&
          weighted_sums_.suits(map_.nodes[factors.weight], range(factors.weight), range(factors.x))) {
        return factors;
      }
    }
    return std::nullopt;
  }

  // A weighted sum starts from a table anyway, which can hold a bias that is only added to it.
  void absorb_biases() {
    for (size_t i = 0; i < map_.nodes.size(); ++i) {
      const Node& node = map_.nodes[i];
      if (node.op != Op::add || schedule_.entries[i].uses == 0) continue;
      const Schedule::Entry& sum = schedule_.entries[node.operands[0]];
      const Schedule::Entry& bias = schedule_.entries[node.operands[1]];
      if (factors_of(map_.nodes[node.operands[0]]) && weighted_sums_.is_known(map_.nodes[node.operands[1]]) &&
          sum.uses == 1 && bias.uses == 1 && bias.depth <= sum.depth &&
          sum.width == schedule_.entries[i].width) {
        biases_[node.operands[0]] = &map_.nodes[node.operands[1]].access;
        values_[node.operands[1]] = constant(0);
      }
    }
  }

  // Evaluates what `root` is sure to need, as far as `depth` open loops allow.
  void evaluate_needs(int root, int depth) {
    for (int i = 0; i <= root; ++i) {
      const Schedule::Entry& entry = schedule_.entries[i];
      if (values_[i] || !schedule_.entries[root].needs[i] || entry.depth > depth || entry.uses == 0) continue;
      if (range(i).is_constant()) {
        values_[i] = constant(range(i).low);
        continue;
      }
      Number value = evaluate(map_.nodes[i], i).part(0, entry.width);
      if (value.size() == entry.width) value.is_signed = range(i).is_signed();
      values_[i] = std::move(value);
    }
  }

  Number evaluated(int node) {
    evaluate_needs(node, INT32_MAX);
    return values_[node].value();
  }

  // What `body` evaluates is not there on other paths, so it is forgotten afterwards.
  template <typename Body>
  void in_scope(Body body) {
    const std::vector<std::optional<Number>> outside = values_;
    body();
    values_ = outside;
  }

  Number evaluate(const Node& node, int index) {
    const int width = schedule_.entries[index].width;
    switch (node.op) {
      case Op::load: return load(node, schedule_.entries[index], range(index).is_signed());
      case Op::if_negative: return choose(node, width);
      case Op::sum_over:
        if (const std::optional<Factors> factors = factors_of(node))
          return weighted_sum(*factors, biases_[index], width);
        return sum(node.operands[0], width);
      case Op::maximum_over: return largest(node.operands[0]);
      default: return calculate(node, width);
    }
  }

  Number calculate(const Node& node, int width) {
    Number a = values_[node.operands.front()].value();
    const size_t second = std::min<size_t>(1, node.operands.size() - 1);
    const Number b = values_[node.operands[second]].value();
    const Range a_range = range(node.operands.front());
    const Range b_range = range(node.operands[second]);
    switch (node.op) {
      case Op::add: return add(code_, a, b, width);
      case Op::subtract: return subtract(code_, a, b, width);
      case Op::multiply: return multiplication_.multiply(a, b, width);
      case Op::divide: return divide(a, b, joined(a_range, b_range));
      case Op::bit_and: return bit_and(code_, a, b, width);
      case Op::minimum:
      case Op::maximum: {
        Number result = new_number(code_, width);
        choose_extreme(code_, result, a, b, joined(a_range, b_range), node.op == Op::maximum);
        return result;
      }
      case Op::shift_left:
        if (b_range.is_constant()) return shifted_right(code_, a, static_cast<int>(-b_range.low), width);
        return shifted_left_by(code_, a, b.bytes[0], width, middle(b_range));
      case Op::shift_right:
        if (b_range.is_constant()) return shifted_right(code_, a, static_cast<int>(b_range.low), width);
        return shifted_right_by(code_, a, b.bytes[0], middle(b_range));
      case Op::rounding_shift:
        return call(code_, "rounding_shift", {{a, math_a, 4}, {b, math_shift, 1}}, cells(math_a, 4, true),
                    190);
      case Op::high_multiply: return multiplication_.high_multiply(a, b);
      case Op::requantize: {
        const Range shift = range(node.operands[2]);
        if (node.value == seldom || !b_range.is_constant() || !shift.is_constant()) {
          return multiplication_.requantize(a, b, values_[node.operands[2]].value());
        }
        const fixed::Multiplier multiplier{static_cast<int32_t>(b_range.low), static_cast<int>(shift.low)};
        return multiplication_.requantize(a, a_range, multiplier, width);
      }
      case Op::leading_zeros: return call(code_, "leading_zeros", {{a, math_a, 4}}, cells(math_b, 1), 70);
      default: return a;  // wrap and within only change the range
    }
  }

  Number divide(const Number& a, const Number& b, Range both) {
    if (both.inside(fixed::range_of(fixed::Element::int32))) {
      return call(code_, "divide", {{a, math_a, 4}, {b, math_b, 4}}, cells(math_a, 4, true),
                  150 + 640.0 * a.size());
    }
    return call(code_, "divide_64", {{a, math_a, 8}, {b, math_work, 8}}, cells(math_a, 8, true), 14000);
  }

  Number load(const Node& node, const Schedule::Entry& entry, bool is_signed) {
    Number value = node.access.buffer == own_table ? look_up(node, entry.width)
                                                   : in_memory(address(node), entry.width, is_signed);
    const bool is_slow_to_reach =
        std::any_of(value.bytes.begin(), value.bytes.end(), [&](const Operand& byte) {
          return byte.kind == Kind::pointer ? entry.is_used_deeper || entry.uses > 1
                                            : entry.is_used_deeper && byte.index != nowhere;
        });
    return is_slow_to_reach ? copy(code_, value, value.size()) : value;
  }

  Number look_up(const Node& node, int width) {
    const Operand index = code_.in_variable(values_[node.operands[0]].value().bytes[0]);
    Number value;
    for (int byte = 0; byte < width; ++byte) {
      const Operand plane = tables_.add_plane(formula_.tables[node.value], byte);
      value.bytes.push_back(
          plane.is_immediate() ? plane : Operand{Kind::memory_x, 0, nowhere, index.variable, plane.symbol});
    }
    return value;
  }

  Operand address(const Node& node) {
    const fixed::Access& access = node.access;
    const int size = size_of(access.element);
    Operand place = loops_.address(symbol_of(access), access.offset, access.strides, size);
    if (node.operands.empty()) return place;

    const Number index = values_[node.operands[0]].value();
    const Range reach = range(node.operands[0]);
    const int size_bits = std::countr_zero(static_cast<unsigned>(size));
    if (place.kind == Kind::memory && reach.bytes() <= 2 && (reach.high - reach.low) * size < 256) {
      const int64_t base = reach.inside({0, 255 / size}) ? 0 : reach.low;
      const Number distance = shifted_right(code_, add(code_, index, constant(-base), 1), -size_bits, 1);
      return {Kind::memory_x, place.number + static_cast<int>(base) * size, nowhere,
              code_.in_variable(distance.bytes[0]).variable, place.symbol};
    }
    const bool has_pointer = place.kind == Kind::pointer;
    const Number start = has_pointer ? cells(place.variable, 2) : address_of(place.symbol, place.number);
    const int pointer = code_.new_pointer();
    assign(code_, cells(pointer, 2), add(code_, shifted_right(code_, index, -size_bits, 2), start, 2));
    return {Kind::pointer, has_pointer ? place.number : 0, pointer, place.index};
  }

  // Whether the node adds a constant only for an if_negative to test the sign, so that comparing will do.
  [[nodiscard]] bool is_comparison(int node) const {
    const Node& sum = map_.nodes[node];
    if (sum.op != Op::add || schedule_.entries[node].uses != 1 || !range(sum.operands[1]).is_constant())
      return false;
    return range(sum.operands[1]).bytes() < 8 &&
           schedule_.entries[sum.operands[0]].width == range(sum.operands[0]).bytes();
  }

  // Returns the branch that is taken if `test` is not negative.
  const char* test_sign(int test) {
    if (is_comparison(test)) {
      const std::vector<int>& operands = map_.nodes[test].operands;
      const int64_t bound = -range(operands[1]).low;
      const Range both = joined(range(operands[0]), {bound, bound});
      return compare(code_, values_[operands[0]].value(), constant(bound), both) ? "bcs" : "bcc";
    }
    const Number value = values_[test].value();
    code_("lda", value.is_signed ? value.bytes.back() : immediate(0));
    return "bpl";
  }

  Number choose(const Node& node, int width) {
    Number result = new_number(code_, width);
    const Operand second = code_.new_label();
    const Operand done = code_.new_label();
    const double chance = node.value == 0 ? 0.5 : static_cast<double>(node.value) / 256;
    const auto side = [&](int operand) {
      in_scope([&] { assign(code_, result, evaluated(operand)); });
      loops_.settle();
    };
    loops_.settle();
    code_.branch(test_sign(node.operands[0]), second, chance);
    code_.sometimes(1 - chance, [&] {
      side(node.operands[1]);
      code_("jmp", done);
    });
    code_.place(second);
    code_.sometimes(chance, [&] { side(node.operands[2]); });
    code_.place(done);
    return result;
  }

  template <typename Body>
  void in_reduction(Body body) {
    for (size_t i = 0; i < map_.reduction.size(); ++i) {
      loops_.open(static_cast<int>(map_.loops.size() + i), map_.reduction[i]);
    }
    in_scope(body);
    for (size_t i = 0; i < map_.reduction.size(); ++i) loops_.close();
  }

  // `body` returns the value that `total` must start with.
  template <typename Body>
  void reduce(const Number& total, Body body) {
    const size_t start = code_.instructions.size();
    int64_t first = 0;
    in_reduction([&] { first = body(); });
    code_.insert(start, [&] { assign(code_, total, constant(first)); });
  }

  Number weighted_sum(Factors factors, const fixed::Access* bias, int width) {
    WeightedSums::Sum sum{map_.nodes[factors.weight].access, range(factors.weight), range(factors.x), bias};
    weighted_sums_.start(sum, width);
    in_reduction([&] {
      const Node& node = map_.nodes[factors.x];
      const fixed::Access& access = node.access;
      Number x =
          node.op == Op::load && node.operands.empty()
              ? loops_.bytes_by_x(symbol_of(access), access.offset, access.strides, size_of(access.element))
              : evaluated(factors.x);
      x = extended(code_, x, sum.x_range.bytes());
      x.is_signed = sum.x_range.is_signed();
      weighted_sums_.add_term(sum, x);
    });
    weighted_sums_.finish(sum);
    return sum.total;
  }

  Number sum(int term, int width) {
    Number total = new_number(code_, width);
    reduce(total, [&]() -> int64_t {
      const Node& node = map_.nodes[term];
      const auto is_wide_enough = [&](int factor) {
        return schedule_.entries[factor].width >= std::min(width, range(factor).bytes());
      };
      if (node.op == Op::multiply && !values_[term] && std::ranges::all_of(node.operands, is_wide_enough)) {
        const Number a = evaluated(node.operands[0]);
        multiplication_.multiply_and_add(total, a, evaluated(node.operands[1]));
        return 0;
      }
      const Number value = evaluated(term);
      const bool is_narrow = value.size() < width;
      add_to(code_, total, is_narrow ? biased(code_, value) : value);
      uint64_t biases = is_narrow ? bias_of(value) : 0;
      for (const int count : map_.reduction) biases *= count;
      return static_cast<int64_t>(-biases);
    });
    return total;
  }

  Number largest(int term) {
    const int width = range(term).bytes();
    Number best = new_number(code_, width);
    best.is_signed = range(term).is_signed();
    const bool flips = width == 1 && best.is_signed;
    reduce(best, [&] {
      const Number value = extended(code_, evaluated(term), width);
      if (flips) {
        choose_extreme(code_, best, biased(code_, {value.bytes, true}), best, {0, 255}, true);
        return int64_t{0};
      }
      choose_extreme(code_, best, best, value, range(term), true);
      return range(term).low;
    });
    return flips ? biased(code_, best) : best;
  }

  void store(Number value) {
    const fixed::Access& output = map_.output;
    const int size = size_of(output.element);
    value = extended(code_, value, size);
    // The output may overlap what is still to be read.
    for (int i = 1; i < size; ++i) {
      if (!value.bytes[i].is_immediate()) value.bytes[i] = code_.in_variable(value.bytes[i]);
    }
    assign(code_,
           in_memory(loops_.address(symbol_of(output), output.offset, output.strides, size), size, false),
           value);
  }

  const Task& task_;
  const Formula& formula_;
  const fixed::Map& map_;
  Schedule schedule_;
  Code code_;
  Loops loops_;
  Multiplication multiplication_;
  Tables tables_;
  WeightedSums weighted_sums_;
  Effort effort_;
  std::vector<std::optional<Number>> values_;
  std::map<int, const fixed::Access*> biases_;  // by the sum that absorbs each
};

}  // namespace

Kernel generate(const Task& task, const Formula& formula, Effort effort) {
  return Generator(task, formula, effort).run();
}

}  // namespace nnc64::kernels::map

#include "compiler/kernels/map/generator.h"

#include <algorithm>
#include <array>
#include <bit>
#include <functional>
#include <optional>

#include "compiler/kernels/map/divide.h"
#include "compiler/kernels/map/fetch.h"
#include "compiler/kernels/map/loops.h"
#include "compiler/kernels/map/multiply.h"
#include "compiler/kernels/map/schedule.h"
#include "compiler/kernels/map/tables.h"
#include "compiler/support/text.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Node;
using fixed::Range;
using Kind = Operand::Kind;
using Op = Node::Op;

std::string symbol_of(const fixed::Access& access) { return buffer_label(access.buffer); }

constexpr std::array<const char*, 2> triangle_tables = {"triangle_low", "triangle_high"};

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
        multiplication_(code_, loops_, effort != Effort::small),
        tables_(task.label),
        values_(map_.nodes.size()),
        open_loops_(map_.nodes.size()) {}

  Kernel run() {
    const int depth = static_cast<int>(map_.loops.size());
    for (int loop = 0; loop < depth; ++loop) {
      if (formula_.displacement) evaluate_needs(*formula_.displacement, loop);
      evaluate_needs(formula_.result, loop);
      // A fill can then keep its byte in A.
      if (range(formula_.result).is_constant()) code_("lda", immediate(range(formula_.result).low));
      loops_.open(loop, map_.loops[loop]);
    }
    store(evaluated(formula_.result));
    for (int loop = 0; loop < depth; ++loop) loops_.close();
    code_.insert(0, [&] {
      if (!formula_.reu_tables.empty()) prepare_fetches(code_);
      multiplication_.prepare();
    });

    const Listing listing = finish(std::move(code_), task_.options.zero_page_bytes);
    Writer writer;
    writer("{}:\n{}", task_.label, listing.assembly);
    tables_.write(writer);
    for (const ReuTable& table : formula_.reu_tables) writer.reu_table(table);
    return writer.finish(listing.workspace_bytes, listing.zero_page_bytes);
  }

 private:
  [[nodiscard]] Range range(int node) const { return formula_.ranges[node]; }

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
      for (Operand& byte : value.bytes) {
        const bool is_in_memory =
            byte.kind == Kind::memory || byte.index != nowhere || byte.kind == Kind::pointer;
        if (entry.is_used_deeper && is_in_memory) byte = code_.in_variable(byte);
      }
      values_[i] = std::move(value);
      open_loops_[i] = loops_.depth();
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
      case Op::sum_over: return sum(node.operands[0], width);
      case Op::maximum_over: return largest(node.operands[0]);
      default: return calculate(node, range(index), width);
    }
  }

  Number calculate(const Node& node, Range result_range, int width) {
    Number a = values_[node.operands.front()].value();
    const size_t second = std::min<size_t>(1, node.operands.size() - 1);
    const Number b = values_[node.operands[second]].value();
    const Range a_range = range(node.operands.front());
    const Range b_range = range(node.operands[second]);
    switch (node.op) {
      case Op::add: return add(code_, a, b, width);
      case Op::subtract: return subtract(code_, a, b, width);
      case Op::multiply:
        return multiplication_.multiply(factor(node.operands[0]), factor(node.operands[1]), width);
      case Op::divide: return divide(a, a_range, b, b_range, result_range);
      case Op::bit_and: return bit_and(code_, a, b, width);
      case Op::minimum:
      case Op::maximum: {
        Number result = new_number(code_, width);
        choose_extreme(code_, result, a, b, joined(a_range, b_range), node.op == Op::maximum);
        return result;
      }
      case Op::shift_left:
        if (b_range.is_constant()) return shifted_right(code_, a, static_cast<int>(-b_range.low), width);
        return shifted_left_by(code_, a, b.bytes[0], width, static_cast<int>(b_range.high));
      case Op::shift_right:
        if (b_range.is_constant()) return shifted_right(code_, a, static_cast<int>(b_range.low), width);
        return shifted_right_by(code_, a, b.bytes[0], static_cast<int>(b_range.high));
      case Op::rounding_shift:
        return call(code_, "rounding_shift", {{a, math_a, 4}, {b, math_shift, 1}}, cells(math_a, 4, true));
      case Op::high_multiply:  // the routine skips the zero bytes of its first operand
        return call(code_, "high_multiply",
                    {{a.size() <= b.size() ? a : b, math_a, 4}, {a.size() <= b.size() ? b : a, math_b, 4}},
                    cells(math_a, 4, true));
      case Op::requantize:
        return call(code_, "requantize", {{a, math_a, 4}, {b, math_b, 4}}, cells(math_a, 4, true),
                    fmt::format(".given most_left_shift = {}",
                                std::clamp<int64_t>(range(node.operands[2]).high, 0, 31)),
                    values_[node.operands[2]].value().bytes[0]);
      case Op::leading_zeros: return call(code_, "leading_zeros", {{a, math_a, 4}}, cells(math_b, 1));
      default: return a;  // wrap and within only change the range
    }
  }

  Factor factor(int node) {
    const Number value = evaluated(node);
    return {value, range(node),
            open_loops_[node] < loops_.depth() ? std::optional(open_loops_[node]) : std::nullopt};
  }

  Number divide(const Number& a, Range dividends, const Number& b, Range divisors, Range quotients) {
    if (!joined(dividends, divisors).inside(fixed::range_of(fixed::Element::int32)))
      return call(code_, "divide_64", {{a, math_a, 8}, {b, math_work, 8}}, cells(math_a, 8, true));
    if (dividends.is_signed() || divisors.is_signed() || quotients.is_signed())
      return call(code_, "divide", {{a, math_a, 4}, {b, math_b, 4}}, cells(math_a, 4, true));
    return short_quotient(code_, a, b, divisors, quotients.bytes());
  }

  Number load(const Node& node, const Schedule::Entry& entry, bool is_signed) {
    if (node.access.buffer == triangle_row) return point_at_row(node);
    if (node.access.buffer == reu_table) return fetch(node);
    const std::optional<int> index = node.operands.empty() ? std::nullopt : std::optional(node.operands[0]);
    Number value = node.access.buffer == own_table ? look_up(node, entry.width)
                   : node.access.buffer == triangles
                       ? look_up_triangle(node)
                       : in_memory(address(node.access, index), entry.width, is_signed);
    const bool is_slow_to_reach =
        entry.uses > 1 && (value.bytes[0].kind == Kind::pointer || value.bytes[0].kind == Kind::pointer_x);
    return is_slow_to_reach ? copy(code_, value, std::min(value.size(), entry.width)) : value;
  }

  Number fetch(const Node& node) {
    const int bytes = node.operands.size() == 2 ? 1 : is_long_look_up(formula_, node) ? 3 : 2;
    Number index = extended(code_, values_[node.operands[0]].value(), bytes);
    if (node.operands.size() == 2) index.bytes.push_back(values_[node.operands[1]].value().bytes[0]);
    return fetch_from_reu(code_, formula_.reu_tables[node.value].label, node.access.offset, index,
                          size_of(node.access.element));
  }

  // It stays there, so that tables with the same index share one load.
  Operand low_byte_in_variable(int node) {
    Operand& byte = values_[node].value().bytes[0];
    return byte = code_.in_variable(byte);
  }

  // The tables start on pages, so an entry's number is its address's low byte. Returns the first pointer.
  Number point_at_row(const Node& node) {
    const int first = code_.places;
    code_("lda", values_[node.operands[0]].value().bytes[0]);
    for (size_t i = 0; i < triangle_tables.size(); ++i) code_("sta", variable(code_.new_pointer()));
    return cells(first, 1);
  }

  Number look_up_triangle(const Node& node) {
    const int index = low_byte_in_variable(node.operands[0]).variable;
    Number value;
    for (int byte = 0; byte < std::ssize(triangle_tables); ++byte) {
      if (node.operands.size() == 1) {
        value.bytes.push_back(
            {Kind::memory_x, static_cast<int>(node.value), nowhere, index, triangle_tables[byte]});
      } else {
        value.bytes.push_back({Kind::pointer_x, 0,
                               values_[node.operands[1]].value().bytes[0].variable + 2 * byte, index,
                               triangle_tables[byte]});
      }
    }
    return value;
  }

  Number look_up(const Node& node, int width) {
    const Operand index = low_byte_in_variable(node.operands[0]);
    Number value;
    for (int byte = 0; byte < width; ++byte) {
      const Operand plane = tables_.add_plane(formula_.tables[node.value], byte);
      value.bytes.push_back(
          plane.is_immediate() ? plane : Operand{Kind::memory_x, 0, nowhere, index.variable, plane.symbol});
    }
    return value;
  }

  // `further` is the node that counts further elements, if any.
  Operand address(const fixed::Access& access, std::optional<int> further) {
    const std::string symbol = symbol_of(access);
    const int size = size_of(access.element);
    if (!further) return loops_.address(symbol, access.offset, access.strides, size);

    const Number index = values_[*further].value();
    const Range reach = range(*further);
    const int size_bits = std::countr_zero(static_cast<unsigned>(size));
    const auto moves_before = [&](int depth) {
      return std::any_of(access.strides.begin(), access.strides.begin() + depth, std::identity());
    };
    const bool moves = moves_before(loops_.depth());
    if (const int depth = open_loops_[*further];
        moves && depth < loops_.depth() && !moves_before(depth) && size == 1) {
      return loops_.displaced(symbol, access.offset, access.strides, size, index, depth);
    }
    if ((size == 1 || !moves) && reach.bytes() <= 2 && (reach.high - reach.low) * size < 256) {
      if (size == 1 && reach.inside({0, 255}))
        return loops_.indexed(symbol, access.offset, access.strides, low_byte_in_variable(*further).variable);
      const int64_t base = reach.inside({0, 255 / size}) ? 0 : reach.low;
      const Number distance = shifted_right(code_, add(code_, index, constant(-base), 1), -size_bits, 1);
      return loops_.indexed(symbol, access.offset + static_cast<int>(base) * size, access.strides,
                            code_.in_variable(distance.bytes[0]).variable);
    }
    if (const Node& sum = map_.nodes[*further]; sum.op == Op::add && size == 1 && !moves) {
      const int row = sum.operands[0];
      const int column = sum.operands[1];
      if (open_loops_[row] < loops_.depth() && range(column).inside({0, 255}) &&
          !range(column).is_constant()) {
        const Operand start = loops_.displaced(symbol, access.offset, access.strides, 1, values_[row].value(),
                                               open_loops_[row]);
        return {Kind::pointer_x, 0, start.variable, low_byte_in_variable(column).variable};
      }
    }
    const Operand place = loops_.address(symbol, access.offset, access.strides, size);
    const bool has_pointer = place.kind == Kind::pointer;
    const Number start = has_pointer ? cells(place.variable, 2) : address_of(place.symbol, place.number);
    const int pointer = code_.new_pointer();
    assign(code_, cells(pointer, 2), add(code_, shifted_right(code_, index, -size_bits, 2), start, 2));
    return {Kind::pointer, has_pointer ? place.number : 0, pointer, place.index};
  }

  // Whether the node adds a constant only for choices to test the sign, so that comparing will do.
  [[nodiscard]] bool is_comparison(int node) const {
    const Node& sum = map_.nodes[node];
    const Schedule::Entry& entry = schedule_.entries[node];
    if (sum.op != Op::add || entry.uses != entry.tests || !range(sum.operands[1]).is_constant()) return false;
    return range(sum.operands[1]).bytes() < 8 &&
           schedule_.entries[sum.operands[0]].width == range(sum.operands[0]).bytes();
  }

  struct Branches {
    const char* if_negative;
    const char* otherwise;
  };

  Branches test_sign(int test) {
    if (is_comparison(test)) {
      const std::vector<int>& operands = map_.nodes[test].operands;
      const int64_t bound = -range(operands[1]).low;
      const Range both = joined(range(operands[0]), {bound, bound});
      const Number value = values_[operands[0]].value();
      if (bound == 1 && !both.is_signed()) {
        test_zero(code_, value);
        return {"beq", "bne"};
      }
      return compare(code_, value, constant(bound), both) ? Branches{"bcc", "bcs"} : Branches{"bcs", "bcc"};
    }
    const Number value = values_[test].value();
    code_("lda", value.is_signed ? value.bytes.back() : immediate(0));
    return {"bmi", "bpl"};
  }

  // The likelier side comes second, where it needs no jump past the other.
  Number choose(const Node& node, int width) {
    Number result = new_number(code_, width);
    const Operand second = code_.new_label();
    const Operand done = code_.new_label();
    const double chance = node.value == 0 ? 0.5 : static_cast<double>(node.value) / 256;
    const auto side = [&](bool negative) {
      code_.sometimes(negative ? 1 - chance : chance, [&] {
        in_scope([&] { assign(code_, result, evaluated(node.operands[negative ? 1 : 2])); });
        loops_.settle();
      });
    };
    const bool negative_first = chance >= 0.5;
    loops_.settle();
    const Branches branches = test_sign(node.operands[0]);
    code_(negative_first ? branches.otherwise : branches.if_negative, second);
    side(negative_first);
    code_("jmp", done);
    code_.place(second);
    side(!negative_first);
    code_.place(done);
    return result;
  }

  template <typename Body>
  void in_reduction(Body body) {
    if (!terms_share_an_index(map_)) loops_.keep_indices_inside();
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

  // Adds the node, times 256^bytes, to `total` or takes it off: sums piece by piece, and products row by row.
  // Returns what has been added besides.
  uint64_t accumulate(const Number& total, int index, int bytes, bool takes_off) {
    const Node& node = map_.nodes[index];
    const Number upper = total.part(bytes, total.size());
    if (upper.size() == 0) return 0;
    const auto weighed = [&](int64_t amount) {
      return (takes_off ? -static_cast<uint64_t>(amount) : static_cast<uint64_t>(amount)) << (8 * bytes);
    };
    if (range(index).is_constant()) return -weighed(range(index).low);
    const auto is_wide_enough = [&](int operand) {
      return schedule_.entries[operand].width >= std::min(upper.size(), range(operand).bytes());
    };
    if (!values_[index] && schedule_.entries[index].uses == 1 && node.operands.size() == 2 &&
        std::ranges::all_of(node.operands, is_wide_enough)) {
      const int a = node.operands[0];
      const int b = node.operands[1];
      if (node.op == Op::add || node.op == Op::subtract) {
        const uint64_t besides = accumulate(total, a, bytes, takes_off);
        return besides + accumulate(total, b, bytes, takes_off != (node.op == Op::subtract));
      }
      if (node.op == Op::shift_left && range(b).is_constant() && range(b).low % 8 == 0)
        return accumulate(total, a, bytes + static_cast<int>(range(b).low / 8), takes_off);
      if (node.op == Op::multiply && !takes_off) {
        const Factor first = factor(a);
        multiplication_.multiply_and_add(upper, first, factor(b));
        return 0;
      }
    }
    const Number value = evaluated(index);
    const bool is_narrow = value.size() < upper.size();
    (takes_off ? subtract_from : add_to)(code_, upper, is_narrow ? biased(code_, value) : value);
    return is_narrow ? weighed(bias_of(value)) : 0;
  }

  Number sum(int term, int width) {
    Number total = new_number(code_, width);
    reduce(total, [&] {
      uint64_t besides = accumulate(total, term, 0, false);
      for (const int count : map_.reduction) besides *= count;
      return static_cast<int64_t>(-besides);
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
    if (formula_.displacement) evaluated(*formula_.displacement);
    assign(code_, in_memory(address(output, formula_.displacement), size, false), value);
  }

  const Task& task_;
  const Formula& formula_;
  const fixed::Map& map_;
  Schedule schedule_;
  Code code_;
  Loops loops_;
  Multiplication multiplication_;
  Tables tables_;
  std::vector<std::optional<Number>> values_;
  std::vector<int> open_loops_;  // when each value was evaluated
};

}  // namespace

Kernel generate(const Task& task, const Formula& formula, Effort effort) {
  return Generator(task, formula, effort).run();
}

}  // namespace nnc64::kernels::map

// Each node is a variable of the narrowest type that holds its range. Past int32 it is an array of two
// uint32, low half first.

#include "compiler/kernels/c/c_map.h"

#include <algorithm>

#include "compiler/kernels/map/rewriter.h"
#include "compiler/kernels/map/schedule.h"

namespace nnc64::kernels::c {
namespace {

using fixed::Element;
using fixed::Node;
using Op = Node::Op;

// Rough figures for cc65.
constexpr int statement_cycles = 150;
constexpr int routine_cycles = 1200;

// Only drops what the ranges show to change nothing, which would otherwise leave unused variables.
class Pruner : public map::Rewriter {
 public:
  using Rewriter::Rewriter;

 private:
  int rebuild(Node node) override {
    if (node.op == Op::load)
      node.access.strides.resize(source_.map.loops.size() + source_.map.reduction.size());
    return make(std::move(node));
  }
};

class MapWriter {
 public:
  MapWriter(Function& function, const fixed::Program& program, const fixed::Map& map)
      : c_(function),
        formula_(Pruner(program, {map, static_cast<int>(map.nodes.size()) - 1}).run()),
        map_(formula_.map),
        schedule_(formula_),
        is_done_(map_.nodes.size()) {}

  int64_t run() {
    counters_ = c_.open_loops("i", map_.loops);
    for (const int count : map_.loops) runs_ *= count;
    const int result = formula_.result;
    evaluate_needs(result);
    const Element type = map_.output.element;
    const std::string place = address(map_.output, counters_);
    c_.line("{} = ({}){};", element(type, place), type_of(type), narrow(result));
    if (type == Element::int64) c_.line("{} = {};", element(type, place, 1), high(result));
    c_.close(map_.loops.size());
    return cycles_ + runs_ * statement_cycles;
  }

 private:
  [[nodiscard]] fixed::Range range(int node) const { return formula_.ranges[node]; }
  [[nodiscard]] bool fits(int node, Element type) const { return range(node).inside(fixed::range_of(type)); }
  [[nodiscard]] bool is_wide(int node) const { return !fits(node, Element::int32); }
  [[nodiscard]] const char* type(int node) const {
    return fits(node, Element::int16) ? "int16_t" : "int32_t";
  }
  static std::string name(int node) { return fmt::format("v{}", node); }

  // The node's value if it isn't wide, else its low half as an int32.
  [[nodiscard]] std::string narrow(int node) const {
    if (range(node).is_constant()) return literal(static_cast<int32_t>(range(node).low));
    return is_wide(node) ? "(int32_t)" + low(node) : name(node);
  }

  [[nodiscard]] std::string low(int node) const {
    if (range(node).is_constant()) return fmt::format("{:#x}UL", static_cast<uint32_t>(range(node).low));
    return is_wide(node) ? name(node) + "[0]" : "(uint32_t)(int32_t)" + name(node);
  }

  [[nodiscard]] std::string high(int node) const {
    const fixed::Range upper{range(node).low >> 32, range(node).high >> 32};
    if (upper.is_constant()) return fmt::format("{:#x}UL", static_cast<uint32_t>(upper.low));
    return is_wide(node) ? name(node) + "[1]" : fmt::format("({} < 0 ? 0xffffffffUL : 0UL)", name(node));
  }

  // From a C expression whose value is the node's.
  void set(int node, const std::string& value) {
    if (is_wide(node))
      return set(node, "(uint32_t)(int32_t)" + value, "(" + value + " < 0 ? 0xffffffffUL : 0UL)");
    c_.declare(type(node), name(node));
    c_.line("{} = ({}){};", name(node), type(node), value);
  }

  // The high half is stored first, so its expression may use the node's old low half.
  void set(int node, const std::string& low_half, const std::string& high_half) {
    if (!is_wide(node)) return set(node, low_half);
    c_.declare("uint32_t", name(node) + "[2]");
    c_.line("{}[1] = {};", name(node), high_half);
    c_.line("{}[0] = {};", name(node), low_half);
  }

  void copy(int node, int from) {
    if (is_wide(node)) return set(node, low(from), high(from));
    set(node, narrow(from));
  }

  void evaluate_needs(int root) {
    for (int i = 0; i <= root; ++i) {
      if (is_done_[i] || !schedule_.entries[root].needs[i] || range(i).is_constant()) continue;
      evaluate(map_.nodes[i], i);
      cycles_ += runs_ * statement_cycles;
      is_done_[i] = true;
    }
  }

  // Evaluates `node` for `then` alone.
  template <typename Then>
  void with(int node, Then then) {
    const std::vector<bool> outside = is_done_;
    evaluate_needs(node);
    then();
    is_done_ = outside;
  }

  void evaluate(const Node& node, int index) {
    const int a = node.operands.empty() ? -1 : node.operands[0];
    switch (node.op) {
      case Op::load: return load(node, index);
      case Op::if_negative: return choose(node, index);
      case Op::sum_over:
      case Op::maximum_over: return reduce(node, index);
      case Op::triangle:
        set(index, fmt::format("({} + {})", narrow(a), narrow(node.operands[1])));
        return set(index, fmt::format("((int32_t){0} * ({0} + 1) >> 1)", name(index)));
      case Op::within: return copy(index, a);
      case Op::wrap: return wrap(index, a, static_cast<int>(node.value));
      case Op::minimum:
      case Op::maximum: return extreme(index, a, node.operands[1], node.op == Op::maximum);
      case Op::rounding_shift:
      case Op::high_multiply:
      case Op::requantize:
      case Op::leading_zeros: return call(node, index);
      default: return arithmetic(node.op, index, a, node.operands[1]);
    }
  }

  void load(const Node& node, int index) {
    const Element type = node.access.element;
    const std::string further =
        node.operands.empty() ? ""
                              : fmt::format("(uint16_t){} * {}U", narrow(node.operands[0]), size_of(type));
    const std::string place = address(node.access, counters_, further);
    if (type == Element::int64) return set(index, element(type, place), element(type, place, 1));
    set(index, element(type, place));
  }

  void choose(const Node& node, int index) {
    const int test = node.operands[0];
    const auto side = [&](int operand) { with(operand, [&] { copy(index, operand); }); };

    c_.open(fmt::format("if ({} < 0)", is_wide(test) ? "(int32_t)" + high(test) : narrow(test)));
    side(node.operands[1]);
    c_.otherwise();
    side(node.operands[2]);
    c_.close();
  }

  void reduce(const Node& node, int index) {
    const int term = node.operands[0];
    const bool sums = node.op == Op::sum_over;
    const int64_t first = sums ? 0 : range(term).low;
    // A partial sum may lie between 0 and the range of the whole.
    formula_.ranges[index] = joined(range(index), {first, first});
    if (is_wide(index)) {
      set(index, fmt::format("{:#x}UL", static_cast<uint32_t>(first)),
          fmt::format("{:#x}UL", static_cast<uint32_t>(first >> 32)));
    } else {
      set(index, literal(first));
    }
    const int64_t outer_runs = runs_;
    for (const int count : map_.reduction) runs_ *= count;
    for (std::string& counter : c_.open_loops("j", map_.reduction)) counters_.push_back(std::move(counter));
    with(term, [&] { sums ? arithmetic(Op::add, index, index, term) : extreme(index, index, term, true); });
    cycles_ += runs_ * statement_cycles;
    c_.close(map_.reduction.size());
    counters_.resize(map_.loops.size());
    runs_ = outer_runs;
  }

  void wrap(int index, int a, int bytes) {
    const auto sign_extended = [](const std::string& half, int kept_bytes) {
      if (kept_bytes == 4) return half;
      const uint32_t sign = uint32_t{1} << (8 * kept_bytes - 1);
      return fmt::format("((({0} & {1:#x}UL) ^ {2:#x}UL) - {2:#x}UL)", half, 2 * sign - 1, sign);
    };
    if (bytes <= 4) return set(index, sign_extended(low(a), bytes));
    set(index, low(a), sign_extended(high(a), bytes - 4));
  }

  void extreme(int index, int a, int b, bool larger) {
    if (!is_wide(a) && !is_wide(b)) {
      return set(index, fmt::format("({0} {2} {1} ? {0} : {1})", narrow(a), narrow(b), larger ? '>' : '<'));
    }
    spell_out("left", a);
    spell_out("right", b);
    c_.open("if (left[1] != right[1] ? (int32_t)left[1] < (int32_t)right[1] : left[0] < right[0])");
    copy(index, larger ? b : a);
    if (index != a) {
      c_.otherwise();
      copy(index, larger ? a : b);
    }
    c_.close();
  }

  void call(const Node& node, int index) {
    const std::vector<int>& operands = node.operands;
    c_.line("{} = {};", c_.cell("math_a"), narrow(operands[0]));
    if (operands.size() > 1 && node.op != Op::rounding_shift)
      c_.line("{} = {};", c_.cell("math_b"), narrow(operands[1]));
    if (node.op == Op::rounding_shift || node.op == Op::requantize) {
      c_.line("{} = (int8_t){};", c_.cell("math_shift", "int8_t"), narrow(operands.back()));
    }
    switch (node.op) {
      case Op::rounding_shift: c_.call("rounding_shift"); break;
      case Op::high_multiply: c_.call("high_multiply"); break;
      case Op::requantize: c_.call("requantize_by_math_shift"); break;
      case Op::divide: c_.call("divide"); break;
      default: c_.call("leading_zeros");
    }
    cycles_ += runs_ * routine_cycles;
    set(index, node.op == Op::leading_zeros ? c_.cell("math_b", "uint8_t") : c_.cell("math_a"));
  }

  void arithmetic(Op op, int index, int a, int b) {
    const bool shifts = op == Op::shift_left || op == Op::shift_right;
    if (is_wide(index) || is_wide(a) || is_wide(b) || (shifts && !range(b).inside({0, 31}))) {
      return wide_arithmetic(op, index, a, b);
    }
    // C89 leaves the rounding of a negative quotient open.
    if (op == Op::divide) return call({op, {a, b}}, index);
    const bool is_short = fits(index, Element::int16) && fits(a, Element::int16) && fits(b, Element::int16) &&
                          (!shifts || range(b).high < 16);
    const std::string first = is_short ? narrow(a) : op == Op::shift_left ? low(a) : "(int32_t)" + narrow(a);
    const char* sign = op == Op::add          ? "+"
                       : op == Op::subtract   ? "-"
                       : op == Op::multiply   ? "*"
                       : op == Op::bit_and    ? "&"
                       : op == Op::shift_left ? "<<"
                                              : ">>";
    if (op == Op::multiply) cycles_ += runs_ * routine_cycles;
    set(index, fmt::format("({}{} {} {})", is_short && op == Op::shift_left ? "(uint16_t)" : "", first, sign,
                           narrow(b)));
  }

  void spell_out(const std::string& variable, int node) {
    c_.declare("uint32_t", variable + "[2]");
    c_.line("{0}[0] = {1}; {0}[1] = {2};", variable, low(node), high(node));
  }

  void wide_arithmetic(Op op, int index, int a, int b) {
    spell_out("left", a);
    spell_out("right", b);
    cycles_ += runs_ * routine_cycles;
    switch (op) {
      case Op::add:
        c_.line("left[0] += right[0];");
        return set(index, "left[0]", "left[1] + right[1] + (left[0] < right[0] ? 1U : 0U)");
      case Op::subtract:
        return set(index, "(left[0] - right[0])", "left[1] - right[1] - (left[0] < right[0] ? 1U : 0U)");
      case Op::bit_and: return set(index, "(left[0] & right[0])", "left[1] & right[1]");
      case Op::multiply:
        c_.line("{} = left[0]; {} = right[0];", c_.cell("math_a", "uint32_t"), c_.cell("math_b", "uint32_t"));
        c_.call("multiply_32x32");
        return set(index, c_.cell("math_product", "uint32_t"),
                   c_.cell("math_product", "uint32_t", 1) + " + left[0] * right[1] + left[1] * right[0]");
      case Op::divide:
        for (const int half : {0, 1}) {
          c_.line("{0} = left[{2}]; {1} = right[{2}];", c_.cell("math_a", "uint32_t", half),
                  c_.cell("math_work", "uint32_t", half), half);
        }
        c_.call("divide_64");
        return set(index, c_.cell("math_a", "uint32_t"), c_.cell("math_a", "uint32_t", 1));
      default: return wide_shift(op == Op::shift_left, index);
    }
  }

  void wide_shift(bool leftwards, int index) {
    c_.line("if (right[1] != 0 || right[0] > 64) right[0] = 64;");
    c_.open("for (; right[0] != 0; --right[0])");
    if (leftwards) {
      c_.line("left[1] = (left[1] << 1) | (left[0] >> 31);");
      c_.line("left[0] <<= 1;");
    } else {
      c_.line("left[0] = (left[0] >> 1) | (left[1] << 31);");
      c_.line("left[1] = (uint32_t)((int32_t)left[1] >> 1);");
    }
    c_.close();
    set(index, "left[0]", "left[1]");
  }

  Function& c_;
  map::Formula formula_;
  const fixed::Map& map_;
  map::Schedule schedule_;
  std::vector<bool> is_done_;
  std::vector<std::string> counters_;
  int64_t runs_ = 1;
  int64_t cycles_ = 0;
};

}  // namespace

int64_t write_map(Function& function, const fixed::Program& program, const fixed::Map& map) {
  return MapWriter(function, program, map).run();
}

}  // namespace nnc64::kernels::c

#include <algorithm>
#include <functional>
#include <map>
#include <numeric>
#include <set>

#include "compiler/fixed/arithmetic.h"
#include "compiler/kernels/map/formula.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::kernels::map {
namespace {

using fixed::Element;
using fixed::Node;
using fixed::Range;
using Op = Node::Op;

constexpr int bank_bytes = 1 << 16;

// A part of a formula, on its own. Its first nodes are its arguments, and its last is its result.
struct Extract {
  std::vector<Range> arguments;
  std::vector<Node> nodes;
  std::vector<Bytes> constants;  // the buffers of its loads
  Element element = Element::uint8;

  [[nodiscard]] bool is_costly() const {
    const auto is_variable = [&](int node) {
      return nodes[node].op != Op::constant || node < std::ssize(arguments);
    };
    return std::ranges::count(nodes, Op::load, &Node::op) >= 4 ||
           std::ranges::any_of(nodes, [&](const Node& node) {
             return node.op == Op::requantize || node.op == Op::high_multiply || node.op == Op::divide ||
                    (node.op == Op::multiply && std::ranges::all_of(node.operands, is_variable));
           });
  }

  // The same for the same function, so that kernels share its table.
  [[nodiscard]] std::string label() const {
    std::string all;
    for (const Range range : arguments) all += fmt::format("{}..{};", range.low, range.high);
    for (const Node& node : nodes) {
      all += fmt::format("{} {} {} {} {}", name_of(node.op), node.value, node.access.buffer,
                         node.access.offset, static_cast<int>(node.access.element));
      for (const int operand : node.operands) all += fmt::format(",{}", operand);
    }
    for (const Bytes& bytes : constants) all.append(bytes.begin(), bytes.end());
    return fmt::format("function_{:x}", std::hash<std::string>()(all));
  }

  [[nodiscard]] bool is_long() const { return arguments[0].high - arguments[0].low >= short_table_entries; }

  // The argument whose entry comes first.
  [[nodiscard]] int64_t first() const {
    return is_long() ? arguments[0].low & -(bank_bytes / size_of(element)) : 0;
  }

  [[nodiscard]] int entries() const {
    const bool ends_early = arguments.size() == 1 && arguments[0].inside({0, short_table_entries - 1});
    return is_long() || ends_early ? static_cast<int>(arguments[0].high + 1 - first()) : short_table_entries;
  }

  // An index holds the arguments' low bytes. Arguments that break a promise never occur, and get 0.
  [[nodiscard]] Bytes table() const {
    Bytes bytes(static_cast<size_t>(entries()) * size_of(element));
    const int bits = is_long() ? 24 : 16 / static_cast<int>(arguments.size());
    std::vector<std::optional<int64_t>> values(nodes.size());
    for (int64_t index = 0; index < entries(); ++index) {
      std::ranges::fill(values, std::nullopt);
      bool occurs = true;
      for (size_t i = 0; i < arguments.size(); ++i) {
        const int64_t above_lowest = (first() + (index >> (bits * i)) - arguments[i].low) & ((1 << bits) - 1);
        values[i] = arguments[i].low + above_lowest;
        occurs &= above_lowest <= arguments[i].high - arguments[i].low;
      }
      try {
        if (occurs)
          write_element(&bytes[index * size_of(element)], element,
                        value_of(static_cast<int>(nodes.size()) - 1, values));
      } catch (const Error&) {
        continue;
      }
    }
    return bytes;
  }

  int64_t value_of(int index, std::vector<std::optional<int64_t>>& values) const {
    std::optional<int64_t>& known = values[index];
    if (known) return *known;
    const Node& node = nodes[index];
    const auto operand = [&](size_t i) {
      return i < node.operands.size() ? value_of(node.operands[i], values) : node.value;
    };
    if (node.op == Op::constant) return node.value;
    if (node.op == Op::if_negative) return known.emplace(operand(operand(0) < 0 ? 1 : 2));
    if (node.op != Op::load) return known.emplace(fixed::apply(node.op, operand(0), operand(1), operand(2)));
    const Bytes& buffer = constants[node.access.buffer];
    const int size = size_of(node.access.element);
    const int64_t at = node.access.offset + fixed::wrap(operand(0), 4) * size;
    return known.emplace(
        at < 0 || at + size > std::ssize(buffer) ? 0 : read_element(&buffer[at], node.access.element));
  }
};

class Tabulator {
 public:
  Tabulator(const fixed::Program& program, Formula& formula, int index_bits)
      : program_(program),
        index_bits_(index_bits),
        formula_(formula),
        nodes_(formula.map.nodes),
        ranges_(formula.ranges),
        is_visited_(nodes_.size()) {
    for (int node = 0; node < std::ssize(nodes_); ++node) arguments_.push_back(find_arguments(node));
  }

  // Adds the tables to the formula, and returns the loads that are to replace its nodes.
  std::map<int, Node> run() {
    visit(formula_.result);
    return replacements_;
  }

 private:
  // From the result down, so that each table takes in as much as it can.
  void visit(int node) {
    if (is_visited_[node]) return;
    is_visited_[node] = true;
    const std::set<int>& arguments = arguments_[node];
    const bool is_wide = arguments.size() == 2 || (arguments.size() == 1 && span(*arguments.begin()) >= 256);
    if (is_wide && !arguments.contains(node) && ranges_[node].bytes() <= 2) {
      if (const Extract extract = extract_of(node); extract.is_costly()) return replace(node, extract);
    }
    for (const int operand : nodes_[node].operands) visit(operand);
  }

  [[nodiscard]] uint64_t span(int node) const {
    return static_cast<uint64_t>(ranges_[node].high) - static_cast<uint64_t>(ranges_[node].low);
  }

  [[nodiscard]] bool is_pure(const Node& node) const {
    if (node.op != Op::load) return node.op != Op::sum_over && node.op != Op::maximum_over;
    return !node.operands.empty() &&
           program_.buffers[node.access.buffer].role == fixed::Buffer::Role::constant &&
           std::ranges::none_of(node.access.strides, std::identity());
  }

  // The earliest nodes that decide this one and fit an index together; failing that, the node itself.
  [[nodiscard]] std::set<int> find_arguments(int node) const {
    std::set<int> all;
    for (const int operand : nodes_[node].operands)
      all.insert(arguments_[operand].begin(), arguments_[operand].end());
    const uint64_t values = all.size() == 1 ? 1 << index_bits_ : 256;
    const bool fit = all.size() <= 2 && std::ranges::all_of(all, [&](int argument) {
                       return span(argument) < values &&
                              (span(argument) < short_table_entries || ranges_[argument].bytes() <= 3);
                     });
    return fit && is_pure(nodes_[node]) ? all : std::set{node};
  }

  [[nodiscard]] Extract extract_of(int result) const {
    const Range range = ranges_[result];
    Extract extract{.element = range.bytes() == 1 ? (range.is_signed() ? Element::int8 : Element::uint8)
                                                  : (range.is_signed() ? Element::int16 : Element::uint16)};
    std::map<int, int> copies;
    for (const int argument : arguments_[result]) {
      copies[argument] = static_cast<int>(extract.nodes.size());
      extract.arguments.push_back(ranges_[argument]);
      extract.nodes.emplace_back();
    }
    const std::function<int(int)> copy = [&](int index) {
      if (const auto known = copies.find(index); known != copies.end()) return known->second;
      Node node = nodes_[index];
      for (int& operand : node.operands) operand = copy(operand);
      if (node.op == Op::load) {
        extract.constants.push_back(program_.buffers[node.access.buffer].contents);
        node.access.buffer = static_cast<int>(extract.constants.size()) - 1;
      }
      extract.nodes.push_back(std::move(node));
      return copies[index] = static_cast<int>(extract.nodes.size()) - 1;
    };
    copy(result);
    return extract;
  }

  void replace(int node, const Extract& extract) {
    std::vector<ReuTable>& tables = formula_.reu_tables;
    const std::string label = extract.label();
    const int64_t number = std::ranges::find(tables, label, &ReuTable::label) - tables.begin();
    if (number == std::ssize(tables))
      tables.push_back({label, extract.entries() * size_of(extract.element),
                        [extract] { return extract.table(); }, bank_bytes, true});
    replacements_.emplace(node, Node{Op::load,
                                     {arguments_[node].begin(), arguments_[node].end()},
                                     number,
                                     {reu_table, extract.element,
                                      -static_cast<int>(extract.first()) * size_of(extract.element)}});
    for (const int argument : arguments_[node]) visit(argument);
  }

  const fixed::Program& program_;
  int index_bits_;
  Formula& formula_;
  const std::vector<Node>& nodes_;
  const std::vector<Range>& ranges_;
  std::vector<std::set<int>> arguments_;
  std::vector<bool> is_visited_;
  std::map<int, Node> replacements_;
};

}  // namespace

std::optional<Formula> tabulate(const fixed::Program& program, Formula formula, int index_bits,
                                int reu_bytes) {
  constexpr int least_results = 16;
  const std::vector<int>& loops = formula.map.loops;
  if (reu_bytes < bank_bytes ||
      std::accumulate(loops.begin(), loops.end(), int64_t{1}, std::multiplies<>()) < least_results)
    return std::nullopt;
  formula.ranges = node_ranges(program, formula.map);
  bool needs_the_bits = false;
  for (const auto& [index, node] : Tabulator(program, formula, index_bits).run()) {
    formula.map.nodes[index] = node;
    needs_the_bits |= index_bits == 16 || is_long_look_up(formula, node);
  }
  for (const ReuTable& table : formula.reu_tables) reu_bytes -= table.bytes;
  if (!needs_the_bits || reu_bytes < 0) return std::nullopt;
  return formula;
}

}  // namespace nnc64::kernels::map

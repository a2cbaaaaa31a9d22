#include "compiler/assembler/expression_reader.h"

#include <algorithm>

namespace nnc64::assembler {

NodeId ExpressionReader::read_detached(Scanner& line) {
  const int stretch = stretch_;
  start_stretch();
  const NodeId node = read(line);
  stretch_ = stretch;
  if (here_) listing_.symbols[*here_].leaves_stretch = true;
  return node;
}

int ExpressionReader::symbol(std::string_view name) {
  return name.starts_with('@') ? local(scope_, name.substr(1)) : listing_.symbol(name, place_);
}

void ExpressionReader::start_scope(std::string_view label) {
  scope_ = label;
  start_stretch();
}

NodeId ExpressionReader::binary(Scanner& line, int least_precedence) {
  NodeId left = operand(line);
  while (!line.at_end() && line.peek() != ',') {
    const auto* next = std::ranges::find_if(binary_operators, [&](const Operator& candidate) {
      return line.rest()[0] == candidate.text[0] && line.rest().starts_with(candidate.text);
    });
    if (next == std::end(binary_operators) || next->precedence < least_precedence) break;
    line.expect(next->text);
    left = combine(next->op, left, binary(line, next->precedence + 1));
  }
  return left;
}

NodeId ExpressionReader::operand(Scanner& line) {
  const bool hexadecimal = line.peek() == '$';
  if (const auto number = line.number()) return add({.hexadecimal = hexadecimal, .number = *number});
  if (line.take("(")) {
    const NodeId inner = read(line);
    line.expect(")");
    return inner;
  }
  if (line.take("+")) return operand(line);
  for (const Operator& unary : unary_operators) {
    if (line.take(unary.text)) return combine(unary.op, binary(line, unary.precedence), no_node);
  }
  return name(line);
}

NodeId ExpressionReader::name(Scanner& line) {
  const auto reference = [&](int index) {
    ++references_;
    return add({.op = Op::symbol, .number = index});
  };
  if (line.take("*")) {
    if (!here_) here_ = local(file_scope(), fmt::format("here{}", listing_.symbols.size()));
    return reference(*here_);
  }
  if (line.take(":")) {
    const bool forwards = line.peek() == '+';
    int count = 0;
    while (line.take(forwards ? "+" : "-")) ++count;
    return reference(unnamed_label(forwards ? unnamed_labels_ + count - 1 : unnamed_labels_ - count));
  }
  const std::string_view word = line.word();
  if (word.empty() || word[0] == '.') throw Error("expected a value, found `{}{}`", word, line.rest());
  const auto counter = std::find_if(counters.rbegin(), counters.rend(),
                                    [&](const auto& entry) { return entry.first == word; });
  return counter != counters.rend() ? add({.number = counter->second}) : reference(symbol(word));
}

// Numbers are folded at once. Being the newest nodes, they make room for their result.
NodeId ExpressionReader::combine(Op op, NodeId left, NodeId right) {
  Node result = listing_.nodes[left];
  const Node second = right == no_node ? Node{} : listing_.nodes[right];
  if (result.op != Op::number || second.op != Op::number)
    return add({.op = op, .left = left, .right = right});
  result.number = apply(op, {result.number}, {second.number}).offset;
  listing_.nodes.resize(left);
  return add(result);
}

NodeId ExpressionReader::add(Node node) {
  listing_.nodes.push_back(node);
  return static_cast<NodeId>(listing_.nodes.size()) - 1;
}

int ExpressionReader::local(std::string_view scope, std::string_view short_name) {
  const int index = listing_.symbol(fmt::format("{}__{}", scope, short_name), place_);
  Symbol& label = listing_.symbols[index];
  if (label.short_name.empty()) {
    label.short_name = fmt::format("@{}", short_name);
    label.stretch = stretch_;
  }
  label.leaves_stretch |= label.stretch != stretch_;
  return index;
}

int ExpressionReader::unnamed_label(int index) {
  return local(file_scope(), fmt::format("unnamed{}", index));
}

std::string ExpressionReader::file_scope() const { return fmt::format("file{}", place_.file); }

}  // namespace nnc64::assembler

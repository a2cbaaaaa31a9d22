#include "compiler/assembler/print.h"

namespace nnc64::assembler {
namespace {

std::string nested_text(const Listing& listing, NodeId id, int least_precedence) {
  const Node& node = listing.nodes[id];
  if (node.op == Op::symbol) return printed_name(listing.symbols[node.number]);
  if (node.op == Op::number) {
    if (node.number < 0) return fmt::format(fmt::runtime(least_precedence > 0 ? "({})" : "{}"), node.number);
    return node.hexadecimal ? fmt::format("${:02x}", node.number) : std::to_string(node.number);
  }
  const Operator& op = operator_of(node.op);
  const std::string_view gap = op.text.size() > 1 || op.precedence < 4 ? " " : "";
  // An operand of `<` or `>` that starts with one would read as a shift, hence the parentheses.
  const std::string text =
      node.right == no_node
          ? fmt::format("{}{}", op.text, nested_text(listing, node.left, unary_precedence + 1))
          : fmt::format("{}{}{}{}{}", nested_text(listing, node.left, op.precedence), gap, op.text, gap,
                        nested_text(listing, node.right, op.precedence + 1));
  return op.precedence < least_precedence ? "(" + text + ")" : text;
}

// Whether ca65 could take the expression for a byte: it judges by the operators and the symbols' sizes.
bool may_look_short(const Listing& listing, NodeId id) {
  const Node& node = listing.nodes[id];
  if (node.op == Op::add || node.op == Op::subtract) return may_look_short(listing, node.left);
  if (node.op == Op::number) return node.number < page_bytes;
  if (node.op != Op::symbol) return true;
  const Symbol& symbol = listing.symbols[node.number];
  return symbol.kind == Symbol::Kind::equate && may_look_short(listing, symbol.expression);
}

std::string direct_operand(const Listing& listing, const Statement& statement) {
  std::string text = expression_text(listing, statement.argument);
  if (text.starts_with('(')) text.insert(0, "+");
  if (statement.opcode->bytes == 2) return "z:" + text;
  const Value address = Evaluator(listing).node(statement.argument);
  const bool is_low = address.is_constant() && address.offset < page_bytes;
  return is_low || may_look_short(listing, statement.argument) ? "a:" + text : text;
}

}  // namespace

const std::string& printed_name(const Symbol& symbol) {
  return symbol.short_name.empty() || symbol.leaves_stretch ? symbol.name : symbol.short_name;
}

std::string expression_text(const Listing& listing, NodeId id) { return nested_text(listing, id, 0); }

std::string byte_text(const Listing& listing, NodeId id) {
  const Node& node = listing.nodes[id];
  const bool is_byte =
      node.op == Op::low || node.op == Op::high || (node.op == Op::number && node.number >= 0);
  return is_byte ? expression_text(listing, id) : "<" + nested_text(listing, id, unary_precedence + 1);
}

std::string instruction_text(const Listing& listing, const Statement& statement) {
  const std::string_view name = statement.opcode->mnemonic;
  const auto plain = [&] { return expression_text(listing, statement.argument); };
  switch (statement.opcode->mode) {
    case Mode::implied: return std::string(name);
    case Mode::immediate: return fmt::format("{} #{}", name, byte_text(listing, statement.argument));
    case Mode::relative: return fmt::format("{} {}", name, plain());
    case Mode::indirect: return fmt::format("{} ({})", name, plain());
    case Mode::indirect_x: return fmt::format("{} ({},x)", name, plain());
    case Mode::indirect_y: return fmt::format("{} ({}),y", name, plain());
    case Mode::zero_page_x:
    case Mode::absolute_x: return fmt::format("{} {},x", name, direct_operand(listing, statement));
    case Mode::zero_page_y:
    case Mode::absolute_y: return fmt::format("{} {},y", name, direct_operand(listing, statement));
    default: return fmt::format("{} {}", name, direct_operand(listing, statement));
  }
}

std::string block_name(const Listing& listing, Base base) {
  return listing.input.name + (base == Base::initialised ? "_initialised" : "_uninitialised");
}

std::string value_text(const Listing& listing, Value value, std::string_view prefix) {
  if (value.is_constant()) return std::to_string(value.offset);
  if (value.scale != page_bytes) throw Error("only constants and addresses can be exported");
  if (value.base >= Base::first_shared) {
    const SharedChunk& shared = listing.shared_chunk(value.base);
    return fmt::format("{}{:+}", shared.name, value.offset - listing.chunks[shared.chunk].offset);
  }
  return fmt::format("{}{}{:+}", prefix, block_name(listing, value.base), value.offset);
}

std::string with_comment(std::string_view code, std::string_view comment) {
  return comment.empty() ? std::string(code) : fmt::format("{:<39} {}", code, comment);
}

}  // namespace nnc64::assembler

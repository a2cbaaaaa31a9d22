#include "compiler/assembler/listing.h"

#include <algorithm>

namespace nnc64::assembler {

const Opcode& opposite_branch(const Opcode& branch) {
  constexpr int wanted_flag_value = 0x20;
  return *std::ranges::find(opcodes(), branch.code ^ wanted_flag_value, &Opcode::code);
}

int Listing::symbol(std::string_view name, Place place) {
  if (const auto found = symbol_by_name.find(name); found != symbol_by_name.end()) return found->second;
  const int index = static_cast<int>(symbols.size());
  symbols.push_back({.name = std::string(name), .place = place});
  symbol_by_name.emplace(symbols.back().name, index);
  return index;
}

std::optional<Value> Evaluator::try_node(NodeId id) {
  const Node& node = listing_.nodes[id];
  if (node.op == Op::number) return Value{node.number};
  if (node.op == Op::symbol) return try_symbol(listing_.symbols[node.number]);
  const auto left = try_node(node.left);
  if (!left) return {};
  const auto right = node.right == no_node ? Value{} : try_node(node.right);
  if (!right) return {};
  return apply(node.op, *left, *right);
}

std::optional<Value> Evaluator::try_symbol(const Symbol& symbol) {
  if (symbol.kind != Symbol::Kind::equate) return label(symbol);
  if (symbol.value) return symbol.value;
  if (symbol.being_evaluated) throw Error("{} is defined in terms of itself", symbol.name);
  symbol.being_evaluated = true;
  const auto value = try_node(symbol.expression);
  symbol.being_evaluated = false;
  if (chunk_ < 0) symbol.value = value;
  return value;
}

std::optional<Value> Evaluator::label(const Symbol& symbol) {
  obstacle_ = &symbol;
  if (symbol.kind == Symbol::Kind::undefined) return {};
  if (symbol.chunk == chunk_) return Value{symbol.offset, page_bytes, Base::initialised};
  if (listing_.blocks.empty()) return {};
  const Chunk& chunk = listing_.chunks[symbol.chunk];
  auto address = listing_.blocks[chunk.block].origin;
  if (address) address->offset += chunk.offset + symbol.offset;
  if (address && chunk.is_shared()) address->base = chunk.base;
  return address;
}

Value Evaluator::known(const std::optional<Value>& value) const {
  if (!value) throw Error("the value of {} is not known here", obstacle_->name);
  return *value;
}

}  // namespace nnc64::assembler

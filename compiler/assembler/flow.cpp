#include "compiler/assembler/flow.h"

#include <algorithm>
#include <cstdlib>

namespace nnc64::assembler {
namespace {

constexpr int chunk_address_bits = 32;
constexpr int jump_cycles = 3;
// So few instructions have no room for enough checks to make a branch over them long.
constexpr int never_long_bytes = 10;
// As data, these make the 6502 step over the next one or two bytes.
constexpr int bit_zero_page = 0x24;
constexpr int bit_absolute = 0x2c;

int64_t imaginary_address(int chunk, int offset) {
  return (int64_t{chunk + 1} << chunk_address_bits) + offset;
}

bool takes_no_room(const Statement& statement) { return statement.size == 0; }

int most_cycles(const Opcode& opcode) {
  // Code patches its own operands, so even a table that starts on a page may be read across one.
  return opcode.cycles + (opcode.pays_for_pages && opcode.mode != Mode::relative ? 1 : 0);
}

}  // namespace

Flow::Flow(const Listing& listing, Growth growth) : listing_(listing), growth_(growth), chunk_starts_{0} {
  for (const Chunk& chunk : listing.chunks) {
    Point point = chunk_starts_.back();
    for (const Statement& next : chunk.statements) {
      if (next.kind == Statement::Kind::label) labels_[next.argument] = point;
      if (next.opcode != nullptr && next.opcode->mode == Mode::absolute && writes_memory(*next.opcode)) {
        if (const auto address = evaluate(next.argument)) patched_.insert(*address);
      }
      ++point;
    }
    chunk_starts_.push_back(point + 1);
  }
}

Point Flow::entry(std::string_view label) const {
  const auto symbol = listing_.symbol_by_name.find(label);
  if (symbol == listing_.symbol_by_name.end() || !labels_.contains(symbol->second))
    throw Error("there is no label {}", label);
  return labels_.at(symbol->second);
}

int Flow::chunk_of(Point point) const {
  return static_cast<int>(std::ranges::upper_bound(chunk_starts_, point) - chunk_starts_.begin()) - 1;
}

const Statement& Flow::statement(Point point) const {
  static const Statement end;
  const int chunk = chunk_of(point);
  if (point + 1 == chunk_starts_[chunk + 1]) return end;
  return listing_.chunks[chunk].statements[point - chunk_starts_[chunk]];
}

std::string Flow::describe(Point point) const {
  const int chunk = chunk_of(point);
  Point label = point;
  while (label > chunk_starts_[chunk] && statement(label).kind != Statement::Kind::label) --label;
  const bool has_label = statement(label).kind == Statement::Kind::label;
  return fmt::format("{}:{} ({})", listing_.files[listing_.chunks[chunk].file].name, statement(point).line,
                     has_label ? listing_.symbols[statement(label).argument].name : "no label");
}

std::optional<int64_t> Flow::evaluate(NodeId node, const Givens& givens) const {
  const Node& root = listing_.nodes[node];
  if (root.op == Op::number) return root.number;
  if (root.op == Op::symbol) {
    if (const auto given = givens.find(static_cast<int>(root.number)); given != givens.end())
      return given->second;
    const Symbol& symbol = listing_.symbols[root.number];
    if (symbol.kind == Symbol::Kind::undefined) return {};
    if (symbol.kind == Symbol::Kind::label) return imaginary_address(symbol.chunk, symbol.offset);
    return evaluate(symbol.expression, givens);
  }
  const auto left = evaluate(root.left, givens);
  const auto right = root.right == no_node ? 0 : evaluate(root.right, givens);
  if (!left || !right) return {};
  return apply(root.op, {*left}, {*right}).offset;
}

int64_t Flow::address_of(Point point) const {
  return imaginary_address(chunk_of(point), statement(point).offset);
}

int64_t Flow::count(Point point, NodeId node, const Givens& givens) const {
  const auto value = evaluate(node, givens);
  if (!value || *value < 0 || *value > INT_MAX) throw Error("{}: that is not a count", describe(point));
  return *value;
}

bool Flow::is_patched(Point point, int first, int last) const {
  const int64_t address = address_of(point);
  for (int byte = first; byte <= last; ++byte) {
    if (patched_.contains(address + byte)) return true;
  }
  return false;
}

const Moves& Flow::moves(Point point) {
  const auto [found, is_new] = moves_.try_emplace(point);
  if (is_new) found->second = find_moves(point);
  return found->second;
}

Moves Flow::find_moves(Point point) const {
  const int chunk = chunk_of(point);
  if (point + 1 == chunk_starts_[chunk + 1]) return {.obstacle = "control runs off the end of the chunk"};
  const Statement& here = statement(point);
  if (takes_no_room(here)) return {.edges = {{point + 1, 0}}};
  if (here.kind == Statement::Kind::instruction) return moves_of_instruction(point);
  if (here.kind == Statement::Kind::literal && here.size == 1) {
    const int code = listing_.literals[here.argument];
    const int bytes = code == bit_absolute ? 3 : 2;
    const auto next = code_at(chunk, here.offset + bytes);
    if (next && (code == bit_absolute || code == bit_zero_page)) return {.edges = {{*next, bytes + 1}}};
  }
  return {.obstacle = "control runs into data"};
}

Moves Flow::moves_of_instruction(Point point) const {
  const Statement& here = statement(point);
  const Opcode& opcode = *here.opcode;
  Moves result;
  std::vector<Point> targets;
  const Point first = chunk_starts_[chunk_of(point)];
  for (Point before = point - 1; before >= first && takes_no_room(statement(before)); --before) {
    const Statement& directive = statement(before);
    if (directive.kind == Statement::Kind::cycles) result.stated_cycles = directive.argument;
    if (directive.kind == Statement::Kind::given) result.givens.push_back(directive.argument);
    if (directive.kind != Statement::Kind::goes) continue;
    const auto target = code_at(directive.argument);
    if (!target) return {.obstacle = ".goes names something that is not code"};
    targets.push_back(*target);
  }

  result.named_targets = targets;

  const bool is_stated = result.stated_cycles != no_node;
  if (!is_stated && is_patched(point, 0, 0)) return {.obstacle = "a patched opcode needs .cycles"};
  const bool is_branch = opcode.mode == Mode::relative;
  const bool is_call = opcode.mnemonic == "jsr";
  const bool is_jump = opcode.mnemonic == "jmp";
  if (targets.empty() && (is_branch || is_call || is_jump)) {
    const bool is_fixed = opcode.mode != Mode::indirect && !is_patched(point, 1, here.size - 1);
    if (const auto target = is_fixed ? code_at(here.argument) : std::nullopt) {
      targets.push_back(*target);
    } else if (!is_stated || is_branch) {
      return {.obstacle = fmt::format("this {} needs .goes or .cycles", opcode.mnemonic)};
    }
  }

  const int cycles = most_cycles(opcode);
  const bool leaves = is_jump || opcode.mnemonic == "rts" || opcode.mnemonic == "rti";
  if (is_call || (is_jump && !result.givens.empty())) {
    result.callees = targets;
    result.edges.push_back({is_call ? after_arguments(point) : to_caller, cycles});
  } else if (is_branch) {
    result.edges = branch_edges(point, targets);
  } else {
    if (!leaves || targets.empty()) result.edges.push_back({leaves ? to_caller : point + 1, cycles});
    for (const Point target : targets) result.edges.push_back({target, cycles});
  }
  return result;
}

std::vector<Edge> Flow::branch_edges(Point branch, const std::vector<Point>& targets) const {
  const Statement& here = statement(branch);
  const bool is_long = here.size == long_branch_bytes || std::ranges::any_of(targets, [&](Point target) {
                         return growth_ == Growth::expected &&
                                std::abs(address_of(target) - address_of(branch)) > never_long_bytes;
                       });
  const int untaken = here.opcode->cycles;
  std::vector<Edge> edges{{branch + 1, untaken + (is_long ? 1 + crossing_cycles(branch, branch + 1) : 0)}};
  for (const Point target : targets)
    edges.push_back({target, untaken + (is_long ? jump_cycles : 1 + crossing_cycles(branch, target))});
  return edges;
}

std::optional<Point> Flow::code_at(NodeId address) const {
  const auto value = evaluate(address);
  const int64_t chunk = (value.value_or(0) >> chunk_address_bits) - 1;
  if (!value || chunk < 0 || chunk >= std::ssize(listing_.chunks)) return {};
  const auto first = code_at(static_cast<int>(chunk), *value - imaginary_address(static_cast<int>(chunk), 0));
  // Of several labels at one address, each may head a loop of its own.
  const Node& node = listing_.nodes[address];
  const auto label = node.op == Op::symbol ? labels_.find(static_cast<int>(node.number)) : labels_.end();
  return first && label != labels_.end() ? label->second : first;
}

std::optional<Point> Flow::code_at(int chunk, int64_t offset) const {
  const std::vector<Statement>& statements = listing_.chunks[chunk].statements;
  const auto first = std::ranges::lower_bound(statements, offset, {}, &Statement::offset);
  const auto next = std::find_if_not(first, statements.end(), takes_no_room);
  if (next == statements.end() || next->offset != offset || next->kind == Statement::Kind::reserve) return {};
  return point_at(chunk, static_cast<int>(first - statements.begin()));
}

// Data after a JSR is for the callee, which returns past it.
Point Flow::after_arguments(Point call) const {
  Point after = call + 1;
  const Point end = end_of_chunk(call);
  for (Point point = after; point < end && statement(point).opcode == nullptr; ++point) {
    if (!takes_no_room(statement(point))) after = point + 1;
  }
  const bool is_skip = after == call + 2 && find_moves(call + 1).obstacle.empty();
  return is_skip ? call + 1 : after;
}

// The layout is left out of this, so that the same kernels have the same bound in every program.
int Flow::crossing_cycles(Point branch, Point target) const {
  const Chunk& chunk = listing_.chunks[chunk_of(branch)];
  if (chunk.in_page) return 0;
  if (!chunk.aligned || growth_ == Growth::expected) return 1;
  return (statement(branch).offset + 2) / page_bytes != statement(target).offset / page_bytes;
}

}  // namespace nnc64::assembler

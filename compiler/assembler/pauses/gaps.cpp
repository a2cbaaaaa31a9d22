#include "compiler/assembler/pauses/gaps.h"

#include <algorithm>

namespace nnc64::assembler {
namespace {

class GapFinder {
 public:
  explicit GapFinder(Flow& flow) : flow_(flow), listing_(flow.listing()), open_(flow.point_count(), true) {}

  std::vector<bool> find() {
    for (const Symbol& symbol : listing_.symbols) {
      if (symbol.kind == Symbol::Kind::equate) close_for_use(symbol.expression, 0);
    }
    for (Point point = 0; point < flow_.point_count(); ++point) look_at(point);
    return std::move(open_);
  }

 private:
  using Kind = Statement::Kind;

  // Closes the gaps after `first`, up to the one before the next statement that `is_last`.
  template <typename Test>
  void close_until(Point first, Test is_last) {
    const Point end = flow_.end_of_chunk(first);
    for (Point point = first + 1; point <= end; ++point) {
      open_[point] = false;
      if (is_last(flow_.statement(point))) return;
    }
  }

  void close_until_instruction(Point first, std::string_view mnemonic) {
    close_until(first,
                [&](const Statement& it) { return it.opcode != nullptr && it.opcode->mnemonic == mnemonic; });
  }

  // Keeps the label together with the bytes from `low` to `high` bytes after it.
  void close_around(Point label, int64_t low, int64_t high) {
    const int offset = flow_.statement(label).offset;
    if (high >= 0)
      close_until(label, [&](const Statement& it) { return it.offset + it.size > offset + high; });
    for (Point point = label; flow_.statement(point).offset > std::max<int64_t>(offset + low, 0); --point)
      open_[point] = false;
  }

  // The label of code that a sum such as `label+2-1` counts from.
  [[nodiscard]] std::optional<Point> base_of(NodeId id) const {
    const Node& node = listing_.nodes[id];
    if (node.op == Op::add || node.op == Op::subtract) {
      const auto left = base_of(node.left);
      return left || node.op == Op::subtract ? left : base_of(node.right);
    }
    if (node.op != Op::symbol) return {};
    const Symbol& symbol = listing_.symbols[node.number];
    if (symbol.kind == Symbol::Kind::equate) return base_of(symbol.expression);
    if (symbol.kind != Symbol::Kind::label || listing_.chunks[symbol.chunk].segment != Segment::code)
      return {};
    return flow_.entry(symbol.name);
  }

  [[nodiscard]] bool is_data(Point label) const {
    const Point end = flow_.end_of_chunk(label);
    while (label < end && flow_.statement(label).size == 0) ++label;
    return flow_.statement(label).opcode == nullptr;
  }

  // `reach` is how far an index may go past the address.
  void close_for_use(NodeId id, int reach) {
    const Node& node = listing_.nodes[id];
    if (const auto label = base_of(id)) {
      const auto address = flow_.evaluate(id);
      const auto other = node.op == Op::subtract ? base_of(node.right) : std::nullopt;
      if (other) {
        std::fill(open_.begin() + std::min(*label, *other) + 1, open_.begin() + std::max(*label, *other) + 1,
                  false);
      } else if (address) {
        const int64_t distance = *address - flow_.address_of(*label);
        if (std::abs(distance) < most_distance)
          close_around(*label, distance, distance + (is_data(*label) ? 0 : reach));
      }
    }
    for (const NodeId part : {node.left, node.right}) {
      if (part != no_node) close_for_use(part, 0);
    }
  }

  void look_at(Point point) {
    const Statement& here = flow_.statement(point);
    if (here.kind == Kind::cycles || here.kind == Kind::given || here.kind == Kind::goes ||
        here.kind == Kind::scratch)
      close_until(point, [](const Statement& it) { return it.size > 0; });
    if (here.kind == Kind::byte || here.kind == Kind::word) close_for_use(here.argument, 0);
    if (here.size > 0 && here.opcode == nullptr) open_[point] = false;
    if (here.kind == Kind::literal && flow_.moves(point).edges.size() == 1)
      std::fill(open_.begin() + point, open_.begin() + flow_.moves(point).edges.front().to + 1, false);
    if (here.opcode != nullptr) look_at_instruction(point, here);
  }

  void look_at_instruction(Point point, const Statement& here) {
    const auto [mnemonic, mode] = std::pair(here.opcode->mnemonic, here.opcode->mode);
    if (mnemonic == "php") close_until_instruction(point, "plp");
    if (mnemonic == "tsx") close_until_instruction(point, "rts");
    const bool jumps = mode == Mode::relative || (mode == Mode::absolute && mnemonic.starts_with('j'));
    if (here.argument != no_node && !(jumps && listing_.nodes[here.argument].op == Op::symbol))
      close_for_use(here.argument, mode == Mode::absolute_x || mode == Mode::absolute_y ? page_bytes - 1 : 0);
    if (!jumps && mode != Mode::indirect && mnemonic != "rts") return;
    const Moves& moves = flow_.moves(point);
    if (moves.stated_cycles != no_node) return;
    for (const Point target : moves.named_targets) {
      close_until(target, [&](const Statement& it) {
        return it.kind == Kind::label && it.offset > flow_.statement(target).offset &&
               !listing_.symbols[it.argument].short_name.starts_with("@unnamed") &&
               !listing_.symbols[it.argument].short_name.starts_with("@here");
      });
    }
  }

  static constexpr int most_distance = 0x10000;

  Flow& flow_;
  const Listing& listing_;
  std::vector<bool> open_;
};

}  // namespace

std::vector<bool> open_gaps(Flow& flow) { return GapFinder(flow).find(); }

}  // namespace nnc64::assembler

#include "compiler/assembler/pauses/liveness.h"

#include <algorithm>
#include <optional>
#include <utility>

namespace nnc64::assembler {
namespace {

bool is_among(const Opcode& opcode, std::string_view mnemonics) {
  return mnemonics.find(opcode.mnemonic) != std::string_view::npos;
}

int registers_read(const Opcode& opcode) {
  const bool shifts_a = opcode.mode == Mode::implied && is_among(opcode, "asl lsr rol ror");
  return (shifts_a || is_among(opcode, "adc and bit cmp eor ora pha sbc sta tax tay") ? accumulator : 0) |
         (is_among(opcode, "beq bmi bne bpl php") ? sign_and_zero : 0) |
         (is_among(opcode, "adc bcc bcs php rol ror sbc") ? carry : 0) |
         (is_among(opcode, "bvc bvs php") ? overflow : 0);
}

int registers_written(const Opcode& opcode) {
  const bool sets_flags =
      is_among(opcode,
               "adc and asl bit cmp cpx cpy dec dex dey eor inc inx iny lda ldx ldy lsr ora "
               "pla plp rol ror sbc tax tay tsx txa tya");
  return (is_among(opcode, "lda pla txa tya") ? accumulator : 0) | (sets_flags ? sign_and_zero : 0) |
         (is_among(opcode, "asl clc cmp cpx cpy lsr plp sec") ? carry : 0) |
         (is_among(opcode, "adc bit clv plp sbc") ? overflow : 0);
}

// Where control goes on once the instruction and what it calls are done, if that is known.
std::optional<std::vector<Point>> points_after(Flow& flow, Point point, const Returns& returns) {
  std::vector<Point> points;
  for (const Edge& edge : flow.moves(point).edges) {
    if (edge.to != to_caller) {
      points.push_back(edge.to);
      continue;
    }
    if (!returns.contains(point)) return {};
    for (const Point call : returns.at(point)) {
      const std::vector<Edge>& edges = flow.moves(call).edges;
      if (edges.size() != 1 || edges.front().to == to_caller) return {};
      points.push_back(edges.front().to);
    }
  }
  return points;
}

// What some code does to the zero page: the bytes that are live before it are `read | (kept & those after
// it)`.
struct Use {
  ZeroPageBytes read;
  ZeroPageBytes kept;

  [[nodiscard]] ZeroPageBytes before(const ZeroPageBytes& after) const { return read | (kept & after); }
  [[nodiscard]] Use then(const Use& next) const { return {before(next.read), kept & next.kept}; }
  void operator|=(const Use& other) {
    read |= other.read;
    kept |= other.kept;
  }
  bool operator==(const Use&) const = default;
};

const ZeroPageBytes all_bytes = ZeroPageBytes().set();

class ZeroPageFlow {
 public:
  ZeroPageFlow(Flow& flow, Timer& timer) : flow_(flow), timer_(timer) {}

  // To the points that `live` has, if `after` is live when the routine returns.
  void add_live(Point entry, const ZeroPageBytes& after, std::map<Point, ZeroPageBytes>& live) {
    const Routine& routine = timer_.routine(entry);
    std::map<Point, ZeroPageBytes> callees;
    const std::vector<Use>& uses = uses_in(entry);
    for (const Routine::Member& member : routine.members) {
      if (live.contains(member.point)) live[member.point] |= uses[routine.rank(member.point)].before(after);
      for (const Point callee : flow_.moves(member.point).callees)
        callees[callee] |= use_after(routine, uses, member.point).before(after);
    }
    for (const auto& [callee, later] : callees) add_live(callee, later, live);
  }

  // By the routines seen so far.
  [[nodiscard]] const ZeroPageBytes& written() const { return written_; }

 private:
  // From each point to the return, by rank.
  const std::vector<Use>& uses_in(Point entry) {
    if (const auto found = uses_.find(entry); found != uses_.end()) return found->second;
    const Routine& routine = timer_.routine(entry);
    std::vector<Use> own;
    own.reserve(routine.members.size());
    for (const Routine::Member& member : routine.members) own.push_back(use_of(member.point));
    std::vector<Use> uses(own.size());
    for (bool has_grown = true; std::exchange(has_grown, false);) {
      for (size_t rank = own.size(); rank-- > 0;) {
        const Use use = own[rank].then(use_after(routine, uses, routine.members[rank].point));
        has_grown |= std::exchange(uses[rank], use) != use;
      }
    }
    return uses_[entry] = std::move(uses);
  }

  Use use_after(const Routine& routine, const std::vector<Use>& uses, Point point) {
    Use result;
    for (const Edge& edge : flow_.moves(point).edges)
      result |= edge.to == to_caller ? Use{{}, all_bytes} : uses[routine.rank(edge.to)];
    return result;
  }

  Use use_of(Point point) {
    const Moves& moves = flow_.moves(point);
    const Opcode* opcode = flow_.statement(point).opcode;
    if (!moves.callees.empty()) {
      Use result;
      for (const Point callee : moves.callees) result |= uses_in(callee)[timer_.routine(callee).rank(callee)];
      return result;
    }
    const bool runs_written_code = moves.stated_cycles != no_node && opcode->mnemonic.starts_with('j');
    if (!moves.obstacle.empty() || runs_written_code) {
      written_.set();
      return {all_bytes, all_bytes};
    }
    if (const Statement& here = flow_.statement(point); here.kind == Statement::Kind::scratch)
      return {{}, all_bytes << flow_.count(point, here.argument)};
    if (opcode == nullptr) return {{}, all_bytes};
    const bool is_patched = flow_.is_patched(point, 0, 0);
    const ZeroPageBytes bytes = bytes_named(point);
    const bool is_pointer = opcode->mode == Mode::indirect_x || opcode->mode == Mode::indirect_y;
    if (is_patched || (writes_memory(*opcode) && !is_pointer)) written_ |= bytes;
    if (is_patched || is_pointer || !opcode->mnemonic.starts_with("st")) return {bytes, all_bytes};
    return {{}, opcode->mode == Mode::zero_page && bytes.count() == 1 ? ~bytes : all_bytes};
  }

  // Those that the instruction's operand may stand for.
  [[nodiscard]] ZeroPageBytes bytes_named(Point point) const {
    const Statement& here = flow_.statement(point);
    const Mode mode = here.opcode->mode;
    if (mode == Mode::implied || mode == Mode::immediate || mode == Mode::relative) return {};
    const int64_t address = flow_.evaluate(here.argument).value_or(page_bytes);
    // 0 or 1 stands for an address that is patched in.
    if (here.size == 3 && (address == 0 || address == 1 || address >= page_bytes)) return {};
    const bool is_indexed = mode != Mode::zero_page && mode != Mode::absolute && mode != Mode::indirect &&
                            mode != Mode::indirect_y;
    if (is_indexed || address < 0 || address >= page_bytes || flow_.is_patched(point, 1, 1)) return all_bytes;
    const bool is_pointer = mode == Mode::indirect || mode == Mode::indirect_y;
    return ZeroPageBytes(is_pointer ? 3 : 1) << address;
  }

  Flow& flow_;
  Timer& timer_;
  std::map<Point, std::vector<Use>> uses_;
  ZeroPageBytes written_;
};

}  // namespace

bool is_in_runtime(const Flow& flow, Point point) {
  const Listing& listing = flow.listing();
  return listing.files[listing.chunks[flow.chunk_of(point)].file].is_runtime;
}

Returns returns_below(Flow& flow, Timer& timer, Point root) {
  std::map<Point, std::set<Point>> calls_of;
  for (std::vector<Point> waiting{root}; !waiting.empty();) {
    const Point entry = waiting.back();
    waiting.pop_back();
    for (const Routine::Member& member : timer.routine(entry).members) {
      for (const Point callee : flow.moves(member.point).callees) {
        const auto [calls, is_new] = calls_of.try_emplace(callee);
        if (is_new) waiting.push_back(callee);
        if (entry != root) calls->second.insert(member.point);
      }
    }
  }
  Returns returns;
  for (const auto& [entry, calls] : calls_of) {
    for (const Routine::Member& member : timer.routine(entry).members) {
      const std::vector<Edge>& edges = flow.moves(member.point).edges;
      if (std::ranges::count(edges, to_caller, &Edge::to) > 0 && !is_in_runtime(flow, member.point))
        returns[member.point].insert(calls.begin(), calls.end());
    }
  }
  return returns;
}

bool may_be_read(Flow& flow, Point point, int registers, const Returns& returns) {
  constexpr size_t most_steps = 400;
  std::vector<std::pair<Point, int>> paths{{point, registers}};
  std::set<std::pair<Point, int>> seen;
  while (!paths.empty()) {
    auto [here, unwritten] = paths.back();
    paths.pop_back();
    if (!seen.emplace(here, unwritten).second) continue;
    if (seen.size() > most_steps) return true;
    const Moves& moves = flow.moves(here);
    const Statement& statement = flow.statement(here);
    if (!moves.obstacle.empty() || moves.stated_cycles != no_node) return true;
    if (statement.size > 0) {
      if (statement.opcode == nullptr || (registers_read(*statement.opcode) & unwritten) != 0) return true;
      unwritten &= ~registers_written(*statement.opcode);
    }
    if (unwritten == 0) continue;
    const auto next = moves.callees.empty() ? points_after(flow, here, returns) : moves.callees;
    if (!next) return true;
    for (const Point to : *next) paths.emplace_back(to, unwritten);
  }
  return false;
}

std::map<Point, ZeroPageBytes> live_zero_page(Flow& flow, Timer& timer, Point entry,
                                              const std::set<Point>& points, const ZeroPageBytes& own) {
  ZeroPageFlow bytes(flow, timer);
  std::map<Point, ZeroPageBytes> live;
  for (const Point point : points) live[point] = {};
  bytes.add_live(entry, {}, live);
  for (auto& at_point : live) at_point.second &= bytes.written() & own;
  return live;
}

}  // namespace nnc64::assembler

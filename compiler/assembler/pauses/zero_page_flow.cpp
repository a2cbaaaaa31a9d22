#include "compiler/assembler/pauses/zero_page_flow.h"

#include <utility>

namespace nnc64::assembler {
namespace {

const ZeroPageBytes all_bytes = ZeroPageBytes().set();

}  // namespace

std::map<Point, ZeroPageBytes> ZeroPageFlow::in_step(Flow& flow, Timer& timer, Point entry,
                                                     const std::set<Point>& points) {
  ZeroPageFlow bytes(flow, timer);
  std::map<Point, ZeroPageBytes> live;
  for (const Point point : points) live[point] = {};
  bytes.add_live(entry, {}, live);
  for (auto& at_point : live) at_point.second &= bytes.written_;
  return live;
}

void ZeroPageFlow::add_live(Point entry, const ZeroPageBytes& after, std::map<Point, ZeroPageBytes>& live) {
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

const std::vector<ZeroPageFlow::Use>& ZeroPageFlow::uses_in(Point entry) {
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

ZeroPageFlow::Use ZeroPageFlow::use_after(const Routine& routine, const std::vector<Use>& uses, Point point) {
  Use result;
  for (const Edge& edge : flow_.moves(point).edges)
    result |= edge.to == to_caller ? Use{{}, all_bytes} : uses[routine.rank(edge.to)];
  return result;
}

ZeroPageFlow::Use ZeroPageFlow::use_of(Point point) {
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

ZeroPageBytes ZeroPageFlow::bytes_named(Point point) const {
  const Statement& here = flow_.statement(point);
  const Mode mode = here.opcode->mode;
  if (mode == Mode::implied || mode == Mode::immediate || mode == Mode::relative) return {};
  const int64_t address = flow_.evaluate(here.argument).value_or(page_bytes);
  // An address that is patched in is a pointer. 0 or 1 stands for one, however it is patched.
  if (here.size == 3 &&
      (address == 0 || address == 1 || address >= page_bytes || flow_.is_patched(point, 2, 2)))
    return {};
  const bool is_indexed =
      mode != Mode::zero_page && mode != Mode::absolute && mode != Mode::indirect && mode != Mode::indirect_y;
  if (is_indexed || address < 0 || address >= page_bytes || flow_.is_patched(point, 1, 1)) return all_bytes;
  const bool is_pointer = mode == Mode::indirect || mode == Mode::indirect_y;
  return ZeroPageBytes(is_pointer ? 3 : 1) << address;
}

}  // namespace nnc64::assembler

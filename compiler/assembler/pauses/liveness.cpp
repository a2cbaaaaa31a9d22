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
    if (!moves.obstacle.empty()) return true;
    if (moves.stated_cycles != no_node && moves.callees.empty()) {
      // What a jump sets off here is code that the 6502 has written, which reads no V from before it.
      if (unwritten != overflow || !statement.opcode->mnemonic.starts_with('j')) return true;
    }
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

}  // namespace nnc64::assembler

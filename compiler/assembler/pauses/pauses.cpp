#include "compiler/assembler/pauses/pauses.h"

#include <algorithm>

#include "compiler/assembler/pauses/checks.h"
#include "compiler/assembler/pauses/costs.h"
#include "compiler/assembler/pauses/keeper.h"
#include "compiler/assembler/pauses/splicer.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

constexpr int units_in_a_slice = 255;
constexpr int runtime_zero_page_bytes = 32;
// What a pause in a step costs is known only once its checks are placed.
constexpr int usual_step_cycles = 400;
constexpr int return_address_bytes = 2;

class PauseWriter {
 public:
  PauseWriter(Listing& listing, const Slicing& slicing)
      : listing_(listing),
        slicing_(slicing),
        flow_(listing, Flow::Growth::expected),
        timer_(flow_, Timer::Parameters::own),
        root_(flow_.entry("slice_root")),
        budget_(std::max(slicing.cycles - idle_pause_cycles, 1)),
        unit_((budget_ + units_in_a_slice - 1) / units_in_a_slice),
        placer_(flow_, timer_, root_, std::max(budget_ - usual_step_cycles, budget_ / 3)),
        splicer_(flow_) {}

  void run() {
    std::vector<Point> calls;
    for (const Routine::Member& member : timer_.routine(root_).members) {
      if (!flow_.moves(member.point).callees.empty()) calls.push_back(member.point);
    }
    placer_.place_below(calls);
    std::erase_if(calls, [&](Point call) { return placer_.checks_from(callee_of(call)).empty(); });
    make_keepers(calls);
    std::map<Point, int64_t> extra_cycles;
    for (const Point call : calls) extra_cycles[call] = keepers_.at(callee_of(call)).entering_cycles();
    placer_.place_in_root(extra_cycles);

    for (const auto& entry : placer_.checks()) require_room(entry.first, 0);
    for (const auto& [entry, keeper] : keepers_) write_keeper(entry, keeper);
    for (const Point call : calls)
      splicer_.insert_before(flow_.moves(call).edges.front().to, "jsr slice_leave_step");
    for (const auto& [point, check] : placer_.checks()) write_check(point, check);
    for (const Point call : calls) write_entering(call);
    write_end();
    splicer_.apply(listing_);
    size_chunks(listing_);
  }

 private:
  Point callee_of(Point call) { return flow_.moves(call).callees.front(); }
  [[nodiscard]] int64_t units(int64_t cycles) const { return (cycles + unit_ - 1) / unit_; }
  // With which a slice starts, if a step takes these cycles from it.
  [[nodiscard]] int first_units(int step_cycles) const {
    return units_in_a_slice - std::max(budget_ - step_cycles, 0) / unit_;
  }

  void require_room(Point check, int step_cycles) const {
    const int64_t cycles = placer_.checks().at(check).cycles();
    // A check adds the carry too, which saves it a CLC.
    if (first_units(step_cycles) + units(cycles) + 1 <= units_in_a_slice) return;
    throw CannotPause("{}: {} cycles follow without a pause", flow_.describe(check), cycles);
  }

  void make_keepers(const std::vector<Point>& calls) {
    std::map<Point, std::map<Point, InUse>> steps;
    for (const Point call : calls) {
      if (!steps.contains(callee_of(call))) steps[callee_of(call)] = in_use_at_checks(callee_of(call));
    }
    for (const auto& step : steps) {
      for (const auto& [check, in_use] : step.second) tiers_[check] = std::max(tiers_[check], in_use.tier());
    }
    for (const auto& [entry, checks] : steps) {
      for (const auto& [check, in_use] : checks) {
        keepers_[entry].serve(in_use, tiers_.at(check), is_in_runtime(flow_, check));
        if (placer_.checks().at(check).turns > 1)
          keepers_[entry].add_countdown(fmt::format("slice_turns{}", check));
      }
    }
  }

  std::map<Point, InUse> in_use_at_checks(Point entry) {
    const std::map<Point, int>& depths = stack_depths(entry);
    std::map<Point, InUse> result;
    for (const auto& [point, bytes] :
         ZeroPageFlow::in_step(flow_, timer_, entry, placer_.checks_from(entry))) {
      const Check& check = placer_.checks().at(point);
      const int own_bytes = return_address_bytes * (check.is_subroutine ? 2 : 1) + check.pushed_bytes;
      result[point] = {depths.at(point) + own_bytes, bytes & zero_page_of(entry)};
    }
    return result;
  }

  [[nodiscard]] ZeroPageBytes zero_page_of(Point entry) const {
    const auto own = slicing_.zero_page_bytes.find(listing_.symbols[flow_.statement(entry).argument].name);
    const int bytes = own == slicing_.zero_page_bytes.end() ? runtime_zero_page_bytes : own->second;
    const auto first = flow_.evaluate(listing_.named("zero_page").expression);
    return ZeroPageBytes().set() >> (page_bytes - bytes) << first.value_or(0);
  }

  // The most that lies on the stack when each check starts, from the routine's own return address on.
  const std::map<Point, int>& stack_depths(Point entry) {
    const auto [found, is_new] = stack_depths_.try_emplace(entry);
    std::map<Point, int>& depths = found->second;
    if (!is_new) return depths;
    const auto note = [&](Point check, int bytes) { depths[check] = std::max(depths[check], bytes); };
    const Routine& routine = timer_.routine(entry);
    std::map<Point, int> pushed{{entry, return_address_bytes}};
    for (std::vector<Point> waiting{entry}; !waiting.empty();) {
      const Point point = waiting.back();
      waiting.pop_back();
      int bytes = pushed[point];
      if (bytes >= page_bytes) throw CannotPause("{}: the stack grows in a loop", flow_.describe(point));
      if (placer_.checks().contains(point)) note(point, bytes);
      for (const Point callee : flow_.moves(point).callees) {
        if (placer_.checks_from(callee).empty()) continue;
        for (const auto& [check, more] : stack_depths(callee)) note(check, bytes + more);
      }
      if (const Opcode* opcode = flow_.statement(point).opcode)
        bytes += opcode->mnemonic.starts_with("ph") - opcode->mnemonic.starts_with("pl");
      for (const Edge& edge : flow_.moves(point).edges) {
        if (routine.rank(edge.to) == to_caller || (pushed.contains(edge.to) && pushed[edge.to] >= bytes))
          continue;
        pushed[edge.to] = bytes;
        waiting.push_back(edge.to);
      }
    }
    return depths;
  }

  // In any model: other steps may raise the tier of a check that they share.
  [[nodiscard]] int highest_tier(Point check) const {
    return is_in_runtime(flow_, check) ? Keeper::top_tier : tiers_.at(check);
  }

  // The highest among the checks that may come next.
  int tier_after(Point check) {
    int tier = 0;
    std::set<Point> seen{check};
    for (std::vector<Point> waiting{check}; !waiting.empty();) {
      const Moves& moves = flow_.moves(waiting.back());
      waiting.pop_back();
      if (!moves.callees.empty()) return Keeper::top_tier;
      for (const Edge& edge : moves.edges) {
        if (edge.to == to_caller) return Keeper::top_tier;
        const bool has_check = placer_.checks().contains(edge.to);
        if (has_check) tier = std::max(tier, highest_tier(edge.to));
        const bool goes_on = !has_check || flow_.statement(edge.to).kind == Statement::Kind::label;
        if (goes_on && seen.insert(edge.to).second) waiting.push_back(edge.to);
      }
    }
    return tier;
  }

  void write_keeper(Point entry, const Keeper& keeper) {
    for (const Point check : placer_.checks_from(entry))
      require_room(check, keeper.resuming_cycles(highest_tier(check), tier_after(check)));
    std::array<int, Keeper::tiers> spent{};
    for (int tier = 0; tier < Keeper::tiers; ++tier) spent[tier] = first_units(keeper.resuming_cycles(tier));
    splicer_.add_chunk_near(entry, keeper.code(fmt::format("slice_keeper{}", entry), spent));
  }

  void write_check(Point point, const Check& check) {
    const bool keeps_flags = check.pushed_bytes == 2;
    Text text;
    if (keeps_flags) text("php");
    if (check.pushed_bytes > 0) text("pha");
    text("lda #{}\nadc slice_spent\nbcc :+", units(check.cycles()));
    text("jsr slice_pause{}\n: sta slice_spent", 2 * tiers_[point] + (keeps_flags ? 1 : 0));
    if (check.turns > 1) text("lda #{}\nsta slice_turns{}", check.turns, point);
    if (check.pushed_bytes > 0) text("pla");
    if (keeps_flags) text("plp");
    std::string lines = text.str();
    if (check.is_subroutine) {
      splicer_.add_chunk_near(point, fmt::format("slice_check{}:\n{}rts", point, lines));
      lines = fmt::format("jsr slice_check{}\n", point);
    }
    if (check.turns > 1) {
      splicer_.add_chunk_near(point, fmt::format("slice_turns{}: .byte 1", point));
      lines = fmt::format("dec slice_turns{}\nbne :{}\n{}:", point, check.is_subroutine ? "+" : "++", lines);
    }
    splicer_.insert_before(point, lines);
  }

  void write_entering(Point call) {
    const Point entry = callee_of(call);
    while (flow_.statement(call - 1).kind == Statement::Kind::given ||
           flow_.statement(call - 1).kind == Statement::Kind::cycles) {
      --call;
    }
    splicer_.insert_before(call, keepers_.at(entry).entering_code(fmt::format("slice_keeper{}", entry)));
  }

  // A pause may have left spare bytes below the root's return address.
  void write_end() {
    for (const Routine::Member& member : timer_.routine(root_).members) {
      if (std::ranges::count(flow_.moves(member.point).edges, to_caller, &Edge::to) > 0)
        splicer_.insert_before(member.point, "jmp slice_end");
    }
    splicer_.add_chunk_near(root_, fmt::format("slice_idle_units = {}", first_units(0)));
  }

  Listing& listing_;
  const Slicing& slicing_;
  Flow flow_;
  Timer timer_;
  Point root_;
  int budget_;  // in cycles
  int unit_;
  CheckPlacer placer_;
  Splicer splicer_;
  std::map<Point, Keeper> keepers_;  // by the step's entry
  std::map<Point, int> tiers_;       // of the checks
  std::map<Point, std::map<Point, int>> stack_depths_;
};

}  // namespace

void add_pauses(Listing& listing, const Slicing& slicing) {
  try {
    PauseWriter(listing, slicing).run();
  } catch (const Error& error) {
    throw CannotPause("{}", error.what());
  }
}

}  // namespace nnc64::assembler

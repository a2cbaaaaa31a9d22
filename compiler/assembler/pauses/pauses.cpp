#include "compiler/assembler/pauses/pauses.h"

#include <algorithm>

#include "compiler/assembler/pauses/checks.h"
#include "compiler/assembler/pauses/costs.h"
#include "compiler/assembler/pauses/liveness.h"
#include "compiler/assembler/pauses/splicer.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

constexpr int units_in_a_slice = 255;
constexpr int runtime_zero_page_bytes = 32;
// What a pause in a step costs is known only once its checks are placed.
constexpr int usual_step_cycles = 600;
constexpr int return_address_bytes = 2;
// What a check pushes: its return address, A and the flags.
constexpr int check_stack_bytes = 4;

// A check is deep if more zero page than this is in use at it, or if it is in the runtime library, which
// steps share. A pause at any other check, a shallow one, keeps only what those need.
constexpr size_t most_shallow_bytes = 6;

// What a pause in one of the root's callees has to do.
struct PausingStep {
  std::set<Point> checks;
  std::vector<int> zero_page;       // in use at its shallow checks
  std::vector<int> deep_zero_page;  // only at its deep ones
  std::vector<Point> countdowns;
  int stack_bytes = 0;
  int shallow_stack_bytes = 0;  // at its shallow checks

  [[nodiscard]] int zero_page_bytes() const {
    return static_cast<int>(zero_page.size() + deep_zero_page.size());
  }
  [[nodiscard]] int cycles() const {
    return step_frame_cycles + stack_bytes * stack_byte_cycles + zero_page_bytes() * zero_page_byte_cycles +
           static_cast<int>(countdowns.size()) * countdown_reset_cycles;
  }
  // A slice that starts at a shallow check has less to restore, but may still end anywhere.
  [[nodiscard]] int cycles_from_shallow_check() const {
    return cycles() - static_cast<int>(deep_zero_page.size()) * zero_page_byte_cycles / 2 -
           (stack_bytes - shallow_stack_bytes) * stack_byte_restoring_cycles;
  }
};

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
        placer_(flow_, timer_, std::max(budget_ - usual_step_cycles, budget_ / 3)),
        splicer_(flow_) {}

  int run() {
    std::vector<Point> calls;
    for (const Routine::Member& member : timer_.routine(root_).members) {
      if (!flow_.moves(member.point).callees.empty()) calls.push_back(member.point);
    }
    placer_.place_below(calls);
    std::map<Point, int64_t> extra_cycles;
    std::erase_if(calls, [&](Point call) { return placer_.checks_from(callee_of(call)).empty(); });
    for (const Point call : calls) extra_cycles[call] = step_at(callee_of(call)).cycles();
    placer_.place_in_root(root_, extra_cycles);

    for (const auto& entry : placer_.checks()) require_room(entry.first, 0);
    for (const auto& [entry, step] : steps_) write_swap(entry, step);
    for (const Point call : calls)
      splicer_.insert_before(flow_.moves(call).edges.front().to, "jsr slice_leave_step");
    for (const auto& [point, check] : placer_.checks()) write_check(point, check);
    for (const Point call : calls) write_entering(call);
    write_storage();
    splicer_.apply(listing_);
    size_chunks(listing_);
    return idle_pause_cycles + largest([](const PausingStep& step) { return step.cycles(); });
  }

 private:
  Point callee_of(Point call) { return flow_.moves(call).callees.front(); }
  [[nodiscard]] int64_t units(int64_t cycles) const { return (cycles + unit_ - 1) / unit_; }
  [[nodiscard]] int idle_units() const { return units_in_a_slice - budget_ / unit_; }

  template <typename Measure>
  [[nodiscard]] int largest(Measure measure) const {
    int most = 0;
    for (const auto& entry : steps_) most = std::max(most, static_cast<int>(measure(entry.second)));
    return most;
  }

  void require_room(Point check, int pause_cycles) const {
    const int64_t cycles = placer_.checks().at(check).cycles();
    if (idle_units() + units(pause_cycles) + units(cycles) <= units_in_a_slice) return;
    throw CannotPause("{}: {} cycles follow without a pause", flow_.describe(check), cycles);
  }

  const PausingStep& step_at(Point entry) {
    const auto [found, is_new] = steps_.try_emplace(entry);
    PausingStep& step = found->second;
    if (!is_new) return step;
    step.checks = placer_.checks_from(entry);
    const auto live_at = live_zero_page(flow_, timer_, entry, step.checks, zero_page_of(entry));
    ZeroPageBytes live;
    for (const auto& at_check : live_at) live |= at_check.second;
    std::set<Point> shallow_checks;
    ZeroPageBytes shallow;
    for (const auto& [check, bytes] : live_at) {
      if (is_in_runtime(flow_, check)) continue;
      if (bytes.count() > most_shallow_bytes) {
        deep_checks_.insert(check);
      } else {
        shallow_checks.insert(check);
        shallow |= bytes;
      }
    }
    for (int address = 0; address < page_bytes; ++address) {
      if (live[address]) (shallow[address] ? step.zero_page : step.deep_zero_page).push_back(address);
    }
    for (const Point check : step.checks) {
      if (placer_.checks().at(check).turns > 1) step.countdowns.push_back(check);
    }
    step.stack_bytes = stack_bytes(entry, step.checks);
    step.shallow_stack_bytes = stack_bytes(entry, shallow_checks);
    return step;
  }

  [[nodiscard]] ZeroPageBytes zero_page_of(Point entry) const {
    const auto own = slicing_.zero_page_bytes.find(listing_.symbols[flow_.statement(entry).argument].name);
    const int bytes = own == slicing_.zero_page_bytes.end() ? runtime_zero_page_bytes : own->second;
    const auto first = flow_.evaluate(listing_.named("zero_page").expression);
    return ZeroPageBytes().set() >> (page_bytes - bytes) << first.value_or(0);
  }

  // The most that lies on the stack when one of `checks` starts, with the routine's own return address.
  int stack_bytes(Point entry, const std::set<Point>& checks) {
    const Routine& routine = timer_.routine(entry);
    std::map<Point, int> pushed{{entry, return_address_bytes}};
    int most = 0;
    for (std::vector<Point> waiting{entry}; !waiting.empty();) {
      const Point point = waiting.back();
      waiting.pop_back();
      int bytes = pushed[point];
      if (bytes >= page_bytes) throw CannotPause("{}: the stack grows in a loop", flow_.describe(point));
      if (checks.contains(point)) most = std::max(most, bytes);
      for (const Point callee : flow_.moves(point).callees) {
        if (std::ranges::any_of(placer_.checks_from(callee),
                                [&](Point check) { return checks.contains(check); }))
          most = std::max(most, bytes + stack_bytes(callee, checks));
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
    return most;
  }

  // A pause forfeits the turns that countdowns have paid for.
  void write_swap(Point entry, const PausingStep& step) {
    for (const Point check : step.checks) require_room(check, step.cycles());
    Text text;
    const auto save = [&](const std::vector<int>& addresses, size_t index) {
      for (const int address : addresses) text("lda ${:02x}\nsta slice_zero_page+{}", address, index++);
    };
    const auto restore = [&](const std::vector<int>& addresses, size_t index) {
      for (const int address : addresses) text("lda slice_zero_page+{}\nsta ${:02x}", index++, address);
    };
    const bool goes_deep = !step.deep_zero_page.empty();
    text("slice_swap{}: bcs @restore", entry);
    save(step.zero_page, 0);
    if (goes_deep) {
      text("bit slice_check_kind+1\nbpl @saved");
      save(step.deep_zero_page, step.zero_page.size());
      text("@saved:");
    }
    if (!step.countdowns.empty()) text("@rewind: lda #1");
    for (const Point check : step.countdowns) text("sta slice_turns{}", check);
    text("rts\n@restore:");
    restore(step.zero_page, 0);
    if (goes_deep) {
      text("bit slice_check_kind+1\nbmi @deep");
      text("lda #{}\nrts\n@deep:", idle_units() + units(step.cycles_from_shallow_check()));
      restore(step.deep_zero_page, step.zero_page.size());
    }
    text("lda #{}\nrts", idle_units() + units(step.cycles()));
    if (!step.countdowns.empty()) text("slice_rewind{} = @rewind", entry);
    splicer_.add_chunk_near(entry, text.str());
  }

  void write_check(Point point, const Check& check) {
    const bool is_deep = is_in_runtime(flow_, point) || deep_checks_.contains(point);
    Text text;
    if (check.turns > 1) text("dec slice_turns{}\nbne :+", point);
    if (check.keeps_registers) text("php\npha");
    text("lda #{}\njsr slice_spend{}{}", units(check.cycles()), is_deep ? "_deep" : "",
         check.keeps_registers ? "_pushed" : "");
    if (check.turns > 1) text("lda #{}\nsta slice_turns{}", check.turns, point);
    if (check.keeps_registers) text("pla\nplp");
    if (check.turns > 1) text(":");
    splicer_.insert_before(point, text.str());
    if (check.turns > 1) splicer_.add_chunk_near(point, fmt::format("slice_turns{}: .byte 1", point));
  }

  void write_entering(Point call) {
    const Point entry = callee_of(call);
    while (flow_.statement(call - 1).kind == Statement::Kind::given ||
           flow_.statement(call - 1).kind == Statement::Kind::cycles) {
      --call;
    }
    splicer_.insert_before(
        call, fmt::format("lda #<slice_swap{0}\nldx #>slice_swap{0}\njsr slice_enter_step", entry));
    if (!steps_.at(entry).countdowns.empty())
      splicer_.insert_before(call, fmt::format("jsr slice_rewind{}", entry));
  }

  void write_storage() {
    splicer_.add_chunk_near(
        root_,
        fmt::format("slice_idle_units = {}\nslice_stack: .res {}\nslice_zero_page: .res {}", idle_units(),
                    check_stack_bytes + largest([](const PausingStep& step) { return step.stack_bytes; }),
                    largest([](const PausingStep& step) { return step.zero_page_bytes(); })));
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
  std::map<Point, PausingStep> steps_;
  std::set<Point> deep_checks_;  // besides those in the runtime library
};

}  // namespace

int add_pauses(Listing& listing, const Slicing& slicing) {
  try {
    return PauseWriter(listing, slicing).run();
  } catch (const Error& error) {
    throw CannotPause("{}", error.what());
  }
}

}  // namespace nnc64::assembler

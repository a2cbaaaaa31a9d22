#include "compiler/assembler/timing.h"

#include <algorithm>
#include <utility>

namespace nnc64::assembler {
namespace {

void arrive(Timer::Times& times, int rank, int64_t time) {
  int64_t& latest = times.try_emplace(rank, time).first->second;
  latest = std::max(latest, time);
}

}  // namespace

// The longest paths of one routine, for one set of givens.
//
// Its `.passes` cut each run of a loop into legs: one from the entry, then one from each pass. A leg from a
// pass ends at the next pass, except for the last, which leaves the loop.
class Timer::Walk {
 public:
  Walk(Timer& timer, const Routine& routine, Givens givens, std::set<Point> running)
      : timer_(timer),
        flow_(timer.flow_),
        routine_(routine),
        givens_(std::move(givens)),
        running_(std::move(running)) {}

  Times run(int loop, Times arrivals) {
    Leg first = leg(loop, std::move(arrivals));
    if (!first.next_pass) return first.exits;
    for (const auto& [exit, time] : later_legs(loop)) arrive(first.exits, exit, *first.next_pass + time);
    return first.exits;
  }

 private:
  struct Leg {
    Times exits;
    std::optional<int64_t> next_pass;
    std::optional<int64_t> back_at_head;
  };

  [[nodiscard]] std::optional<int64_t> passes(int rank) const {
    const Point point = routine_.members[rank].point;
    const Statement& statement = flow_.statement(point);
    if (statement.kind != Statement::Kind::passes) return {};
    return flow_.count(point, statement.argument, givens_);
  }

  Times step(int rank, int64_t time) {
    const Point point = routine_.members[rank].point;
    time += timer_.set_off(point, givens_, running_);
    Times next;
    for (const Edge& edge : flow_.moves(point).edges)
      arrive(next, routine_.rank(edge.to), time + edge.cycles);
    return next;
  }

  void sweep(int loop, Times waiting, Leg& result) {
    const int end = loop == Routine::no_loop ? to_caller : routine_.members[loop].end;
    while (!waiting.empty()) {
      const auto [rank, time] = *waiting.begin();
      Times next;
      if (rank < loop || rank >= end) {
        arrive(result.exits, rank, time);
      } else if (const auto inner = routine_.inner_loop(loop, rank)) {
        const auto past = waiting.lower_bound(routine_.members[*inner].end);
        next = run(*inner, {waiting.begin(), past});
        waiting.erase(waiting.begin(), past);
      } else if (const auto most = passes(rank); !most || (*most > 0 && loop == Routine::no_loop)) {
        next = step(rank, time);
      } else if (*most > 0) {
        result.next_pass = std::max(result.next_pass.value_or(0), time);
      }
      waiting.erase(rank);
      if (const auto back = next.extract(loop))
        result.back_at_head = std::max(result.back_at_head.value_or(0), back.mapped());
      for (const auto& [to, later] : next) arrive(waiting, to, later);
    }
  }

  Leg leg(int loop, Times starts) {
    Leg result;
    sweep(loop, std::move(starts), result);
    if (const auto time = std::exchange(result.back_at_head, std::nullopt))
      sweep(loop, {{loop, *time}}, result);
    if (result.back_at_head)
      throw Error("{}: a way round this loop has no .passes", flow_.describe(routine_.members[loop].point));
    return result;
  }

  // From the first pass to each exit.
  const Times& later_legs(int loop) {
    if (const auto found = later_legs_.find(loop); found != later_legs_.end()) return found->second;
    int64_t all = 0;
    Times exits;
    for (int rank = loop; rank < routine_.members[loop].end; ++rank) {
      const int64_t most = routine_.members[rank].loop == loop ? passes(rank).value_or(0) : 0;
      if (most == 0) continue;
      const Leg next = leg(loop, step(rank, 0));
      all += most * next.next_pass.value_or(0);
      for (const auto& [exit, time] : next.exits) arrive(exits, exit, time - next.next_pass.value_or(0));
    }
    for (auto& exit : exits) exit.second += all;
    return later_legs_[loop] = exits;
  }

  Timer& timer_;
  Flow& flow_;
  const Routine& routine_;
  Givens givens_;
  std::set<Point> running_;  // this routine and its callers
  std::map<int, Times> later_legs_;
};

int64_t Timer::subroutine(Point entry, const Givens& givens, std::set<Point> callers) {
  if (const auto found = subroutines_.find({entry, givens}); found != subroutines_.end())
    return found->second;
  if (callers.contains(entry)) throw Error("{}: this subroutine calls itself", flow_.describe(entry));
  callers.insert(entry);
  const Routine& points = routine(entry);
  const Times exits =
      Walk(*this, points, givens, std::move(callers)).run(Routine::no_loop, {{points.rank(entry), 0}});
  if (exits.empty()) throw Error("{}: this subroutine never returns", flow_.describe(entry));
  return subroutines_[{entry, givens}] = exits.at(to_caller);
}

int64_t Timer::set_off(Point point, const Givens& givens, const std::set<Point>& callers) {
  const Moves& moves = flow_.moves(point);
  if (!moves.obstacle.empty()) throw Error("{}: {}", flow_.describe(point), moves.obstacle);
  if (moves.stated_cycles != no_node) return flow_.count(point, moves.stated_cycles, givens);
  if (moves.callees.empty()) return 0;
  Givens inner = givens;
  for (const NodeId given : moves.givens) {
    const Node& equation = flow_.listing().nodes[given];
    const int64_t value = flow_.count(point, equation.right, givens);
    if (parameters_ == Parameters::given || value > flow_.count(point, equation.left))
      inner[static_cast<int>(flow_.listing().nodes[equation.left].number)] = value;
  }
  int64_t most = 0;
  for (const Point callee : moves.callees) most = std::max(most, subroutine(callee, inner, callers));
  return most;
}

Timer::Times Timer::loop(const Routine& routine, int head, Times arrivals) {
  return Walk(*this, routine, {}, {}).run(head, std::move(arrivals));
}

std::vector<WorstCase> worst_cases(const Listing& listing, const std::vector<std::string>& labels) {
  Flow flow(listing);
  Timer timer(flow);
  std::vector<WorstCase> results;
  for (const std::string& label : labels) {
    try {
      results.push_back({.cycles = timer.subroutine(flow.entry(label))});
    } catch (const Error& error) {
      results.push_back({.obstacle = error.what()});
    }
  }
  return results;
}

}  // namespace nnc64::assembler

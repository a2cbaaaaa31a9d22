#include "compiler/assembler/pauses/checks.h"

#include <algorithm>
#include <numeric>

#include "compiler/assembler/pauses/costs.h"
#include "compiler/assembler/pauses/gaps.h"

namespace nnc64::assembler {
namespace {

constexpr int most_turns = 255;
constexpr int fewest_turns = 3;
// The bound of a runtime routine's loop holds for every caller, so most runs are far shorter than it says.
constexpr int longest_runtime_loop = 2700;

}  // namespace

// Goes through one routine from its end to its start, adding up the cycles ahead of each point, and puts in a
// check where they grow too many.
class CheckPlacer::Sweep {
 public:
  Sweep(CheckPlacer& placer, Point entry)
      : placer_(placer),
        flow_(placer.flow_),
        routine_(placer.timer_.routine(entry)),
        members_(routine_.members),
        entry_(routine_.rank(entry)),
        ahead_(members_.size()),
        whole_loop_(members_.size(), Routine::no_loop),
        bypasses_(members_.size() + 1) {
    for (int rank = 0; rank < std::ssize(members_); ++rank) {
      for (const Edge& edge : edges(rank)) {
        const int to = routine_.rank(edge.to);
        if (to <= rank || to == to_caller) continue;
        ++bypasses_[rank + 1];
        --bypasses_[to];
      }
    }
    std::partial_sum(bypasses_.begin(), bypasses_.end(), bypasses_.begin());
  }

  Summary run() {
    const int end = static_cast<int>(members_.size());
    sweep(Routine::no_loop, 0, end);
    for (int rank = 0; rank < end; ++rank) {
      if (has_check(rank)) charge(rank);
    }
    return {on_arrival(entry_), count_checks(0, end) > 0};
  }

 private:
  // The most that is paid for at once by choice: a longer stretch would leave much of a slice unused.
  [[nodiscard]] int longest_whole() const { return placer_.slice_cycles_ / 2; }
  // The runtime's arithmetic has many bytes of zero page in use, so it is better not paused.
  [[nodiscard]] int usual_stretch(int rank) const {
    return is_in_runtime(flow_, point(rank)) ? longest_whole() : placer_.slice_cycles_ / 5;
  }

  [[nodiscard]] Point point(int rank) const { return members_[rank].point; }
  const std::vector<Edge>& edges(int rank) { return flow_.moves(point(rank)).edges; }
  [[nodiscard]] bool has_check(int rank) const { return placer_.checks_.contains(point(rank)); }
  [[nodiscard]] bool is_label(int rank) const {
    return flow_.statement(point(rank)).kind == Statement::Kind::label;
  }
  [[nodiscard]] bool is_open(int rank) const {
    return placer_.open_gaps_[point(rank)] && !is_label(rank) && whole_loop_[rank] == Routine::no_loop;
  }
  void add_check(int rank) { placer_.checks_.try_emplace(point(rank)); }

  // With calls that have checks.
  int count_checks(int first, int end) {
    int count = has_check(first) && is_label(first) ? -1 : 0;  // that one comes before them
    for (int rank = first; rank < end; ++rank)
      count += has_check(rank) + placer_.set_off(point(rank)).has_checks;
    return count;
  }

  int64_t on_arrival(int rank) {
    if (rank == to_caller || (has_check(rank) && !is_label(rank))) return 0;
    if (whole_loop_[rank] == Routine::no_loop) return ahead_[rank];
    int64_t most = 0;
    for (const auto& [exit, cycles] : placer_.timer_.loop(routine_, whole_loop_[rank], {{rank, 0}}))
      most = std::max(most, cycles + on_arrival(exit));
    return most;
  }

  void add_up(int rank) {
    const Summary callee = placer_.set_off(point(rank));
    const bool is_call = flow_.statement(point(rank)).opcode != nullptr && edges(rank).size() == 1 &&
                         flow_.statement(point(rank)).opcode->mnemonic == "jsr";
    ahead_[rank] = 0;
    for (const Edge& edge : edges(rank)) {
      const int to = routine_.rank(edge.to);
      if (to != to_caller && (callee.has_checks || callee.ahead > longest_whole())) {
        if (placer_.open_gaps_[edge.to] && (is_call || !is_label(to))) {
          add_check(to);
        } else if (to > rank && !callee.has_checks) {
          add_check_soon(to);
        }
        if (callee.has_checks && !has_check(to))
          throw CannotPause("{}: a check cannot follow this call", flow_.describe(point(rank)));
      }
      const int64_t after = is_call && has_check(to) ? 0 : on_arrival(to);
      ahead_[rank] = std::max(ahead_[rank], callee.ahead + edge.cycles + after);
    }
  }

  // The way that may be much longer pays for itself, so that the other one does not.
  void charge_longer_way(int loop, int rank) {
    if (edges(rank).size() != 2) return;
    auto [shorter, longer] = std::pair(routine_.rank(edges(rank)[0].to), routine_.rank(edges(rank)[1].to));
    if (on_arrival(shorter) > on_arrival(longer)) std::swap(shorter, longer);
    if (longer == to_caller) return;
    const bool leaves_loop = loop != Routine::no_loop && longer >= members_[loop].end && shorter < longer;
    const int64_t least_gain = leaves_loop ? 4 * check_cycles : usual_stretch(rank) / 2;
    if (on_arrival(longer) - on_arrival(shorter) < least_gain + on_arrival(shorter) / 2) return;
    add_check_soon(longer);
  }

  // At the first place from `first` on, if there is one before the way parts.
  void add_check_soon(int first) {
    std::vector<int> way{first};
    while (!is_open(way.back())) {
      const std::vector<Edge>& next = edges(way.back());
      if (whole_loop_[way.back()] != Routine::no_loop || next.size() != 1) return;
      if (next[0].to == to_caller || routine_.rank(next[0].to) <= way.back()) return;
      way.push_back(routine_.rank(next[0].to));
    }
    add_check(way.back());
    std::for_each(way.rbegin(), way.rend(), [&](int step) { add_up(step); });
  }

  // A check that few ways go round, since those that do need another soon after. Of those, the one that adds
  // least to each cycle ahead of it, in itself and in the zero page that its pauses keep.
  std::optional<int> best_check(int loop, int first, int end) {
    std::optional<int> best;
    std::pair<int, double> best_flaws;
    for (int rank = first; rank < end && !has_check(rank); ++rank) {
      if (members_[rank].loop != loop) continue;
      if (ahead_[rank] < usual_stretch(first) / 2) break;
      if (!is_open(rank)) continue;
      const auto kept = static_cast<double>(placer_.zero_page_.read_from(point(entry_), rank).count());
      const auto flaws = [&](int pushed_bytes) {
        const double own = check_cycles + pushed_bytes * keeping_cycles;
        return std::pair(bypasses_[rank],
                         own / static_cast<double>(ahead_[rank]) +
                             kept * (zero_page_saving_cycles + restoring_cycles) / placer_.slice_cycles_);
      };
      if (best && flaws(0) >= best_flaws) continue;
      const auto all = flaws(placer_.pushed_bytes(point(rank), {}));
      if (!best || all < best_flaws) std::tie(best, best_flaws) = std::pair(rank, all);
    }
    return best;
  }

  // Whether a check comes a few plain instructions earlier, and can pay for this point too.
  bool follows_check(int rank) {
    constexpr int most_statements = 8;
    for (int before = rank - 1; before >= std::max(rank - most_statements, 0); --before) {
      if (is_label(before) || edges(before).size() != 1 || edges(before).front().to != point(before + 1) ||
          placer_.set_off(point(before)).ahead > 0 || placer_.set_off(point(before)).has_checks)
        return false;
      if (has_check(before)) return true;
    }
    return false;
  }

  // The ranks from `first` up to `end`, which lie in `loop`.
  void sweep(int loop, int first, int end) {
    for (int rank = end - 1; rank >= first; --rank) {
      if (const auto inner = routine_.inner_loop(loop, rank)) {
        sweep_loop(*inner);
        rank = *inner;
        continue;
      }
      charge_longer_way(loop, rank);
      add_up(rank);
      if (on_arrival(rank) <= usual_stretch(rank) || follows_check(rank)) continue;
      if (const auto check = best_check(loop, rank, end)) {
        add_check(*check);
        rank = *check;
      }
    }
  }

  bool is_short(int head) {
    if (count_checks(head, members_[head].end) > 0) return false;
    const int longest =
        is_in_runtime(flow_, point(head)) ? std::min(longest_whole(), longest_runtime_loop) : longest_whole();
    try {
      return std::ranges::all_of(placer_.timer_.loop(routine_, head, {{head, 0}}),
                                 [&](const auto& exit) { return exit.second <= longest; });
    } catch (const Error&) {
      return false;  // with a check of its own, a loop needs no bound
    }
  }

  // A point that every way round the loop passes: if possible, one where a countdown may change N and Z.
  int cut_of(int head) {
    std::optional<int> first;
    int furthest = head;
    for (int rank = head; rank < members_[head].end; ++rank) {
      if (furthest <= rank && members_[rank].loop == head && is_open(rank)) {
        if (!may_be_read(flow_, point(rank), sign_and_zero)) return rank;
        first = first.value_or(rank);
      }
      for (const Edge& edge : edges(rank)) {
        const int to = routine_.rank(edge.to);
        if (to == head) furthest = to_caller;
        if (to < members_[head].end) furthest = std::max(furthest, to);
      }
    }
    if (first) return *first;
    throw CannotPause("{}: this loop has no place for a check", flow_.describe(point(head)));
  }

  // Whether each turn goes straight to the check of an inner loop or a call, and so needs none of its own.
  bool opens_with_check(int head) {
    std::vector<int> way;
    for (int rank = head; edges(rank).size() == 1; ++rank) {
      if (members_[rank].loop == rank && rank != head) {
        if (is_short(rank) || !(opens_with_check(rank) || opens_with_cut(rank))) return false;
        break;
      }
      if (routine_.rank(edges(rank).front().to) != rank + 1) return false;
      way.push_back(rank);
      if (placer_.set_off(point(rank)).has_checks) break;
      if (edges(rank + 1).size() != 1) return false;
    }
    std::for_each(way.rbegin(), way.rend(), [&](int step) { add_up(step); });
    return !way.empty();
  }

  bool opens_with_cut(int head) {
    const int cut = cut_of(head);
    for (int rank = head; rank < cut; ++rank) {
      if (members_[rank].loop != head || edges(rank).size() != 1) return false;
    }
    add_check(cut);
    for (int rank = cut - 1; rank >= head; --rank) add_up(rank);
    return true;
  }

  void sweep_loop(int head) {
    const int end = members_[head].end;
    const bool is_whole = is_short(head);
    std::fill(whole_loop_.begin() + head, whole_loop_.begin() + end, is_whole ? head : Routine::no_loop);
    if (is_whole) return;
    if (opens_with_check(head)) return sweep(head, head, end);
    const int cut = cut_of(head);
    add_check(cut);
    sweep(head, head, cut);
    sweep(head, cut, end);
    cuts_.insert(cut);
  }

  void charge(int rank) {
    Check& check = placer_.checks_[point(rank)];
    check.ahead =
        std::max(check.ahead, whole_loop_[rank] == Routine::no_loop ? ahead_[rank] : on_arrival(rank));
    const int64_t turns =
        std::min<int64_t>(placer_.slice_cycles_ / 8 / (check.ahead + turn_cycles), most_turns);
    const bool counts_down =
        cuts_.contains(rank) && turns >= fewest_turns && !may_be_read(flow_, point(rank), sign_and_zero);
    check.turns = counts_down ? static_cast<int>(turns) : 1;
  }

  CheckPlacer& placer_;
  Flow& flow_;
  const Routine& routine_;
  const std::vector<Routine::Member>& members_;
  int entry_;
  // By rank:
  std::vector<int64_t> ahead_;
  std::vector<int> whole_loop_;  // the outermost loop around it that is paid for at once
  std::vector<int> bypasses_;    // how many edges jump over it
  std::set<int> cuts_;           // the checks that every turn of a loop passes
};

int64_t Check::cycles() const {
  const int own = check_cycles + pushed_bytes * keeping_cycles + (is_subroutine ? calling_cycles : 0);
  return turns == 1 ? own + ahead : own + rewind_cycles + turns * (turn_cycles + ahead);
}

CheckPlacer::CheckPlacer(Flow& flow, Timer& timer, Point root, int slice_cycles)
    : flow_(flow),
      timer_(timer),
      zero_page_(flow, timer),
      root_(root),
      returns_(returns_below(flow, timer, root)),
      slice_cycles_(slice_cycles),
      open_gaps_(open_gaps(flow)) {}

template <typename Work>
void CheckPlacer::until_settled(Work work) {
  size_t count = 0;
  do {
    count = checks_.size();
    summaries_.clear();
    for (auto& entry : checks_) entry.second = {};
    work();
  } while (count != checks_.size());
  for (auto& [point, check] : checks_) {
    const Chunk& chunk = flow_.listing().chunks[flow_.chunk_of(point)];
    check.pushed_bytes = pushed_bytes(point, returns_);
    check.is_subroutine = chunk.in_page && chunk.size > page_bytes / 2;
  }
}

int CheckPlacer::pushed_bytes(Point point, const Returns& returns) {
  if (may_be_read(flow_, point, sign_and_zero | carry | overflow, returns)) return 2;
  return may_be_read(flow_, point, accumulator, returns) ? 1 : 0;
}

void CheckPlacer::place_below(const std::vector<Point>& calls) {
  until_settled([&] {
    for (const Point call : calls) set_off(call);
  });
}

void CheckPlacer::place_in_root(std::map<Point, int64_t> extra_cycles) {
  extra_cycles_ = std::move(extra_cycles);
  checks_.try_emplace(root_ + 1);
  until_settled([&] { summary(root_); });
}

std::set<Point> CheckPlacer::checks_from(Point entry) {
  std::set<Point> found;
  std::set<Point> seen{entry};
  for (std::vector<Point> waiting{entry}; !waiting.empty();) {
    const Routine& routine = timer_.routine(waiting.back());
    waiting.pop_back();
    for (const Routine::Member& member : routine.members) {
      const bool is_before_entry = &member == &routine.members.front() && member.loop == Routine::no_loop;
      if (checks_.contains(member.point) && !is_before_entry) found.insert(member.point);
      for (const Point callee : flow_.moves(member.point).callees) {
        if (seen.insert(callee).second) waiting.push_back(callee);
      }
    }
  }
  return found;
}

CheckPlacer::Summary CheckPlacer::summary(Point entry) {
  if (const auto found = summaries_.find(entry); found != summaries_.end()) return found->second;
  return summaries_[entry] = Sweep(*this, entry).run();
}

CheckPlacer::Summary CheckPlacer::set_off(Point point) {
  const Moves& moves = flow_.moves(point);
  if (!moves.obstacle.empty()) throw CannotPause("{}: {}", flow_.describe(point), moves.obstacle);
  Summary result;
  for (const Point callee : moves.callees) {
    if (!can_follow(callee)) {
      if (!checks_from(callee).empty())
        throw CannotPause("{}: this call may pause in code that is not explained", flow_.describe(point));
      continue;
    }
    const Summary inner = summary(callee);
    result = {std::max(result.ahead, inner.ahead), result.has_checks || inner.has_checks};
  }
  if (!result.has_checks) return {timer_.set_off(point)};
  for (const NodeId given : moves.givens) {
    const Node& equation = flow_.listing().nodes[given];
    if (flow_.count(point, equation.right) > flow_.count(point, equation.left))
      throw CannotPause("{}: .given raises an equate by which checks are placed", flow_.describe(point));
  }
  if (const auto extra = extra_cycles_.find(point); extra != extra_cycles_.end())
    result.ahead += extra->second;
  return result;
}

// A routine whose cycles are stated need not explain itself, and then gets no checks.
bool CheckPlacer::can_follow(Point entry) {
  const auto [known, is_new] = can_follow_.try_emplace(entry, false);
  if (!is_new) return known->second;
  return known->second =
             std::ranges::all_of(timer_.routine(entry).members, [&](const Routine::Member& member) {
               const Moves& moves = flow_.moves(member.point);
               return moves.obstacle.empty() &&
                      (moves.stated_cycles != no_node ||
                       std::ranges::all_of(moves.callees, [&](Point callee) { return can_follow(callee); }));
             });
}

}  // namespace nnc64::assembler

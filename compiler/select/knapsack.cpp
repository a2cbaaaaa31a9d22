#include "compiler/select/knapsack.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "compiler/support/pages.h"

namespace nnc64::select {
namespace {

// These bound the search, so that its time grows with the number of steps alone.
constexpr size_t most_bans_tried = 12;
constexpr int most_rounds = 24;

struct Restrictions {
  int workspace_bytes = 1 << 30;
  std::set<int> banned;

  [[nodiscard]] bool allow(const Cost& cost) const {
    return cost.workspace_bytes <= workspace_bytes &&
           std::ranges::none_of(cost.shared, [&](int part) { return banned.contains(part); });
  }
};

struct Move {
  double cycles_per_byte = 0;
  int step = 0;
  int way = 0;
};

// A choice whose totals follow each change.
class Tally {
 public:
  Tally(const Knapsack& knapsack, double byte_cycles, std::vector<int> picks)
      : knapsack_(&knapsack), byte_cycles_(byte_cycles), users_(knapsack.shared_bytes.size()) {
    choice_.picks = std::move(picks);
    for (int step = 0; step < std::ssize(choice_.picks); ++step) count(picked(step), 1);
    settle();
  }

  void pick(int step, int way) {
    count(picked(step), -1);
    choice_.picks[step] = way;
    count(picked(step), 1);
    settle();
  }

  [[nodiscard]] const Cost& picked(int step) const { return knapsack_->steps[step][choice_.picks[step]]; }
  [[nodiscard]] const Choice& choice() const { return choice_; }
  [[nodiscard]] bool fits() const { return choice_.excess <= 0; }
  [[nodiscard]] bool uses(int part) const { return users_[part] > 0; }
  // Lower is better.
  [[nodiscard]] std::tuple<int, double> rank() const {
    const int bytes = choice_.bytes + choice_.workspace_bytes;
    if (!fits()) return {choice_.excess, bytes};
    return {0, static_cast<double>(choice_.cycles) + byte_cycles_ * bytes};
  }

 private:
  void count(const Cost& cost, int change) {
    choice_.cycles += change * cost.cycles;
    choice_.bytes += change * cost.bytes;
    if ((workspaces_[cost.workspace_bytes] += change) == 0) workspaces_.erase(cost.workspace_bytes);
    for (const int part : cost.shared) {
      const bool was_used = uses(part);
      users_[part] += change;
      if (was_used != uses(part)) choice_.bytes += change * knapsack_->shared_bytes[part];
    }
  }

  void settle() {
    choice_.workspace_bytes = workspaces_.empty() ? 0 : workspaces_.rbegin()->first;
    choice_.excess = knapsack_->excess(choice_.bytes, choice_.workspace_bytes);
  }

  const Knapsack* knapsack_;
  double byte_cycles_;
  Choice choice_;
  std::vector<int> users_;
  std::map<int, int> workspaces_;
};

class Search {
 public:
  explicit Search(const Knapsack& knapsack) : knapsack_(knapsack) {
    for (const std::vector<Cost>& ways : knapsack.steps) {
      byte_cycles_ +=
          knapsack.byte_price * static_cast<double>(std::ranges::min(ways, {}, &Cost::cycles).cycles);
      for (const Cost& way : ways) workspace_sizes_.insert(page_up(way.workspace_bytes));
    }
  }

  [[nodiscard]] Choice run() const {
    Restrictions restrictions;
    Tally current = solve(restrictions).value();
    Tally best = current;
    for (int round = 0; round < most_rounds; ++round) {
      std::optional<Tally> next;
      for (const Restrictions& tighter : tightenings(restrictions, current)) {
        std::optional<Tally> tally = solve(tighter);
        if (!tally || (next && tally->rank() >= next->rank())) continue;
        next = std::move(tally);
        restrictions = tighter;
      }
      if (!next) break;
      current = *next;
      if (current.rank() < best.rank()) best = current;
    }
    improve(best, {});
    return best.choice();
  }

 private:
  [[nodiscard]] std::vector<Restrictions> tightenings(const Restrictions& now, const Tally& tally) const {
    std::vector<Restrictions> result;
    const int workspace = tally.choice().workspace_bytes;
    if (workspace > 0) result.push_back({workspace - 1, now.banned});
    for (const int size : workspace_sizes_) {
      if (size < workspace) result.push_back({size, now.banned});
    }
    for (const int part : largest_optional_parts(now, tally)) {
      result.push_back(now);
      result.back().banned.insert(part);
    }
    return result;
  }

  [[nodiscard]] std::vector<int> largest_optional_parts(const Restrictions& now, const Tally& tally) const {
    std::vector<bool> needed(knapsack_.shared_bytes.size());
    for (const std::vector<Cost>& ways : knapsack_.steps) {
      std::map<int, int> users;
      int allowed = 0;
      for (const Cost& way : ways) {
        if (!now.allow(way)) continue;
        ++allowed;
        for (const int part : way.shared) ++users[part];
      }
      for (const auto& [part, count] : users) needed[part] = needed[part] || count == allowed;
    }
    std::vector<int> parts;
    for (int part = 0; part < std::ssize(needed); ++part) {
      if (tally.uses(part) && !needed[part]) parts.push_back(part);
    }
    std::ranges::stable_sort(parts, std::greater{}, [&](int part) { return knapsack_.shared_bytes[part]; });
    parts.resize(std::min(parts.size(), most_bans_tried));
    return parts;
  }

  [[nodiscard]] std::optional<int> favourite(int step, const Restrictions& restrictions) const {
    const std::vector<Cost>& ways = knapsack_.steps[step];
    const auto price = [&](int way) {
      return static_cast<double>(ways[way].cycles) + byte_cycles_ * ways[way].bytes;
    };
    std::optional<int> best;
    for (int way = 0; way < std::ssize(ways); ++way) {
      if (restrictions.allow(ways[way]) && (!best || price(way) < price(*best))) best = way;
    }
    return best;
  }

  // The cheapest change to a smaller way.
  [[nodiscard]] std::optional<Move> retreat(int step, int from, const Restrictions& restrictions) const {
    const std::vector<Cost>& ways = knapsack_.steps[step];
    std::optional<Move> best;
    for (int way = 0; way < std::ssize(ways); ++way) {
      const int saved = ways[from].bytes - ways[way].bytes;
      if (saved <= 0 || !restrictions.allow(ways[way])) continue;
      const double rate = static_cast<double>(ways[way].cycles - ways[from].cycles) / saved;
      if (!best || rate < best->cycles_per_byte) best = Move{rate, step, way};
    }
    return best;
  }

  [[nodiscard]] std::optional<Tally> solve(const Restrictions& restrictions) const {
    std::vector<int> picks;
    std::vector<Move> moves;
    for (int step = 0; step < std::ssize(knapsack_.steps); ++step) {
      const std::optional<int> way = favourite(step, restrictions);
      if (!way) return std::nullopt;
      picks.push_back(*way);
      for (auto move = retreat(step, *way, restrictions); move;
           move = retreat(step, move->way, restrictions)) {
        moves.push_back(*move);
      }
    }
    std::ranges::stable_sort(moves, {}, &Move::cycles_per_byte);
    Tally tally(knapsack_, byte_cycles_, std::move(picks));
    for (const Move& move : moves) {
      if (!tally.fits()) tally.pick(move.step, move.way);
    }
    improve(tally, restrictions);
    return tally;
  }

  // Tries every single change once, those that gain the most cycles for each byte first.
  void improve(Tally& tally, const Restrictions& restrictions) const {
    std::vector<Move> moves;
    for (int step = 0; step < std::ssize(knapsack_.steps); ++step) {
      const Cost& now = tally.picked(step);
      for (int way = 0; way < std::ssize(knapsack_.steps[step]); ++way) {
        const Cost& other = knapsack_.steps[step][way];
        if (&other == &now || !restrictions.allow(other)) continue;
        moves.push_back(
            {static_cast<double>(other.cycles - now.cycles) / std::max(other.bytes - now.bytes, 1), step,
             way});
      }
    }
    std::ranges::stable_sort(moves, {}, &Move::cycles_per_byte);
    for (const Move& move : moves) {
      const auto before = tally.rank();
      const int way = tally.choice().picks[move.step];
      tally.pick(move.step, move.way);
      if (tally.rank() >= before) tally.pick(move.step, way);
    }
  }

  const Knapsack& knapsack_;
  double byte_cycles_ = 0;
  std::set<int> workspace_sizes_;
};

}  // namespace

Choice choose(const Knapsack& knapsack) { return Search(knapsack).run(); }

}  // namespace nnc64::select

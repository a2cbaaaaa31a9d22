#include "compiler/select/knapsack.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <map>
#include <numeric>
#include <optional>
#include <tuple>

namespace nnc64::select {
namespace {

// These bound the search, so that its time grows with the number of steps alone.
constexpr int64_t most_extensions = 400'000;
constexpr int most_size_classes = 192;
constexpr int fewest_size_classes = 8;
constexpr size_t kept_in_a_class = 4;

// A choice whose totals follow each change.
class Tally {
 public:
  Tally(const Knapsack& knapsack, double byte_cycles, std::vector<int> picks)
      : knapsack_(&knapsack), byte_cycles_(byte_cycles), users_(knapsack.shared_bytes.size()) {
    choice_.picks = std::move(picks);
    for (int step = 0; step < std::ssize(choice_.picks); ++step) count(picked(step), 1);
    settle();
  }

  // Tries every single change once, those that gain the most cycles for each byte first.
  void improve() {
    std::vector<std::tuple<double, int, int>> changes;
    for (int step = 0; step < std::ssize(knapsack_->steps); ++step) {
      const Cost& now = picked(step);
      for (int way = 0; way < std::ssize(knapsack_->steps[step]); ++way) {
        const Cost& other = knapsack_->steps[step][way];
        if (&other == &now) continue;
        changes.emplace_back(
            static_cast<double>(other.cycles - now.cycles) / std::max(other.bytes - now.bytes, 1), step, way);
      }
    }
    std::ranges::sort(changes);
    for (const auto& [cycles_per_byte, step, way] : changes) {
      const auto before = rank();
      const int old_way = choice_.picks[step];
      pick(step, way);
      if (rank() >= before) pick(step, old_way);
    }
  }

  [[nodiscard]] const Choice& choice() const { return choice_; }
  [[nodiscard]] bool fits() const { return choice_.excess <= 0; }
  // Lower is better.
  [[nodiscard]] std::tuple<int, double> rank() const {
    const int bytes = choice_.bytes + choice_.workspace_bytes;
    if (!fits()) return {choice_.excess, bytes};
    return {0, static_cast<double>(choice_.cycles) + byte_cycles_ * bytes};
  }

 private:
  [[nodiscard]] const Cost& picked(int step) const { return knapsack_->steps[step][choice_.picks[step]]; }

  void pick(int step, int way) {
    count(picked(step), -1);
    choice_.picks[step] = way;
    count(picked(step), 1);
    settle();
  }

  void count(const Cost& cost, int change) {
    choice_.cycles += change * cost.cycles;
    choice_.bytes += change * cost.bytes;
    if ((workspaces_[cost.workspace_bytes] += change) == 0) workspaces_.erase(cost.workspace_bytes);
    for (const int part : cost.shared) {
      const bool was_used = users_[part] > 0;
      users_[part] += change;
      if (was_used != (users_[part] > 0)) choice_.bytes += change * knapsack_->shared_bytes[part];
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

// Each step's best way if a byte costs this many cycles, and what is shared nothing.
std::vector<int> picks_at(const Knapsack& knapsack, double price) {
  std::vector<int> picks;
  picks.reserve(knapsack.steps.size());
  for (const std::vector<Cost>& ways : knapsack.steps) {
    const auto worth = [&](const Cost& way) { return static_cast<double>(way.cycles) + price * way.bytes; };
    picks.push_back(static_cast<int>(std::ranges::min_element(ways, {}, worth) - ways.begin()));
  }
  return picks;
}

// Choices for the first few steps.
struct Partial {
  int64_t cycles = 0;
  int bytes = 0;
  int workspace_bytes = 0;
  uint64_t parts = 0;  // a bit for each of the large shared parts that it has paid for
  int earlier = 0;     // what it extends, and with which way
  int way = 0;
};

class Beam {
 public:
  // `price` is what a byte is worth when it is short. Nothing more than `excess` too large is followed up.
  Beam(const Knapsack& knapsack, double price, int excess)
      : knapsack_(knapsack), price_(price), excess_(excess) {
    order_.resize(knapsack.steps.size());
    std::iota(order_.begin(), order_.end(), 0);
    std::ranges::stable_sort(order_, std::greater{}, [&](int step) {
      return std::ranges::max(knapsack.steps[step], {}, &Cost::cycles).cycles;
    });
    int64_t ways = 1;
    for (const std::vector<Cost>& costs : knapsack.steps) ways += std::ssize(costs);
    size_classes_ = static_cast<int>(std::clamp<int64_t>(most_extensions / ways / kept_in_a_class,
                                                         fewest_size_classes, most_size_classes));
    number_parts();
  }

  // The picks of the best complete choice, if any is left.
  std::optional<std::vector<int>> run(double byte_cycles) {
    std::vector<int> least_bytes_after(order_.size() + 1);
    for (size_t done = order_.size(); done-- > 0;)
      least_bytes_after[done] = least_bytes_after[done + 1] +
                                std::ranges::min(knapsack_.steps[order_[done]], {}, &Cost::bytes).bytes;
    std::vector<std::vector<Partial>> levels{{Partial{}}};
    for (size_t done = 0; done < order_.size(); ++done)
      levels.push_back(thinned(extended(levels.back(), order_[done], least_bytes_after[done + 1])));

    if (levels.back().empty()) return std::nullopt;
    const Partial* partial = &*std::ranges::min_element(levels.back(), {}, [&](const Partial& complete) {
      return std::pair(
          std::max(knapsack_.excess(complete.bytes, complete.workspace_bytes), 0),
          static_cast<double>(complete.cycles) + byte_cycles * (complete.bytes + complete.workspace_bytes));
    });
    std::vector<int> picks(order_.size());
    for (size_t done = order_.size(); done-- > 0; partial = &levels[done][partial->earlier])
      picks[order_[done]] = partial->way;
    return picks;
  }

 private:
  // Parts that several steps can use come first, the largest of them first. The rest count for each user.
  void number_parts() {
    std::vector<int> steps_using(knapsack_.shared_bytes.size());
    for (const std::vector<Cost>& ways : knapsack_.steps) {
      std::vector<bool> is_used(steps_using.size());
      for (const Cost& way : ways) {
        for (const int part : way.shared) is_used[part] = true;
      }
      for (size_t part = 0; part < is_used.size(); ++part) steps_using[part] += is_used[part];
    }
    std::vector<int> parts(steps_using.size());
    std::iota(parts.begin(), parts.end(), 0);
    std::ranges::stable_sort(parts, std::greater{}, [&](int part) {
      return std::pair(steps_using[part] > 1, knapsack_.shared_bytes[part]);
    });
    parts.resize(std::min<size_t>(parts.size(), 64));
    bits_.resize(steps_using.size());
    for (const int part : parts) {
      if (steps_using[part] < 2 || knapsack_.shared_bytes[part] == 0) continue;
      bits_[part] = uint64_t{1} << bytes_of_bit_.size();
      bytes_of_bit_.push_back(knapsack_.shared_bytes[part]);
    }
  }

  [[nodiscard]] std::vector<Partial> extended(const std::vector<Partial>& partials, int step,
                                              int least_bytes_after) const {
    std::vector<Partial> result;
    for (int way = 0; way < std::ssize(knapsack_.steps[step]); ++way) {
      const Cost& cost = knapsack_.steps[step][way];
      int bytes = cost.bytes;
      uint64_t parts = 0;
      for (const int part : cost.shared) {
        parts |= bits_[part];
        bytes += bits_[part] == 0 ? knapsack_.shared_bytes[part] : 0;
      }
      for (int earlier = 0; earlier < std::ssize(partials); ++earlier) {
        const Partial& from = partials[earlier];
        Partial next{from.cycles + cost.cycles,
                     from.bytes + bytes,
                     std::max(from.workspace_bytes, cost.workspace_bytes),
                     from.parts | parts,
                     earlier,
                     way};
        for (uint64_t fresh = parts & ~from.parts; fresh != 0; fresh &= fresh - 1)
          next.bytes += bytes_of_bit_[std::countr_zero(fresh)];
        if (knapsack_.excess(next.bytes + least_bytes_after, next.workspace_bytes) <= excess_)
          result.push_back(next);
      }
    }
    return result;
  }

  // Keeps the best few of each size that differ in what they share, since that may pay in later steps.
  [[nodiscard]] std::vector<Partial> thinned(const std::vector<Partial>& partials) const {
    if (partials.empty()) return {};
    const auto size = [](const Partial& partial) { return partial.bytes + partial.workspace_bytes; };
    const auto worth = [&](const Partial& partial) {
      return static_cast<double>(partial.cycles) + price_ * size(partial);
    };
    const Partial smallest = std::ranges::min(partials, {}, size);
    const int width = (size(std::ranges::max(partials, {}, size)) - size(smallest)) / size_classes_ + 1;
    std::vector<std::vector<Partial>> classes(size_classes_);
    for (const Partial& partial : partials) {
      std::vector<Partial>& kept = classes[(size(partial) - size(smallest)) / width];
      auto rival = std::ranges::find_if(kept, [&](const Partial& other) {
        return other.parts == partial.parts && other.workspace_bytes == partial.workspace_bytes;
      });
      if (rival == kept.end() && kept.size() < kept_in_a_class) {
        kept.push_back(partial);
        continue;
      }
      if (rival == kept.end()) rival = std::ranges::max_element(kept, {}, worth);
      if (worth(partial) < worth(*rival)) *rival = partial;
    }
    std::vector<Partial> result{smallest};
    for (const std::vector<Partial>& kept : classes) result.insert(result.end(), kept.begin(), kept.end());
    return result;
  }

  const Knapsack& knapsack_;
  double price_;
  int excess_;
  int size_classes_ = 0;
  std::vector<int> order_;      // the costliest steps first, as they decide what is worth sharing
  std::vector<uint64_t> bits_;  // for each shared part
  std::vector<int> bytes_of_bit_;
};

}  // namespace

Choice choose(const Knapsack& knapsack) {
  double byte_cycles = 0;
  for (const std::vector<Cost>& ways : knapsack.steps)
    byte_cycles +=
        knapsack.byte_price * static_cast<double>(std::ranges::min(ways, {}, &Cost::cycles).cycles);
  const auto tally_at = [&](double price) { return Tally(knapsack, byte_cycles, picks_at(knapsack, price)); };

  // The lowest price of a byte at which the steps fit when each chooses for itself.
  double too_low = std::max(byte_cycles, 1e-6);
  double price = tally_at(too_low).fits() ? too_low : std::max(too_low, 1e6);
  while (price > 1.05 * too_low) {
    const double middle = std::sqrt(price * too_low);
    (tally_at(middle).fits() ? price : too_low) = middle;
  }
  Tally best = tally_at(price);
  best.improve();

  // If no price makes them fit, the shared parts are to blame, and the beam must still weigh cycles.
  const double beam_price = tally_at(price).fits() ? price : byte_cycles;
  const auto picks = Beam(knapsack, beam_price, std::max(best.choice().excess, 0)).run(byte_cycles);
  if (!picks) return best.choice();
  Tally found(knapsack, byte_cycles, *picks);
  found.improve();
  return found.rank() < best.rank() ? found.choice() : best.choice();
}

}  // namespace nnc64::select

#include "compiler/select/knapsack.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

namespace nnc64::select {
namespace {

auto holding(int capacity) {
  return [capacity](int bytes, int workspace_bytes) { return bytes + workspace_bytes - capacity; };
}

// Cycles and bytes, added up afresh.
std::pair<int64_t, int> totals(const Knapsack& knapsack, const std::vector<int>& picks) {
  int64_t cycles = 0;
  int bytes = 0;
  int workspace = 0;
  std::set<int> shared;
  for (size_t step = 0; step < picks.size(); ++step) {
    const Cost& cost = knapsack.steps[step][picks[step]];
    cycles += cost.cycles;
    bytes += cost.bytes;
    workspace = std::max(workspace, cost.workspace_bytes);
    shared.insert(cost.shared.begin(), cost.shared.end());
  }
  for (const int part : shared) bytes += knapsack.shared_bytes[part];
  return {cycles, bytes + workspace};
}

TEST(Choice, GivesUpTheCheapestCyclesFirst) {
  Knapsack knapsack{{{{100, 1000}, {900, 100}}, {{100, 1000}, {200, 100}}}, {}, holding(1500)};
  EXPECT_EQ(choose(knapsack).picks, (std::vector{0, 1}));
  knapsack.excess = holding(150);
  EXPECT_EQ(choose(knapsack).excess, 50);
}

TEST(Choice, DropsWhatOnlyAllStepsTogetherCanDrop) {
  const std::vector<Cost> with_table{{100, 10, 0, {0}}, {200, 20}};
  const std::vector<Cost> with_workspace{{100, 10, 4000}, {150, 20, 100}};
  Knapsack knapsack{{with_table, with_table, with_workspace, with_workspace}, {2000}, holding(5000)};
  EXPECT_EQ(choose(knapsack).picks, (std::vector{0, 0, 1, 1}));
  knapsack.excess = holding(180);
  EXPECT_EQ(choose(knapsack).picks, (std::vector{1, 1, 1, 1}));
}

TEST(Choice, APriceOnBytesStillAvoidsVerySlowKernels) {
  const Knapsack knapsack{{{{1000, 5000}, {1500, 1000}, {90000, 900}}}, {}, holding(50000), 0.5 / 1024};
  EXPECT_EQ(choose(knapsack).picks, std::vector{1});
}

TEST(Choice, ComesCloseToTryingEverything) {
  constexpr int steps = 5;
  constexpr int ways = 3;
  constexpr int rounds = 200;
  double waste = 0;
  for (unsigned seed = 0; seed < rounds; ++seed) {
    std::mt19937 random(seed);
    const auto below = [&](int limit) { return static_cast<int>(random() % limit); };
    Knapsack knapsack{std::vector<std::vector<Cost>>(steps), {below(2000), below(2000), below(500)}};
    for (std::vector<Cost>& step : knapsack.steps) {
      for (int way = 0; way < ways; ++way)
        step.push_back({1000 + below(9000), below(3000), below(4) * 700, {below(3)}});
    }
    std::vector<std::pair<int64_t, int>> all;
    for (int code = 0; code < ways * ways * ways * ways * ways; ++code) {
      std::vector<int> picks;
      for (int rest = code; picks.size() < steps; rest /= ways) picks.push_back(rest % ways);
      all.push_back(totals(knapsack, picks));
    }
    const int capacity =
        std::ranges::min(all, {}, &std::pair<int64_t, int>::second).second + below(2) * below(6000);
    std::erase_if(all, [&](const auto& total) { return total.second > capacity; });
    knapsack.excess = holding(capacity);
    const auto [cycles, bytes] = totals(knapsack, choose(knapsack).picks);
    ASSERT_LE(bytes, capacity) << "seed " << seed;
    waste += static_cast<double>(cycles) / static_cast<double>(std::ranges::min(all).first) - 1;
  }
  EXPECT_LT(waste / rounds, 0.02);
}

}  // namespace
}  // namespace nnc64::select

// What must hold of the planner for any model and any budget, tried on seeded ones.

#include <gtest/gtest.h>

#include <random>
#include <regex>

#include "compiler/link/program.h"
#include "tests/support/network.h"

namespace nnc64::plan {
namespace {

constexpr unsigned seeds = 6;
constexpr double tolerance = 1.03;

graph::Graph seeded_network(unsigned seed) {
  std::mt19937 random(seed);
  const auto between = [&](int low, int high) { return low + static_cast<int>(random() % (high - low + 1)); };
  if (seed % 3 == 0) {
    testing::Network dense({1, between(20, 200)});
    for (int layers = between(1, 3); layers > 0; --layers) dense.dense(between(8, 48));
    return dense.graph();
  }
  const int side = between(6, 14);
  testing::Network network({1, side, side, between(1, 4)});
  const int channels = between(4, 12);
  network.convolution(channels, 3, between(1, 2));
  seed % 3 == 1 ? network.depthwise(2) : network.max_pool(2);
  return network.dense(between(2, 16)).graph();
}

// One driver serves all budgets of a model, so its kernels are timed once.
class Budgets {
 public:
  explicit Budgets(unsigned seed)
      : graph(seeded_network(seed)),
        product_(program_product(graph, options_, {.kind = apps::Kind::harness})),
        driver_(graph, options_, product_) {}

  Outcome plan_with(Memory memory, std::optional<int> max_ram) {
    Options code = product_.code;
    code.memory = memory;
    code.max_ram = max_ram;
    return driver_.probe(product_.hosts, code, Goal::speed);
  }

  // None if the model is refused.
  std::optional<double> cycles(Memory memory, std::optional<int> max_ram) {
    const Outcome outcome = plan_with(memory, max_ram);
    const auto* plan = std::get_if<Plan>(&outcome);
    if (!plan) return std::nullopt;
    EXPECT_LE(plan->ram_bytes(), max_ram.value_or(0x10000));
    return plan->cycles;
  }

  graph::Graph graph;

 private:
  link::Options options_{toolchain::Kind::cc65, {.memory = Memory::reu, .reu_kilobytes = 128}};
  link::Product product_;
  link::Driver driver_;
};

TEST(Planner, MoreRamOrAnReuNeverRefusesAModelOrSlowsItMuch) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Budgets budgets(seed);
    std::map<Memory, double> fewest;
    for (int max_ram = 3000 + 100 * static_cast<int>(seed); max_ram < 60000; max_ram += max_ram / 4) {
      SCOPED_TRACE(fmt::format("seed {}, --max-ram {}", seed, max_ram));
      for (const Memory memory : {Memory::ram, Memory::reu}) {
        const double cycles = budgets.cycles(memory, max_ram).value_or(1e30);
        const double before = fewest.try_emplace(memory, cycles).first->second;
        EXPECT_LE(cycles, tolerance * std::min(before, fewest.at(Memory::ram))) << name_of(memory);
        fewest[memory] = std::min(before, cycles);
      }
    }
    EXPECT_LT(fewest.at(Memory::ram), 1e30);
  }
}

TEST(Planner, AShortfallIsATrueLowerBound) {
  for (unsigned seed = 0; seed < seeds; ++seed) {
    Budgets budgets(seed);
    for (const Memory memory : {Memory::ram, Memory::full, Memory::reu, Memory::easyflash}) {
      // Granting each shortfall in turn must end at a fit, and one byte less never does.
      for (int max_ram = 300;;) {
        const Outcome outcome = budgets.plan_with(memory, max_ram);
        const auto* misfit = std::get_if<Misfit>(&outcome);
        if (!misfit) break;
        ASSERT_GT(misfit->shortfall, 0);
        ASSERT_LT(max_ram, 50000);
        EXPECT_FALSE(budgets.cycles(memory, max_ram + misfit->shortfall - 1))
            << "seed " << seed << ", " << name_of(memory) << ", " << max_ram << " + " << misfit->shortfall;
        max_ram += std::max(misfit->shortfall, 400);
      }
    }
  }
}

// Each help line of a refusal, as the request that it describes.
std::vector<Options> advice_of(const std::string& message, const Options& asked) {
  const std::regex help(R"(help: it fits with (--memory (\w+))?( --reu-size (\d+))?(--max-ram (\d+))?)");
  const std::map<std::string, Memory> memories{
      {"full", Memory::full}, {"reu", Memory::reu}, {"easyflash", Memory::easyflash}};
  std::vector<Options> requests;
  for (std::sregex_iterator line(message.begin(), message.end(), help); line != std::sregex_iterator();
       ++line) {
    Options& options = requests.emplace_back(asked);
    if ((*line)[2].matched) options.memory = memories.at((*line)[2]);
    if ((*line)[4].matched) options.reu_kilobytes = std::stoi((*line)[4]);
    if ((*line)[6].matched) options.max_ram = std::stoi((*line)[6]);
  }
  return requests;
}

TEST(Planner, AdviceBuildsWhenItIsFollowed) {
  const auto build = [](const graph::Graph& graph, const Options& options) {
    return link::link_program(graph, {toolchain::Kind::cc65, options}, {.kind = apps::Kind::harness});
  };
  int followed = 0;
  for (unsigned seed = 0; seed < seeds; ++seed) {
    const graph::Graph graph = seeded_network(seed);
    const Options asked{.memory = static_cast<Memory>(seed % 4),
                        .max_ram = 2500 + 700 * static_cast<int>(seed % 5)};
    try {
      build(graph, asked);
    } catch (const link::DoesNotFit& refusal) {
      for (const Options& advised : advice_of(refusal.what(), asked)) {
        EXPECT_LE(build(graph, advised).bytes_used(), advised.max_ram.value_or(0)) << refusal.what();
        ++followed;
      }
    }
  }
  EXPECT_GE(followed, 4);
}

}  // namespace
}  // namespace nnc64::plan

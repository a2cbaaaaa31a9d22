#include "compiler/coarsen/options.h"

namespace nnc64::coarsen {
namespace {

// One hexadecimal digit and less, from fine to coarse.
constexpr int input_levels[] = {all_levels, 15, 7, 3};

struct Weights {
  int largest;
  float price;
};

// Each runs from coarse to fine. Weights up to 7 pack into four bits, and those up to 1 into two.
const std::vector<std::vector<Weights>>& ladders() {
  static const std::vector<std::vector<Weights>> all = {{{7, 2.5F},
                                                         {7, 1},
                                                         {7, 0.4F},
                                                         {7, 0.15F},
                                                         {7, 0.06F},
                                                         {7, 0.025F},
                                                         {7, 0.01F},
                                                         {15, 0.003F},
                                                         {31, 0.0005F}},
                                                        {{1, 0.4F}, {1, 0.05F}}};
  return all;
}

struct Tried {
  Option option;
  Draft draft;
};

Tried try_out(Draft draft, const Site& site, const Regression& regression, const Coarseness& coarseness,
              const Trials& trials) {
  if (coarseness == Coarseness{}) return {{}, std::move(draft)};
  regression.apply(draft.graph, coarseness);
  Batch batch = trials.held_out;
  batch.run(draft, coarseness.levels == all_levels ? site.layer : site.source, draft.graph.operators.size());
  const std::vector<Values>& before = trials.held_out[trials.logits];
  return {{coarseness, trials.judge.loss(before, batch[trials.logits]).mean,
           trials.judge.damage(before, batch[trials.logits])},
          std::move(draft)};
}

// The cheapest that takes no more than its share of the loss.
const Option& likeliest(const std::vector<Option>& options, const Trials& trials, const Costs& costs) {
  return *std::ranges::min_element(options, {}, [&](const Option& option) {
    const bool is_fair = option.loss * static_cast<double>(trials.sites.size()) <= trials.most_loss;
    return is_fair ? costs.worth(costs.cheapest(option.ways)) : INFINITY;
  });
}

// For each of `input_levels`, the cycles that it adds to the layer that makes the site's input, or saves
// there. That layer is timed as it will probably be, since its kernel decides how much fewer levels help.
std::map<int, int64_t> cycles_at_source(const std::vector<std::vector<Option>>& earlier, const Trials& trials,
                                        Costs& costs) {
  const Site& site = trials.sites[earlier.size()];
  const auto maker = std::ranges::find(trials.sites, site.source, &Site::layer);
  if (maker == trials.sites.end()) return {};
  Stage made = trials.plain;
  make_coarse(made, trials.plain, *maker,
              likeliest(earlier[maker - trials.sites.begin()], trials, costs).coarseness);
  made.batch.run(made.draft, maker->layer, maker->layer + 1);
  const int64_t fine = costs.source_cycles(made.draft, site, maker->source);
  std::map<int, int64_t> cycles;
  for (const int levels : std::span(input_levels).subspan(1)) {
    Stage stage = made;
    coarsen_input(stage.draft, site, levels, stage.batch);
    cycles[levels] = costs.source_cycles(stage.draft, site, maker->source) - fine;
  }
  return cycles;
}

}  // namespace

std::vector<Option> next_options(const std::vector<std::vector<Option>>& earlier, const Trials& trials,
                                 Costs& costs) {
  const Site& site = trials.sites[earlier.size()];
  std::map<int, int64_t> at_source = cycles_at_source(earlier, trials, costs);
  const double negligible = 0.04 * trials.most_loss;
  std::vector<Option> options;
  const auto keep = [&](Tried tried, Methods& outclassed) {
    tried.option.ways = costs.layer_ways(tried.draft, site, outclassed);
    for (select::Cost& way : tried.option.ways) way.cycles += at_source[tried.option.coarseness.levels];
    options.push_back(std::move(tried.option));
  };
  for (const int levels : input_levels) {
    Stage stage = trials.plain;
    coarsen_input(stage.draft, site, levels, stage.batch);
    const Regression regression(trials.plain, stage, site);
    Tried finest = try_out(stage.draft, site, regression, {levels}, trials);
    const double least_loss = finest.option.loss;
    if (least_loss > trials.most_loss) break;
    Methods none;
    keep(std::move(finest), none);
    for (const std::vector<Weights>& ladder : ladders()) {
      // A kernel that gains nothing from zeros can only come back where the options no longer pay.
      Methods outclassed;
      for (const Weights& weights : ladder) {
        Tried tried =
            try_out(stage.draft, site, regression, {levels, weights.largest, weights.price}, trials);
        const double loss = tried.option.loss;
        if (loss <= trials.most_loss) keep(std::move(tried), outclassed);
        if (loss <= least_loss + negligible) break;
      }
    }
  }
  return options;
}

}  // namespace nnc64::coarsen

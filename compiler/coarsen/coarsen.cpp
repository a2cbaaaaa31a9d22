#include "compiler/coarsen/coarsen.h"

#include <numeric>
#include <random>

#include "compiler/coarsen/options.h"
#include "compiler/coarsen/variations.h"
#include "compiler/quantize/scores.h"
#include "compiler/real/interpreter.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"

namespace nnc64::coarsen {
namespace {

using graph::Graph;
using quantize::Quantized;
using quantize::Samples;

// How many samples each use can afford, by the model's size.
struct Allowance {
  explicit Allowance(const Graph& graph) {
    constexpr double most_bytes = 2e8;
    double values = 1;
    double work = 1;  // in multiply-accumulates
    for (const graph::Port& port : graph.inputs) values += graph.tensors[port.tensor].elements();
    for (const graph::Operator& op : graph.operators) {
      values += graph.output(op).elements();
      work += static_cast<double>(macs(graph, op)) + 4.0 * graph.output(op).elements();
    }
    fitted = static_cast<size_t>(
        std::clamp(std::min(most_bytes / sizeof(float) / values, 1e9 / work), 30.0, 3000.0));
    tried = static_cast<size_t>(std::clamp(2e8 / work, 30.0, 1000.0));
    judged = static_cast<size_t>(std::clamp(4e8 / work, 200.0, 2000.0));
  }

  size_t fitted;
  size_t tried;  // with each option
  size_t judged;
};

struct Split {
  std::vector<Bytes> fitted;
  std::vector<Bytes> held_out;
  std::vector<size_t> fitted_classes;
  std::vector<size_t> held_out_classes;
};

// At random, since files are often sorted by class.
Split split_samples(const Samples& samples, std::span<const size_t> classes, const Allowance& allowance) {
  constexpr double held_out_share = 0.4;
  std::vector<size_t> order(samples.size());
  std::iota(order.begin(), order.end(), 0);
  std::mt19937 random;  // std::shuffle differs between libraries
  for (size_t i = order.size(); i > 1; --i) std::swap(order[i - 1], order[random() % i]);
  const size_t held_out =
      std::min(static_cast<size_t>(held_out_share * static_cast<double>(order.size())), allowance.judged);
  Split split;
  for (size_t i = 0; i < std::min(order.size(), held_out + allowance.fitted); ++i) {
    (i < held_out ? split.held_out : split.fitted).push_back(samples.bytes[order[i]]);
    if (!classes.empty())
      (i < held_out ? split.held_out_classes : split.fitted_classes).push_back(classes[order[i]]);
  }
  return split;
}

std::vector<real::Sample> in_reals(const Samples& samples) {
  std::vector<real::Sample> result;
  for (size_t i = 0; i < samples.size(); ++i) result.push_back(samples[i]);
  return result;
}

std::vector<Values> real_logits(const Graph& graph, const Samples& samples) {
  const int tensor = quantize::Scores(graph).logits();
  real::Runner runner(graph);
  std::vector<Values> logits;
  for (size_t i = 0; i < samples.size(); ++i) {
    runner.run(samples[i]);
    logits.push_back(runner.tensor(tensor));
  }
  return logits;
}

std::vector<Values> exact_logits(const Graph& graph, const Samples& samples) {
  const int index = quantize::Scores(graph).logits();
  graph::Tensor tensor = graph.tensors[index];
  reference::Runner runner(graph);
  std::vector<Values> logits;
  for (const Bytes& sample : samples.bytes) {
    runner.run(sample);
    tensor.data = runner.tensor(index);
    logits.push_back(real::values_of(tensor));
  }
  return logits;
}

template <typename T>
std::vector<T> joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// An option's number for each site.
using Picks = std::vector<size_t>;

class Search {
 public:
  Search(const quantize::Original& original, const Samples& samples, const Request& request)
      : original_(original),
        request_(request),
        allowance_(original.graph),
        split_(split_samples(samples, request.classes, allowance_)),
        fitted_{samples.edges, split_.fitted},
        held_out_{samples.edges, split_.held_out},
        logits_(real_logits(original.graph, held_out_)),
        judge_(request.measure, joined(logits_, real_logits(original.graph, fitted_)),
               joined(split_.held_out_classes, split_.fitted_classes)),
        plain_(make_plain_stage()),
        costs_(plain_, request.code) {}

  Coarsened run() && {
    Coarsened result{.plain = finish(plain_.draft), .fitted_samples = fitted_.size()};
    try_options();
    result.coarse = result.plain;
    Picks best(sites_.size());
    const auto succeeds = [&](const Picks& picks, float price_factor) {
      Quantized coarse = finish(fit(picks, price_factor));
      if (!stays_within_loss(coarse.graph)) return false;
      result.coarse = std::move(coarse);
      best = picks;
      return true;
    };
    // The loss rises along the list, if not quite steadily, so halving finds about the last that stays within
    // it.
    const std::vector<Picks> list = from_cautious_to_bold();
    for (size_t low = 0, high = list.size(); low < high;) {
      const size_t middle = std::midpoint(low, high);
      if (succeeds(list[middle], 1)) {
        low = middle + 1;
      } else {
        high = middle;
      }
    }
    // What is left of the loss goes on prices between those of the options.
    float low = 1;
    float high = 2.5F;
    for (int halving = 0; halving < 3 && has_prices(best); ++halving) {
      const float middle = std::sqrt(low * high);
      (succeeds(best, middle) ? low : high) = middle;
    }
    result.layers = layer_choices(best);
    result.estimate = judge_.loss(logits_, exact_logits(result.coarse.graph, held_out_));
    result.comparison = compare(original_, result.coarse.graph, held_out_, split_.held_out_classes);
    result.held_out = std::move(split_.held_out);
    return result;
  }

 private:
  Stage make_plain_stage() {
    Draft draft = calibrate(original_, fitted_).draft;
    sites_ = add_sites(draft.graph);
    std::vector<real::Sample> samples = in_reals(fitted_);
    add_variations(samples, fitted_.edges, allowance_.fitted);
    Batch batch(draft, samples);
    return {std::move(draft), std::move(batch)};
  }

  [[nodiscard]] Quantized finish(const Draft& draft) const {
    return quantize::finish({draft, ranges_of(draft, fitted_)}, original_);
  }

  void try_options() {
    const Graph& graph = plain_.draft.graph;
    const Batch batch(plain_.draft, in_reals(held_out_.first(allowance_.tried)));
    const Trials trials{plain_, batch, quantize::Scores(graph).logits(), judge_, request_.most_loss, sites_};
    while (options_.size() < sites_.size()) {
      request_.report_progress(fmt::format("trying coarser weights and inputs: layer {} of {}",
                                           options_.size() + 1, sites_.size()));
      options_.push_back(next_options(options_, trials, costs_));
    }
  }

  // The cheapest picks for each price of damage, as far as they differ and may stay within the loss.
  [[nodiscard]] std::vector<Picks> from_cautious_to_bold() const {
    constexpr double hopeless = 3;  // times the loss; later layers make up for some of that of earlier ones
    constexpr int rates_for_a_doubling = 6;
    constexpr int doublings = 20;
    std::vector<std::vector<Costs::Offer>> offers;
    std::vector<Picks> offered;  // the option of each offer
    double plain_worth = 0;
    for (const std::vector<Option>& options : options_) {
      offers.emplace_back();
      offered.emplace_back();
      for (size_t option = 0; option < options.size(); ++option) {
        for (const select::Cost& way : options[option].ways)
          offers.back().push_back({way, options[option].damage});
        offered.back().resize(offers.back().size(), option);
      }
      plain_worth += costs_.worth(options[0].ways[0]);
    }
    std::vector<Picks> list;
    for (int step = 0; step < doublings * rates_for_a_doubling && request_.most_loss > 0 && !sites_.empty();
         ++step) {
      const double rate =
          plain_worth / request_.most_loss * std::exp2(6 - static_cast<double>(step) / rates_for_a_doubling);
      Picks picks;
      double loss = 0;
      for (const int offer : costs_.choose(offers, rate)) {
        const size_t site = picks.size();
        loss += options_[site][picks.emplace_back(offered[site][offer])].loss;
      }
      if (loss > hopeless * request_.most_loss) break;
      if (std::ranges::count(list, picks) == 0) list.push_back(picks);
    }
    return list;
  }

  [[nodiscard]] bool has_prices(const Picks& picks) const {
    for (size_t i = 0; i < picks.size(); ++i) {
      if (options_[i][picks[i]].coarseness.price > 0) return true;
    }
    return false;
  }

  // Takes the layers in order, so that each makes up for what it can of the errors before it.
  [[nodiscard]] Draft fit(const Picks& picks, float price_factor) const {
    Stage stage = plain_;
    size_t done = 0;
    bool has_changed = false;
    for (size_t i = 0; i < sites_.size(); ++i) {
      const Site& site = sites_[i];
      if (has_changed) stage.batch.run(stage.draft, done, site.layer);
      done = site.layer;
      has_changed |= picks[i] != 0;
      if (!has_changed) continue;
      Coarseness coarseness = options_[i][picks[i]].coarseness;
      coarseness.price *= price_factor;
      make_coarse(stage, plain_, site, coarseness);
    }
    return std::move(stage.draft);
  }

  // Both the estimate, with its margin, and a plain count must say so.
  [[nodiscard]] bool stays_within_loss(const Graph& graph) const {
    const std::vector<Values> logits = exact_logits(graph, held_out_);
    const Estimate estimate = judge_.loss(logits_, logits);
    const double counted = judge_.counted_loss(logits_, logits, split_.held_out_classes);
    const bool stays = std::max(estimate.bound, counted) <= request_.most_loss;
    request_.report_progress(fmt::format("fitting all layers: {:.2f} points lost, and at most {:.2f}: {}",
                                         100 * estimate.mean, 100 * std::max(estimate.bound, counted),
                                         stays ? "within the limit" : "too many"));
    return stays;
  }

  [[nodiscard]] std::vector<LayerChoice> layer_choices(const Picks& picks) const {
    std::vector<LayerChoice> layers;
    for (const graph::Operator& op : plain_.draft.graph.operators) {
      if (!quantize::is_layer(op)) continue;
      LayerChoice& layer = layers.emplace_back();
      const size_t site = std::ranges::find(sites_, op.index, &Site::layer) - sites_.begin();
      if (site < sites_.size())
        layer = {options_[site][picks[site]].coarseness, options_[site][picks[site]].loss};
    }
    return layers;
  }

  const quantize::Original& original_;
  const Request& request_;
  Allowance allowance_;
  Split split_;
  Samples fitted_;
  Samples held_out_;
  std::vector<Values> logits_;  // the original's, on the samples held out
  Judge judge_;
  std::vector<Site> sites_;
  Stage plain_;
  Costs costs_;
  std::vector<std::vector<Option>> options_;  // of each site
};

}  // namespace

Coarsened coarsen(const quantize::Original& original, const Samples& samples, const Request& request) {
  if (original.graph.has_state()) {
    throw Error(
        "--max-loss judges each sample by itself, but this model keeps state between them\n  help: leave out "
        "--max-loss");
  }
  if (samples.size() < fewest_samples) {
    throw Error(
        "--max-loss needs at least {} samples, to fit on some and judge on others, but has {}\n  help: give "
        "--calibrate 500 samples or more",
        fewest_samples, samples.size());
  }
  return Search(original, samples, request).run();
}

}  // namespace nnc64::coarsen

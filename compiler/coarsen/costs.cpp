#include "compiler/coarsen/costs.h"

#include "compiler/lower/lower.h"
#include "compiler/quantize/convert.h"
#include "compiler/select/catalogue.h"
#include "compiler/transform/simplify.h"

namespace nnc64::coarsen {
namespace {

using graph::Graph;
using graph::Operator;

// The operators from `first` up to `end`, with ports for what they exchange with the rest.
Draft excerpt_of(const Draft& draft, int first, int end) {
  Draft excerpt{{.tensors = draft.graph.tensors}, draft.steps};
  Graph& graph = excerpt.graph;
  graph.operators.assign(draft.graph.operators.begin() + first, draft.graph.operators.begin() + end);
  for (const Operator& op : graph.operators) {
    for (const int input : op.inputs) {
      if (input != graph::absent && !graph.tensors[input].is_constant() && graph.producer(input) == nullptr &&
          std::ranges::count(graph.inputs, input, &graph::Port::tensor) == 0)
        graph.inputs.push_back({input});
    }
    for (const int output : op.outputs) {
      if (graph.consumers(output).empty()) graph.outputs.push_back({output});
    }
  }
  return excerpt;
}

// Past the layer, and past a pool that its kernel may take in.
int end_of(const Graph& graph, const Site& site) {
  const int next = quantize::sole_consumer(graph, graph.operators[site.layer].outputs[0]);
  const bool pools = next == site.layer + 1 && graph.operators[next].opcode == graph::Opcode::max_pool_2d;
  return site.layer + (pools ? 2 : 1);
}

select::Workload workload_of(const Draft& excerpt, const Batch& plain, lower::Goal goal) {
  constexpr size_t for_ranges = 32;
  constexpr size_t for_timing = 8;
  constexpr int effort = 100'000;  // in multiply-accumulates
  const real::Model model = real::model_of(excerpt.graph);
  std::vector<Bytes> samples;
  for (size_t i = 0; i < std::min(for_ranges, plain.size()); ++i) {
    real::Sample sample;
    for (const graph::Port& port : excerpt.graph.inputs) sample.push_back(plain[port.tensor][i]);
    samples.push_back(real::to_bytes(model.inputs, sample));
  }
  const Graph graph =
      quantize::convert(excerpt, hulls_of(quantize::observe(excerpt.graph, {model.inputs, samples})), model);
  select::Samples inputs;
  for (size_t i = 0; i < std::min(for_timing, samples.size()); ++i)
    inputs.push_back(from_sample(input_edges(graph), samples[i]));
  fixed::Program program = lower::lower(graph, goal);
  transform::simplify(program);
  select::Workload workload(std::move(program), inputs);
  workload.effort = effort;
  return workload;
}

int room_for_kernels(const Graph& graph, const plan::Options& options) {
  constexpr int for_the_rest = 4000;  // the other operators, and a plain application
  if (options.memory == plan::Memory::reu || options.memory == plan::Memory::easyflash) return INT32_MAX / 2;
  int tensors = 0;
  for (const Operator& op : graph.operators) tensors = std::max(tensors, graph.output(op).elements());
  const place::Span ram{place::program_start,
                        options.memory == plan::Memory::full ? place::cpu_vectors.start : place::io.start};
  int memory = ram.bytes();
  for (const place::Span& span : options.reserved)
    memory -= std::max(0, std::min(span.end, ram.end) - std::max(span.start, ram.start));
  return std::min(memory, options.max_ram.value_or(memory)) - tensors - for_the_rest;
}

double price_of_a_byte(const plan::Options& options) {
  if (options.optimize == plan::Optimize::size) return 10'000;
  // A streamed kernel is fetched for every inference.
  return options.memory == plan::Memory::reu ? 1 : options.memory == plan::Memory::easyflash ? 10 : 0.02;
}

bool outclasses(const select::Candidate& one, const select::Candidate& other) {
  constexpr double margin = 1.15;
  return one.cycles && other.cycles &&
         margin * static_cast<double>(*one.cycles) < static_cast<double>(*other.cycles) &&
         one.bytes() + one.kernel->workspace_bytes <= other.bytes() + other.kernel->workspace_bytes;
}

void add_cost(select::Cost& total, const select::Cost& more) {
  total.cycles += more.cycles;
  total.bytes += more.bytes;
}

}  // namespace

// Some of a draft's operators, lowered.
class Costs::Excerpt {
 public:
  Excerpt(const Costs& costs, const Draft& draft, int first, int end)
      : workload(workload_of(
            excerpt_of(draft, first, end), costs.plain_.batch,
            costs.options_.optimize == plan::Optimize::size ? lower::Goal::size : lower::Goal::speed)),
        catalogue({costs.options_.zero_page.bytes()},
                  {.is_compact = costs.options_.optimize == plan::Optimize::size}) {}

  // Of the operators from `first` up to `end`.
  [[nodiscard]] std::vector<int> steps(int first, int end) const {
    std::vector<int> found;
    for (int step = 0; step < std::ssize(workload.program.steps); ++step) {
      const int position = workload.program.layers[workload.program.steps[step].layer].operator_index;
      if (position >= first && position < end) found.push_back(step);
    }
    return found;
  }

  std::vector<const select::Candidate*> contenders(int step, Methods& outclassed) {
    std::vector<const select::Candidate*> found;
    for (const kernels::Method* method : catalogue.methods(workload, step)) {
      const select::Candidate* candidate =
          outclassed.contains(method) ? nullptr : catalogue.candidate(workload, step, *method, {});
      if (candidate != nullptr) found.push_back(candidate);
    }
    if (found.empty()) return catalogue.candidates(workload, step);
    for (const select::Candidate* one : found) {
      if (std::ranges::any_of(found, [&](const auto* other) { return outclasses(*other, *one); }))
        outclassed.insert(one->method);
    }
    return found;
  }

  select::Workload workload;
  select::Catalogue catalogue;
};

Costs::Costs(const Stage& plain, const plan::Options& options)
    : plain_(plain),
      options_(options),
      byte_price_(price_of_a_byte(options)),
      room_(room_for_kernels(plain.draft.graph, options)) {}

double Costs::worth(const select::Cost& cost) const {
  return static_cast<double>(cost.cycles) + byte_price_ * cost.bytes;
}

select::Cost Costs::cheapest(const std::vector<select::Cost>& ways) const {
  return std::ranges::min(ways, {}, [&](const select::Cost& way) { return worth(way); });
}

std::vector<select::Cost> Costs::ways_of_step(Excerpt& excerpt, int step, Methods& outclassed) {
  // Where no kernel fits into a C64 with its buffers, the planner has to split the step.
  constexpr int cycles_for_a_mac_if_split = 25;
  const fixed::Program& program = excerpt.workload.program;
  const int64_t if_split = cycles_for_a_mac_if_split * program.layers[program.steps[step].layer].macs;
  const std::vector<const select::Candidate*> candidates = excerpt.contenders(step, outclassed);
  const bool is_split =
      std::ranges::none_of(candidates, [](const auto* candidate) { return candidate->cycles.has_value(); });
  std::vector<select::Cost> ways;
  for (const select::Candidate* candidate : candidates) {
    if (!candidate->cycles && !is_split) continue;
    select::Cost& way =
        ways.emplace_back(select::Cost{candidate->cycles.value_or(if_split) * excerpt.workload.runs[step],
                                       candidate->bytes(), candidate->kernel->workspace_bytes});
    for (const int index : candidate->shared) {
      const select::SharedPart& part = excerpt.catalogue.shared_parts()[index];
      if (part.buffer) {
        way.bytes += part.bytes;
        continue;
      }
      const auto [found, is_new] = shared_indices_.emplace(part.name, shared_bytes_.size());
      if (is_new) shared_bytes_.push_back(part.bytes);
      way.shared.push_back(found->second);
    }
  }
  return ways;
}

int64_t Costs::source_cycles(const Draft& draft, const Site& site, int first) {
  Excerpt excerpt(*this, draft, first, site.layer);
  int64_t total = 0;
  Methods outclassed;
  for (const int step : excerpt.steps(site.source, site.layer))
    total += cheapest(ways_of_step(excerpt, step, outclassed)).cycles;
  return total;
}

// The ways are those of its costliest step.
std::vector<select::Cost> Costs::layer_ways(const Draft& draft, const Site& site, Methods& outclassed) {
  const int end = end_of(draft.graph, site);
  Excerpt excerpt(*this, draft, site.source, end);
  // A QUANTIZE counts with its layer, whose kernel may take it in.
  const int first =
      draft.graph.operators[site.source].opcode == graph::Opcode::quantize ? site.source : site.layer;
  select::Cost others;
  std::vector<select::Cost> ways;
  for (const int step : excerpt.steps(first, end)) {
    std::vector<select::Cost> more = ways_of_step(excerpt, step, outclassed);
    if (ways.empty() || worth(cheapest(more)) > worth(cheapest(ways))) std::swap(ways, more);
    if (!more.empty()) add_cost(others, cheapest(more));
  }
  for (select::Cost& way : ways) add_cost(way, others);
  return ways;
}

std::vector<int> Costs::choose(const std::vector<std::vector<Offer>>& sites, double rate) const {
  select::Knapsack knapsack{.shared_bytes = shared_bytes_, .excess = [&](int bytes, int workspace_bytes) {
                              return bytes + workspace_bytes - room_;
                            }};
  for (const std::vector<Offer>& offers : sites) {
    std::vector<select::Cost>& ways = knapsack.steps.emplace_back();
    for (const Offer& offer : offers) {
      ways.push_back(offer.cost);
      ways.back().cycles += std::llround(rate * offer.damage);
    }
    // With the fastest at one cycle, none is negative, and the knapsack's price is easy to state.
    const int64_t least = std::ranges::min(ways, {}, &select::Cost::cycles).cycles - 1;
    for (select::Cost& way : ways) way.cycles -= least;
  }
  knapsack.byte_price = byte_price_ / static_cast<double>(sites.size());
  return select::choose(knapsack).picks;
}

}  // namespace nnc64::coarsen

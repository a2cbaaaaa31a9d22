#include "compiler/link/driver.h"

#include <algorithm>
#include <cstdio>

#include "compiler/fixed/dump.h"
#include "compiler/fixed/verify.h"
#include "compiler/link/refusal.h"
#include "compiler/link/typical_inputs.h"
#include "compiler/plan/dump.h"
#include "compiler/plan/selection.h"
#include "compiler/transform/partial_sums.h"
#include "compiler/transform/simplify.h"
#include "compiler/transform/spill.h"

namespace nnc64::link {
namespace {

template <typename Map, typename Make>
auto& cached(Map& map, const typename Map::key_type& key, Make make) {
  const auto found = map.find(key);
  return (found != map.end() ? found : map.emplace(key, make()).first)->second;
}

fixed::Program simplified(fixed::Program program, bool is_for_size) {
  transform::simplify(program, is_for_size);
  return program;
}

// Nothing comes back if the rewrite fails, or if it finds no sum to cut or no tensor to spill.
std::optional<fixed::Program> rewritten(const fixed::Program& program, const Rewrite& rewrite) {
  std::optional<fixed::Program> result =
      rewrite.partial_sums_room ? transform::with_partial_sums(program, *rewrite.partial_sums_room) : program;
  if (result && rewrite.moves_tables)
    result =
        transform::spill(std::move(*result), rewrite.arena_bytes.value_or(INT32_MAX), rewrite.moves_edges);
  const auto is_spilled = [](const fixed::Buffer& buffer) {
    return buffer.is_in_reu && buffer.role != fixed::Buffer::Role::constant;
  };
  if (result && rewrite.arena_bytes && std::ranges::none_of(result->buffers, is_spilled)) return std::nullopt;
  return result;
}

int variable_bytes(const graph::Graph& graph) {
  size_t bytes = 0;
  for (const graph::Variable& variable : graph.variables) bytes += variable.initial.size();
  return static_cast<int>(bytes);
}

select::Catalogue catalogue_for(const Product& product) {
  const plan::Options& code = product.code;
  const bool has_tables = code.memory == place::Memory::reu && code.optimize == plan::Optimize::speed;
  return {{code.zero_page.bytes(), has_tables ? code.reu_kilobytes * 1024 : 0, product.longest_transfer},
          {.zero_page_first = code.zero_page.first,
           .longest_transfer = product.longest_transfer,
           .slice_cycles =
               product.slice ? std::max(product.slice->cycles - product.slice->overhead_cycles, 1) : 0},
          code.kernels == plan::Kernels::c};
}

// For each step, that of its smallest kernel.
std::vector<int> least_workspaces(const select::Workload& workload, select::Catalogue& catalogue,
                                  const place::Target& target) {
  std::vector<int> bytes;
  for (int step = 0; step < std::ssize(workload.runs); ++step) {
    const auto candidates = usable_candidates(catalogue, workload, step, false, target);
    bytes.push_back(std::ranges::min(candidates, {}, &select::Candidate::bytes)->kernel->workspace_bytes);
  }
  return bytes;
}

// Names the first layer that has no kernel which can pause often enough.
std::optional<plan::Misfit> slice_misfit(const select::Workload& workload, select::Catalogue& catalogue,
                                         const place::Tensors& tensors, const place::Target& target) {
  const int least_cycles = target.loading == place::Loading::by_step ? 1400 : 700;
  plan::Misfit misfit{.space = std::string(slice_space)};
  if (catalogue.runtime().slice_cycles < least_cycles) return misfit;
  for (int step = 0; step < std::ssize(workload.runs); ++step) {
    if (!usable_candidates(catalogue, workload, step, tensors.ram.mirrored[step], target).empty()) continue;
    misfit.users.push_back(plan::layer_user(workload.program, workload.program.steps[step].layer, 0));
    return misfit;
  }
  return std::nullopt;
}

// A configuration that ran out of something other than RAM has got further, so its miss is reported.
bool is_nearer(const plan::Misfit& one, const plan::Misfit& other) {
  return std::pair(one.space == "RAM", one.shortfall) < std::pair(other.space == "RAM", other.shortfall);
}

}  // namespace

// The stages, in order; a search stops at the plan. Nothing comes back if the configuration does not apply to
// this model.
std::optional<Driver::Result> Driver::run_stages(const Configuration& configuration, plan::Goal goal,
                                                 bool to_the_end) {
  const Host& host = *configuration.host;
  const place::Target& target = configuration.target;
  const bool is_utmost = configuration.frugality == Frugality::utmost;
  const auto dump = [&](Stage stage, auto describe) {
    if (to_the_end && options_.dump == stage) std::fputs(describe().c_str(), stderr);
  };

  const bool wants_short = is_utmost || product_.code.optimize == plan::Optimize::size;
  const lower::Goal formulas = wants_short ? lower::Goal::size : lower::Goal::speed;
  const fixed::Program* program =
      cached(lowered_, formulas, [&] { return keep(lower::lower(graph_, formulas), "lowering"); });
  dump(Stage::lower, [&] { return fixed::dump(*program); });

  program = cached(simplified_, {program, wants_short},
                   [&] { return keep(simplified(*program, wants_short), "simplifying"); });
  program = cached(rewritten_, {program, configuration.rewrite},
                   [&] { return keep(rewritten(*program, configuration.rewrite), "rewriting"); });
  if (!program) return std::nullopt;
  dump(Stage::transform, [&] { return fixed::dump(*program); });

  const place::Tensors* tensors = &tensors_for(*program, configuration);
  if (auto misfit = plan::plain_misfit(*program, *tensors, target, host.limits)) return *misfit;

  const select::Workload& workload =
      workloads_.try_emplace(program, *program, samples_, !options_.calibration.empty()).first->second;
  select::Catalogue& catalogue = configuration.frugality == Frugality::none ? catalogue_ : compact_catalogue_;
  if (product_.slice) {
    // The coroutine fetches its own steps, so it must stay in sight when the expansion is.
    if (target.loading == place::Loading::by_step && target.port == place::port::all_ram) return std::nullopt;
    if (auto misfit = slice_misfit(workload, catalogue, *tensors, target)) return *misfit;
  }
  if (is_utmost && !target.workspace)
    tensors = &tensors_for(*program, configuration, least_workspaces(workload, catalogue, target));

  const plan::Problem problem{workload, catalogue, *tensors, target, host.limits, goal};
  plan::Outcome outcome = make_plan(problem, frames_.around(skeleton(problem), host));
  if (auto* misfit = std::get_if<plan::Misfit>(&outcome)) return *misfit;
  auto& plan = std::get<plan::Plan>(outcome);
  dump(Stage::select, [&] { return dump_kernels(plan); });
  dump(Stage::place, [&] { return dump_places(plan); });
  if (!to_the_end) return std::move(plan);

  emit::Model model = emit::emit(plan, host.settings);
  dump(Stage::emit, [&] { return model.c_source + "\n" + listing(plan, model); });

  toolchain::Linked linked =
      host.toolchain ? link_with(*host.toolchain, host, plan, model) : toolchain::Linked{};
  return Compiled{std::move(plan),
                  std::move(model),
                  std::move(linked),
                  host.application,
                  host.toolchain.value_or(toolchain::Toolchain{}).kind,
                  host.limits.program.start};
}

Driver::Found Driver::search(const std::vector<Configuration>& list, plan::Goal goal) {
  const Configuration* best = nullptr;
  std::optional<plan::Plan> plan;
  std::optional<plan::Misfit> nearest;
  for (const Configuration& next : list) {
    if (plan && (next.tier > best->tier || goal == plan::Goal::any_fit)) break;
    const bool is_worth_trying =
        next.refines_last ? best == &next - 1 && !plan->inputs_survive
                          : !plan || static_cast<double>(plan->cycles) >=
                                         static_cast<double>(plan->roomiest_cycles) * next.least_cramping;
    std::optional<Result> result = is_worth_trying ? run_stages(next, goal, false) : std::nullopt;
    if (!result) continue;
    if (auto* misfit = std::get_if<plan::Misfit>(&*result)) {
      if (!nearest || is_nearer(*misfit, *nearest)) nearest = std::move(*misfit);
      continue;
    }
    auto& found = std::get<plan::Plan>(*result);
    if (plan && static_cast<double>(found.cycles) * next.handicap >=
                    static_cast<double>(plan->cycles) * best->handicap)
      continue;
    best = &next;
    plan = std::move(found);
  }
  if (plan) return {*best, std::move(*plan)};
  return {std::nullopt, nearest.value_or(plan::Misfit{})};
}

Driver::Driver(const graph::Graph& graph, const Options& options, const Product& product)
    : graph_(graph),
      options_(options),
      product_(product),
      samples_(typical_inputs(graph, options.calibration)),
      catalogue_(catalogue_for(product)),
      compact_catalogue_(catalogue_.with_compact_runtime()) {}

Compiled Driver::compile() {
  const plan::Options& code = product_.code;
  const plan::Goal goal = code.optimize == plan::Optimize::size ? plan::Goal::size : plan::Goal::speed;
  const std::vector<Host> hosts = hosts_for(product_.hosts, code);
  const Found found =
      search(configurations(hosts, code, product_.longest_transfer, variable_bytes(graph_)), goal);
  if (!found.configuration) throw diagnose(*this, product_, std::get<plan::Misfit>(found.outcome));
  Compiled result = std::get<Compiled>(run_stages(*found.configuration, goal, true).value());
  if (result.bytes_free() < 0) {
    throw Error(
        "the linked program is {} bytes longer than there is room for\n"
        "  help: leave it more room with --max-ram, or try another --toolchain",
        -result.bytes_free());
  }
  return result;
}

plan::Outcome Driver::probe(const Hosts& hosts, const plan::Options& code, plan::Goal goal) {
  const std::vector<Host> list = hosts_for(hosts, code);
  return search(configurations(list, code, product_.longest_transfer, variable_bytes(graph_)), goal).outcome;
}

bool Driver::fits_with(const plan::Options& code, Slice slice) const {
  Product other = product_;
  other.code = code;
  other.slice = slice;
  return std::holds_alternative<plan::Plan>(
      Driver(graph_, options_, other).probe(other.hosts, other.code, plan::Goal::any_fit));
}

// Equal programs become one, so that later stages see each only once.
const fixed::Program* Driver::keep(std::optional<fixed::Program> program, std::string_view stage) {
  if (!program) return nullptr;
  const auto same = std::ranges::find(programs_, *program);
  if (same != programs_.end()) return &*same;
  verify(*program, stage);
  return &programs_.emplace_back(std::move(*program));
}

const place::Tensors& Driver::tensors_for(const fixed::Program& program, const Configuration& configuration,
                                          std::vector<int> workspaces) {
  const place::Target& target = configuration.target;
  const place::TensorRules rules{.keeps_inputs = configuration.keeps_inputs,
                                 .has_fixed_address = !target.ram.empty(),
                                 .splits_steps = target.loading == place::Loading::by_step ||
                                                 !configuration.host->limits.reserved.empty(),
                                 .has_c_kernels = product_.code.kernels == plan::Kernels::c,
                                 .is_for_size = product_.code.optimize == plan::Optimize::size,
                                 .workspaces = std::move(workspaces)};
  return tensors_.try_emplace({&program, rules}, program, rules).first->second;
}

int Compiled::address_of(const std::string& symbol) const {
  const auto found = linked.symbols.find(symbol);
  if (found == linked.symbols.end()) throw Error("the linked program has no symbol {}", symbol);
  return found->second;
}

std::vector<assembler::Span> Compiled::writable() const {
  std::vector<assembler::Span> spans = linked.writable;
  spans.push_back({plan.runtime.zero_page_first, plan.zero_page_bytes});
  for (const plan::Region& region : plan.map) {
    if (region.space == plan::Region::Space::fixed) spans.push_back({region.address, region.bytes});
  }
  return spans;
}

}  // namespace nnc64::link

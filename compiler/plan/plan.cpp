#include "compiler/plan/plan.h"

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/fixed/steps.h"
#include "compiler/plan/attempt.h"
#include "compiler/plan/partial_sums.h"
#include "compiler/plan/spill.h"
#include "compiler/plan/subject.h"
#include "compiler/transform/simplify.h"

namespace nnc64::plan {
namespace {

constexpr int largest_reu_kilobytes = 16384;
constexpr int usual_overlay_room = 30000;
constexpr size_t most_users_named = 5;

Spilled unspilled(fixed::Program program) {
  transform::simplify(program);
  std::vector<Traffic> traffic(program.steps.size());
  return {std::move(program), std::move(traffic)};
}

// In the order of preference.
std::vector<Subject::Try> tries_for(const Options& options, const Budget& budget, bool only_asking) {
  std::vector<std::vector<Arrangement>> groups;
  if (options.memory == Memory::ram) groups.push_back({Arrangement::linked});
  if (options.memory == Memory::full || (options.memory == Memory::ram && budget.may_take_full)) {
    groups.push_back({Arrangement::high_variables});
    if (budget.loads_in_parts) groups.push_back({Arrangement::high_everything});
  }
  if (options.memory == Memory::reu) groups.push_back({Arrangement::reu});
  if (options.memory == Memory::easyflash)
    groups.push_back({Arrangement::cartridge_visible, Arrangement::cartridge_copied});
  std::vector<Subject::Try> tries;
  for (const std::vector<Arrangement>& group : groups) {
    for (const bool compact_runtime : {false, true}) {
      if (!compact_runtime && options.optimize == Optimize::size) continue;
      for (const Arrangement arrangement : group)
        tries.push_back({arrangement, compact_runtime, only_asking});
    }
  }
  if (tries.back().arrangement == Arrangement::high_everything) {
    tries.push_back({Arrangement::high_everything, true, only_asking, true});
  }
  return tries;
}

// Once a plan fits, only two things can make another faster: the RAM behind the ROMs, and giving the room of
// the runtime's tables to kernels.
bool may_improve(Subject::Try how, const Plan& best) {
  if (how.only_asking || how.arrangement > Arrangement::high_variables) return false;
  return !how.compact_runtime || best.is_cramped;
}

// A less plain arrangement of memory must save a tenth.
bool is_better(const Plan& plan, const Plan& best) {
  return plan.cycles < best.cycles - (plan.memory == best.memory ? 0 : best.cycles / 10);
}

std::string describe(Misfit misfit, const Options& options) {
  std::string text = fmt::format("the model does not fit: it is at least {} byte{} too large for the {}",
                                 misfit.shortfall, misfit.shortfall == 1 ? "" : "s", misfit.space);
  if (options.max_ram && misfit.space == "RAM") text += fmt::format(" (--max-ram {})", *options.max_ram);
  std::ranges::stable_sort(misfit.users, std::greater{}, &Region::bytes);
  std::erase_if(misfit.users, [](const Region& user) { return user.bytes <= 0; });
  if (misfit.users.size() > most_users_named + 1) {
    Region others{.name = fmt::format("the other {} together", misfit.users.size() - most_users_named)};
    for (; misfit.users.size() > most_users_named; misfit.users.pop_back())
      others.bytes += misfit.users.back().bytes;
    misfit.users.push_back(others);
  }
  text += "\n  note: the largest users, in bytes:";
  for (const Region& user : misfit.users)
    text += fmt::format("{} {} {}", text.ends_with(':') ? "" : ",", user.name, user.bytes);
  return text;
}

}  // namespace

struct Planner::State {
  State(fixed::Program program, const Options& given)
      : options(given), whole(unspilled(std::move(program)), options) {}

  // The first try that fits, unless a later one is better; or else the nearest miss.
  Attempt attempt(const Options& wanted, const Budget& budget, bool only_asking) {
    std::optional<Plan> best;
    std::optional<Misfit> nearest;
    for (const Subject::Try& how : tries_for(wanted, budget, only_asking)) {
      if (best && !may_improve(how, *best)) continue;
      Attempt result = whole.fit(wanted, budget, how);
      if (is_streamed(wanted.memory)) improve_with_partial_sums(result, wanted, budget, how);
      const Misfit* misfit = std::get_if<Misfit>(&result);
      if (misfit && how.arrangement == Arrangement::reu && misfit->space == "RAM") {
        if (auto tiled = attempt_spilled(wanted, budget, how)) result = std::move(*tiled);
        misfit = std::get_if<Misfit>(&result);
      }
      if (misfit) {
        if (!nearest || misfit->shortfall < nearest->shortfall) nearest = *misfit;
      } else if (!best || is_better(std::get<Plan>(result), *best)) {
        best = std::get<Plan>(std::move(result));
      }
    }
    if (best) return std::move(*best);
    return nearest.value_or(Misfit{});
  }

  void improve_with_partial_sums(Attempt& best, const Options& wanted, const Budget& budget,
                                 Subject::Try how) {
    const Plan* plain = std::get_if<Plan>(&best);
    if (wanted.kernels == Kernels::c || (plain && how.only_asking)) return;
    const bool is_banked = how.arrangement == Arrangement::cartridge_visible;
    const int room = is_banked ? cartridge_bank_bytes : usual_overlay_room;
    if (!in_parts.contains(room)) {
      std::optional<fixed::Program> program = with_partial_sums(whole.program(), room);
      if (!program) return;
      in_parts.try_emplace(room, unspilled(std::move(*program)), options);
    }
    Attempt other = in_parts.at(room).fit(wanted, budget, how);
    const Plan* plan = std::get_if<Plan>(&other);
    if (plan && (!plain || plan->cycles < plain->cycles)) best = std::move(other);
  }

  // Gives the arena less and less of the RAM. Nothing comes back if RAM is still what is short.
  std::optional<Attempt> attempt_spilled(const Options& wanted, const Budget& budget, Subject::Try how) {
    const int ram_bytes =
        std::min(budget.ram_bytes + cpu_vectors - program_end, wanted.max_ram.value_or(cpu_vectors));
    for (const int eighths : {5, 4, 2, 1}) {
      const int arena_bytes = ram_bytes * eighths / 8 & ~1023;
      if (!spills.contains(arena_bytes)) {
        std::optional<Spilled> spilled = spill(whole.program(), arena_bytes);
        if (!spilled || spilled->bytes == 0) continue;
        spills.try_emplace(arena_bytes, std::move(*spilled), options);
      }
      Attempt result = spills.at(arena_bytes).fit(wanted, budget, how);
      const Misfit* misfit = std::get_if<Misfit>(&result);
      if (!misfit || misfit->space != "RAM") return result;
    }
    return std::nullopt;
  }

  [[noreturn]] void refuse(const Misfit& misfit, Budget budget) {
    const std::string problem = describe(misfit, options);
    budget.unplanned_bytes = std::max(budget.unplanned_bytes, 0);
    budget.loads_in_parts = budget.may_take_full;  // only a whole program has a loader
    for (const Memory memory : {Memory::full, Memory::reu, Memory::easyflash}) {
      Options other = options;
      other.memory = memory;
      other.reu_kilobytes = largest_reu_kilobytes;
      if (memory == Memory::full && is_streamed(options.memory)) continue;
      const Attempt result = attempt(other, budget, true);
      if (const Plan* plan = std::get_if<Plan>(&result)) {
        throw DoesNotFit(fmt::format("{}\n  help: {}", problem, advice(*plan)), misfit.shortfall, memory);
      }
    }
    throw DoesNotFit(
        fmt::format("{}\n  help: no --memory value holds it; {}use smaller tensors or fewer weights", problem,
                    options.max_ram ? "raise --max-ram, or " : ""),
        misfit.shortfall, std::nullopt);
  }

  [[nodiscard]] std::string advice(const Plan& plan) const {
    std::string text = fmt::format("it fits with --memory {}", name_of(plan.memory));
    if (plan.reu_bytes > options.reu_kilobytes * 1024)
      text += fmt::format(" --reu-size {}", plan.reu_bytes / 1024);
    if (plan.memory == Memory::full && plan.layout.code_address)
      text += ", loaded in parts from a disk (-o NAME.d64)";
    return text;
  }

  Options options;
  Subject whole;
  std::map<int, Subject> in_parts;  // by the room that they aim for
  std::map<int, Subject> spills;    // by the arena that they aim for
};

Planner::Planner(fixed::Program program, const Options& options) {
  if (options.zero_page.bytes() < kernels::least_zero_page_bytes) {
    throw Error(
        "the model needs {} bytes of zero page, and the range leaves it {}\n  help: give --zero-page a wider "
        "range",
        kernels::least_zero_page_bytes, std::max(options.zero_page.bytes(), 0));
  }
  state_ = std::make_unique<State>(std::move(program), options);
}

Planner::~Planner() = default;

Plan Planner::plan(const Budget& budget) {
  Attempt result = state_->attempt(state_->options, budget, false);
  if (const Misfit* misfit = std::get_if<Misfit>(&result)) state_->refuse(*misfit, budget);
  return std::get<Plan>(std::move(result));
}

}  // namespace nnc64::plan

// The most cycles of NAME_invoke(): the assembler's bound for each call, and allowances for the C between
// them.

#include <algorithm>
#include <functional>

#include "compiler/emit/calls.h"
#include "compiler/emit/parts.h"
#include "compiler/fixed/steps.h"

namespace nnc64::emit {
namespace {

// The JSR and RTS, a blob's entry point, and the first and last store to NAME_progress.
constexpr int cycles_around_the_calls = 80;
// Its JSR and a store to NAME_progress.
constexpr int cycles_for_a_call = 14;
// The counting of a repeat, as cc65 compiles it without -O.
constexpr int cycles_for_a_turn = 200;

}  // namespace

std::optional<int64_t> worst_cycles(const plan::Plan& plan, const Settings& settings) {
  if (std::ranges::any_of(plan.steps,
                          [](const plan::PlannedStep& step) { return step.kernel->c.has_value(); }))
    return std::nullopt;
  // Bounds do not depend on addresses, so all the assembly can be taken together.
  assembler::Input input = model_code(plan);
  const Settings bare{.save_zero_page = settings.save_zero_page};
  input.sources.push_back(gateways(plan, bare, {}, std::identity{}).sources.front());

  std::vector<std::string> labels;
  std::vector<int> runs;
  const auto add = [&](const std::string& label, int times) {
    labels.push_back(label);
    runs.push_back(times);
  };
  if (has_brackets(plan, settings)) {
    add("model_enter", 1);
    add("model_leave", 1);
  }
  if (plan.runtime.slice_cycles > 0) add("model_abandon", 1);
  const std::vector<int> step_runs = run_counts(plan.program);
  for (const Call& call : calls_of(plan))
    add(has_gateway(plan, call) ? "model_" + call.name : plan.steps[call.first].label, step_runs[call.first]);

  int64_t total = cycles_around_the_calls;
  for (const fixed::Repeat& repeat : plan.program.repeats)
    total += int64_t{repeat.count + 1} * cycles_for_a_turn;
  const std::vector<assembler::WorstCase> cases = assembler::Object(std::move(input)).worst_cases(labels);
  for (size_t index = 0; index < cases.size(); ++index) {
    const assembler::WorstCase& worst = cases[index];
    if (!worst.cycles) return std::nullopt;
    total += runs[index] * (*worst.cycles + cycles_for_a_call);
  }
  return total;
}

}  // namespace nnc64::emit

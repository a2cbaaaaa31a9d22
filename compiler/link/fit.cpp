#include "compiler/link/fit.h"

#include <algorithm>

namespace nnc64::link {
namespace {

int model_stack_bytes(const plan::Plan& plan) {
  const bool has_c_kernels = std::ranges::any_of(
      plan.steps, [](const plan::PlannedStep& step) { return step.kernel->c.has_value(); });
  return has_c_kernels ? 128 : 16;
}

Fitted link_once(plan::Plan plan, const Setting& setting) {
  emit::Model model = emit::emit(plan, setting.emit);
  toolchain::Job job{
      .c_files = {{setting.emit.name + ".h", model.header}, {setting.emit.name + ".c", model.c_source}},
      .object = model.object,
      .c_stack_bytes = model_stack_bytes(plan),
      .ceiling = plan.ceiling,
      .model_zero_page = plan.zero_page_first};
  setting.complete(plan, job);
  return {std::move(plan), std::move(model), toolchain::link(setting.toolchain, job), setting.start};
}

}  // namespace

int Fitted::address_of(const std::string& symbol) const {
  const auto found = linked.symbols.find(symbol);
  if (found == linked.symbols.end()) throw Error("the linked program has no symbol {}", symbol);
  return found->second;
}

std::vector<assembler::Span> Fitted::writable() const {
  std::vector<assembler::Span> spans = linked.writable;
  spans.push_back({plan.zero_page_first, plan.zero_page_bytes});
  for (const plan::Region& region : plan.map) {
    if (region.space == plan::Region::Space::fixed) spans.push_back({region.address, region.bytes});
  }
  return spans;
}

Fitted fit(plan::Planner& planner, const Setting& setting) {
  plan::Budget budget = setting.budget;
  // The first link ignores the limit, so that a refusal can count the rest of the program in.
  if (setting.max_ram) budget.unplanned_bytes = -plan::cpu_vectors;
  // Padding changes from plan to plan, so the least step doubles to bring the search to an end.
  for (int least_step = 16;; least_step *= 2) {
    Fitted fitted = link_once(planner.plan(budget), setting);
    const bool too_high = fitted.bytes_free() < 0;
    const bool too_large = setting.max_ram && fitted.bytes_used() > *setting.max_ram;
    if (!too_high && !too_large) return fitted;
    if (too_high) {
      const int room = plan::program_end - fitted.linked.end + fitted.plan.linked_bytes;
      budget.ram_bytes = std::min(room, budget.ram_bytes - least_step);
    }
    if (too_large) {
      budget.unplanned_bytes =
          std::max(fitted.bytes_used() - fitted.plan.ram_bytes(), budget.unplanned_bytes + least_step);
    }
  }
}

plan::ZeroPage zero_page_from(int first, plan::ZeroPage range, toolchain::Kind taken_by) {
  const plan::ZeroPage rest{std::max(first, range.first), range.last};
  if (rest.bytes() >= kernels::least_zero_page_bytes) return rest;
  const int taken = rest.first - range.first;
  throw Error(
      "the zero page ${:02x}-${:02x} has {} bytes, but {} are needed{}\n"
      "  help: give --zero-page a wider range; 64 bytes always suffice",
      range.first, range.last, range.bytes(), taken + kernels::least_zero_page_bytes,
      taken == 0 ? "" : fmt::format("\n  note: the first {} of them are {}'s own", taken, name_of(taken_by)));
}

}  // namespace nnc64::link

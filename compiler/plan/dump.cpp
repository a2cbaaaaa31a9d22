#include "compiler/plan/dump.h"

#include "compiler/support/text.h"

namespace nnc64::plan {

std::string dump_kernels(const Plan& plan) {
  Text text;
  text("{} runtime, {} cycles", plan.runtime.is_compact ? "compact" : "quick", plan.cycles);
  for (const PlannedStep& step : plan.steps) {
    text("{}: {}, {} cycles, {} bytes, {} of workspace", step.label, step.kernel->method, step.cycles,
         step.bytes, step.kernel->workspace_bytes);
  }
  return text.str();
}

std::string dump_places(const Plan& plan) {
  const Layout& layout = plan.layout;
  Text text;
  for (const Region& region : plan.map)
    text("{} ${:04x}, {} bytes: {}", name_of(region.space), region.address, region.bytes, region.name);
  for (size_t buffer = 0; buffer < layout.offsets.size(); ++buffer) {
    if (const auto offset = layout.offsets[buffer]) text("b{}: arena + {}", buffer, *offset);
  }
  for (const auto& [buffer, address] : layout.reu_addresses) text("b{}: REU ${:06x}", buffer, address);
  for (const auto& [label, address] : layout.table_offsets) text("{}: REU ${:06x}", label, address);
  for (const PlannedStep& step : plan.steps) {
    if (!step.overlay) continue;
    const Overlay& overlay = layout.overlays[*step.overlay];
    text("{}: ${:04x}, {}", step.label, overlay.address,
         overlay.stays ? "loaded once" : "fetched for each run");
  }
  return text.str();
}

}  // namespace nnc64::plan

// The assembly of a model's kernels, and of the symbols that they use.

#include <algorithm>

#include "compiler/emit/parts.h"
#include "compiler/fixed/steps.h"
#include "compiler/kernels/writer.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

using kernels::buffer_label;

assembler::Source memory_source(const plan::Plan& plan) {
  const plan::Layout& layout = plan.layout;
  kernels::Writer code;
  code("{}", plan.runtime.equates());
  code("; The running kernel's own memory, and the arena that tensors share by their lifetimes.");
  if (layout.arena_address) {
    code("workspace = ${:04x} / arena = ${:04x}", layout.workspace_address.value_or(0),
         *layout.arena_address);
  } else {
    code(".segment \"BSS\" / .align 256 / workspace: .res {} / arena: .res {}", layout.workspace_bytes,
         layout.arena_bytes);
  }
  for (int buffer = 0; buffer < std::ssize(layout.offsets); ++buffer) {
    const fixed::Buffer& contents = plan.program.buffers[buffer];
    const auto in_reu = layout.reu_addresses.find(buffer);
    if (!layout.offsets[buffer] && in_reu == layout.reu_addresses.end()) continue;
    const std::string address = contents.is_in_reu
                                    ? fmt::format("${:06x}", in_reu->second)
                                    : fmt::format("arena + {}", layout.offsets[buffer].value_or(0));
    code.commented(fmt::format("{} = {}", buffer_label(buffer), address),
                   fmt::format("{} bytes{}: {}", contents.bytes, contents.is_in_reu ? " in the REU" : "",
                               harmless(contents.name)));
  }
  for (const auto& [label, offset] : layout.table_offsets) code("{} = ${:06x} ; in the REU", label, offset);
  for (const int buffer : layout.constants)
    code.include({.chunks = {kernels::constant_chunk(plan.program, buffer)}});
  return source_of("memory", code.finish());
}

std::string describe_buffer(const fixed::Program& program, int index) {
  const fixed::Buffer& buffer = program.buffers[index];
  return fmt::format("{}, {} bytes{}: {}", buffer_label(index), buffer.bytes,
                     buffer.is_in_reu ? " in the REU" : "", harmless(buffer.name));
}

// The kernel, opening with what it reads, writes and costs.
kernels::Kernel introduced(const plan::Plan& plan, int index, int runs) {
  const plan::PlannedStep& planned = plan.steps[index];
  const fixed::Step& step = plan.program.steps[index];
  const fixed::Layer& layer = plan.program.layers[step.layer];
  kernels::Kernel kernel = *planned.kernel;
  Text text;
  text("; {}: op {} ({}), by the method \"{}\"", planned.label, layer.operator_index, harmless(layer.name),
       kernel.method);
  const fixed::Sweep sweep = sweep_of(plan.program, step);
  for (const int buffer : buffers_of(step)) {
    if (sweep.reads_buffer(buffer)) text("; Reads:    {}", describe_buffer(plan.program, buffer));
  }
  text("; Writes:   {}", describe_buffer(plan.program, sweep.write.buffer));
  text("; Clobbers: A, X, Y, {} bytes of zero page and {} of workspace", kernel.zero_page_bytes,
       kernel.workspace_bytes);
  text("; Costs:    {} bytes, and about {} cycles on typical inputs", planned.bytes, planned.cycles / runs);
  kernel.chunks.front().lines.insert(0, text.str());
  return kernel;
}

}  // namespace

assembler::Input model_code(const plan::Plan& plan) {
  assembler::Input input{.sources = {memory_source(plan)}};
  const std::vector<plan::Overlay>& overlays = plan.layout.overlays;
  std::vector<kernels::Writer> overlay_code(overlays.size());
  const std::vector<int> runs = run_counts(plan.program);
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::PlannedStep& step = plan.steps[index];
    if (step.kernel->c) continue;
    if (step.overlay) {
      overlay_code[*step.overlay].include(introduced(plan, index, runs[index]));
    } else {
      input.sources.push_back(source_of(step.label, introduced(plan, index, runs[index])));
    }
  }
  for (size_t index = 0; index < overlays.size(); ++index) {
    assembler::Overlay& overlay = input.overlays.emplace_back();
    overlay.source = source_of(fmt::format("overlay {}", index), overlay_code[index].finish());
    overlay.origin = fmt::format("${:04x}", overlays[index].address);
    if (!plan.target.reads_in_place()) continue;
    const place::Span window = place::cartridge_window;
    overlay.rodata_origin =
        fmt::format("${:04x}", window.start + overlays[index].rodata_image_offset % window.bytes());
  }
  if (plan.runtime.slice_cycles > 0) add_slices(input, plan);
  return input;
}

}  // namespace nnc64::emit

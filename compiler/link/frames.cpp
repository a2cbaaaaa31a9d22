#include "compiler/link/frames.h"

#include <algorithm>

#include "compiler/emit/calls.h"
#include "compiler/support/pages.h"

namespace nnc64::link {
namespace {

// Other constants may compile to a few more bytes than the skeleton's.
constexpr int bytes_for_constants = 32;
// Shared routines keep to their pages by alignment, and fill no gaps between the model's own tables.
constexpr int padding_for_sharing = 256;

toolchain::Job job_for(const Host& host, const plan::Plan& plan, const emit::Model& model) {
  const bool has_c_kernels = std::ranges::any_of(
      plan.steps, [](const plan::PlannedStep& step) { return step.kernel->c.has_value(); });
  const apps::Application& application = host.application;
  toolchain::Job job{
      .c_files = {{host.settings.name + ".h", model.header}, {host.settings.name + ".c", model.c_source}},
      .object = model.object,
      .c_stack_bytes = application.c_stack_bytes + (has_c_kernels ? 128 : 16),
      .ceiling = plan.ceiling,
      .model_zero_page = plan.runtime.zero_page_first,
      .returns_to_basic = application.returns_to_basic,
      .blob = host.blob};
  // LLVM's linker puts shared sections where it likes, so their bytes could not be checked.
  if (host.toolchain && host.toolchain->kind == toolchain::Kind::llvm_mos)
    job.object = model.object.unshared();
  if (job.blob) job.blob->has_slices = plan.runtime.slice_cycles > 0;
  job.c_files.insert(job.c_files.end(), application.c_files.begin(), application.c_files.end());
  // The entry points save the model's zero page together with cc65's.
  if (job.blob && host.blob_saves_zero_page)
    job.blob->saved_zero_page_bytes = plan.zero_page().last + 1 - job.blob->zero_page_first;
  return job;
}

// Source for someone else's program must not depend on what is installed here, so its C is not linked. These
// are cc65's sizes, with start-up code and a small `main`.
int nominal_c_bytes(const plan::Plan& skeleton) {
  int bytes = 256 + 8 * static_cast<int>(emit::calls_of(skeleton).size()) +
              40 * static_cast<int>(skeleton.program.repeats.size());
  for (const fixed::Buffer& buffer : skeleton.program.buffers) {
    if (buffer.role != fixed::Buffer::Role::state) continue;
    const bool is_uniform =
        std::ranges::adjacent_find(buffer.contents, std::not_equal_to{}) == buffer.contents.end();
    bytes += 64 + (is_uniform ? 0 : buffer.bytes);
  }
  return bytes;
}

int c_table_entries(const plan::Plan& skeleton) {
  int entries = 0;
  for (const plan::PlannedStep& step : skeleton.steps)
    entries += step.kernel->c ? step.kernel->c->table_entries : 0;
  return entries;
}

}  // namespace

toolchain::Linked link_with(const toolchain::Toolchain& toolchain, const Host& host, const plan::Plan& plan,
                            const emit::Model& model) {
  return toolchain::link(toolchain, job_for(host, plan, model));
}

place::Frame Frames::around(const plan::Plan& skeleton, const Host& host) {
  const emit::Model model = emit_skeleton(skeleton, host.settings);
  place::Frame frame{page_up(host.limits.program.start + nominal_c_bytes(skeleton)), model.object.shapes()};
  if (host.settings.is_guest_source) frame.assembly.initialised.push_back({padding_for_sharing});
  if (!host.toolchain || !host.sizes_c_by_link) return frame;

  // Tables that no C64 could hold need no measuring, and cc65 aborts at 65,535 entries.
  if (const int least_end = frame.c_end + c_table_entries(skeleton); least_end > place::cpu_vectors.start) {
    frame.c_end = page_up(least_end);
    return frame;
  }
  toolchain::Job job = job_for(host, skeleton, model);
  job.c_stack_bytes += bytes_for_constants;
  std::string all_c = std::to_string(host.limits.program.start);
  for (const assembler::Source& file : job.c_files) all_c += file.text;
  if (!c_ends_.contains(all_c)) {
    const int end = toolchain::link(*host.toolchain, job).end;
    // llvm-mos puts its C's variables between the model's blocks, where they may cost a further page.
    const int padding = host.toolchain->kind == toolchain::Kind::llvm_mos ? page_bytes : 0;
    c_ends_[all_c] =
        page_up(end - page_up(model.object.initialised_bytes()) - model.object.uninitialised_bytes()) +
        padding;
  }
  frame.c_end = c_ends_.at(all_c);
  return frame;
}

}  // namespace nnc64::link

#include "compiler/place/tensors.h"

#include <algorithm>

#include "compiler/support/pages.h"

namespace nnc64::place {
namespace {

// A step that keeps its input and output apart runs forwards, which is worth a few bytes.
constexpr int spare_arena_bytes = 64;

bool may_work_in_place(const fixed::Program& program, const fixed::Step& step, const TensorRules& rules) {
  if (rules.has_c_kernels) return std::holds_alternative<fixed::Map>(step.primitive);
  const auto* dot = std::get_if<fixed::Dot>(&step.primitive);
  if (!dot || !rules.splits_steps) return true;
  // In place, it needs room for all of its weights at once.
  return std::ssize(dot->weights) <
         std::min(program.buffers[dot->input.buffer].bytes, program.buffers[dot->output.buffer].bytes);
}

}  // namespace

Tensors::Tensors(const fixed::Program& program, const TensorRules& rules) {
  std::vector<Lifetime> in_ram = lifetimes_of(program, rules.keeps_inputs);
  std::vector<Lifetime> in_reu(in_ram.size());
  for (size_t buffer = 0; buffer < in_ram.size(); ++buffer) {
    if (program.buffers[buffer].is_in_reu) std::swap(in_ram[buffer], in_reu[buffer]);
  }
  ArenaRules arena_rules{std::vector<bool>(program.steps.size())};
  reu = place_buffers(program, in_reu, arena_rules);

  for (size_t step = 0; step < program.steps.size(); ++step)
    arena_rules.may_overlap[step] = may_work_in_place(program, program.steps[step], rules);
  arena_rules.edges_low = rules.has_fixed_address;
  arena_rules.spare_bytes = rules.is_for_size ? 0 : spare_arena_bytes;
  arena_rules.workspaces = rules.workspaces;
  ram = place_buffers(program, in_ram, arena_rules);

  for (const std::vector<int>& buffers : live_buffers(program, in_ram)) {
    std::vector<Span>& spans = live_.emplace_back();
    for (const int buffer : buffers) {
      const int offset = ram.offsets[buffer].value_or(0);
      spans.push_back({offset, offset + program.buffers[buffer].bytes});
    }
  }
}

int Tensors::workspace_below(int step, int workspace_bytes) const {
  int free = ram.bytes;
  for (const Span& span : live_[step]) free = std::min(free, span.start);
  return std::max(workspace_bytes - free, 0);
}

std::vector<Span> Tensors::gaps(int step, Span data, int below, int workspace_bytes) const {
  std::vector<Span> free{{data.start + workspace_bytes, data.end}};
  for (const Span& span : live_[step])
    free = without(free, {data.start + below + span.start, data.start + below + span.end});
  for (Span& gap : free) gap.start = page_up(gap.start);
  std::erase_if(free, [](Span gap) { return gap.bytes() <= 0; });
  return free;
}

}  // namespace nnc64::place

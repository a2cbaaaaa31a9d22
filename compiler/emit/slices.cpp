// The order of the steps in assembly, which NAME_resume() runs as a coroutine. C could not be paused.

#include <algorithm>

#include "compiler/emit/fetches.h"
#include "compiler/emit/parts.h"

namespace nnc64::emit {

void add_slices(assembler::Input& input, const plan::Plan& plan) {
  assembler::Slicing& slicing = input.slicing.emplace(assembler::Slicing{plan.runtime.slice_cycles});
  const std::vector<fixed::Repeat>& repeats = plan.program.repeats;
  int64_t cycles = 0;
  const auto progress = [&] { return cycles * (progress_done - 1) / std::max<int64_t>(plan.cycles, 1); };
  kernels::Writer code;
  code("slice_root: lda #0 / sta slice_progress");
  const auto run = [&](int index) {
    const plan::PlannedStep& step = plan.steps[index];
    slicing.zero_page_bytes[step.label] = step.kernel->zero_page_bytes;
    write_step_fetch(code, plan, step);
    code("jsr {}", step.label);
    cycles += step.cycles;
  };
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const int64_t before = progress();
    if (const auto repeat = std::ranges::find(repeats, index, &fixed::Repeat::first);
        repeat != repeats.end()) {
      set_word(code, "slice_turn", std::to_string(0x10000 - repeat->count));
      code("@turn{}: .passes {}", repeat->first, repeat->count);
      for (; index < repeat->last; ++index) run(index);
      run(index);
      code("clc / lda slice_progress / adc #{} / sta slice_progress", (progress() - before) / repeat->count);
      code("inc slice_turn / bne @turn{0} / inc slice_turn+1 / bne @turn{0}", repeat->first);
    } else {
      run(index);
    }
    if (progress() > before) code("lda #{} / sta slice_progress", progress());
  }
  code("lda #{} / sta slice_progress / rts", progress_done);
  code("slice_progress: .byte 0 / slice_turn: .word 0");
  input.sources.push_back(source_of("slices", code.finish()));
}

}  // namespace nnc64::emit

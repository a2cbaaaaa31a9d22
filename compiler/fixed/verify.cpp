#include "compiler/fixed/verify.h"

#include <algorithm>

#include "compiler/fixed/steps.h"
#include "compiler/support/error.h"

namespace nnc64::fixed {
namespace {

// Empty if there is none.
std::string_view fault_of(const Program& program, const Step& step) {
  const auto is_unknown = [&](int buffer) { return buffer < 0 || buffer >= std::ssize(program.buffers); };
  if (std::ranges::any_of(buffers_of(step), is_unknown)) return "uses an unknown buffer";
  if (step.layer < 0 || step.layer >= std::ssize(program.layers)) return "belongs to no layer";
  Sweep sweep = sweep_of(program, step);
  if (program.buffers[sweep.write.buffer].role == Buffer::Role::constant) return "stores to a constant";
  sweep.reads.push_back(sweep.write);
  for (const Footprint& footprint : sweep.reads) {
    const Buffer& buffer = program.buffers[footprint.buffer];
    const Extent extent = footprint.whole(sweep.loops);
    if (extent.low < 0 || extent.high > buffer.bytes) return "reaches outside a buffer";
    if (buffer.is_in_reu && !std::holds_alternative<Copy>(step.primitive)) return "computes on the REU";
  }
  if (const auto* map = std::get_if<Map>(&step.primitive)) {
    for (int index = 0; index < std::ssize(map->nodes); ++index) {
      if (std::ranges::any_of(map->nodes[index].operands, [&](int operand) { return operand >= index; }))
        return "uses a value before it is computed";
    }
  }
  return {};
}

}  // namespace

void verify(const Program& program, std::string_view stage) {
  for (size_t step = 0; step < program.steps.size(); ++step) {
    if (const std::string_view fault = fault_of(program, program.steps[step]); !fault.empty())
      throw Error("internal error: after {}, step {} {}", stage, step, fault);
  }
  std::vector<Repeat> repeats = program.repeats;
  std::ranges::sort(repeats, {}, &Repeat::first);
  int next = 0;
  for (const Repeat& repeat : repeats) {
    if (repeat.first < next || repeat.last < repeat.first || repeat.last >= std::ssize(program.steps))
      throw Error("internal error: after {}, the repeat from step {} is out of place", stage, repeat.first);
    next = repeat.last + 1;
  }
}

}  // namespace nnc64::fixed

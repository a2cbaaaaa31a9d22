#include "compiler/emit/calls.h"

#include <fmt/core.h>

#include <map>
#include <set>

namespace nnc64::emit {

std::vector<Call> calls_of(const plan::Plan& plan) {
  const fixed::Program& program = plan.program;
  std::set<int> borders;
  for (const fixed::Repeat& repeat : program.repeats) borders.insert({repeat.first, repeat.last + 1});
  std::vector<Call> calls;
  std::map<int, int> calls_by_operator;
  for (int step = 0; step < std::ssize(plan.steps); ++step) {
    const int layer = program.steps[step].layer;
    if (step > 0 && program.steps[step - 1].layer == layer && !borders.contains(step) &&
        !plan.steps[step].kernel->c && !plan.steps[step - 1].kernel->c) {
      calls.back().last = step;
      continue;
    }
    const int index = program.layers[layer].operator_index;
    const int number = ++calls_by_operator[index];
    calls.push_back(
        {fmt::format("op{}{}", index, number == 1 ? "" : fmt::format("_{}", number)), step, step});
  }
  return calls;
}

}  // namespace nnc64::emit

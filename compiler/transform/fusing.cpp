#include "compiler/transform/fusing.h"

#include <algorithm>
#include <utility>

#include "compiler/fixed/steps.h"

namespace nnc64::transform {

bool can_fuse(const fixed::Program& program, int first) {
  const std::vector<int> buffers = buffers_of(program.steps[first]);
  const int between = buffers.front();
  const auto parts_them = [&](const fixed::Repeat& repeat) {
    return repeat.last == first || repeat.first == first + 1;
  };
  const auto lies_there = [&](const fixed::TensorPlace& place) { return place.buffer == between; };
  const auto uses = [&](const fixed::Step& step) {
    return std::ranges::count(buffers_of(step), between) > 0;
  };
  return program.buffers[between].role == fixed::Buffer::Role::temporary && uses(program.steps[first + 1]) &&
         std::ranges::count(buffers, buffers_of(program.steps[first + 1]).front()) == 0 &&
         std::ranges::none_of(program.repeats, parts_them) &&
         std::ranges::none_of(program.inputs, lies_there) &&
         std::ranges::none_of(program.outputs, lies_there) && std::ranges::count_if(program.steps, uses) == 2;
}

void fuse(fixed::Program& program, int first, fixed::Step whole) {
  const int between = buffers_of(program.steps[first]).front();
  std::erase_if(program.intermediates,
                [&](const fixed::TensorPlace& place) { return place.buffer == between; });
  program.steps[first] = std::move(whole);
  program.steps.erase(program.steps.begin() + first + 1);
  for (fixed::Repeat& repeat : program.repeats) {
    repeat.first -= repeat.first > first ? 1 : 0;
    repeat.last -= repeat.last > first ? 1 : 0;
  }
}

}  // namespace nnc64::transform

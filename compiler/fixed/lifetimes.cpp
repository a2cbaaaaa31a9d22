#include "compiler/fixed/lifetimes.h"

#include <algorithm>

#include "compiler/fixed/steps.h"

namespace nnc64::fixed {
namespace {

using Role = Buffer::Role;

void extend(Lifetime& lifetime, int first, int last) {
  if (!lifetime.is_used()) lifetime = {first, last};
  if (first < lifetime.first) lifetime = {first, lifetime.last, false, lifetime.ends_with_read};
  if (last > lifetime.last) lifetime = {lifetime.first, last, lifetime.starts_with_write, false};
}

bool is_filled_by(const Program& program, int buffer, const Step& step) {
  const Sweep sweep = sweep_of(program, step);
  return sweep.write.buffer == buffer && !sweep.reads_buffer(buffer) && sweep.writes_densely() &&
         sweep.write.whole(sweep.loops).bytes() == program.buffers[buffer].bytes;
}

// A buffer may carry values from one turn of a repeat to the next, unless each turn fills it anew.
void extend_over(const Program& program, const Repeat& repeat, std::vector<Lifetime>& lifetimes) {
  for (int step = repeat.first; step <= repeat.last; ++step) {
    for (const int buffer : buffers_of(program.steps[step])) {
      Lifetime& lifetime = lifetimes[buffer];
      if (!lifetime.is_used()) continue;
      if (lifetime.first >= repeat.first && lifetime.starts_with_write &&
          is_filled_by(program, buffer, program.steps[lifetime.first])) {
        continue;
      }
      extend(lifetime, repeat.first, repeat.last);
      if (lifetime.first == repeat.first) lifetime.starts_with_write = false;
      if (lifetime.last == repeat.last) lifetime.ends_with_read = false;
    }
  }
}

}  // namespace

std::vector<Lifetime> lifetimes_of(const Program& program, bool keep_inputs) {
  const int end = static_cast<int>(program.steps.size());
  std::vector<Lifetime> lifetimes(program.buffers.size());
  for (int step = 0; step < end; ++step) {
    const Sweep sweep = sweep_of(program, program.steps[step]);
    for (const int buffer : buffers_of(program.steps[step])) {
      if (program.buffers[buffer].role == Role::constant) continue;
      Lifetime& lifetime = lifetimes[buffer];
      if (!lifetime.is_used()) lifetime = {step, step, !sweep.reads_buffer(buffer)};
      lifetime.last = step;
      lifetime.ends_with_read = buffer != sweep.write.buffer;
    }
  }
  for (const TensorPlace& input : program.inputs) extend(lifetimes[input.buffer], -1, keep_inputs ? end : -1);
  for (const TensorPlace& output : program.outputs) extend(lifetimes[output.buffer], end, end);
  for (size_t buffer = 0; buffer < lifetimes.size(); ++buffer) {
    if (program.buffers[buffer].role == Role::state) extend(lifetimes[buffer], -1, end);
  }
  for (const Repeat& repeat : program.repeats) extend_over(program, repeat, lifetimes);
  return lifetimes;
}

std::vector<std::vector<int>> live_buffers(const Program& program, const std::vector<Lifetime>& lifetimes) {
  std::vector<std::vector<int>> live(program.steps.size());
  for (int buffer = 0; buffer < std::ssize(lifetimes); ++buffer) {
    const int last = std::min(lifetimes[buffer].last, static_cast<int>(live.size()) - 1);
    for (int step = std::max(lifetimes[buffer].first, 0); step <= last; ++step) live[step].push_back(buffer);
  }
  return live;
}

std::vector<bool> edge_buffers(const Program& program) {
  std::vector<bool> is_edge(program.buffers.size());
  for (const TensorPlace& input : program.inputs) is_edge[input.buffer] = true;
  for (const TensorPlace& output : program.outputs) is_edge[output.buffer] = true;
  return is_edge;
}

}  // namespace nnc64::fixed

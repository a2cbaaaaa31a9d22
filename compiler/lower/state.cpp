#include "compiler/lower/state.h"

#include <algorithm>
#include <optional>

#include "compiler/fixed/lifetimes.h"
#include "compiler/fixed/steps.h"

namespace nnc64::lower {
namespace {

using fixed::Access;
using fixed::Buffer;

// State may be this much larger than its variable, or twice as large, to hold what the variable is cut from.
constexpr int spare_state_bytes = 256;

struct PlainCopy {
  Access from;
  Access to;
  int bytes = 0;
};

// The step, if all it does is to copy bytes that lie side by side.
std::optional<PlainCopy> as_plain_copy(const fixed::Step& step) {
  const auto* map = std::get_if<fixed::Map>(&step.primitive);
  if (map == nullptr || map->nodes.size() != 1 || map->nodes[0].op != fixed::Node::Op::load) return {};
  const Access& from = map->nodes[0].access;
  const int size = size_of(from.element);
  if (from.element != map->output.element || map->loops.size() > 1) return {};
  if (map->loops.empty()) return PlainCopy{from, map->output, size};
  if (from.strides != std::vector{size} || map->output.strides != from.strides) return {};
  return PlainCopy{from, map->output, map->loops[0] * size};
}

class InPlace {
 public:
  InPlace(fixed::Program& program, std::vector<Carried> variables)
      : program_(program),
        variables_(std::move(variables)),
        users_(program.buffers.size()),
        is_edge_(edge_buffers(program)),
        is_dropped_(program.steps.size()) {
    for (int step = 0; step < std::ssize(program.steps); ++step) {
      for (const int buffer : buffers_of(program.steps[step])) users_[buffer].push_back(step);
    }
  }

  std::vector<Carried> run() && {
    for (const Carried& variable : variables_) make_state(variable.before, 0, variable.initial);
    for (int step = 0; step < std::ssize(program_.steps); ++step) join_around(step);
    std::vector<Carried> left;
    for (const Carried& variable : variables_) {
      if (!make_in_state(variable)) left.push_back(variable);
    }
    drop_steps();
    return left;
  }

 private:
  [[nodiscard]] bool is_temporary(int buffer) const {
    return program_.buffers[buffer].role == Buffer::Role::temporary;
  }
  [[nodiscard]] int bytes_of(int buffer) const { return program_.buffers[buffer].bytes; }

  // The repeat that holds `step`, or else the step alone.
  [[nodiscard]] fixed::Repeat repeat_around(int step) const {
    const auto found = std::ranges::find_if(
        program_.repeats, [&](const fixed::Repeat& each) { return each.first <= step && step <= each.last; });
    return found != program_.repeats.end() ? *found : fixed::Repeat{step, step, 1};
  }

  void forget_tensors_in(int buffer) {
    std::erase_if(program_.intermediates,
                  [&](const fixed::TensorPlace& place) { return place.buffer == buffer; });
  }

  void make_state(int buffer, int offset, const Bytes& initial) {
    Buffer& state = program_.buffers[buffer];
    state.role = Buffer::Role::state;
    state.contents.assign(state.bytes, initial[0]);
    std::ranges::copy(initial, state.contents.begin() + offset);
    forget_tensors_in(buffer);
  }

  // Makes the buffer `from` a part of `to`, whose steps all come later.
  void move_into(int from, int to, int offset) {
    for (const int step : users_[from]) {
      for (Access* access : accesses_of(program_.steps[step])) {
        if (access->buffer != from) continue;
        access->buffer = to;
        access->offset += offset;
      }
    }
    users_[to].insert(users_[to].begin(), users_[from].begin(), users_[from].end());
    users_[from].clear();
    forget_tensors_in(from);
  }

  void join_around(int step) {
    const std::optional<PlainCopy> copy = as_plain_copy(program_.steps[step]);
    if (!copy || repeat_around(step).count > 1) return;
    const int from = copy->from.buffer;
    const int to = copy->to.buffer;
    const bool is_read_at_end =
        is_edge_[from] || std::ranges::any_of(variables_, [&](const Carried& variable) {
          return variable.after.buffer == from;
        });
    if (is_temporary(from) && is_temporary(to) && !is_read_at_end && bytes_of(from) == copy->bytes &&
        bytes_of(to) == copy->bytes && users_[from].back() == step && users_[to].front() == step) {
      is_dropped_[step] = true;
      move_into(from, to, 0);
    }
  }

  bool make_in_state(const Carried& variable) {
    const int old = variable.before;
    const int home = variable.after.buffer;
    const int offset = variable.after.offset;
    if (!is_temporary(home) || is_edge_[home] || users_[home].empty()) return false;
    if (bytes_of(home) > bytes_of(old) + std::max(bytes_of(old), spare_state_bytes)) return false;
    const fixed::Repeat first = repeat_around(users_[home].front());
    if (!users_[old].empty() && users_[old].back() >= first.first) {
      const std::optional<PlainCopy> copy = as_plain_copy(program_.steps[first.first]);
      if (!copy || first.count > 1 || users_[old].back() > first.first || copy->from.buffer != old)
        return false;
      const int fall = copy->from.offset + offset - copy->to.offset;
      if (fall < 0) return false;
      is_dropped_[first.first] = fall == 0;
    }
    move_into(old, home, offset);
    program_.buffers[old] = {program_.buffers[old].name, bytes_of(old)};
    make_state(home, offset, variable.initial);
    return true;
  }

  void drop_steps() {
    std::vector<fixed::Step> steps;
    std::vector<int> starts{0};
    for (size_t step = 0; step < program_.steps.size(); ++step) {
      if (!is_dropped_[step]) steps.push_back(std::move(program_.steps[step]));
      starts.push_back(static_cast<int>(steps.size()));
    }
    program_.steps = std::move(steps);
    stretch_repeats(program_.repeats, starts);
  }

  fixed::Program& program_;
  std::vector<Carried> variables_;
  std::vector<std::vector<int>> users_;  // for each buffer, the steps that touch it, in order
  std::vector<bool> is_edge_;
  std::vector<bool> is_dropped_;
};

}  // namespace

std::vector<Carried> update_in_place(fixed::Program& program, std::vector<Carried> variables) {
  return InPlace(program, std::move(variables)).run();
}

}  // namespace nnc64::lower

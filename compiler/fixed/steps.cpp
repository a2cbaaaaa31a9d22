#include "compiler/fixed/steps.h"

#include <algorithm>
#include <cstdlib>
#include <map>

namespace nnc64::fixed {
namespace {

template <typename MaybeConstStep, typename Visit>
void visit_accesses(MaybeConstStep& step, Visit visit) {
  std::visit([&](auto& primitive) { visit(primitive.output); }, step.primitive);
  if (auto* map = std::get_if<Map>(&step.primitive)) {
    for (auto& node : map->nodes) {
      if (node.op == Node::Op::load) visit(node.access);
    }
  } else if (auto* dot = std::get_if<Dot>(&step.primitive)) {
    visit(dot->input);
    if (dot->variable_weights) visit(*dot->variable_weights);
  } else if (auto* copy = std::get_if<Copy>(&step.primitive)) {
    visit(copy->input);
    if (copy->input_displacement) visit(*copy->input_displacement);
    if (copy->output_displacement) visit(*copy->output_displacement);
  } else {
    visit(std::get<Depthwise>(step.primitive).input);
  }
}

// Null for a Depthwise.
template <typename MaybeConstStep>
auto* outer_loops(MaybeConstStep& step) {
  auto* map = std::get_if<Map>(&step.primitive);
  auto* dot = std::get_if<Dot>(&step.primitive);
  auto* copy = std::get_if<Copy>(&step.primitive);
  return map ? &map->loops : dot ? &dot->positions : copy ? &copy->loops : nullptr;
}

void widen(Extent& extent, int stride, int count) {
  (stride < 0 ? extent.low : extent.high) += stride * (count - 1);
}

Footprint footprint(const Access& access, int bytes, size_t outer, const std::vector<int>& inner = {}) {
  Footprint result{access.buffer, {access.offset, access.offset + bytes}, access.strides};
  result.strides.resize(outer + inner.size());
  for (size_t i = 0; i < inner.size(); ++i) widen(result.first, result.strides[outer + i], inner[i]);
  result.strides.resize(outer);
  return result;
}

Sweep sweep_over(const Program& program, const Map& map) {
  const size_t outer = map.loops.size();
  Sweep sweep{map.loops, {}, footprint(map.output, size_of(map.output.element), outer)};
  for (const Node& node : map.nodes) {
    if (node.op != Node::Op::load) continue;
    const int buffer = node.access.buffer;
    // A computed index may reach any part of the buffer.
    sweep.reads.push_back(node.operands.empty()
                              ? footprint(node.access, size_of(node.access.element), outer, map.reduction)
                              : footprint({.buffer = buffer}, program.buffers[buffer].bytes, outer));
  }
  return sweep;
}

Sweep sweep_over(const Program&, const Dot& dot) {
  const size_t outer = dot.positions.size();
  std::vector<int> inner = dot.window;
  inner.insert(inner.end(), dot.pool.begin(), dot.pool.end());
  Sweep sweep{dot.positions,
              {footprint(dot.input, 1, outer, inner)},
              footprint(dot.output, dot.channels * size_of(dot.output.element), outer)};
  if (dot.variable_weights) {
    int bytes = dot.channels;
    for (const int count : dot.window) bytes *= count;
    sweep.reads.push_back(footprint(*dot.variable_weights, bytes, outer));
  }
  return sweep;
}

Sweep sweep_over(const Program& program, const Copy& copy) {
  const size_t outer = copy.loops.size();
  Sweep sweep{copy.loops};
  const auto side = [&](const Access& access, const std::optional<Access>& displacement) {
    if (!displacement) return footprint(access, copy.bytes, outer);
    sweep.reads.push_back(footprint(*displacement, size_of(displacement->element), outer));
    return footprint({.buffer = access.buffer}, program.buffers[access.buffer].bytes, outer);
  };
  sweep.write = side(copy.output, copy.output_displacement);
  sweep.reads.push_back(side(copy.input, copy.input_displacement));
  // What a displaced run leaves untouched still matters, as if it were read and written back.
  if (copy.output_displacement) sweep.reads.push_back(sweep.write);
  return sweep;
}

int input_row_bytes(const Depthwise& depthwise) {
  return depthwise.columns.input_size * depthwise.channels / depthwise.depth_multiplier;
}

int output_row_bytes(const Depthwise& depthwise) {
  return depthwise.columns.output_size * depthwise.channels;
}

Sweep sweep_over(const Program&, const Depthwise& depthwise) {
  return {{},
          {footprint(depthwise.input, depthwise.rows.input_size * input_row_bytes(depthwise), 0)},
          footprint(depthwise.output, depthwise.rows.output_size * output_row_bytes(depthwise), 0)};
}

void keep_rows(Depthwise& depthwise, int first, int count) {
  Slide& rows = depthwise.rows;
  const int top = first * rows.stride - rows.padding_before;
  const int bottom = top + (count - 1) * rows.stride + (rows.filter_size - 1) * rows.dilation + 1;
  const int first_input = std::max(top, 0);
  depthwise.input.offset += first_input * input_row_bytes(depthwise);
  depthwise.output.offset += first * output_row_bytes(depthwise);
  rows.input_size = std::min(bottom, rows.input_size) - first_input;
  rows.output_size = count;
  rows.padding_before = first_input - top;
}

template <typename T>
std::vector<T> part(const std::vector<T>& all, ptrdiff_t first, ptrdiff_t count) {
  return {all.begin() + first, all.begin() + first + count};
}

}  // namespace

Extent Footprint::whole(const std::vector<int>& loops) const {
  Extent extent = first;
  for (size_t i = 0; i < loops.size(); ++i) widen(extent, strides[i], loops[i]);
  return extent;
}

bool Sweep::reads_buffer(int buffer) const {
  return std::ranges::any_of(reads, [&](const Footprint& read) { return read.buffer == buffer; });
}

bool Sweep::writes_densely() const {
  std::multimap<int, int> count_by_stride;
  for (size_t i = 0; i < loops.size(); ++i) {
    if (loops[i] > 1) count_by_stride.emplace(std::abs(write.strides[i]), loops[i]);
  }
  int covered = write.first.bytes();
  for (const auto& [stride, count] : count_by_stride) {
    if (stride > covered) return false;
    covered += stride * (count - 1);
  }
  return true;
}

Sweep sweep_of(const Program& program, const Step& step) {
  return std::visit([&](const auto& primitive) { return sweep_over(program, primitive); }, step.primitive);
}

std::vector<Access*> accesses_of(Step& step) {
  std::vector<Access*> accesses;
  visit_accesses(step, [&](Access& access) { accesses.push_back(&access); });
  return accesses;
}

std::vector<int> buffers_of(const Step& step) {
  std::vector<int> buffers;
  visit_accesses(step, [&](const Access& access) {
    if (std::ranges::count(buffers, access.buffer) == 0) buffers.push_back(access.buffer);
  });
  return buffers;
}

Step mirrored(Step step) {
  const std::vector<int>& loops = *outer_loops(step);
  visit_accesses(step, [&](Access& access) {
    for (size_t i = 0; i < std::min(loops.size(), access.strides.size()); ++i) {
      access.offset += access.strides[i] * (loops[i] - 1);
      access.strides[i] = -access.strides[i];
    }
  });
  return step;
}

int outer_turns(const Step& step) {
  const std::vector<int>* loops = outer_loops(step);
  if (!loops) return std::get<Depthwise>(step.primitive).rows.output_size;
  return loops->empty() ? 1 : loops->front();
}

Step outer_slice(Step step, int first, int count) {
  std::vector<int>* loops = outer_loops(step);
  if (!loops) {
    keep_rows(std::get<Depthwise>(step.primitive), first, count);
  } else if (!loops->empty()) {
    visit_accesses(step, [&](Access& access) {
      if (access.strides.empty()) return;
      access.offset += first * access.strides.front();
      if (count == 1) access.strides.erase(access.strides.begin());
    });
    loops->front() = count;
    if (count == 1) loops->erase(loops->begin());
  }
  return step;
}

Step channel_slice(const Step& step, int first, int count) {
  const Dot& whole = std::get<Dot>(step.primitive);
  const ptrdiff_t taps = std::ssize(whole.weights) / whole.channels;
  Dot dot = whole;
  dot.channels = count;
  dot.weights = part(whole.weights, first * taps, count * taps);
  dot.bias = part(whole.bias, first, count);
  if (dot.requantization)
    dot.requantization->multipliers = part(dot.requantization->multipliers, first, count);
  dot.output.offset += first * size_of(dot.output.element);
  return {std::move(dot), step.layer};
}

void share_constants(Program& program) {
  std::map<Bytes, int> first_with;
  std::vector<int> replacement;
  for (const Buffer& buffer : program.buffers) {
    const int index = static_cast<int>(replacement.size());
    const bool constant = buffer.role == Buffer::Role::constant;
    replacement.push_back(constant ? first_with.try_emplace(buffer.contents, index).first->second : index);
  }
  for (Step& step : program.steps) {
    visit_accesses(step, [&](Access& access) { access.buffer = replacement[access.buffer]; });
  }
}

void stretch_repeats(std::vector<Repeat>& repeats, const std::vector<int>& starts) {
  for (Repeat& repeat : repeats) {
    repeat.first = starts[repeat.first];
    repeat.last = starts[repeat.last + 1] - 1;
  }
}

std::vector<int> run_order(const Program& program) {
  std::vector<int> order;
  for (int first = 0; first < std::ssize(program.steps);) {
    const auto found = std::ranges::find(program.repeats, first, &Repeat::first);
    const Repeat repeat = found == program.repeats.end() ? Repeat{first, first, 1} : *found;
    for (int turn = 0; turn < repeat.count; ++turn) {
      for (int step = first; step <= repeat.last; ++step) order.push_back(step);
    }
    first = repeat.last + 1;
  }
  return order;
}

std::vector<int> run_counts(const Program& program) {
  std::vector<int> counts(program.steps.size(), 1);
  for (const Repeat& repeat : program.repeats) {
    std::fill(counts.begin() + repeat.first, counts.begin() + repeat.last + 1, repeat.count);
  }
  return counts;
}

}  // namespace nnc64::fixed

#include "compiler/transform/stored_bias.h"

#include <algorithm>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/steps.h"

namespace nnc64::transform {
namespace {

using fixed::Element;

fixed::Map biasing(const fixed::Access& from, int to, int bytes) {
  return make_map({bytes}, {to, Element::uint8, 0, {1}},
                  fixed::load({from.buffer, Element::int8, from.offset, {1}}) + 128);
}

bool holds_a_tensor(const fixed::Program& program, int buffer) {
  const auto is_in = [&](const std::vector<fixed::TensorPlace>& places) {
    return std::ranges::count(places, buffer, &fixed::TensorPlace::buffer) > 0;
  };
  return is_in(program.inputs) || is_in(program.outputs) || is_in(program.intermediates);
}

// Whether the step only stores into the state, from bytes that lie side by side.
bool stores_into(const fixed::Step& step, int state) {
  const auto* copy = std::get_if<fixed::Copy>(&step.primitive);
  return copy != nullptr && copy->output.buffer == state && copy->input.buffer != state &&
         !copy->input_displacement &&
         (copy->loops.empty() || copy->input.strides == std::vector{copy->bytes}) &&
         (!copy->output_displacement || copy->output_displacement->buffer != state);
}

// Whether step `at` converts a whole state that suits.
bool converts_state(const fixed::Program& program, int at) {
  const auto* map = std::get_if<fixed::Map>(&program.steps[at].primitive);
  if (map == nullptr || map->nodes.front().op != fixed::Node::Op::load) return false;
  const int state = map->nodes.front().access.buffer;
  const int copy = map->output.buffer;
  const int bytes = program.buffers[state].bytes;
  if (program.buffers[state].role != fixed::Buffer::Role::state || program.buffers[copy].bytes != bytes ||
      program.buffers[copy].role != fixed::Buffer::Role::temporary || *map != biasing({state}, copy, bytes) ||
      holds_a_tensor(program, copy) || fixed::run_counts(program)[at] != 1) {
    return false;
  }
  for (int other = 0; other < std::ssize(program.steps); ++other) {
    const std::vector<int> buffers = buffers_of(program.steps[other]);
    if (other == at) continue;
    if (std::ranges::count(buffers, state) > 0 && (other > at || !stores_into(program.steps[other], state)))
      return false;
    if (sweep_of(program, program.steps[other]).write.buffer == copy) return false;
  }
  return true;
}

void bias_the_state(fixed::Program& program, int at) {
  const fixed::Map conversion = std::get<fixed::Map>(program.steps[at].primitive);
  const int state = conversion.nodes.front().access.buffer;
  for (uint8_t& byte : program.buffers[state].contents) byte ^= 0x80;
  std::erase_if(program.intermediates,
                [&](const fixed::TensorPlace& place) { return place.buffer == state; });

  std::vector<fixed::Step> steps;
  std::vector<int> starts;
  for (fixed::Step& step : program.steps) {
    starts.push_back(static_cast<int>(steps.size()));
    if (&step == &program.steps[at]) continue;
    if (stores_into(step, state)) {
      auto& copy = std::get<fixed::Copy>(step.primitive);
      const int bytes = copy.bytes * (copy.loops.empty() ? 1 : copy.loops.front());
      const int biased = static_cast<int>(program.buffers.size());
      program.buffers.push_back({"biased", bytes});
      steps.push_back({biasing(copy.input, biased, bytes), step.layer});
      copy.input = {biased, Element::uint8, 0, copy.input.strides};
    }
    for (fixed::Access* access : accesses_of(step)) {
      if (access->buffer == conversion.output.buffer) access->buffer = state;
    }
    steps.push_back(std::move(step));
  }
  starts.push_back(static_cast<int>(steps.size()));
  fixed::stretch_repeats(program.repeats, starts);
  program.steps = std::move(steps);
}

}  // namespace

void store_biased(fixed::Program& program) {
  for (int at = 0; at < std::ssize(program.steps); ++at) {
    if (converts_state(program, at)) bias_the_state(program, at);
  }
}

}  // namespace nnc64::transform

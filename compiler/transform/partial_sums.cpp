#include "compiler/transform/partial_sums.h"

#include <algorithm>
#include <functional>
#include <numeric>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/steps.h"

namespace nnc64::transform {
namespace {

using fixed::Access;
using fixed::Dot;
using fixed::Element;
using fixed::Value;

constexpr int wanted_channels = 64;
constexpr int most_sum_bytes = 8192;
constexpr int sum_bytes = 4;

int product(const std::vector<int>& counts) {
  return std::reduce(counts.begin(), counts.end(), 1, std::multiplies{});
}

// Into how many parts the outermost loop of the window is cut.
int part_count(const Dot& dot, int room_bytes) {
  if (dot.variable_weights || dot.window.empty() || !dot.pool.empty()) return 1;
  const int turns = dot.window.front();
  const int64_t turn_bytes = int64_t{product(dot.window) / turns} * std::min(dot.channels, wanted_channels);
  const int turns_in_a_part = static_cast<int>(std::max<int64_t>(room_bytes / turn_bytes, 1));
  const int parts = (turns + turns_in_a_part - 1) / turns_in_a_part;
  return int64_t{parts} * product(dot.positions) * dot.channels * sum_bytes <= most_sum_bytes ? parts : 1;
}

Dot part_of(const Dot& whole, int first_turn, int turns, const Access& output) {
  const ptrdiff_t taps = product(whole.window);
  const ptrdiff_t taps_in_a_turn = taps / whole.window.front();
  Dot part{whole.positions, whole.window, whole.channels, whole.input, whole.input_zero_point};
  part.input_bounds = whole.input_bounds;
  part.input_table = whole.input_table;
  part.window.front() = turns;
  part.input.offset += first_turn * whole.input.strides[whole.positions.size()];
  for (int channel = 0; channel < whole.channels; ++channel) {
    const auto start = whole.weights.begin() + channel * taps + first_turn * taps_in_a_turn;
    part.weights.insert(part.weights.end(), start, start + turns * taps_in_a_turn);
  }
  part.bias = first_turn == 0 ? whole.bias : std::vector<int32_t>(whole.channels);
  part.output = output;
  return part;
}

int add_buffer(fixed::Program& program, fixed::Buffer buffer) {
  program.buffers.push_back(std::move(buffer));
  return static_cast<int>(program.buffers.size()) - 1;
}

// One number of each channel's multiplier: a constant if they agree, and otherwise a table.
template <typename Number>
Value per_channel(fixed::Program& program, const Dot& dot, const std::vector<fixed::Multiplier>& multipliers,
                  Number fixed::Multiplier::*number, Element element) {
  if (std::ranges::count(multipliers, multipliers.front().*number, number) == dot.channels)
    return multipliers.front().*number;
  Bytes table;
  for (const fixed::Multiplier& multiplier : multipliers) {
    for (int byte = 0; byte < size_of(element); ++byte)
      table.push_back(static_cast<uint8_t>(multiplier.*number >> 8 * byte));
  }
  std::vector<int> strides(dot.positions.size());
  strides.push_back(size_of(element));
  const int bytes = static_cast<int>(table.size());
  return load(Access{add_buffer(program, {"multipliers", bytes, fixed::Buffer::Role::constant, table}),
                     element, 0, strides});
}

Value requantized(fixed::Program& program, const Dot& dot, const fixed::Requantization& rule,
                  const Value& sum) {
  const Value mantissa =
      per_channel(program, dot, rule.multipliers, &fixed::Multiplier::mantissa, Element::int32);
  const Value shift = per_channel(program, dot, rule.multipliers, &fixed::Multiplier::shift, Element::int8);
  Value result = clamp(requantize(sum, mantissa, shift) + rule.zero_point, rule.low, rule.high);
  // Without a left shift, which may wrap, a negative sum stays at or below the zero point.
  const bool keeps_sign = std::ranges::max(rule.multipliers, {}, &fixed::Multiplier::shift).shift <= 0;
  if (keeps_sign && rule.low >= rule.zero_point) return if_negative(sum, rule.low, result);
  return result;
}

void add_in_parts(fixed::Program& program, const Dot& dot, int parts, int layer) {
  std::vector<int> loops = dot.positions;
  loops.push_back(dot.channels);
  const int part_bytes = product(loops) * sum_bytes;
  const int buffer = add_buffer(program, {"partial sums", parts * part_bytes});
  Access sums{buffer, Element::int32, 0, fixed::dense_strides(dot.positions, dot.channels * sum_bytes)};
  const int turns = dot.window.front();
  for (int part = 0; part < parts; ++part) {
    const int first = turns * part / parts;
    sums.offset = part * part_bytes;
    program.steps.push_back({part_of(dot, first, turns * (part + 1) / parts - first, sums), layer});
  }
  sums.offset = 0;
  sums.strides.insert(sums.strides.end(), {sum_bytes, part_bytes});
  const Value sum = wrap(sum_over(load(sums)), sum_bytes);
  Access output = dot.output;
  output.strides.push_back(size_of(output.element));
  const Value result = dot.requantization ? requantized(program, dot, *dot.requantization, sum) : sum;
  program.steps.push_back({make_map(loops, output, result, {parts}), layer});
}

}  // namespace

std::optional<fixed::Program> with_partial_sums(const fixed::Program& program, int room_bytes) {
  fixed::Program result = program;
  result.steps.clear();
  std::vector<int> starts{0};
  for (const fixed::Step& step : program.steps) {
    const Dot* dot = std::get_if<Dot>(&step.primitive);
    if (const int parts = dot ? part_count(*dot, room_bytes) : 1; parts > 1) {
      add_in_parts(result, *dot, parts, step.layer);
    } else {
      result.steps.push_back(step);
    }
    starts.push_back(static_cast<int>(result.steps.size()));
  }
  if (result.steps.size() == program.steps.size()) return std::nullopt;
  stretch_repeats(result.repeats, starts);
  return result;
}

}  // namespace nnc64::transform

#include "compiler/transform/input_bounds.h"

#include <algorithm>
#include <optional>
#include <vector>

#include "compiler/fixed/ranges.h"
#include "compiler/fixed/steps.h"

namespace nnc64::transform {
namespace {

using fixed::Element;
using fixed::Range;

constexpr Range any_byte{INT8_MIN, INT8_MAX};

// The bytes of each buffer, read as int8.
class ByteRanges {
 public:
  explicit ByteRanges(const fixed::Program& program)
      : program_(program), stored_(program.buffers.size()), writers_left_(program.buffers.size()) {
    for (const fixed::Step& step : program.steps) ++writers_left_[output_of(step).buffer];
    for (const fixed::TensorPlace& input : program.inputs) stored_[input.buffer] = any_byte;
  }

  [[nodiscard]] Range of(int buffer) const {
    const bool is_known =
        program_.buffers[buffer].role == fixed::Buffer::Role::temporary && writers_left_[buffer] == 0;
    return is_known ? stored_[buffer].value_or(any_byte) : any_byte;
  }

  void note(const fixed::Step& step) {
    const fixed::Access& output = output_of(step);
    Range range = std::visit([&](const auto& primitive) { return stored_by(primitive); }, step.primitive);
    if (output.element != Element::int8 || !range.inside(any_byte)) range = any_byte;
    stored_[output.buffer] = joined(stored_[output.buffer].value_or(range), range);
    --writers_left_[output.buffer];
  }

 private:
  static const fixed::Access& output_of(const fixed::Step& step) {
    return std::visit([](const auto& primitive) -> const fixed::Access& { return primitive.output; },
                      step.primitive);
  }

  static Range stored_by(const fixed::Dot& dot) {
    return dot.requantization ? Range{dot.requantization->low, dot.requantization->high} : any_byte;
  }
  static Range stored_by(const fixed::Depthwise& depthwise) {
    return {depthwise.requantization.low, depthwise.requantization.high};
  }
  [[nodiscard]] Range stored_by(const fixed::Copy& copy) const {
    const fixed::Buffer& source = program_.buffers[copy.input.buffer];
    if (source.role != fixed::Buffer::Role::constant) return of(copy.input.buffer);
    const auto as_int8 = [](uint8_t byte) { return static_cast<int8_t>(byte); };
    const auto [low, high] = std::ranges::minmax(source.contents, {}, as_int8);
    return {as_int8(low), as_int8(high)};
  }

  [[nodiscard]] Range stored_by(const fixed::Map& map) const {
    std::vector<Range> ranges;
    for (const fixed::Node& node : map.nodes) {
      const bool loads_byte = node.op == fixed::Node::Op::load && node.access.element == Element::int8;
      const bool is_bounded = loads_byte && of(node.access.buffer) != any_byte;
      ranges.push_back(is_bounded ? of(node.access.buffer) : node_range(program_, map, node, ranges));
    }
    return ranges.back();
  }

  const fixed::Program& program_;
  std::vector<std::optional<Range>> stored_;
  std::vector<int> writers_left_;
};

}  // namespace

void bound_inputs(fixed::Program& program) {
  ByteRanges ranges(program);
  const auto bound = [&](auto& layer, Range inputs) {
    const Range range = joined(inputs, {layer.input_zero_point, layer.input_zero_point});
    layer.input_bounds = {static_cast<int>(range.low), static_cast<int>(range.high)};
  };
  for (fixed::Step& step : program.steps) {
    if (auto* dot = std::get_if<fixed::Dot>(&step.primitive)) {
      const std::vector<int8_t>& table = dot->input_table;
      bound(*dot, table.empty() ? ranges.of(dot->input.buffer)
                                : Range{std::ranges::min(table), std::ranges::max(table)});
    }
    if (auto* depthwise = std::get_if<fixed::Depthwise>(&step.primitive))
      bound(*depthwise, ranges.of(depthwise->input.buffer));
    ranges.note(step);
  }
}

}  // namespace nnc64::transform

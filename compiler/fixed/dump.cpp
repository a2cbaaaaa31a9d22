#include "compiler/fixed/dump.h"

#include <array>

#include "compiler/fixed/arithmetic.h"
#include "compiler/support/text.h"

namespace nnc64::fixed {
namespace {

std::string listed(const std::vector<int>& numbers) {
  std::string text;
  for (const int number : numbers) text += fmt::format("{}{}", text.empty() ? "" : ", ", number);
  return '[' + text + ']';
}

std::string describe(const Access& access) {
  static constexpr std::array names{"int8", "uint8", "int16", "uint16", "int32", "int64"};
  return fmt::format("{} b{}{}{}", names.at(static_cast<size_t>(access.element)), access.buffer,
                     access.offset == 0 ? "" : fmt::format("{:+}", access.offset),
                     access.strides.empty() ? "" : listed(access.strides));
}

std::string operand_name(const Map& map, int index) {
  const Node& node = map.nodes.at(static_cast<size_t>(index));
  return node.op == Node::Op::constant ? std::to_string(node.value) : fmt::format("v{}", index);
}

std::string describe(const Slide& slide) {
  return fmt::format("{} to {}, filter {}, stride {}, dilation {}, padding {}", slide.input_size,
                     slide.output_size, slide.filter_size, slide.stride, slide.dilation,
                     slide.padding_before);
}

std::string describe(const Requantization& requantization) {
  return fmt::format("requantized to {}..{}, zero point {}", requantization.low, requantization.high,
                     requantization.zero_point);
}

void describe(Text& text, const Map& map) {
  text("map {}{}", listed(map.loops), map.reduction.empty() ? "" : " reducing " + listed(map.reduction));
  for (size_t index = 0; index < map.nodes.size(); ++index) {
    const Node& node = map.nodes[index];
    if (node.op == Node::Op::constant) continue;
    std::string arguments = node.op == Node::Op::load ? describe(node.access) : "";
    for (const int operand : node.operands) {
      arguments += (arguments.empty() ? "" : ", ") + operand_name(map, operand);
    }
    if (node.op == Node::Op::wrap) arguments += fmt::format(", {}", node.value);
    text("  v{} = {}({})", index, name_of(node.op), arguments);
  }
  text("  {} = {}", describe(map.output), operand_name(map, static_cast<int>(map.nodes.size()) - 1));
}

std::string describe(InputBounds bounds) {
  return bounds == InputBounds{} ? "" : fmt::format(", from {} to {}", bounds.low, bounds.high);
}

void describe(Text& text, const Dot& dot) {
  text("dot {}, window {}, {} channels", listed(dot.positions), listed(dot.window), dot.channels);
  text("  input {}, zero point {}{}", describe(dot.input), dot.input_zero_point, describe(dot.input_bounds));
  if (!dot.input_table.empty()) text("  each input through a table");
  if (!dot.pool.empty())
    text("  the {} of each pool {}", dot.pools_by_mean ? "mean" : "largest sum", listed(dot.pool));
  if (dot.variable_weights) text("  weights {}", describe(*dot.variable_weights));
  text("  {} = sums{}", describe(dot.output), dot.requantization ? " " + describe(*dot.requantization) : "");
}

void describe(Text& text, const Depthwise& depthwise) {
  text("depthwise, {} channels, depth multiplier {}", depthwise.channels, depthwise.depth_multiplier);
  text("  rows {}\n  columns {}", describe(depthwise.rows), describe(depthwise.columns));
  text("  input {}, zero point {}{}", describe(depthwise.input), depthwise.input_zero_point,
       describe(depthwise.input_bounds));
  text("  {} = sums {}", describe(depthwise.output), describe(depthwise.requantization));
}

void describe(Text& text, const Copy& copy) {
  const auto side = [](const Access& access, const std::optional<Access>& displacement) {
    return describe(access) + (displacement ? " displaced by " + describe(*displacement) : "");
  };
  text("copy {}, {} bytes\n  {} = {}", listed(copy.loops), copy.bytes,
       side(copy.output, copy.output_displacement), side(copy.input, copy.input_displacement));
}

void describe(Text& text, const char* kind, const std::vector<TensorPlace>& places) {
  for (const TensorPlace& place : places) {
    text("{}: tensor {}, {} bytes at b{}+{}", kind, place.tensor, place.bytes, place.buffer, place.offset);
  }
}

}  // namespace

std::string dump(const Step& step) {
  Text text;
  std::visit([&](const auto& primitive) { describe(text, primitive); }, step.primitive);
  return text.str();
}

std::string dump(const Program& program) {
  static constexpr std::array roles{"temporary", "constant", "state"};
  Text text;
  for (size_t index = 0; index < program.buffers.size(); ++index) {
    const Buffer& buffer = program.buffers[index];
    text("b{}: {} {} bytes{}, {}", index, buffer.bytes, roles.at(static_cast<size_t>(buffer.role)),
         buffer.is_in_reu ? " in the REU" : "", harmless(buffer.name));
  }
  describe(text, "input", program.inputs);
  describe(text, "output", program.outputs);
  for (const Repeat& repeat : program.repeats) {
    text("steps {} to {} run {} times", repeat.first, repeat.last, repeat.count);
  }
  for (size_t index = 0; index < program.steps.size(); ++index) {
    const Step& step = program.steps[index];
    const auto layer = static_cast<size_t>(step.layer);
    text("\nstep {}{}", index, layer < program.layers.size() ? ", " + program.layers[layer].name : "");
    text.append(dump(step));
  }
  return text.str();
}

}  // namespace nnc64::fixed

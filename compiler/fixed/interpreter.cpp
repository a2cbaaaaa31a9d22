#include "compiler/fixed/interpreter.h"

#include <algorithm>
#include <array>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/steps.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::fixed {
namespace {

using Op = Node::Op;

// Calls `body` for every index of `loops`, which is held in `index` from place `first` on.
template <typename Body>
void for_each_index(const std::vector<int>& loops, std::vector<int>& index, size_t first, const Body& body) {
  if (std::any_of(loops.begin(), loops.end(), [](int count) { return count <= 0; })) return;
  for (;;) {
    body();
    size_t loop = loops.size();
    while (loop > 0 && ++index[first + loop - 1] == loops[loop - 1]) index[first + --loop] = 0;
    if (loop == 0) return;
  }
}

int64_t displacement(const Access& access, const std::vector<int>& index) {
  int64_t bytes = 0;
  for (size_t loop = 0; loop < std::min(index.size(), access.strides.size()); ++loop) {
    bytes += int64_t{index[loop]} * access.strides[loop];
  }
  return bytes;
}

int32_t dot_product(int32_t bias, const int8_t* weights, const std::vector<int>& inputs) {
  auto sum = static_cast<uint32_t>(bias);
  for (size_t tap = 0; tap < inputs.size(); ++tap) sum += static_cast<uint32_t>(weights[tap] * inputs[tap]);
  return static_cast<int32_t>(sum);
}

int bounded(int64_t input, InputBounds bounds) {
  if (input < bounds.low || input > bounds.high)
    throw Error("the input {} is outside its bounds, {} to {}", input, bounds.low, bounds.high);
  return static_cast<int>(input);
}

// The input row or column under a tap, or -1 in the padding.
int input_place(const Slide& slide, int output, int tap) {
  const int place = output * slide.stride + tap * slide.dilation - slide.padding_before;
  return place >= 0 && place < slide.input_size ? place : -1;
}

}  // namespace

// Evaluates nodes on demand, so that the side an if_negative passes over is never run. A value is kept
// for one output element or, if it changes in the reduction, for one term.
class Interpreter::MapRun {
 public:
  MapRun(Interpreter& interpreter, const Map& map)
      : interpreter_(interpreter), map_(map), index_(map.loops.size() + map.reduction.size()) {
    for (const Node& node : map.nodes) slots_.push_back({.changes_per_term = changes_per_term(node)});
    if (slots_.empty() || slots_.back().changes_per_term) throw Error("a map has no single result");
  }

  void run() {
    for_each_index(map_.loops, index_, 0, [&] {
      ++element_;
      const int64_t result = value(static_cast<int>(slots_.size()) - 1);
      interpreter_.store(map_.output, displacement(map_.output, index_), result);
    });
  }

 private:
  struct Slot {
    bool changes_per_term = false;
    int64_t computed_for = 0;
    int64_t value = 0;
  };

  [[nodiscard]] bool changes_per_term(const Node& node) const {
    bool changes = false;
    for (const int operand : node.operands) {
      if (operand < 0 || operand >= std::ssize(slots_)) throw Error("a map uses a node before it is made");
      changes |= slots_[static_cast<size_t>(operand)].changes_per_term;
    }
    for (size_t loop = map_.loops.size(); loop < node.access.strides.size(); ++loop) {
      changes |= node.access.strides[loop] != 0;
    }
    return changes && node.op != Op::sum_over && node.op != Op::maximum_over;
  }

  int64_t value(int node) {
    Slot& slot = slots_[static_cast<size_t>(node)];
    const int64_t now = slot.changes_per_term ? term_ : element_;
    if (slot.computed_for != now) {
      slot.value = compute(map_.nodes[static_cast<size_t>(node)]);
      slot.computed_for = now;
    }
    return slot.value;
  }

  int64_t compute(const Node& node) {
    const std::vector<int>& operands = node.operands;
    switch (node.op) {
      case Op::constant: return node.value;
      case Op::load: {
        const int64_t further = operands.empty() ? 0 : value(operands[0]) * size_of(node.access.element);
        return interpreter_.load(node.access, displacement(node.access, index_) + further);
      }
      case Op::if_negative: return value(operands.at(value(operands.at(0)) < 0 ? 1 : 2));
      case Op::wrap: return apply(node.op, value(operands.at(0)), node.value);
      case Op::sum_over: return reduce(Op::add, operands.at(0), 0);
      case Op::maximum_over: return reduce(Op::maximum, operands.at(0), std::numeric_limits<int64_t>::min());
      default: break;
    }
    std::array<int64_t, 3> values{};
    for (size_t i = 0; i < operands.size(); ++i) values.at(i) = value(operands[i]);
    return apply(node.op, values[0], values[1], values[2]);
  }

  int64_t reduce(Op op, int operand, int64_t result) {
    if (is_reducing_) throw Error("a map nests one reduction in another");
    is_reducing_ = true;
    for_each_index(map_.reduction, index_, map_.loops.size(), [&] {
      ++term_;
      result = apply(op, result, value(operand));
    });
    is_reducing_ = false;
    return result;
  }

  Interpreter& interpreter_;
  const Map& map_;
  std::vector<int> index_;
  std::vector<Slot> slots_;
  int64_t element_ = 0;
  int64_t term_ = 0;
  bool is_reducing_ = false;
};

Interpreter::Interpreter(const Program& program) : program_(program) { reset(); }

void Interpreter::reset() {
  memory_.clear();
  written_.clear();
  for (const Buffer& buffer : program_.buffers) {
    const auto bytes = static_cast<size_t>(buffer.bytes);
    const bool is_temporary = buffer.role == Buffer::Role::temporary;
    if (!is_temporary && buffer.contents.size() != bytes) {
      throw Error("buffer \"{}\" has contents of the wrong size", harmless(buffer.name));
    }
    memory_.push_back(is_temporary ? Bytes(bytes) : buffer.contents);
    written_.emplace_back(bytes, is_temporary ? 0 : 1);
  }
}

void Interpreter::forget_temporaries() {
  for (size_t buffer = 0; buffer < written_.size(); ++buffer) {
    if (program_.buffers[buffer].role == Buffer::Role::temporary) {
      std::fill(written_[buffer].begin(), written_[buffer].end(), 0);
    }
  }
}

void Interpreter::check_bounds(int buffer, int64_t offset, int64_t bytes) const {
  if (buffer < 0 || buffer >= std::ssize(memory_) || offset < 0 ||
      offset + bytes > std::ssize(memory_[static_cast<size_t>(buffer)])) {
    throw Error("{} bytes at offset {} lie outside buffer {}", bytes, offset, buffer);
  }
}

void Interpreter::check_readable(int buffer, int64_t offset, int64_t bytes) const {
  check_bounds(buffer, offset, bytes);
  const uint8_t* written = written_[static_cast<size_t>(buffer)].data();
  for (int64_t at = offset; at < offset + bytes; ++at) {
    if (written[at] == 0) throw Error("byte {} of buffer {} is read before it is written", at, buffer);
  }
}

void Interpreter::write(int buffer, int offset, ByteView bytes) {
  check_bounds(buffer, offset, std::ssize(bytes));
  std::copy(bytes.begin(), bytes.end(), memory_[static_cast<size_t>(buffer)].begin() + offset);
  std::fill_n(written_[static_cast<size_t>(buffer)].begin() + offset, bytes.size(), 1);
}

Bytes Interpreter::read(const TensorPlace& place) const {
  check_readable(place.buffer, place.offset, place.bytes);
  const auto first = contents(place.buffer).begin() + place.offset;
  return {first, first + place.bytes};
}

const Bytes& Interpreter::contents(int buffer) const { return memory_.at(static_cast<size_t>(buffer)); }

bool Interpreter::is_written(int buffer, int offset) const {
  return written_.at(static_cast<size_t>(buffer)).at(static_cast<size_t>(offset)) != 0;
}

int64_t Interpreter::load(const Access& access, int64_t displacement) const {
  const int64_t offset = access.offset + displacement;
  check_readable(access.buffer, offset, size_of(access.element));
  return read_element(memory_[static_cast<size_t>(access.buffer)].data() + offset, access.element);
}

void Interpreter::store(const Access& access, int64_t displacement, int64_t value) {
  const int64_t offset = access.offset + displacement;
  const int bytes = size_of(access.element);
  check_bounds(access.buffer, offset, bytes);
  const auto buffer = static_cast<size_t>(access.buffer);
  if (program_.buffers[buffer].role == Buffer::Role::constant) {
    throw Error("a step stores to the constant buffer {}", buffer);
  }
  write_element(memory_[buffer].data() + offset, access.element, value);
  std::fill_n(written_[buffer].begin() + offset, bytes, 1);
}

void Interpreter::execute(const Map& map) { MapRun(*this, map).run(); }

std::vector<int8_t> Interpreter::weights_of(const Dot& dot, size_t taps) const {
  if (!dot.variable_weights) return dot.weights;
  std::vector<int8_t> weights;
  for (int channel = 0; channel < dot.channels; ++channel) {
    for (int64_t tap = 0; tap < static_cast<int64_t>(taps); ++tap) {
      weights.push_back(static_cast<int8_t>(load(*dot.variable_weights, tap * dot.channels + channel) - 128));
    }
  }
  return weights;
}

void Interpreter::execute(const Dot& dot) {
  size_t taps = 1;
  for (const int count : dot.window) taps *= static_cast<size_t>(count);
  const auto channels = static_cast<size_t>(dot.channels);
  const std::vector<int8_t> weights = weights_of(dot, taps);
  if (weights.size() != channels * taps || dot.bias.size() != channels ||
      (dot.requantization && dot.requantization->multipliers.size() != channels) ||
      dot.output.element != (dot.requantization ? Element::int8 : Element::int32)) {
    throw Error("a dot's weights, bias, multipliers or output do not match its shape");
  }

  std::vector<int> index(dot.positions.size() + dot.window.size() + dot.pool.size());
  std::vector<int> inputs;
  for_each_index(dot.positions, index, 0, [&] {
    std::vector<int32_t> largest(channels, INT32_MIN);
    std::vector<int64_t> totals(channels);
    int windows = 0;
    for_each_index(dot.pool, index, dot.positions.size() + dot.window.size(), [&] {
      inputs.clear();
      for_each_index(dot.window, index, dot.positions.size(), [&] {
        int64_t input = load(dot.input, displacement(dot.input, index));
        if (!dot.input_table.empty()) input = int64_t{dot.input_table.at(input & 0xff)};
        inputs.push_back(bounded(input, dot.input_bounds) - dot.input_zero_point);
      });
      for (int channel = 0; channel < dot.channels; ++channel) {
        const int32_t sum = dot_product(dot.bias[channel], &weights[channel * taps], inputs);
        largest[channel] = std::max(largest[channel], sum);
        if (dot.pools_by_mean) totals[channel] += requantize(sum, *dot.requantization, channel);
      }
      ++windows;
    });
    for (int channel = 0; channel < dot.channels; ++channel) {
      int64_t result = largest[channel];
      if (dot.pools_by_mean) {
        result = (totals[channel] + (totals[channel] < 0 ? -windows : windows) / 2) / windows;
      } else if (dot.requantization) {
        result = requantize(largest[channel], *dot.requantization, channel);
      }
      store(dot.output, displacement(dot.output, index) + int64_t{channel} * size_of(dot.output.element),
            result);
    }
  });
}

void Interpreter::execute(const Depthwise& depthwise) {
  const Slide& rows = depthwise.rows;
  const Slide& columns = depthwise.columns;
  const int input_channels = depthwise.channels / depthwise.depth_multiplier;
  std::vector<int> index(5);
  std::vector<int> inputs;
  for_each_index({depthwise.channels, rows.output_size, columns.output_size}, index, 0, [&] {
    const int channel = index[0];
    inputs.clear();
    for_each_index({rows.filter_size, columns.filter_size}, index, 3, [&] {
      const int row = input_place(rows, index[1], index[3]);
      const int column = input_place(columns, index[2], index[4]);
      const int at =
          (row * columns.input_size + column) * input_channels + channel / depthwise.depth_multiplier;
      const bool is_padding = row < 0 || column < 0;
      inputs.push_back(is_padding ? 0
                                  : bounded(load(depthwise.input, at), depthwise.input_bounds) -
                                        depthwise.input_zero_point);
    });
    const int32_t sum =
        dot_product(depthwise.bias.at(static_cast<size_t>(channel)),
                    &depthwise.weights.at(static_cast<size_t>(channel) * inputs.size()), inputs);
    store(depthwise.output, (index[1] * columns.output_size + index[2]) * depthwise.channels + channel,
          requantize(sum, depthwise.requantization, channel));
  });
}

// Bytes that nothing wrote may be copied, and stay unwritten.
void Interpreter::execute(const Copy& copy) {
  std::vector<int> index(copy.loops.size());
  const auto start = [&](const Access& access, const std::optional<Access>& further) {
    const int64_t offset = access.offset + displacement(access, index) +
                           (further ? load(*further, displacement(*further, index)) : 0);
    check_bounds(access.buffer, offset, copy.bytes);
    return offset;
  };
  for_each_index(copy.loops, index, 0, [&] {
    const int64_t from = start(copy.input, copy.input_displacement);
    const int64_t to = start(copy.output, copy.output_displacement);
    for (int byte = 0; byte < copy.bytes; ++byte) {
      const uint8_t was_written = written_[copy.input.buffer][from + byte];
      store({copy.output.buffer, Element::uint8}, to + byte, memory_[copy.input.buffer][from + byte]);
      written_[copy.output.buffer][to + byte] = was_written;
    }
  });
}

void Interpreter::run(const Step& step) {
  std::visit([this](const auto& primitive) { this->execute(primitive); }, step.primitive);
}

void Interpreter::run() {
  for (const int step : run_order(program_)) {
    try {
      run(program_.steps.at(static_cast<size_t>(step)));
    } catch (const Error& error) {
      throw Error("step {}: {}", step, error.what());
    }
  }
}

std::vector<Bytes> Interpreter::infer(const std::vector<Bytes>& inputs) {
  forget_temporaries();
  for (size_t i = 0; i < program_.inputs.size(); ++i) {
    const TensorPlace& place = program_.inputs[i];
    if (i >= inputs.size() || std::ssize(inputs[i]) != place.bytes) {
      throw Error("input {} needs {} bytes", i, place.bytes);
    }
    write(place.buffer, place.offset, inputs[i]);
  }
  run();
  std::vector<Bytes> outputs;
  outputs.reserve(program_.outputs.size());
  for (const TensorPlace& place : program_.outputs) outputs.push_back(read(place));
  return outputs;
}

}  // namespace nnc64::fixed

#include "tests/plan/ownership.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

namespace nnc64::testing {
namespace {

using fixed::Access;
using Index = std::vector<int>;

// Counts through nested loops, up or down.
template <typename Body>
void for_each_index(const std::vector<int>& loops, bool backwards, Body body) {
  int total = 1;
  for (const int count : loops) total *= count;
  Index index(loops.size());
  for (int turn = 0; turn < total; ++turn) {
    int rest = backwards ? total - 1 - turn : turn;
    for (size_t loop = loops.size(); loop-- > 0; rest /= loops[loop]) index[loop] = rest % loops[loop];
    body(index);
  }
}

int shift(const Access& access, const Index& index, size_t first_stride = 0) {
  int sum = 0;
  for (size_t i = 0; i < index.size() && first_stride + i < access.strides.size(); ++i) {
    sum += index[i] * access.strides[first_stride + i];
  }
  return sum;
}

class Ownership {
 public:
  Ownership(const fixed::Program& program, const place::Arena& arena)
      : program_(program), arena_(arena), owners_(arena.bytes, -1) {
    for (const fixed::Buffer& buffer : program.buffers) written_.emplace_back(buffer.bytes);
    for (int buffer = 0; buffer < std::ssize(program.buffers); ++buffer) {
      if (program.buffers[buffer].role == fixed::Buffer::Role::state)
        write(buffer, 0, program.buffers[buffer].bytes);
    }
  }

  void infer(bool inputs_survive) {
    for (size_t buffer = 0; buffer < written_.size(); ++buffer) {
      if (program_.buffers[buffer].role == fixed::Buffer::Role::temporary)
        std::ranges::fill(written_[buffer], 0);
    }
    for (const fixed::TensorPlace& input : program_.inputs) write(input.buffer, input.offset, input.bytes);
    for (step_ = 0; step_ < std::ssize(program_.steps); ++step_) {
      const auto repeat = std::ranges::find(program_.repeats, step_, &fixed::Repeat::first);
      if (repeat == program_.repeats.end()) {
        run_step();
        continue;
      }
      for (int turn = 0; turn < std::min(repeat->count, 3); ++turn) {
        for (step_ = repeat->first; step_ <= repeat->last; ++step_) run_step();
      }
      --step_;
    }
    for (const fixed::TensorPlace& output : program_.outputs)
      read(output.buffer, output.offset, output.bytes);
    if (!inputs_survive) return;
    for (const fixed::TensorPlace& input : program_.inputs) read(input.buffer, input.offset, input.bytes);
  }

  [[nodiscard]] const std::string& fault() const { return fault_; }

 private:
  void run_step() {
    std::visit([&](const auto& primitive) { run(primitive, arena_.mirrored[step_]); },
               program_.steps[step_].primitive);
  }

  void write(int buffer, int offset, int bytes) {
    const int start = arena_.offsets[buffer].value();
    for (int at = offset; at < offset + bytes; ++at) {
      owners_.at(start + at) = buffer;
      written_[buffer].at(at) = 1;
    }
  }

  void read(int buffer, int offset, int bytes) {
    if (program_.buffers[buffer].role == fixed::Buffer::Role::constant) return;
    const int* owners = owners_.data() + arena_.offsets[buffer].value();
    const uint8_t* written = written_[buffer].data();
    for (int at = offset; at < offset + bytes; ++at) {
      if (!written[at] || owners[at] == buffer || !fault_.empty()) continue;
      fault_ = fmt::format("step {} reads byte {} of buffer {}, which buffer {} overwrote", step_, at, buffer,
                           owners[at]);
    }
  }

  // Reads all that an access reaches in the inner loops, given the outer ones.
  void read(const Access& access, const Index& outer, const std::vector<int>& inner_loops) {
    const int start = access.offset + shift(access, outer);
    for_each_index(inner_loops, false, [&](const Index& inner) {
      read(access.buffer, start + shift(access, inner, outer.size()), size_of(access.element));
    });
  }

  void run(const fixed::Map& map, bool backwards) {
    for_each_index(map.loops, backwards, [&](const Index& index) {
      for (const fixed::Node& node : map.nodes) {
        if (node.op != fixed::Node::Op::load) continue;
        if (node.operands.empty()) read(node.access, index, map.reduction);
        if (!node.operands.empty()) read(node.access.buffer, 0, program_.buffers[node.access.buffer].bytes);
      }
      write(map.output.buffer, map.output.offset + shift(map.output, index), size_of(map.output.element));
    });
  }

  void run(const fixed::Dot& dot, bool backwards) {
    for_each_index(dot.positions, backwards, [&](const Index& index) {
      const auto store = [&] {
        write(dot.output.buffer, dot.output.offset + shift(dot.output, index),
              dot.channels * size_of(dot.output.element));
      };
      if (dot.channels > 256) store();
      read(dot.input, index, dot.window);
      store();
      if (dot.variable_weights)
        read(dot.variable_weights->buffer, 0, program_.buffers[dot.variable_weights->buffer].bytes);
    });
  }

  void run(const fixed::Depthwise& depthwise, bool backwards) {
    if (backwards) fault_ = "a Depthwise cannot run backwards";
    const int input_channels = depthwise.channels / depthwise.depth_multiplier;
    for (int channel = 0; channel < depthwise.channels; ++channel) {
      for (int pixel = 0; pixel < depthwise.rows.input_size * depthwise.columns.input_size; ++pixel) {
        read(depthwise.input.buffer,
             depthwise.input.offset + pixel * input_channels + channel / depthwise.depth_multiplier, 1);
      }
      for (int pixel = 0; pixel < depthwise.rows.output_size * depthwise.columns.output_size; ++pixel) {
        write(depthwise.output.buffer, depthwise.output.offset + pixel * depthwise.channels + channel, 1);
      }
    }
  }

  // A displaced side may lie anywhere in its buffer.
  void run(const fixed::Copy& copy, bool backwards) {
    const auto size = [&](const Access& access) { return program_.buffers[access.buffer].bytes; };
    for_each_index(copy.loops, backwards, [&](const Index& index) {
      const Access& output = copy.output;
      if (copy.output_displacement) write(output.buffer, 0, size(output));
      if (!copy.output_displacement) write(output.buffer, output.offset + shift(output, index), copy.bytes);
      read(copy.input.buffer, 0, size(copy.input));
      for (const auto& displacement : {copy.input_displacement, copy.output_displacement}) {
        if (displacement) read(*displacement, index, {});
      }
    });
  }

  const fixed::Program& program_;
  const place::Arena& arena_;
  std::vector<int> owners_;
  std::vector<Bytes> written_;
  int step_ = 0;
  std::string fault_;
};

}  // namespace

std::string first_clobbered_read(const fixed::Program& program, const place::Arena& arena,
                                 bool inputs_survive) {
  Ownership ownership(program, arena);
  const bool has_state =
      std::ranges::count(program.buffers, fixed::Buffer::Role::state, &fixed::Buffer::role) > 0;
  for (int inference = 0; inference < (has_state ? 2 : 1); ++inference) ownership.infer(inputs_survive);
  return ownership.fault();
}

}  // namespace nnc64::testing

#pragma once

// What a step reads and writes, and ways to rearrange it that leave its result unchanged.

#include <vector>

#include "compiler/fixed/program.h"

namespace nnc64::fixed {

// The bytes of a buffer from `low` up to, but not including, `high`.
struct Extent {
  int low = 0;
  int high = 0;

  [[nodiscard]] int bytes() const { return high - low; }
};

// The bytes that one access can touch in the first turn of a step's outer loops, and how they move on.
struct Footprint {
  int buffer = 0;
  Extent first;
  std::vector<int> strides;  // one for each outer loop

  [[nodiscard]] Extent whole(const std::vector<int>& loops) const;
};

// A step as outer loops, each turn of which reads and then writes. A Depthwise is a single turn.
struct Sweep {
  std::vector<int> loops;
  std::vector<Footprint> reads;
  Footprint write;

  [[nodiscard]] bool reads_buffer(int buffer) const;
  // Whether the turns' writes leave no gaps in `write.whole`.
  [[nodiscard]] bool writes_densely() const;
};

Sweep sweep_of(const Program& program, const Step& step);

// The output first, then everything that is read.
std::vector<Access*> accesses_of(Step& step);
// Each buffer once.
std::vector<int> buffers_of(const Step& step);

// With all outer loops running backwards.
Step mirrored(Step step);

// The turns of the outermost loop, or a Depthwise's output rows.
int outer_turns(const Step& step);
// Only `count` of those turns. A loop that is left with a single turn is dropped.
Step outer_slice(Step step, int first, int count);

// Only `count` of the output channels of a Dot with constant weights.
Step channel_slice(const Step& step, int first, int count);

// Makes all steps use the first of any equal constant buffers.
void share_constants(Program& program);

// Moves the repeats of a program whose step i has become the steps from starts[i] up to starts[i + 1].
void stretch_repeats(std::vector<Repeat>& repeats, const std::vector<int>& starts);
// The steps of one inference, in the order in which they run.
std::vector<int> run_order(const Program& program);
// How often each step runs in one inference.
std::vector<int> run_counts(const Program& program);

}  // namespace nnc64::fixed

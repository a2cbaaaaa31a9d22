#include "compiler/place/arena.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <random>

#include "compiler/fixed/builder.h"
#include "compiler/import/import.h"
#include "compiler/lower/lower.h"
#include "tests/plan/ownership.h"
#include "tests/support/cases.h"

namespace nnc64::place {
namespace {

using fixed::Access;
using fixed::Element;
using fixed::Program;
using testing::first_clobbered_read;

Arena place(const Program& program, bool keep_inputs = false, bool edges_low = false) {
  return place_buffers(program, lifetimes_of(program, keep_inputs),
                       {std::vector<bool>(program.steps.size(), true), edges_low});
}

int add_buffer(Program& program, int bytes) {
  program.buffers.push_back({"", bytes});
  return static_cast<int>(program.buffers.size()) - 1;
}

Program starting_with(int bytes) {
  Program program;
  program.inputs = {{0, add_buffer(program, bytes), 0, bytes}};
  return program;
}

void end_with(Program& program, int buffer) {
  program.outputs = {{0, buffer, 0, program.buffers[buffer].bytes}};
}

int add_pointwise(Program& program, int input, int pixels, int channels) {
  const int depth = program.buffers[input].bytes / pixels;
  const int output = add_buffer(program, pixels * channels);
  program.steps.push_back({fixed::Dot{.positions = {pixels},
                                      .window = {depth},
                                      .channels = channels,
                                      .input = {input, Element::int8, 0, {depth, 1}},
                                      .output = {output, Element::int8, 0, {channels}}}});
  return output;
}

// Steps of every kind that read any earlier buffer, with any strides; some are repeated.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_(seed), program_(starting_with(pick(8, 200))) {
    for (int steps = pick(1, 9); steps > 0; --steps) {
      const int kind = pick(0, 3);
      kind == 0 ? add_dot() : kind == 1 ? add_depthwise() : add_map();
    }
    const int last = static_cast<int>(program_.steps.size()) - 1;
    if (const int first = pick(0, 3 * last); first <= last)
      program_.repeats = {{first, pick(first, last), 3}};
    end_with(program_, static_cast<int>(program_.buffers.size()) - 1);
  }

  [[nodiscard]] const Program& program() const { return program_; }

 private:
  int pick(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }

  int recent_buffer() {
    const int last = static_cast<int>(program_.buffers.size()) - 1;
    return pick(0, 2) ? last : pick(0, last);
  }

  // The buffer grows to hold whatever the access reaches.
  Access access(int buffer, const std::vector<int>& loops, int bytes) {
    Access result{buffer, Element::int8, pick(0, 1) * pick(0, 9), fixed::dense_strides(loops, bytes)};
    int end = result.offset + bytes;
    for (size_t i = 0; i < loops.size(); ++i) {
      if (pick(0, 3) == 0) result.strides[i] = pick(-9, 20);
      const int reach = result.strides[i] * (loops[i] - 1);
      result.offset -= std::min(reach, 0);
      end += std::abs(reach);
    }
    program_.buffers[buffer].bytes = std::max(program_.buffers[buffer].bytes, end);
    return result;
  }

  void add_map() {
    fixed::Map map{.loops = {pick(1, 6), pick(1, 9)}, .reduction = {pick(1, 3)}};
    for (int loads = pick(1, 3); loads > 0; --loads) {
      const Access source = access(recent_buffer(), {map.loops[0], map.loops[1], map.reduction[0]}, 1);
      map.nodes.push_back({.op = fixed::Node::Op::load, .access = source});
    }
    map.output = access(pick(0, 4) ? add_buffer(program_, 1) : recent_buffer(), map.loops, 1);
    program_.steps.push_back({map});
  }

  void add_dot() {
    fixed::Dot dot{.positions = {pick(1, 4), pick(1, 4)}, .window = {pick(1, 6)}};
    dot.channels = pick(0, 19) ? pick(1, 9) : 257;
    dot.input = access(recent_buffer(), {dot.positions[0], dot.positions[1], dot.window[0]}, 1);
    dot.output = access(add_buffer(program_, 1), dot.positions, dot.channels);
    program_.steps.push_back({dot});
  }

  void add_depthwise() {
    const int depth = pick(1, 5);
    fixed::Depthwise depthwise{.rows = {pick(1, 5), pick(1, 5)}, .columns = {pick(1, 5), pick(1, 5)}};
    depthwise.depth_multiplier = pick(0, 3) ? 1 : 2;
    depthwise.channels = depth * depthwise.depth_multiplier;
    depthwise.input =
        access(recent_buffer(), {}, depthwise.rows.input_size * depthwise.columns.input_size * depth);
    const int pixels = depthwise.rows.output_size * depthwise.columns.output_size;
    depthwise.output = access(add_buffer(program_, 1), {}, pixels * depthwise.channels);
    program_.steps.push_back({depthwise});
  }

  std::mt19937 random_;
  Program program_;
};

TEST(Arena, AWideningLayerRunsBackwardsOverItsInput) {
  Program program = starting_with(100 * 8);
  end_with(program, add_pointwise(program, 0, 100, 16));
  const Arena arena = place(program);
  EXPECT_EQ(arena.bytes, 1600);
  EXPECT_TRUE(arena.mirrored[0]);
  EXPECT_EQ(first_clobbered_read(program, arena, false), "");
  EXPECT_EQ(place(program, true).bytes, 2400);
}

TEST(Arena, TheCheckerNoticesTheWrongDirection) {
  Program program = starting_with(100 * 8);
  end_with(program, add_pointwise(program, 0, 100, 16));
  Arena arena = place(program);
  EXPECT_NE(first_clobbered_read(program, arena, true), "");
  arena.mirrored[0] = false;
  EXPECT_NE(first_clobbered_read(program, arena, false), "");
}

TEST(Arena, OnlyThePeakWorksInPlace) {
  Program program = starting_with(100 * 32);
  const int narrow = add_pointwise(program, add_pointwise(program, 0, 100, 32), 100, 4);
  end_with(program, add_pointwise(program, narrow, 100, 4));
  const Arena arena = place(program);
  EXPECT_EQ(arena.bytes, 3200);
  EXPECT_EQ(arena.in_place, (std::vector{true, true, false}));
}

TEST(Arena, RandomProgramsNeverReadAnOverwrittenByte) {
  int in_place = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    const Program program = RandomProgram(seed).program();
    const bool keep_inputs = seed % 4 == 0;
    const Arena arena = place(program, keep_inputs, seed % 3 == 0);
    ASSERT_EQ(first_clobbered_read(program, arena, keep_inputs), "") << "seed " << seed;
    in_place += static_cast<int>(std::ranges::count(arena.in_place, true));
  }
  EXPECT_GT(in_place, 1000);
}

TEST(Arena, EveryCaseIsSafeAndLargeOnesAreNearTheirLargestTensors) {
  const std::map<std::string, int> limits = {{"mlperf_kws", 8300},
                                             {"mlperf_vww", 37000},
                                             {"mlperf_resnet", 36000},
                                             {"person_detect", 37000},
                                             {"simple_add", 32768}};
  for (const Path& folder : testing::case_folders()) {
    const import::Model model = import::examine(read_file(folder / "model.tflite"));
    if (!model.blockers.empty() || folder.string().ends_with("_logits")) continue;
    const Program program = lower::lower(model.graph);
    const Arena arena = place(program, false, true);
    EXPECT_EQ(first_clobbered_read(program, arena, false), "") << folder;
    if (limits.contains(folder.filename())) {
      EXPECT_LE(arena.bytes, limits.at(folder.filename())) << folder;
    }
  }
}

}  // namespace
}  // namespace nnc64::place

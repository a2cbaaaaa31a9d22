// The rewrites around a Dot: bounds on its inputs, the table or lookup before it and the pool after it.

#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/interpreter.h"
#include "compiler/transform/fold_lookups.h"
#include "compiler/transform/fuse_input_tables.h"
#include "compiler/transform/fuse_pools.h"
#include "compiler/transform/input_bounds.h"

namespace nnc64::transform {
namespace {

using fixed::Access;
using fixed::Element;

struct PoolShape {
  int side = 6;  // of the convolution's output
  int channels = 3;
  int rows = 2;  // of the pool
  int columns = 2;
  int stride = 2;
  bool is_unrolled = true;
  bool is_mean = false;
};

// A 2x2 convolution of one channel, and a pool.
fixed::Program convolution_and_pool(const PoolShape& shape) {
  std::mt19937 random(shape.side);
  const int width = shape.side + 1;
  const int row = shape.side * shape.channels;
  fixed::Dot dot{
      .positions = {shape.side, shape.side},
      .window = {2, 2},
      .channels = shape.channels,
      .input = {0, Element::int8, 0, {width, 1, width, 1}},
      .bias = std::vector<int32_t>(shape.channels, 100),
      .requantization = {{std::vector<fixed::Multiplier>(shape.channels, {1'500'000'000, -7}), 3, -20, 90}},
      .output = {1, Element::int8, 0, {row, shape.channels}}};
  for (int index = 0; index < 4 * shape.channels; ++index)
    dot.weights.push_back(static_cast<int8_t>(random()));

  const std::vector<int> loops{(shape.side - shape.rows) / shape.stride + 1,
                               (shape.side - shape.columns) / shape.stride + 1, shape.channels};
  Access tap{
      1, Element::int8, 0, {shape.stride * row, shape.stride * shape.channels, 1, row, shape.channels}};
  fixed::Value pooled = shape.is_unrolled ? load(tap)
                        : shape.is_mean   ? wrap(sum_over(load(tap)), 4)
                                          : maximum_over(load(tap));
  for (int index = 1; shape.is_unrolled && index < shape.rows * shape.columns; ++index) {
    tap.offset = index / shape.columns * row + index % shape.columns * shape.channels;
    pooled = shape.is_mean ? pooled + load(tap) : maximum(pooled, load(tap));
  }
  if (shape.is_mean) pooled = within(rounding_shift(pooled, 2), -128, 127);
  const fixed::Map pool =
      make_map(loops, {2, Element::int8, 0, fixed::dense_strides(loops, 1)}, pooled,
               shape.is_unrolled ? std::vector<int>{} : std::vector{shape.rows, shape.columns});
  const int outputs = loops[0] * loops[1] * loops[2];
  return {.buffers = {{"input", width * width}, {"between", shape.side * row}, {"output", outputs}},
          .steps = {{dot}, {pool}},
          .inputs = {{0, 0, 0, width * width}},
          .outputs = {{2, 2, 0, outputs}}};
}

size_t steps_once_fused(fixed::Program program) {
  std::mt19937 random(1);
  Bytes input(program.inputs.front().bytes);
  for (uint8_t& byte : input) byte = random();
  const std::vector<Bytes> expected = fixed::Interpreter(program).infer({input});
  fuse_pools(program);
  fuse_input_tables(program);
  EXPECT_EQ(fixed::Interpreter(program).infer({input}), expected);
  return program.steps.size();
}

TEST(FusePools, TakesEveryPoolWhoseWindowsLieApart) {
  for (const bool is_unrolled : {true, false}) {
    for (PoolShape shape : {PoolShape{}, PoolShape{.side = 7}, PoolShape{.channels = 1}, PoolShape{.side = 4},
                            PoolShape{.side = 9, .rows = 3, .columns = 3, .stride = 3}, PoolShape{.rows = 1},
                            PoolShape{.side = 8, .stride = 3}, PoolShape{.is_mean = true}}) {
      shape.is_unrolled = is_unrolled;
      EXPECT_EQ(steps_once_fused(convolution_and_pool(shape)), 1U) << shape.side << " " << is_unrolled;
    }
  }
}

TEST(FusePools, LeavesWhatWouldBeSlowerOrWrong) {
  EXPECT_EQ(steps_once_fused(convolution_and_pool({.rows = 3, .columns = 3, .stride = 1})), 2U);

  EXPECT_EQ(steps_once_fused(convolution_and_pool({.rows = 1, .is_mean = true})), 2U)
      << "a quarter of two is no mean";

  fixed::Program wrapping = convolution_and_pool({});
  std::get<fixed::Dot>(wrapping.steps[0].primitive).bias[1] = INT32_MAX - 50;
  EXPECT_EQ(steps_once_fused(wrapping), 2U);

  fixed::Program shown = convolution_and_pool({});
  shown.outputs.push_back({1, 1, 0, shown.buffers[1].bytes});
  EXPECT_EQ(steps_once_fused(shown), 2U);
}

// A map that divides 40 bytes by 2^bits, and a dense layer on the last 30 of them.
fixed::Program coarse_dense_layer(int bits) {
  const fixed::Map map =
      make_map({40}, {1, Element::int8, 0, {1}}, load(Access{0, Element::int8, 3, {1}}) >> bits);
  fixed::Dot dot{.window = {30},
                 .channels = 1,
                 .input = {1, Element::int8, 10, {1}},
                 .bias = {5},
                 .output = {2, Element::int32}};
  for (int tap = 0; tap < 30; ++tap) dot.weights.push_back(static_cast<int8_t>(tap - 9));
  return {.buffers = {{"input", 43}, {"coarse", 40}, {"sum", 4}},
          .steps = {{map}, {dot}},
          .inputs = {{0, 0, 0, 43}},
          .outputs = {{2, 2, 0, 4}}};
}

TEST(FuseInputTables, TakesOnlyAMapThatMakesInputsCoarse) {
  EXPECT_EQ(steps_once_fused(coarse_dense_layer(4)), 1U);
  EXPECT_EQ(steps_once_fused(coarse_dense_layer(1)), 2U);
}

// 17 rows, so that one number is both the last row and the length of a row.
constexpr int embedding_rows = 17;
constexpr int embedding_width = 16;

// Looks up `picks` rows, and runs a dense layer on each. Its outputs lie 4 bytes apart.
fixed::Program embedding_and_dense_layer(int picks, int channels, Element output = Element::int8,
                                         int step = embedding_width) {
  std::mt19937 random(channels);
  const std::vector<int> loops = picks > 1 ? std::vector{picks} : std::vector<int>{};
  const auto each = [&](int buffer, Element element, int offset, int stride) {
    return Access{buffer, element, offset, std::vector(loops.size(), stride)};
  };
  const Access displacement = each(2, Element::int32, 0, 4);
  const fixed::Map map =
      make_map(loops, displacement, clamp(load(each(0, Element::int8, 0, 1)), 0, embedding_rows - 1) * step);
  const fixed::Copy copy{.loops = loops,
                         .bytes = embedding_width,
                         .input = each(1, Element::int8, 5, 0),
                         .output = each(3, Element::int8, 0, embedding_width),
                         .input_displacement = displacement};
  const int row_bytes = channels * size_of(output);
  fixed::Dot dot{.positions = loops,
                 .window = {embedding_width},
                 .channels = channels,
                 .input = copy.output,
                 .input_zero_point = 9,
                 .bias = std::vector<int32_t>(channels, -700),
                 .output = each(4, output, 4, row_bytes + 4)};
  dot.input.strides.push_back(1);
  for (int index = 0; index < embedding_width * channels; ++index)
    dot.weights.push_back(static_cast<int8_t>(random()));
  if (output == Element::int8)
    dot.requantization = {std::vector<fixed::Multiplier>(channels, {1'500'000'000, -8}), 3, -20, 90};

  Bytes table(5 + embedding_rows * embedding_width);
  for (uint8_t& byte : table) byte = random();
  fixed::Program program{
      .buffers = {{"indices", picks},
                  {"table", static_cast<int>(table.size()), fixed::Buffer::Role::constant, table},
                  {"displacements", 4 * picks},
                  {"rows", picks * embedding_width},
                  {"output", picks * (row_bytes + 4)}},
      .steps = {{map}, {copy}, {dot}},
      .inputs = {{0, 0, 0, picks}}};
  for (int pick = 0; pick < picks; ++pick)
    program.outputs.push_back({4, 4, 4 + pick * (row_bytes + 4), row_bytes});
  return program;
}

size_t steps_once_folded(const fixed::Program& program, int spare_bytes = 4096) {
  fixed::Program folded = program;
  fold_lookups(folded, spare_bytes);
  for (int first = -2; first <= embedding_rows + 1; ++first) {
    Bytes indices(program.inputs.front().bytes);
    std::iota(indices.begin(), indices.end(), static_cast<uint8_t>(first));
    EXPECT_EQ(fixed::Interpreter(folded).infer({indices}), fixed::Interpreter(program).infer({indices}));
  }
  return folded.steps.size();
}

TEST(FoldLookups, GivesTheLayersOutputsForEveryIndex) {
  for (const int picks : {1, 3}) {
    for (const int channels : {1, 16, 40}) {
      for (const Element output : {Element::int8, Element::int32})
        EXPECT_EQ(steps_once_folded(embedding_and_dense_layer(picks, channels, output)), 2U);
    }
  }
}

TEST(FoldLookups, GrowsTheModelOnlyByTheSpareBytes) {
  const fixed::Program program = embedding_and_dense_layer(1, 40, Element::int32);
  const int growth = embedding_rows * 40 * 4 - 40 * (embedding_width + 4) - program.buffers[1].bytes;
  EXPECT_EQ(steps_once_folded(program, growth), 2U);
  EXPECT_EQ(steps_once_folded(program, growth - 1), 3U);
}

TEST(FoldLookups, LeavesWhatIsNoLayerOnWholeConstantRows) {
  EXPECT_EQ(steps_once_folded(embedding_and_dense_layer(1, 8, Element::int8, 3)), 3U);

  fixed::Program changing = embedding_and_dense_layer(1, 8);
  changing.buffers[1].role = fixed::Buffer::Role::state;
  EXPECT_EQ(steps_once_folded(changing), 3U);

  fixed::Program shown = embedding_and_dense_layer(1, 8);
  shown.outputs.push_back({3, 3, 0, embedding_width});
  EXPECT_EQ(steps_once_folded(shown), 3U);

  fixed::Program sliding = embedding_and_dense_layer(3, 8);
  std::get<fixed::Dot>(sliding.steps[2].primitive).input.strides = {8, 1};
  EXPECT_EQ(steps_once_folded(sliding), 3U);
}

TEST(BoundInputs, FollowsAClampThroughAFoldedLookup) {
  fixed::Program program = embedding_and_dense_layer(1, 40);
  program.buffers.push_back({"sum", 4});
  program.steps.push_back({fixed::Dot{.window = {2},
                                      .channels = 1,
                                      .input = {4, Element::int8, 4, {1}},
                                      .weights = {1, 2},
                                      .bias = {0},
                                      .output = {5, Element::int32}}});
  fold_lookups(program, 0);
  bound_inputs(program);
  ASSERT_EQ(program.steps.size(), 3U);
  EXPECT_EQ(std::get<fixed::Dot>(program.steps[2].primitive).input_bounds, (fixed::InputBounds{-20, 90}));
}

TEST(BoundInputs, FollowsAClampThroughAPoolAndTakesInTheZeroPoint) {
  fixed::Program program = convolution_and_pool({});
  program.buffers.push_back({"sum", 4});
  program.steps.push_back({fixed::Dot{.window = {2},
                                      .channels = 1,
                                      .input = {2, Element::int8, 0, {1}},
                                      .input_zero_point = -30,
                                      .weights = {1, 2},
                                      .bias = {0},
                                      .output = {3, Element::int32}}});
  bound_inputs(program);
  EXPECT_EQ(std::get<fixed::Dot>(program.steps[0].primitive).input_bounds, fixed::InputBounds{});
  EXPECT_EQ(std::get<fixed::Dot>(program.steps[2].primitive).input_bounds, (fixed::InputBounds{-30, 90}));

  program.buffers[2].role = fixed::Buffer::Role::state;
  bound_inputs(program);
  EXPECT_EQ(std::get<fixed::Dot>(program.steps[2].primitive).input_bounds, fixed::InputBounds{});
}

}  // namespace
}  // namespace nnc64::transform

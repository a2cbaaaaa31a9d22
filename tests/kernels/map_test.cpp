// Drives every map kernel against the interpreter, and holds its estimate and the hot maps to their cycles.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"
#include "compiler/fixed/dump.h"
#include "compiler/fixed/ranges.h"
#include "compiler/kernels/writer.h"
#include "tests/kernels/bench.h"
#include "tests/kernels/random_maps.h"

namespace nnc64::testing {
namespace {

using fixed::Element;
using fixed::make_map;
using fixed::Value;

TEST(MapKernels, MatchTheInterpreterOnRandomMaps) {
  for (int seed = 0; seed < random_map_count(); ++seed) {
    const StepCase made = random_map(seed, seed % 8 == 0 ? 1100 : 70);
    const kernels::Options options{.zero_page_bytes = seed % 3 == 0 ? 64 : 32};
    const kernels::Task task{made.program, made.program.steps[0], "step", options};
    for (const kernels::Kernel& kernel : kernels::tuned_kernels(task)) {
      ASSERT_LE(kernel.zero_page_bytes, options.zero_page_bytes);
      Bench bench(task, kernel, seed % 5 == 0);
      ASSERT_TRUE(bench.worst_case().cycles) << "seed " << seed << ": " << bench.worst_case().obstacle;
      for (const auto& inputs : made.inputs) {
        ASSERT_TRUE(bench.matches_interpreter(inputs))
            << "seed " << seed << ", " << kernel.method << "\n"
            << dump(task.step) << source_of("step", kernel).text.substr(0, 6000);
      }
    }
  }
}

TEST(MapKernels, FetchFromTheReuWhatTheInterpreterComputes) {
  int fetching = 0;
  for (int seed = 0; fetching < random_map_count() / 30; ++seed) {
    const StepCase made = random_map(seed, 70);
    const kernels::Task task{made.program, made.program.steps[0], "step", {.reu_bytes = 1 << 19}};
    for (const kernels::Kernel& kernel : kernels::tuned_kernels(task)) {
      if (kernel.reu_tables.empty()) continue;
      ++fetching;
      Bench bench(task, kernel);
      ASSERT_TRUE(bench.worst_case().cycles) << bench.worst_case().obstacle;
      for (const auto& inputs : made.inputs)
        ASSERT_TRUE(bench.matches_interpreter(inputs)) << "seed " << seed << "\n" << dump(task.step);
    }
  }
}

TEST(Ranges, AreAsNarrowAsTheDataAllows) {
  const fixed::Program program{
      .buffers = {{"input", 2}, {"weights", 4, fixed::Buffer::Role::constant, {3, 200, 9, 100}}}};
  const Value x = fixed::load({0, Element::int8, 0, {1}});
  const Value even_weights = fixed::load({1, Element::uint8, 0, {2}});
  const auto range = [&](const Value& value) {
    return node_ranges(program, make_map({}, {0}, sum_over(value), {2})).back();
  };
  EXPECT_EQ(range(even_weights), (fixed::Range{6, 18}));
  EXPECT_EQ(range(x * even_weights), (fixed::Range{-2304, 2286}));
  EXPECT_EQ(range(requantize(x, 1 << 30, -1)), (fixed::Range{-64, 64}));
  EXPECT_EQ((fixed::Range{0, 255}.bytes()), 1);
  EXPECT_EQ((fixed::Range{-1, 128}.bytes()), 2);
  EXPECT_EQ(range_of(Element::int64).bytes(), 8);
}

// Maps over buffers with uniformly random contents.
class TimedMaps {
 public:
  fixed::Access buffer(Element element, int count, std::vector<int> strides, bool is_constant = false) {
    Bytes bytes(static_cast<size_t>(count) * size_of(element));
    std::generate(bytes.begin(), bytes.end(), std::ref(random_));
    const int index = static_cast<int>(program_.buffers.size());
    program_.buffers.push_back({"", static_cast<int>(bytes.size())});
    if (is_constant) {
      program_.buffers.back().role = fixed::Buffer::Role::constant;
      program_.buffers.back().contents = bytes;
    } else {
      inputs_[index] = bytes;
    }
    for (int& stride : strides) stride *= size_of(element);
    return {index, element, 0, strides};
  }

  // Of the fastest kernel, for each of `units`. Every kernel must be exact.
  double cycles(const fixed::Map& map, int units) {
    program_.steps = {{map}};
    const kernels::Task task{program_, program_.steps[0], "step", {.zero_page_bytes = 38}};
    double each = 1e9;
    for (const kernels::Kernel& kernel : kernels::tuned_kernels(task)) {
      Bench bench(task, kernel);
      EXPECT_TRUE(bench.matches_interpreter(inputs_)) << kernel.method;
      each = std::min(each, static_cast<double>(bench.cycles()) / units);
    }
    return each;
  }

 private:
  std::mt19937 random_{1};
  fixed::Program program_;
  std::map<int, Bytes> inputs_;
};

fixed::Access backwards(fixed::Access access, int count) {
  access.offset = (count - 1) * access.strides[0];
  access.strides[0] = -access.strides[0];
  return access;
}

TEST(MapCycles, Copy) {
  TimedMaps maps;
  const auto input = maps.buffer(Element::int16, 1000, {1});
  const auto output = maps.buffer(Element::int16, 1000, {1});
  EXPECT_LT(maps.cycles(make_map({1000}, output, load(input)), 2000), 15.5);
  EXPECT_LT(maps.cycles(make_map({1000}, backwards(output, 1000), load(backwards(input, 1000))), 2000), 15.5);
}

TEST(MapKernels, MayOverwriteTheirInput) {
  constexpr int count = 300;
  for (const int distance : {0, 1, 2, 3, 8}) {
    TimedMaps maps;
    const auto low = maps.buffer(Element::int16, count + 4, {1});
    auto high = low;
    high.offset = distance;
    auto falling = backwards(low, count);
    falling.offset += distance;
    for (const int addend : {0, 257}) {
      maps.cycles(make_map({count}, low, load(high) + addend), count);
      maps.cycles(make_map({count}, falling, load(backwards(low, count)) + addend), count);
      maps.cycles(make_map({count}, high, load(low) + addend),
                  count);  // each round reads the last one's store
    }
  }
}

TEST(MapKernels, SumProductsAtAnyStride) {
  constexpr int terms = 23;
  for (const Element element : {Element::int8, Element::int16}) {
    for (const int x_stride : {1, 70}) {
      for (const int weight_stride : {1, 70}) {
        TimedMaps maps;
        const Value x = load(maps.buffer(element, 70 * terms, {1, x_stride}));
        const Value weight = load(maps.buffer(element, 70 * terms, {1, weight_stride}, true));
        maps.cycles(make_map({20}, maps.buffer(Element::int64, 20, {1}), sum_over(x * weight), {terms}),
                    terms);
      }
    }
  }
}

TEST(MapKernels, CountPast16Bits) {
  TimedMaps maps;
  const Value sum =
      sum_over(load(maps.buffer(Element::uint8, 1, {0})) * load(maps.buffer(Element::uint8, 2, {1, 0})));
  for (const int terms : {65536, 65537}) {
    maps.cycles(make_map({}, maps.buffer(Element::int64, 1, {}), sum, {2, terms}), terms);
  }
}

TEST(MapCycles, Fill) {
  TimedMaps maps;
  EXPECT_LT(maps.cycles(make_map({1000}, maps.buffer(Element::int8, 1000, {1}), -128), 1000), 10.5);
}

TEST(MapCycles, ByteTable) {
  TimedMaps maps;
  const Value entry =
      load(maps.buffer(Element::int8, 256, {}, true), load(maps.buffer(Element::uint8, 900, {1})));
  EXPECT_LT(maps.cycles(make_map({900}, maps.buffer(Element::int8, 900, {1}), entry), 900), 22.5);
}

TEST(MapCycles, MaxPool) {
  TimedMaps maps;
  const auto input = maps.buffer(Element::int8, 26 * 26 * 8, {2 * 26 * 8, 16, 1, 26 * 8, 8});
  const auto output = maps.buffer(Element::int8, 13 * 13 * 8, {13 * 8, 8, 1});
  EXPECT_LT(maps.cycles(make_map({13, 13, 8}, output, maximum_over(load(input)), {2, 2}), 13 * 13 * 8), 90);
}

TEST(MapCycles, AveragePool) {
  TimedMaps maps;
  const Value sum = sum_over(load(maps.buffer(Element::int8, 125 * 64, {1, 64})));
  const auto output = maps.buffer(Element::int8, 64, {1});
  EXPECT_LT(maps.cycles(make_map({64}, output, if_negative(sum, sum - 62, sum + 62) / 125, {125}), 125 * 64),
            21);
}

TEST(MapCycles, RescaledSum) {
  TimedMaps maps;
  const auto term = [&] {
    return load(maps.buffer(Element::int32, 256, {}, true), load(maps.buffer(Element::uint8, 500, {1}))) >> 4;
  };
  const Value first = term();
  const Value result = clamp(requantize(first + term(), 1234567891, -20) + 3, -128, 127);
  EXPECT_LT(maps.cycles(make_map({500}, maps.buffer(Element::int8, 500, {1}), result), 500), 425);
}

TEST(MapCycles, SumsOfTriangles) {
  TimedMaps maps;
  const auto digit = [&] { return load(maps.buffer(Element::uint8, 32 * 32, {32, 1})) - 128; };
  const Value first = digit();
  const Value sum = sum_over(triangle(first, digit()));
  EXPECT_LT(maps.cycles(make_map({32}, maps.buffer(Element::int32, 32, {1}), sum, {32}), 32 * 32), 59);
}

// The estimates have their own ways of going wrong near each step, which random operands seldom meet.
TEST(MapKernels, RequantizeEveryNumberOfARange) {
  constexpr int count = 4096;
  std::mt19937 random(4);
  for (int shift = -22; shift <= 3; ++shift) {
    for (const int bits : {16, 24, 32}) {
      const auto mantissa = static_cast<int32_t>(random() % 4 == 0 ? 5 << 28 : random() >> 1 | 1 << 30);
      // Across zero, or across a step of the result.
      const double step = std::ldexp(static_cast<double>(random() % 100) - 49.5, 31 - shift) / mantissa;
      const int64_t limit = (int64_t{1} << (bits - 1)) - 1;
      const int64_t middle = std::clamp<int64_t>(std::llround(step), count - limit, limit - count);
      Bytes numbers(4 * size_t{count});
      for (int i = 0; i < count; ++i)
        write_element(&numbers[4 * size_t{1} * i], Element::int32, middle + i - count / 2);
      const Value x = within(fixed::load({0, Element::int32, 0, {4}}), -limit, limit);
      const fixed::Program program{
          .buffers = {{"", 4 * count}, {"", 4 * count}},
          .steps = {{make_map({count}, {1, Element::int32, 0, {4}}, requantize(x, mantissa, shift))}}};
      const kernels::Task task{program, program.steps[0], "step"};
      for (const kernels::Kernel& kernel : kernels::tuned_kernels(task)) {
        ASSERT_TRUE(Bench(task, kernel).matches_interpreter({{0, numbers}}))
            << kernel.method << dump(task.step);
      }
    }
  }
}

// Sums of three bytes, as an LSTM's gates have: across every top digit, both limits and the tables' ends.
TEST(MapKernels, RequantizeAndSaturateWideSums) {
  constexpr int count = 2048;
  std::mt19937 random(5);
  int long_tables = 0;
  for (int round = 0; round < 48; ++round) {
    const int64_t low = round % 6 == 0 ? 70000 * (round % 4) : -static_cast<int64_t>(random() % 400000);
    const int64_t high = low + 66000 + static_cast<int64_t>(random() % 400000);
    const fixed::Multiplier multiplier{static_cast<int32_t>(random() >> 1 | 1 << 30), round % 12 - 9};
    const int limit = std::array{32767, 127, 20000, 32767, 100}[round % 5];
    Bytes numbers(4 * size_t{count});
    for (int i = 0; i < count; ++i) {
      const int64_t edge = std::array<int64_t, 5>{low, high, 0, 65536, -65536}[i % 5] + i / 5 - 20;
      const int64_t any = low + static_cast<int64_t>(random() % (high - low + 1));
      write_element(&numbers[4 * size_t{1} * i], Element::int32, i < 200 ? std::clamp(edge, low, high) : any);
    }
    const Value x = within(fixed::load({0, Element::int32, 0, {4}}), low, high);
    const Value result = clamp(requantize(x, multiplier) + (round % 3 - 1) * round, -limit - 1, limit);
    const fixed::Program program{.buffers = {{"", 4 * count}, {"", 2 * count}},
                                 .steps = {{make_map({count}, {1, Element::int16, 0, {2}}, result)}}};
    const kernels::Task task{program, program.steps[0], "step", {.reu_bytes = round % 7 == 0 ? 1 << 21 : 0}};
    for (const kernels::Kernel& kernel : kernels::tuned_kernels(task)) {
      long_tables += kernel.reu_tables.empty() ? 0 : 1;
      ASSERT_TRUE(Bench(task, kernel).matches_interpreter({{0, numbers}}))
          << kernel.method << dump(task.step);
    }
  }
  EXPECT_GE(long_tables, 6);
}

}  // namespace
}  // namespace nnc64::testing

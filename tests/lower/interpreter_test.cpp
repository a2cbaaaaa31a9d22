// The interpreter is the oracle of the kernels' tests, so its own checks must be seen to fire.

#include "compiler/fixed/interpreter.h"

#include <gemmlowp/fixedpoint/fixedpoint.h>
#include <gtest/gtest.h>

#include <random>

#include "compiler/fixed/arithmetic.h"
#include "compiler/fixed/builder.h"
#include "compiler/fixed/dump.h"
#include "compiler/support/error.h"

namespace nnc64::fixed {
namespace {

const Access source{0, Element::int8, 0, {1}};
const Access target{1, Element::int8, 0, {1}};

// Runs a map whose source holds -1, 5 and an unwritten byte.
Bytes run(int count, const Value& result) {
  const Program program{.buffers = {{"source", 3}, {"target", 3}},
                        .steps = {{make_map({count}, target, result)}}};
  Interpreter interpreter(program);
  interpreter.write(0, 0, Bytes{0xff, 5});
  interpreter.run();
  return interpreter.read({0, 1, 0, count});
}

TEST(Interpreter, StopsAtWhatAProgramMayNotDo) {
  EXPECT_EQ(run(2, within(load(source), -1, 5) + 1), (Bytes{0, 6}));
  EXPECT_THROW(run(3, load(source)), Error);
  EXPECT_THROW(run(4, 0), Error);
  EXPECT_THROW(run(2, load(source, load(source))), Error);
  EXPECT_THROW(run(2, within(load(source), 0, 5)), Error);
  EXPECT_THROW(run(2, 10 / load(source)), Error);
  EXPECT_THROW(run(2, load(source) * INT64_MAX), Error);
}

TEST(Interpreter, RunsOnlyTheChosenSide) {
  EXPECT_EQ(run(2, if_negative(load(source), 7, 10 / load(source))), (Bytes{7, 2}));
}

TEST(Builder, FoldsConstantsSharesNodesAndMergesLoops) {
  const Access picture{0, Element::int16, 4, {40, 40, 10, 2}};
  const Map map = make_map({3, 1, 4, 5}, {1, Element::int8, 0, {21, 0, 5, 1}},
                           (load(picture) + 2 + 3) * (load(picture) - Value(2) * 3 + 11));
  EXPECT_EQ(dump(Step{map}),
            "map [3, 20]\n"
            "  v0 = load(int16 b0+4[40, 2])\n"
            "  v2 = add(v0, 5)\n"
            "  v3 = multiply(v2, v2)\n"
            "  int8 b1[21, 1] = v3\n");
}

TEST(Arithmetic, RoundsAsGemmlowpDoes) {
  std::mt19937 random(3);
  std::vector<int32_t> values{INT32_MIN, INT32_MAX};
  for (int bit = 0; bit < 31; ++bit) {
    for (const int32_t near : {-1, 0, 1}) values.insert(values.end(), {(1 << bit) + near, near - (1 << bit)});
    values.push_back(static_cast<int32_t>(random()));
  }
  for (const int32_t a : values) {
    for (const int32_t b : values)
      ASSERT_EQ(high_multiply(a, b), gemmlowp::SaturatingRoundingDoublingHighMul(a, b));
    for (int bits = 0; bits <= 31; ++bits)
      ASSERT_EQ(rounding_shift(a, bits), gemmlowp::RoundingDivideByPOT(a, bits));
  }
}

}  // namespace
}  // namespace nnc64::fixed

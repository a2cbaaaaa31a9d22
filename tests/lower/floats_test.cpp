// Divisions, and floats inside a model, swept against the reference.

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "compiler/graph/edges.h"
#include "compiler/support/error.h"
#include "tests/lower/model.h"

namespace nnc64::testing {
namespace {

Tensor reals(const Shape& shape) { return {.type = Type::float32, .shape = shape}; }

Model float_pair(Opcode opcode, float left, float right, float result, int zero_point) {
  Model model({activation({256, 1}, left, zero_point), activation({1, 256}, right, -zero_point / 2)});
  const int a = model.add(Opcode::dequantize, {0}, reals({256, 1}));
  const int b = model.add(Opcode::dequantize, {1}, reals({1, 256}));
  model.add(Opcode::quantize, {model.add(opcode, {a, b}, reals({256, 256}))},
            activation({256, 256}, result, zero_point / 3));
  return model;
}

TEST(Division, OfInt8IsExactForEveryPair) {
  std::mt19937 random(1);
  for (int round = 0; round < 4; ++round) {
    Model model({activation({256, 1}, random_scale(random, -8, 0), random_zero_point(random)),
                 activation({1, 256}, random_scale(random, -8, 0), random_zero_point(random))});
    model.add(Opcode::div, {0, 1},
              activation({256, 256}, random_scale(random, -8, 2), random_zero_point(random)));
    EXPECT_TRUE(model.is_exact_for({every_value(Type::int8), every_value(Type::int8)})) << round;
  }
}

TEST(Division, OfInt32IsExactAtTheExtremes) {
  const std::vector<int64_t> values{INT32_MIN, -65537, -7, -1, 0, 1, 2, 64, 1000003, INT32_MAX};
  Bytes bytes(4 * values.size());
  for (size_t i = 0; i < values.size(); ++i) store_integer(Type::int32, bytes, i, values[i]);
  for (const Opcode opcode : {Opcode::div, Opcode::mul, Opcode::sub, Opcode::less, Opcode::not_equal}) {
    Model model({{.type = Type::int32, .shape = {10, 1}}, {.type = Type::int32, .shape = {10}}});
    const bool compares = opcode == Opcode::less || opcode == Opcode::not_equal;
    model.add(opcode, {0, 1}, {.type = compares ? Type::boolean : Type::int32, .shape = {10, 10}});
    EXPECT_TRUE(model.is_exact_for({bytes, bytes})) << name_of(opcode);
  }
}

TEST(FloatPairs, AreExactForEveryPair) {
  std::mt19937 random(1);
  for (const Opcode opcode : {Opcode::div, Opcode::mul, Opcode::div}) {
    const Model model = float_pair(opcode, random_scale(random, -6, -3), random_scale(random, -6, -3),
                                   random_scale(random, -5, -2), random_zero_point(random));
    EXPECT_TRUE(model.is_exact_for({every_value(Type::int8), every_value(Type::int8)}));
  }
}

// With one scale on both sides, many quotients are ties that the floats' own errors break either way.
TEST(FloatPairs, AreCorrectedWhereNoLineFits) {
  const Model model = float_pair(Opcode::div, 0.1F, 0.1F, 1.0F / 3, 0);
  EXPECT_FALSE(std::get<fixed::Map>(lower::lower(model.graph).steps.at(0).primitive).reduction.empty());
  Model some = model;
  for (const int tensor : {0, 2, 4, 5}) some.graph.tensors[tensor].shape[0] = 16;
  Bytes numerators;
  for (int numerator = -21; numerators.size() < 16; numerator += 7) numerators.push_back(numerator);
  EXPECT_TRUE(some.is_exact_for({numerators, every_value(Type::int8)}));
}

TEST(FloatPairs, ThatAreCurvedBothWaysAreRefusedWithAFixThatWorks) {
  Model model({activation({4}, 0.05F), activation({4}, 0.05F)});
  const auto sine = [&](int input) {
    return model.add(Opcode::sin, {model.add(Opcode::dequantize, {input}, reals({4}))}, reals({4}));
  };
  const int a = sine(0);
  const int b = sine(1);
  const auto product_with = [&](Model copy, int factor) {
    copy.add(Opcode::quantize, {copy.add(Opcode::mul, {factor, b}, reals({4}))}, activation({4}, 0.01F));
    return copy;
  };
  EXPECT_THROW(lower::lower(product_with(model, a).graph), Error);
  const int again =
      model.add(Opcode::dequantize, {model.add(Opcode::quantize, {a}, activation({4}, 0.0079F))}, reals({4}));
  EXPECT_TRUE(product_with(model, again).is_exact_for({{1, 20, 200, 90}, {7, 130, 33, 64}}));
}

// The output's scale puts one row's result right on a rounding edge, where the last bit of every step counts.
TEST(FloatLogSoftmax, IsExactOnTheEdgeOfRounding) {
  std::mt19937 random(1);
  for (int round = 0; round < 24; ++round) {
    const int length = 2 + static_cast<int>(random() % 11);
    const Shape shape{20, length};
    const Tensor input =
        activation(shape, random_scale(random, -8, round % 4 == 0 ? 0 : -4), random_zero_point(random));
    Bytes bytes(input.bytes());
    std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(random()); });
    Model model({input});
    const int logs =
        model.add(Opcode::log_softmax, {model.add(Opcode::dequantize, {0}, reals(shape))}, reals(shape));
    model.add(Opcode::quantize, {logs}, activation(shape, 1, 127));

    reference::Runner runner(model.graph);
    runner.run_edges({bytes});
    const std::vector<float> results = Tensor{.type = Type::float32, .data = runner.tensor(logs)}.floats();
    const float edge = -*std::max_element(results.begin(), results.begin() + length) /
                       (static_cast<float>(random() % 8) + 0.5F);
    for (const float scale : {edge, std::nextafter(edge, 1.0F)}) {
      model.graph.tensors.back().scales = {std::max(scale, 0x1p-12F)};
      EXPECT_TRUE(model.is_exact_for({bytes})) << round;
    }
  }
}

TEST(LogSoftmax, OfInt8IsExactForShortAndLongRows) {
  std::mt19937 random(1);
  for (const int length : {1, 2, 3, 10, 100, 4095}) {
    const Shape shape{8190 / length, length};
    Model model({activation(shape, random_scale(random, length > 100 ? -12 : -6, length > 100 ? -10 : 0))});
    model.add(Opcode::log_softmax, {0}, activation(shape, 0x1p-4F, 127));
    Bytes bytes(graph::element_count(shape));
    std::ranges::generate(bytes, [&] { return static_cast<uint8_t>(random()); });
    EXPECT_TRUE(model.is_exact_for({bytes})) << length;
  }
}

}  // namespace
}  // namespace nnc64::testing

// Where lowering departs from TFLM's steps, it is swept against the reference, which keeps to them.

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "compiler/fixed/interpreter.h"
#include "compiler/lower/lower.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "tests/lower/model.h"

namespace nnc64::testing {
namespace {

bool uses(const fixed::Step& step, fixed::Node::Op op) {
  return std::ranges::count(std::get<fixed::Map>(step.primitive).nodes, op, &fixed::Node::op) > 0;
}

bool requantizes(const fixed::Step& step) { return uses(step, fixed::Node::Op::requantize); }

TEST(Shortcuts, SumsAreExactForEveryPairAndSeldomMultiply) {
  std::mt19937 random(1);
  int multiplying = 0;
  for (int round = 0; round < 40; ++round) {
    Model model({activation({256, 1}, random_scale(random, -6, -3), random_zero_point(random)),
                 activation({1, 256}, random_scale(random, -6, -3), random_zero_point(random))});
    model.add(round % 2 == 0 ? Opcode::add : Opcode::sub, {0, 1},
              activation({256, 256}, random_scale(random, -5, -2), random_zero_point(random)));
    EXPECT_TRUE(model.is_exact_for({every_value(Type::int8), every_value(Type::int8)})) << round;
    multiplying += requantizes(lower::lower(model.graph).steps.at(0)) ? 1 : 0;
  }
  EXPECT_LE(multiplying, 2);
}

TEST(Shortcuts, SumsWithTiesOnBothSidesOfZeroFallBack) {
  Model model({activation({256, 1}, 0.25F), activation({1, 256}, 0.25F)});
  model.add(Opcode::add, {0, 1}, activation({256, 256}, 0.5F));
  EXPECT_TRUE(model.is_exact_for({every_value(Type::int8), every_value(Type::int8)}));
  EXPECT_TRUE(requantizes(lower::lower(model.graph).steps.at(0)));
}

TEST(Shortcuts, ShortSumsAreExactForEveryPair) {
  std::mt19937 random(4);
  for (int round = 0; round < 12; ++round) {
    const auto tensor = [&] {
      return activation({16}, round < 2 ? 0.25F : random_scale(random, round < 8 ? -6 : -24, -2),
                        random_zero_point(random));
    };
    Model model({tensor(), tensor()});
    model.add(round % 2 == 0 ? Opcode::add : Opcode::sub, {0, 1}, tensor());
    const fixed::Program program = lower::lower(model.graph);
    fixed::Interpreter interpreter(program);
    reference::Runner reference(model.graph);
    const Bytes bytes = every_value(Type::int8);
    for (int at = 0; at < 65536; at += 16) {
      const std::vector inputs{Bytes(16, at / 256), Bytes(&bytes[at % 256], &bytes[at % 256] + 16)};
      ASSERT_EQ(interpreter.infer(inputs), reference.run_edges(inputs)) << round;
    }
  }
}

TEST(Shortcuts, NormalizationIsExactForSmallAndLargeRows) {
  std::mt19937 random(5);
  for (const int length : {1, 2, 5, 64, 900}) {
    const Shape shape{18000 / length, length};
    const int zero_point = length % 2 == 0 ? 0 : random_zero_point(random);
    Model model({activation(shape, 0.1F, zero_point)});
    model.add(Opcode::l2_normalization, {0}, activation(shape, 0x1p-7F));
    Bytes input(graph::element_count(shape));
    for (size_t at = 0; at < input.size(); ++at)
      input[at] = zero_point + (static_cast<int8_t>(random()) >> (at / length % 8));
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::speed)) << length;
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::size)) << length;
  }
}

TEST(Shortcuts, AttentionIsExactWithAndWithoutAMask) {
  std::mt19937 random(6);
  for (int round = 0; round < 24; ++round) {
    const int terms = std::array{1, 8, 12, 13}[round % 4];
    const bool is_turned = round % 3 == 0;
    const auto tensor = [&](const Shape& shape) {
      return activation(shape, 0.02F, round % 8 < 4 ? 0 : random_zero_point(random));
    };
    const Tensor scores = activation({3, 2, 10}, random_scale(random, -7, -2), random_zero_point(random));
    Model model({tensor({3, 2, terms}), tensor(is_turned ? Shape{1, 10, terms} : Shape{3, terms, 10}),
                 activation({10}, 1)});
    const int product = model.add(Opcode::batch_matmul, {0, 1}, scores, {.adjoint_y = is_turned});
    if (round >= 8) model.add(Opcode::minimum, {product, 2}, scores);
    std::vector<Bytes> inputs;
    inputs.reserve(3);
    for (int input = 0; input < 3; ++input)
      inputs.push_back(random_constant(random, model.graph.tensors[input].shape, 1, Type::int8).data);
    inputs[2][round % 10] = 0x80;
    EXPECT_TRUE(model.is_exact_for(inputs)) << round;
  }
}

TEST(Shortcuts, SoftmaxIsExactForEitherGoal) {
  std::mt19937 random(2);
  for (int round = 0; round < 60; ++round) {
    const int length = std::array{1, 2, 2, 3, 10, 600}[round % 6];
    const Shape shape{6000 / length, length};
    Model model({activation(shape, random_scale(random, -10, -1))});
    model.add(
        Opcode::softmax, {0},
        round % 5 == 0 ? activation(shape, 0x1p-16F, -32768, Type::int16) : activation(shape, 0x1p-8F, -128));
    Bytes input(6000);
    std::ranges::generate(input, [&] { return static_cast<uint8_t>(random()); });
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::speed)) << round;
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::size)) << round;
  }
}

// Every row of three that has a chance of a tie, at scales where most exponentials count.
TEST(Shortcuts, SoftmaxDividesAndBreaksTiesAsTflmDoes) {
  Bytes input;
  for (int first = 0; first < 256; ++first) {
    for (int second = 0; second <= first; ++second)
      input.insert(input.end(), {127, static_cast<uint8_t>(127 - first), static_cast<uint8_t>(127 - second)});
  }
  const Shape shape{static_cast<int>(input.size()) / 3, 3};
  for (const float scale : {0.002F, 0.0078125F, 0.011F, 0.03F, 0.0693147F}) {
    Model model({activation(shape, scale)});
    model.add(Opcode::softmax, {0}, activation(shape, 0x1p-8F, -128));
    EXPECT_TRUE(model.is_exact_for({input})) << scale;
    EXPECT_TRUE(uses(lower::lower(model.graph).steps.back(), fixed::Node::Op::divide)) << scale;
  }
}

// From outputs that never reach a limit to those that seldom leave one, over two turns of the rings.
TEST(Shortcuts, SvdfIsExactWhileItsRingsTurn) {
  std::mt19937 random(3);
  for (int round = 0; round < 42; ++round) {
    const Type type = round % 4 == 0 ? Type::int8 : Type::int16;
    const int batches = 1 + round % 2;
    const int rank = 1 + round % 3;
    const int memory = std::array{1, 2, 5, 8, 33, 130}[round / 8];
    const int filters = 6 * rank;
    Model model({activation({batches, 4}, 1, random_zero_point(random))});
    Tensor state = activation({batches, filters * memory}, type == Type::int8 ? 200 : 0.7F,
                              type == Type::int8 ? random_zero_point(random) : 0, type);
    state.is_state = true;
    const float scale = random_scale(random, 14, 25);
    model.add(Opcode::svdf,
              {0, model.add(random_constant(random, {filters, 4}, 1, Type::int8)),
               model.add(random_constant(random, {filters, memory}, 1, type)),
               model.add({.type = Type::int32, .shape = {6}, .data = Bytes(24, round % 5 == 0 ? 1 : 0)}),
               model.add(state)},
              activation({batches, 6}, scale, random_zero_point(random)), {.rank = rank});
    const fixed::Program program = lower::lower(model.graph);
    fixed::Interpreter interpreter(program);
    reference::Runner reference(model.graph);
    for (int turn = 0; turn < 2 * memory + 3; ++turn) {
      const Bytes input = random_constant(random, {batches, 4}, 1, Type::int8).data;
      ASSERT_EQ(interpreter.infer({input}), reference.run_edges({input})) << round << ", turn " << turn;
    }
  }
}

TEST(Shortcuts, SixteenBitSigmoidsAreExactForEveryInput) {
  for (const Opcode opcode : {Opcode::logistic, Opcode::tanh}) {
    for (const float scale : {0x1p-14F, 0x1p-12F, 0x1p-11F, 0.00031F, 0.002F}) {
      Model model({activation({65536}, scale, 0, Type::int16)});
      model.add(opcode, {0}, activation({65536}, 0x1p-15F, 0, Type::int16));
      EXPECT_TRUE(model.is_exact_for({every_value(Type::int16)})) << name_of(opcode) << " " << scale;
    }
  }
}

TEST(Shortcuts, WhatFollowsFromOneByteIsOneTable) {
  Model model({activation({256}, 0.05F, 3)});
  const int gate = model.add(Opcode::logistic, {0}, activation({256}, 0x1p-8F, -128));
  const int swish = model.add(Opcode::mul, {0, gate}, activation({256}, 0.03F, -110));
  model.add(Opcode::leaky_relu, {swish}, activation({256}, 0.025F, -100), {.alpha = 2});
  EXPECT_TRUE(model.is_exact_for({every_value(Type::int8)}));
  const fixed::Program program = lower::lower(model.graph);
  EXPECT_EQ(program.steps.size(), 1);
  EXPECT_TRUE(program.intermediates.empty());
}

TEST(Shortcuts, ViewsTakeNoSteps) {
  Model model({activation({16, 16}, 0.05F)});
  const int flat = model.add(Opcode::reshape, {0}, activation({256}, 0.05F));
  const int start = model.add({.type = Type::int32, .shape = {1}, .data = {100, 0, 0, 0}});
  model.add(Opcode::slice, {flat, start, start}, activation({100}, 0.05F));
  EXPECT_TRUE(model.is_exact_for({every_value(Type::int8)}));
  EXPECT_TRUE(lower::lower(model.graph).steps.empty());
}

TEST(Limits, AHugePaddedInputIsRefusedByItsLayer) {
  Model model({activation({1, 2000, 2000, 2}, 0.05F)});
  model.add(Opcode::max_pool_2d, {0}, activation({1, 2000, 2000, 2}, 0.05F),
            {.padding = graph::Padding::same, .filter_h = 1500, .filter_w = 1500});
  try {
    lower::lower(model.graph);
    FAIL() << "it was lowered";
  } catch (const Error& error) {
    EXPECT_TRUE(std::string_view(error.what()).starts_with("op 0 (MAX_POOL_2D")) << error.what();
    EXPECT_NE(std::string_view(error.what()).find("padded input"), std::string_view::npos);
  }
}

}  // namespace
}  // namespace nnc64::testing

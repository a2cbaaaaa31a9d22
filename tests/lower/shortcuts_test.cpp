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

namespace nnc64 {
namespace {

using graph::Opcode;
using graph::Shape;
using graph::Tensor;
using graph::Type;

Tensor activation(const Shape& shape, float scale, int zero_point = 0, Type type = Type::int8) {
  return {.type = type, .shape = shape, .scales = {scale}, .zero_points = {zero_point}};
}

// A graph whose first tensors are its inputs, and whose last is its output.
struct Model {
  explicit Model(const std::vector<Tensor>& inputs) {
    for (const Tensor& input : inputs) graph.inputs.push_back({add(input)});
  }

  int add(const Tensor& tensor) {
    graph.tensors.push_back(tensor);
    return static_cast<int>(graph.tensors.size()) - 1;
  }

  int add(Opcode opcode, const std::vector<int>& inputs, const Tensor& output,
          const graph::Options& options = {}) {
    graph.outputs = {{add(output)}};
    graph.operators.push_back(
        {opcode, static_cast<int>(graph.operators.size()), inputs, {graph.outputs[0].tensor}, options});
    return graph.outputs[0].tensor;
  }

  [[nodiscard]] bool is_exact_for(const std::vector<Bytes>& inputs,
                                  lower::Goal goal = lower::Goal::speed) const {
    const fixed::Program program = lower::lower(graph, goal);
    return fixed::Interpreter(program).infer(inputs) == reference::Runner(graph).run_edges(inputs);
  }

  graph::Graph graph;
};

Bytes every_value(Type type) {
  const size_t count = size_t{1} << (8 * size_of(type));
  Bytes bytes(count * size_of(type));
  for (size_t value = 0; value < count; ++value)
    store_integer(type, bytes, value, static_cast<int64_t>(value));
  return bytes;
}

float random_scale(std::mt19937& random, float low_power, float high_power) {
  return std::exp2(low_power + (high_power - low_power) * static_cast<float>(random() % 65536) / 65536);
}

int random_zero_point(std::mt19937& random) { return static_cast<int>(random() % 256) - 128; }

bool requantizes(const fixed::Step& step) {
  return std::ranges::count(std::get<fixed::Map>(step.primitive).nodes, fixed::Node::Op::requantize,
                            &fixed::Node::op) > 0;
}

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
}  // namespace nnc64

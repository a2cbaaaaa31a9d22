// Unrolled recurrent layers become loops, and stay exact whatever their scales.

#include <gtest/gtest.h>

#include <random>

#include "compiler/fixed/interpreter.h"
#include "compiler/lower/lower.h"
#include "compiler/reference/reference.h"
#include "tests/lower/model.h"

namespace nnc64::testing {
namespace {

struct Recurrence {
  int steps = 6;
  int layers = 1;
  bool scales_vary = true;
  bool keeps_sequence = false;
  bool has_odd_step = false;  // whose operators differ
};

// Gated cells, with a dense layer on each side, a table, a chain of tables, two sums and two products.
class Unrolled : public Model {
 public:
  static constexpr int cells = 5;

  Unrolled(unsigned seed, Recurrence kind)
      : Model({activation({kind.steps, cells}, 0.03F, -9)}), random_(seed), kind_(kind) {
    std::vector<int> sequence;
    for (int step = 0; step < kind.steps; ++step) {
      const int start =
          add({.type = Type::int32, .shape = {2}, .data = {static_cast<uint8_t>(step), 0, 0, 0, 0, 0, 0, 0}});
      const int size = add({.type = Type::int32, .shape = {2}, .data = {1, 0, 0, 0, cells, 0, 0, 0}});
      sequence.push_back(add(Opcode::slice, {0, start, size}, activation({1, cells}, 0.03F, -9)));
    }
    for (int layer = 0; layer < kind.layers; ++layer) add_layer(sequence);
    if (!kind.keeps_sequence) return;
    graph.outputs.clear();
    for (const int tensor : sequence) graph.outputs.push_back({tensor});
  }

 private:
  int add_weights() {
    Tensor weights = random_constant(random_, {cells, cells}, 1, Type::int8);
    weights.zero_points.resize(cells);
    weights.scales.resize(cells);
    for (float& scale : weights.scales)
      scale = random_() % 8 == 0 ? random_scale(random_, -40, 0) : random_scale(random_, -10, -7);
    return add(weights);
  }

  void add_layer(std::vector<int>& sequence) {
    const int direct = add_weights();
    const int recurrent = add_weights();
    const int offsets = add(random_constant(random_, {1, cells}, 0.01F, Type::int8));
    const std::mt19937 first_scales(random_());
    std::mt19937 scales = first_scales;
    const auto next = [&](Opcode opcode, const std::vector<int>& inputs) {
      const float scale = random_scale(scales, -7, -5);
      return add(opcode, inputs, activation({1, cells}, scale, random_zero_point(scales) / 2));
    };
    int hidden = sequence[0];
    int cell = sequence[0];
    for (int step = 0; step < kind_.steps; ++step) {
      if (!kind_.scales_vary) scales = first_scales;
      const int bias = add({.type = Type::int32, .shape = {cells}, .data = biases(scales)});
      const int fed = next(Opcode::fully_connected, {sequence[step], direct});
      const int sum = next(kind_.has_odd_step && step == 3 ? Opcode::sub : Opcode::add,
                           {fed, next(Opcode::fully_connected, {hidden, recurrent, bias})});
      const int gate = add(Opcode::logistic, {sum}, activation({1, cells}, 0x1p-8F, -128));
      const int kept = next(Opcode::mul, {gate, cell});
      cell = next(Opcode::sub, {next(Opcode::add, {kept, offsets}), next(Opcode::relu, {gate})});
      sequence[step] = hidden = next(Opcode::mul, {sum, cell});
    }
  }

  static Bytes biases(std::mt19937& random) {
    Bytes bytes(size_t{4} * cells);
    for (int at = 0; at < cells; ++at)
      store_integer(Type::int32, bytes, at, static_cast<int16_t>(random()) / 4);
    return bytes;
  }

  std::mt19937 random_;
  Recurrence kind_;
};

size_t loops_if_exact(unsigned seed, Recurrence kind, lower::Goal goal) {
  const Unrolled model(seed, kind);
  const fixed::Program program = lower::lower(model.graph, goal);
  fixed::Interpreter interpreter(program);
  reference::Runner reference(model.graph);
  std::mt19937 random(seed);
  for (int sample = 0; sample < 300 / kind.steps; ++sample) {
    const Bytes input = random_constant(random, {kind.steps, Unrolled::cells}, 1, Type::int8).data;
    if (interpreter.infer({input}) != reference.run_edges({input})) {
      ADD_FAILURE() << "seed " << seed << ", sample " << sample;
      break;
    }
  }
  return program.repeats.size();
}

TEST(Rolled, StepsWithTheirOwnScales) {
  for (unsigned seed = 0; seed < 30; ++seed) {
    const int layers = 1 + static_cast<int>(seed % 2);
    EXPECT_EQ(loops_if_exact(seed, {.layers = layers, .keeps_sequence = seed % 3 == 0}, lower::Goal::size),
              layers);
  }
}

TEST(Rolled, ForSpeedOnlyIfTheyAreManyOrAlike) {
  EXPECT_EQ(loops_if_exact(1, {}, lower::Goal::speed), 0);
  EXPECT_EQ(loops_if_exact(2, {.steps = 20}, lower::Goal::speed), 1);
  EXPECT_EQ(loops_if_exact(3, {.steps = 8, .scales_vary = false, .keeps_sequence = true}, lower::Goal::speed),
            1);
}

TEST(Rolled, LongSequencesFetchTheirTablesByRows) {
  EXPECT_EQ(loops_if_exact(4, {.steps = 60, .layers = 2}, lower::Goal::speed), 2);
}

TEST(Rolled, NotIfAStepDiffers) {
  EXPECT_EQ(loops_if_exact(5, {.has_odd_step = true}, lower::Goal::size), 0);
}

}  // namespace
}  // namespace nnc64::testing

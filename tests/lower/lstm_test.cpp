// The LSTM's short cuts, against the reference.

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/fixed/arithmetic.h"
#include "compiler/lower/gated_tanh.h"
#include "compiler/lower/scaling.h"
#include "tests/lower/model.h"

namespace nnc64::testing {
namespace {

// From gates that stay near one half to those that saturate, and cells that reach their limits.
TEST(Lstm, IsExactAtAnyScale) {
  constexpr int steps = 30;
  constexpr int width = 5;
  constexpr int cells = 24;
  std::mt19937 random(1);
  for (int round = 0; round < 36; ++round) {
    const int batches = 1 + round % 2;
    Model model({activation({batches, steps, width}, 0.01F, random_zero_point(random))});
    std::vector<int> operands(24, -1);
    operands[0] = 0;
    for (int gate = 0; gate < 4; ++gate) {
      const auto weights = [&](int terms) {
        return model.add(random_constant(random, {cells, terms}, random_scale(random, -10, -3), Type::int8));
      };
      operands[1 + gate] = weights(width);
      operands[5 + gate] = weights(cells);
      Tensor bias{.type = Type::int32, .shape = {cells}, .data = Bytes(size_t{4} * cells)};
      for (int cell = 0; cell < cells; ++cell)
        store_integer(Type::int32, bias.data, cell, static_cast<int>(random() % 200000) - 80000);
      operands[12 + gate] = model.add(bias);
    }
    Tensor hidden = activation({batches, cells}, random_scale(random, -9, -6), random_zero_point(random) / 4);
    const float off_power = round % 5 == 0 ? 1.0003F : 1;
    Tensor cell = activation({batches, cells}, std::ldexp(off_power, round % 9 - 16), 0, Type::int16);
    hidden.is_state = cell.is_state = true;
    operands[18] = model.add(hidden);
    operands[19] = model.add(cell);
    model.add(Opcode::unidirectional_sequence_lstm, operands,
              activation({batches, steps, cells}, hidden.scale(), hidden.zero_point()),
              {.cell_clip = std::array{0.0F, 10.0F, 2.5F, 0.7F}[round % 4]});
    const Bytes input = random_constant(random, {batches, steps, width}, 1, Type::int8).data;
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::speed)) << round;
    EXPECT_TRUE(model.is_exact_for({input}, lower::Goal::size)) << round;
  }
}

// Every gate, with cells whose tanh is large enough for the estimate's error to count.
TEST(Lstm, EstimatesItsOutputWithinTheStatedError) {
  const Tensor argument = activation({65536}, 0x1p-12F, 0, Type::int16);
  const auto by_reference = [&](Opcode opcode, const Bytes& input) {
    Model model({argument});
    model.add(opcode, {0}, activation({65536}, 0x1p-15F, 0, Type::int16));
    return reference::Runner(model.graph).run_edges({input})[0];
  };
  const Bytes gates = every_value(Type::int16);
  const Bytes sigmoids = by_reference(Opcode::logistic, gates);
  std::mt19937 random(2);
  for (const float scale : {0.00394F, 0.005F, 0.00765F, 0x1p-7F, 0.0079F, 0.0155F, 0.04F, 3.0F}) {
    const Tensor output = activation({65536}, scale, random_zero_point(random) / 8);
    const fixed::Multiplier multiplier = lower::to_multiplier(0x1p-30 / scale);
    Model model({argument, argument});
    model.add(Opcode::mul, {0, 1}, output);
    const graph::Operator& op = model.graph.operators[0];
    lower::Lowering lowering(model.graph, lower::Goal::speed);
    lowering.begin_layer(op);
    const auto cell = lower::SigmoidArgument::of(load(lowering.input(op, 1)));
    lowering.map({65536}, lowering.output(op),
                 gated_tanh(lowering, load(lowering.input(op)), cell, multiplier, output));

    Bytes cells(gates.size());
    for (size_t at = 0; at < 65536; ++at)
      store_integer(Type::int16, cells, at, static_cast<int16_t>(random()) >> (at % 3));
    const Bytes tanhs = by_reference(Opcode::tanh, cells);
    Bytes expected;
    for (size_t at = 0; at < 65536; ++at) {
      const auto product = static_cast<int32_t>(load_integer(Type::int16, sigmoids, at) *
                                                load_integer(Type::int16, tanhs, at));
      expected.push_back(std::clamp(fixed::requantize(product, multiplier) + output.zero_point(), -128, 127));
    }
    const fixed::Program program = lowering.finish();
    EXPECT_TRUE(fixed::Interpreter(program).infer({gates, cells})[0] == expected) << scale;
  }
}

}  // namespace
}  // namespace nnc64::testing

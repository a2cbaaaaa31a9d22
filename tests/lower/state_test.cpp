// Variables are updated with no more copying than docs/state.md says.

#include <gtest/gtest.h>

#include <algorithm>

#include "compiler/fixed/steps.h"
#include "compiler/import/import.h"
#include "compiler/transform/stored_bias.h"
#include "tests/lower/model.h"
#include "tests/support/cases.h"

namespace nnc64::testing {
namespace {

fixed::Program lowered_export(const std::string& name, const import::Options& options = {}) {
  return lower::lower(
      import::load(source_folder() / "tests/corpus/exports" / name / "model.tflite", options).graph);
}

// In one inference, into buffers of state whose size is `state_bytes`.
int bytes_stored(const fixed::Program& program, int state_bytes) {
  int total = 0;
  for (const fixed::Step& step : program.steps) {
    const fixed::Sweep sweep = sweep_of(program, step);
    const fixed::Buffer& buffer = program.buffers[sweep.write.buffer];
    if (buffer.role != fixed::Buffer::Role::state || buffer.bytes != state_bytes) continue;
    const auto* copy = std::get_if<fixed::Copy>(&step.primitive);
    total += graph::element_count(sweep.loops) * (copy != nullptr ? copy->bytes : sweep.write.first.bytes());
  }
  return total;
}

TEST(InPlace, AWindowMovesOnce) {
  const fixed::Program program = lowered_export("stream_variables");
  EXPECT_EQ(program.steps.size(), 3);  // the move, the new row and the layer
  EXPECT_EQ(bytes_stored(program, 24), 24);
}

TEST(InPlace, ARecurrentLayerWritesStraightIntoItsState) {
  for (const fixed::Program& program :
       {lowered_export("keras_stateful_lstm"), lowered_export("gru_step", {.states = {{"h_out", "h"}}})}) {
    for (const fixed::Layer& layer : program.layers) EXPECT_NE(layer.name, "COPY");
    EXPECT_GT(bytes_stored(program, 16) + bytes_stored(program, 64), 0);
  }
}

struct Cache : Model {
  static constexpr int bytes = 4 * 8 * 3;

  // Two updates, then a read of the new contents or of the old.
  explicit Cache(bool reads_old) : Model({activation({4, 1, 3}, 1), {.type = Type::int32, .shape = {3}}}) {
    const Tensor whole = activation({4, 8, 3}, 1);
    const int before = add(whole);
    const int after = add(Opcode::dynamic_update_slice,
                          {add(Opcode::dynamic_update_slice, {before, 0, 1}, whole), 0, 1}, whole);
    add(Opcode::maximum, {reads_old ? before : after, 0}, whole);
    graph.variables.push_back({"cache", before, after, Bytes(bytes, 1)});
  }
};

TEST(InPlace, ACacheGetsOnlyItsRowsUnlessTheOldOneIsRead) {
  for (const bool reads_old : {false, true}) {
    const Cache cache(reads_old);
    const fixed::Program program = lower::lower(cache.graph);
    EXPECT_EQ(bytes_stored(program, Cache::bytes), reads_old ? Cache::bytes : 2 * 12);
    fixed::Interpreter interpreter(program);
    reference::Runner reference(cache.graph);
    for (uint8_t step = 0; step < 12; ++step) {
      const std::vector<Bytes> inputs{Bytes(12, 20 - step), {9, 0, 0, 0, step, 0, 0, 0, 255, 255, 255, 255}};
      ASSERT_EQ(interpreter.infer(inputs), reference.run_edges(inputs));
    }
  }
}

TEST(InPlace, ACacheOfValuesIsKeptAsADotReadsIt) {
  Model model(
      {activation({2, 1, 3}, 0.1F), {.type = Type::int32, .shape = {3}}, activation({2, 2, 16}, 0.1F, -128)});
  const Tensor whole = activation({2, 16, 3}, 0.1F);
  const int before = model.add(whole);
  const int after = model.add(Opcode::dynamic_update_slice, {before, 0, 1}, whole);
  model.add(Opcode::batch_matmul, {2, after}, activation({2, 2, 3}, 4));
  model.graph.variables.push_back({"values", before, after, Bytes(whole.bytes(), 7)});
  fixed::Program program = lower::lower(model.graph);
  transform::store_biased(program);
  EXPECT_EQ(std::ranges::count_if(program.steps,
                                  [&](const fixed::Step& step) {
                                    const auto* dot = std::get_if<fixed::Dot>(&step.primitive);
                                    return dot != nullptr &&
                                           program.buffers[dot->variable_weights->buffer].role ==
                                               fixed::Buffer::Role::state;
                                  }),
            2);
  fixed::Interpreter interpreter(program);
  reference::Runner reference(model.graph);
  std::mt19937 random(1);
  for (uint8_t step = 0; step < 16; ++step) {
    const std::vector<Bytes> inputs{random_constant(random, {6}, 1, Type::int8).data,
                                    {0, 0, 0, 0, step, 0, 0, 0, 0, 0, 0, 0},
                                    random_constant(random, {64}, 1, Type::int8).data};
    ASSERT_EQ(interpreter.infer(inputs), reference.run_edges(inputs));
  }
}

TEST(InPlace, ACacheOfKeysKeepsItsOwnSums) {
  std::mt19937 random(2);
  for (const bool is_turned : {false, true}) {
    const auto keys = [&](int count) {
      return activation(is_turned ? Shape{2, count, 3} : Shape{2, 3, count}, 0.1F, 5);
    };
    Model model({keys(2), {.type = Type::int32, .shape = {3}}, activation({2, 1, 3}, 0.1F, -7)});
    const int before = model.add(keys(9));
    const int after = model.add(Opcode::dynamic_update_slice, {before, 0, 1}, keys(9));
    model.add(Opcode::batch_matmul, {2, after}, activation({2, 1, 9}, 2), {.adjoint_y = is_turned});
    model.graph.variables.push_back(
        {"keys", before, after, random_constant(random, {54}, 1, Type::int8).data});
    const fixed::Program program = lower::lower(model.graph);
    EXPECT_EQ(std::ranges::count(program.buffers, fixed::Buffer::Role::state, &fixed::Buffer::role), 2);
    fixed::Interpreter interpreter(program);
    reference::Runner reference(model.graph);
    for (uint8_t step = 0; step < 12; ++step) {
      const std::vector<Bytes> inputs{random_constant(random, {12}, 1, Type::int8).data,
                                      {1, 0, 0, 0, step, 0, 0, 0, step, 0, 0, 0},
                                      random_constant(random, {6}, 1, Type::int8).data};
      ASSERT_EQ(interpreter.infer(inputs), reference.run_edges(inputs));
    }
  }
}

TEST(InPlace, VariablesMaySwap) {
  Model model({activation({2}, 1)});
  const int a = model.add(activation({2}, 1));
  const int b = model.add(activation({2}, 1));
  model.add(Opcode::maximum, {0, a}, activation({2}, 1));
  model.graph.variables = {{"a", a, b, {1, 2}}, {"b", b, a, {3, 4}}};
  const fixed::Program program = lower::lower(model.graph);
  fixed::Interpreter interpreter(program);
  for (const Bytes& expected : {Bytes{1, 2}, Bytes{3, 4}, Bytes{1, 2}})
    EXPECT_EQ(interpreter.infer({{0, 0}})[0], expected);
}

}  // namespace
}  // namespace nnc64::testing

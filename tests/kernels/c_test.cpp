// Compiles the plain C kernels with cc65 and runs them against the interpreter.

#include <gtest/gtest.h>

#include <random>

#include "compiler/fixed/dump.h"
#include "compiler/fixed/interpreter.h"
#include "compiler/kernels/kernel.h"
#include "compiler/support/text.h"
#include "compiler/toolchain/toolchain.h"
#include "tests/kernels/random_maps.h"
#include "tools/simulator/machine.h"

namespace nnc64::testing {
namespace {

using fixed::Element;

constexpr int first_buffer_address = 0x7000;

std::vector<uint16_t> buffer_addresses(const fixed::Program& program) {
  std::vector<uint16_t> addresses;
  int next = first_buffer_address;
  for (const fixed::Buffer& buffer : program.buffers)
    addresses.push_back(std::exchange(next, next + buffer.bytes));
  return addresses;
}

// The buffers are symbols, as in emitted code. cc65 2.19 miscompiles some stores through numeric addresses.
toolchain::Linked link_steps(const std::vector<StepCase>& cases) {
  Text c;
  Text equates;
  assembler::Input input;
  c("#include <stdint.h>\nint main(void) {{ return 0; }}");
  equates("zero_page = $40\ncompact_runtime = 0");
  for (size_t i = 0; i < cases.size(); ++i) {
    const fixed::Program& program = cases[i].program;
    const std::vector<uint16_t> addresses = buffer_addresses(program);
    for (size_t buffer = 0; buffer < addresses.size(); ++buffer) {
      const std::string symbol = fmt::format("data{}_{}", i, buffer);
      equates("{} = {}", symbol, addresses[buffer]);
      input.exports.push_back({symbol, symbol});
      c("extern unsigned char {1}[];\n#undef buffer{0}\n#define buffer{0} {1}", buffer, symbol);
    }
    c.append(kernels::c_kernel({program, program.steps[0], fmt::format("step{}", i)}).c.value().source);
  }
  input.sources = {{"equates", equates.str()}};
  for (const char* label : {"math_a", "math_b", "math_work", "math_product", "math_shift", "add_bias",
                            "clamp", "divide", "divide_64", "high_multiply", "leading_zeros",
                            "multiply_32x32", "requantize_by_math_shift", "rounding_shift"}) {
    input.exports.push_back({label, label});
  }
  return toolchain::link(
      toolchain::find(toolchain::Kind::cc65),
      {.c_files = {{"steps.c", c.str()}}, .object = assembler::Object(input), .c_stack_bytes = 128});
}

void expect_exact(const std::vector<StepCase>& cases) {
  const toolchain::Linked linked = link_steps(cases);
  ASSERT_LE(linked.end, first_buffer_address);
  simulator::Machine machine;
  machine.fill_ram(1);
  machine.start({.program = linked.prg});
  machine.run_to(linked.symbols.at("main"));
  for (size_t i = 0; i < cases.size(); ++i) {
    const fixed::Program& program = cases[i].program;
    const std::vector<uint16_t> addresses = buffer_addresses(program);
    for (const auto& inputs : cases[i].inputs) {
      fixed::Interpreter interpreter(program);
      for (const auto& [buffer, bytes] : inputs) interpreter.write(buffer, 0, bytes);
      for (int buffer = 0; buffer < std::ssize(addresses); ++buffer) {
        machine.write(addresses[buffer], interpreter.contents(buffer));
      }
      interpreter.run(program.steps[0]);
      machine.call(linked.symbols.at(fmt::format("step{}", i)));
      for (int buffer = 0; buffer < std::ssize(addresses); ++buffer) {
        ASSERT_TRUE(machine.read(addresses[buffer], program.buffers[buffer].bytes) ==
                    interpreter.contents(buffer))
            << dump(program.steps[0])
            << kernels::c_kernel({program, program.steps[0], "step"}).c.value().source;
      }
    }
  }
}

Bytes random_bytes(std::mt19937& random, int count) {
  Bytes bytes(count);
  for (uint8_t& byte : bytes) byte = random() % 4 == 0 ? 127 + random() % 2 : random();
  return bytes;
}

StepCase with_random_buffers(fixed::Primitive primitive, std::mt19937& random) {
  constexpr int bytes = 600;
  StepCase made{{.buffers = {3, {"", bytes}}, .steps = {{std::move(primitive)}}}, {{}}};
  for (const int buffer : {0, 1, 2}) made.inputs[0][buffer] = random_bytes(random, bytes);
  return made;
}

TEST(CKernels, MapsMatchTheInterpreter) {
  constexpr int batch = 6;
  for (int first = 0; first < random_map_count() / 3 && !HasFailure(); first += batch) {
    std::vector<StepCase> cases;
    for (int seed = first; seed < first + batch; ++seed) cases.push_back(random_map(seed, 20));
    expect_exact(cases);
  }
}

TEST(CKernels, DotsAndDepthwiseMatchTheInterpreter) {
  std::mt19937 random(1);
  const auto weights = [&](int count) {
    const Bytes bytes = random_bytes(random, count);
    return std::vector<int8_t>(bytes.begin(), bytes.end());
  };
  const std::vector<int32_t> bias = {0, -70000, 1234, INT32_MAX};
  const fixed::Requantization requantization{
      {{1 << 30, -8}, {INT32_MAX, -10}, {1234567890, -9}, {1 << 30, -24}}, -20, -100, 90};
  std::vector<StepCase> cases;
  for (const int zero_point : {-128, 5, 127}) {
    fixed::Dot dot{{3, 2}, {2, 5}, 4, {0, Element::int8, 100, {-40, 5, 20, 2}}, zero_point, weights(40)};
    dot.bias = bias;
    dot.output = {1, Element::int32, 3, {32, 16}};
    cases.push_back(with_random_buffers(dot, random));
    dot.requantization = requantization;
    dot.output = {1, Element::int8, 20, {-8, 4}};
    cases.push_back(with_random_buffers(dot, random));
    dot.weights.clear();
    dot.variable_weights = fixed::Access{2, Element::uint8, 7};
    cases.push_back(with_random_buffers(dot, random));
    cases.push_back(with_random_buffers(fixed::Depthwise{{7, 4, 3, 2, 1, 1},
                                                         {6, 6, 2, 1, 3, 1},
                                                         4,
                                                         zero_point == 5 ? 2 : 1,
                                                         {0, Element::int8, 9},
                                                         zero_point,
                                                         weights(24),
                                                         bias,
                                                         requantization,
                                                         {1, Element::int8, 2}},
                                        random));
  }
  expect_exact(cases);
}

TEST(CKernels, PoolsAndInputTablesMatchTheInterpreter) {
  std::mt19937 random(2);
  const Bytes weights = random_bytes(random, 30);
  const Bytes table = random_bytes(random, 256);
  fixed::Dot dot{.positions = {3, 2},
                 .window = {2, 5},
                 .channels = 3,
                 .input = {0, Element::int8, 100, {-40, 5, 20, 2, 60, 1}},
                 .input_zero_point = 5,
                 .weights = {weights.begin(), weights.end()},
                 .bias = {0, -7000, 1234},
                 .requantization = {{{{1 << 30, -8}, {INT32_MAX, -10}, {1234567890, -9}}, -20, -100, 90}},
                 .output = {1, Element::int8, 20, {6, 3}},
                 .pool = {2, 2}};
  std::vector<StepCase> cases{with_random_buffers(dot, random)};
  dot.pools_by_mean = true;
  cases.push_back(with_random_buffers(dot, random));
  dot.input_table.assign(table.begin(), table.end());
  cases.push_back(with_random_buffers(dot, random));
  expect_exact(cases);
}

}  // namespace
}  // namespace nnc64::testing

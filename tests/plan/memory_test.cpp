// Whole programs in every arrangement of memory, run in the simulator against the host reference.

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <set>

#include "compiler/fixed/lifetimes.h"
#include "compiler/import/import.h"
#include "compiler/lower/lower.h"
#include "tests/support/cases.h"
#include "tests/support/network.h"
#include "tests/support/vice.h"
#include "tools/runner/runner.h"
#include "tools/simulator/machine.h"

namespace nnc64::plan {
namespace {

using ::testing::HasSubstr;
using testing::Network;

link::Program harness(const graph::Graph& graph, const Options& options) {
  return link::link_program(graph, {toolchain::Kind::cc65, options}, {.kind = apps::Kind::harness});
}

link::Program exact_harness(const graph::Graph& graph, const Options& options,
                            runner::Engine engine = runner::Engine::sim) {
  link::Program program = harness(graph, options);
  const std::vector<Bytes> samples = runner::seeded_samples(graph, 2);
  const std::vector<Bytes> expected = runner::run_on_host(graph, samples).outputs;
  EXPECT_NE(expected[0], expected[1]);
  EXPECT_EQ(runner::run({graph, program}, engine, samples).outputs, expected);
  EXPECT_LE(program.bytes_used(), options.max_ram.value_or(0x10000));
  return program;
}

graph::Graph load_case(const std::string& name) {
  return import::load(testing::source_folder() / name / "model.tflite").graph;
}

graph::Graph small_network() {
  return Network({1, 8, 8, 3}).convolution(8, 3).depthwise(2).dense(10).graph();
}
graph::Graph many_weights() { return Network({1, 700}).dense(90).dense(20).graph(); }

link::DoesNotFit refusal(const graph::Graph& graph, const Options& options,
                         std::optional<link::Medium> medium = {}) {
  try {
    link::link_program(graph, {toolchain::Kind::cc65, options}, {.kind = apps::Kind::harness}, medium);
  } catch (const link::DoesNotFit& error) {
    return error;
  }
  return {"it fits", 0, {}};
}

// A harness, stopped just before an inference.
class Paused {
 public:
  Paused(const graph::Graph& graph, const link::Program& program)
      : harness_(runner::Target{graph, program}.harness()) {
    machine.start(harness_.media);
    machine.run_to(harness_.ready);
    const Bytes sample = runner::seeded_samples(graph, 1).front();
    expected_ = runner::run_on_host(graph, {sample}).outputs.front();
    machine.write(harness_.inputs.front().start, sample);
    machine.add_breakpoint(harness_.done);
  }

  [[nodiscard]] bool is_right() const {
    return machine.read(harness_.outputs.front().start, expected_.size()) == expected_;
  }

  simulator::Machine machine;

 private:
  simulator::Harness harness_;
  Bytes expected_;
};

class EveryMemory : public ::testing::TestWithParam<Memory> {};

TEST_P(EveryMemory, RunsConvolutionsWithEitherKindOfKernel) {
  EXPECT_EQ(exact_harness(small_network(), {.memory = GetParam()}).plan.target.memory, GetParam());
  exact_harness(small_network(), {.kernels = Kernels::c, .memory = GetParam()});
}

TEST_P(EveryMemory, KeepsStateAndRepeatsSteps) {
  const graph::Graph graph = load_case("tests/corpus/ops/unidirectional_sequence_lstm_int8");
  EXPECT_FALSE(exact_harness(graph, {.memory = GetParam()}).plan.program.repeats.empty());
}

TEST_P(EveryMemory, ServesInterruptsAndShowsProgress) {
  const graph::Graph graph = small_network();
  const link::Program program = harness(graph, {.memory = GetParam()});
  Paused paused(graph, program);
  simulator::Machine& machine = paused.machine;
  // Each handler counts, and then goes on to the KERNAL's.
  for (const auto& [vector, handler, counter] :
       {std::array<uint8_t, 3>{0x14, 0x40, 0x50}, {0x18, 0x48, 0x51}}) {
    machine.write(0x300 + handler,
                  Bytes{0xee, counter, 3, 0x4c, machine.peek(0x300 + vector), machine.peek(0x301 + vector)});
    machine.write(0x300 + vector, Bytes{handler, 3});
    machine.poke(0x300 + counter, 0);
  }
  machine.registers().status &= ~4;
  const uint8_t port = machine.peek(1);
  const uint64_t start = machine.cycles();
  std::vector<int> progress;
  while (machine.run_for(9973) == simulator::Stop::time_up) {
    progress.push_back(machine.peek(program.address_of("nnc64_progress")));
    machine.press_restore();
  }
  EXPECT_TRUE(paused.is_right());
  EXPECT_EQ(machine.peek(1), port);
  EXPECT_NEAR(machine.peek(0x350), static_cast<double>(machine.cycles() - start) / 16421, 3);
  EXPECT_NEAR(machine.peek(0x351), static_cast<double>(progress.size()), 1);
  EXPECT_TRUE(std::ranges::is_sorted(progress));
  EXPECT_GE(std::set(progress.begin(), progress.end()).size(), 3);
  EXPECT_EQ(machine.peek(program.address_of("nnc64_progress")), 255);
}

TEST_P(EveryMemory, KeepsToTheStackThatItsHeaderStates) {
  const graph::Graph long_sums = Network({1, 600}).dense(4).graph();
  for (const graph::Graph& graph : {long_sums, load_case("tests/corpus/trained/digits_cnn")}) {
    const link::Program program = harness(graph, {.optimize = Optimize::size, .memory = GetParam()});
    Paused paused(graph, program);
    paused.machine.call(program.address_of("nnc64_invoke"));
    EXPECT_TRUE(paused.is_right());
    EXPECT_LE(paused.machine.stack_bytes_used(), emit::hardware_stack_bytes);
  }
}

INSTANTIATE_TEST_SUITE_P(Memory, EveryMemory,
                         ::testing::Values(Memory::ram, Memory::full, Memory::reu, Memory::easyflash),
                         [](const auto& test) { return std::string(name_of(test.param)); });

TEST(Ram, ARefusalSumsUpTheSmallUsersAndBlamesTheLimit) {
  Network deep({1, 8});
  for (int layer = 0; layer < 12; ++layer) deep.dense(8);
  const std::string message = refusal(deep.graph(), {.max_ram = 1000}).what();
  EXPECT_THAT(message, HasSubstr("the other 11 together"));
  EXPECT_THAT(message, HasSubstr("it fits with --max-ram"));
}

TEST(Ram, PlainCWithMoreWeightsThanAddressesIsRefusedAsTooLarge) {
  EXPECT_THAT(refusal(Network({1, 700}).dense(100).graph(), {.kernels = Kernels::c}).what(),
              HasSubstr("too large for the RAM"));
}

TEST(Ram, UnrolledTimeStepsShareTheirWeights) {
  const fixed::Program program = lower::lower(load_case("tests/corpus/keras/lstm_shared_weights"));
  std::multiset<int> tables;
  for (const fixed::Step& step : program.steps) {
    const auto* dot = std::get_if<fixed::Dot>(&step.primitive);
    if (dot && dot->variable_weights) tables.insert(dot->variable_weights->buffer);
  }
  ASSERT_EQ(tables.size(), 5);
  EXPECT_EQ(tables.count(*tables.begin()), 5);
}

TEST(Ram, TheEstimateForSoftmaxKnowsThatItsSlowPathIsRare) {
  const graph::Graph graph = load_case("tests/corpus/ops/softmax_rows_beta");
  const link::Program program = harness(graph, {});
  const auto cycles =
      runner::run({graph, program}, runner::Engine::sim, runner::seeded_samples(graph, 1)).cycles;
  EXPECT_LT(program.plan.cycles, 2 * cycles.front());
}

TEST(Ram, InputsSurviveWhileThereIsRoom) {
  const graph::Graph graph = Network({1, 50, 50, 4}).convolution(4, 1).graph();
  const link::Program program = harness(graph, {});
  ASSERT_TRUE(program.plan.inputs_survive);
  EXPECT_THAT(program.model.header, HasSubstr("#define NNC64_INPUTS_SURVIVE 1"));
  Paused paused(graph, program);
  paused.machine.run();
  EXPECT_EQ(paused.machine.read(program.address_of("nnc64_input0"), 10000),
            runner::seeded_samples(graph, 1).front());
  EXPECT_THAT(harness(graph, {.max_ram = 19000}).model.header, HasSubstr("#define NNC64_INPUTS_SURVIVE 0"));
}

TEST(Full, WholeProgramsTakeItAndThenLoadInParts) {
  const graph::Graph large_tensors = Network({1, 75, 75, 1}).convolution(9, 1).depthwise(15).graph();
  const link::Program one_file = exact_harness(large_tensors, {});
  EXPECT_EQ(one_file.plan.target.memory, Memory::full);
  EXPECT_TRUE(one_file.model.parts.empty());

  const graph::Graph large_weights = Network({1, 420}).dense(120).dense(8).graph();
  EXPECT_FALSE(exact_harness(large_weights, {}).model.parts.empty());
  EXPECT_THAT(refusal(large_weights, {}, link::Medium::prg).what(),
              HasSubstr("--memory full, loaded in parts"));
}

TEST(Full, TheWorkspaceRunsOnIntoTheArenaButKeepsClearOfLiveTensors) {
  const graph::Graph graph = Network({1, 60, 60, 1}).convolution(8, 1).depthwise(6).dense(30).graph();
  const Plan plan = exact_harness(graph, {.optimize = Optimize::size}).plan;
  const auto live = fixed::live_buffers(plan.program, fixed::lifetimes_of(plan.program, false));
  for (size_t step = 0; step < live.size(); ++step) {
    const int in_arena = plan.steps[step].kernel->workspace_bytes - plan.layout.workspace_bytes;
    for (const int buffer : live[step]) EXPECT_GE(plan.layout.offsets[buffer], in_arena) << step;
  }
}

TEST(Expansions, SplitLayersThatRamCannotHold) {
  const graph::Graph graph = many_weights();
  for (const Memory memory : {Memory::reu, Memory::easyflash}) {
    EXPECT_GT(exact_harness(graph, {.memory = memory}).plan.steps.size(), 2);
  }
}

TEST(Expansions, RunInViceWithLittleRam) {
  NNC64_NEEDS_VICE();
  const graph::Graph graph = Network({1, 200}).dense(50).graph();
  for (const Memory memory : {Memory::reu, Memory::easyflash}) {
    exact_harness(graph, {.memory = memory, .max_ram = 14000}, runner::Engine::vice);
  }
}

TEST(Easyflash, CopiesWeightsWhenTensorsNeedTheRamBeneathIt) {
  const graph::Graph graph = Network({1, 70, 70, 1}).convolution(9, 1).depthwise(5).dense(40).graph();
  EXPECT_FALSE(exact_harness(graph, {.memory = Memory::easyflash}).plan.target.reads_in_place());
}

TEST(Ram, IsSpentOnTheOutputsOfAnEmbeddingOnlyForSpeed) {
  const graph::Graph graph = load_case("tests/corpus/exports/gru_step");
  const auto dots_for = [&](Optimize optimize) {
    const link::Program program = exact_harness(graph, {.optimize = optimize});
    return std::ranges::count_if(program.plan.program.steps, [](const fixed::Step& step) {
      return std::holds_alternative<fixed::Dot>(step.primitive);
    });
  };
  EXPECT_EQ(dots_for(Optimize::speed), 2);
  EXPECT_EQ(dots_for(Optimize::size), 3);
}

TEST(Reu, LeavesRoomForFastKernelsBesideLargeTensors) {
  const graph::Graph graph = Network({1, 48, 48, 8}).convolution(16, 1).depthwise(2).graph();
  const auto plan_with = [&](Memory memory) { return harness(graph, {.memory = memory}).plan; };
  const Plan streamed = plan_with(Memory::reu);
  EXPECT_EQ(streamed.layout.spilled_bytes, 0);
  EXPECT_LT(streamed.cycles, plan_with(Memory::full).cycles * 21 / 20);
}

TEST(Reu, HoldsTensorsThatRamCannot) {
  const graph::Graph graph =
      Network({1, 48, 48, 1}).convolution(32, 1).depthwise().convolution(4, 3, 2).max_pool(4).graph();
  EXPECT_GT(exact_harness(graph, {.memory = Memory::reu}).plan.layout.spilled_bytes, 65536);
  EXPECT_EQ(refusal(graph, {.memory = Memory::easyflash}).would_fit, Memory::reu);
}

TEST(Reu, TakesTheSmallestRealSizeAndNamesALargerOne) {
  EXPECT_EQ(harness(Network({1, 8}).dense(2).graph(), {.memory = Memory::reu}).plan.reu_bytes, 128 << 10);
  const link::DoesNotFit error =
      refusal(Network({1, 700}).dense(200).graph(), {.memory = Memory::reu, .reu_kilobytes = 128});
  EXPECT_THAT(error.what(), HasSubstr("too large for the REU"));
  EXPECT_THAT(error.what(), HasSubstr("op 0 (FULLY_CONNECTED)"));
  EXPECT_THAT(error.what(), HasSubstr("--memory reu --reu-size 256"));
}

// Weights, code and tensors each cross a multiple of 512 KB, where the REU's address counter wraps.
TEST(Reu, IsExactPastEachMultipleOf512Kilobytes) {
  const graph::Graph many_weights = Network({1, 1000}).dense(600).dense(4).graph();
  const graph::Graph large_tensors = Network({1, 48, 48, 1}).convolution(250, 1).depthwise(16).graph();
  const Options options{.optimize = Optimize::size, .memory = Memory::reu, .reu_kilobytes = 1024};
  EXPECT_GT(exact_harness(large_tensors, options).plan.layout.spilled_bytes, 512 << 10);
  EXPECT_GT(exact_harness(many_weights, options).plan.layout.image_bytes, 512 << 10);
  NNC64_NEEDS_VICE();
  exact_harness(many_weights, options, runner::Engine::vice);
}

TEST(Reu, HoldsEdgesThatRamCannotAndPoolsThemInParts) {
  const Options options{.optimize = Optimize::size, .memory = Memory::reu};
  const graph::Graph wide_input = Network({1, 40, 40, 48}).average_pool(40).graph();
  const link::Program program = exact_harness(wide_input, options);
  EXPECT_THAT(program.model.header, HasSubstr("#define NNC64_INPUT0_REU_ADDRESS 0x"));
  EXPECT_THAT(program.model.header, HasSubstr("#define NNC64_INPUT0_BYTES 76800UL"));

  const graph::Graph wide_edges = Network({1, 64, 64, 16}).convolution(17, 1).graph();
  EXPECT_THAT(exact_harness(wide_edges, options).model.header, HasSubstr("NNC64_OUTPUT0_REU_ADDRESS"));
  NNC64_NEEDS_VICE();
  exact_harness(wide_edges, options, runner::Engine::vice);
}

std::string first_screen(const simulator::Media& media) {
  simulator::Machine machine;
  machine.start(media);
  machine.run_for(6'000'000);
  std::string text = machine.screen().text();
  std::ranges::transform(text, text.begin(), [](unsigned char c) { return std::tolower(c); });
  return text;
}

TEST(Reu, StartUpNoticesAMissingUnitAndAnyWrongByte) {
  const graph::Graph graph = small_network();
  const link::Program program = harness(graph, {.memory = Memory::reu});
  const simulator::Media good = runner::Target{graph, program}.media;
  EXPECT_THAT(first_screen(good), ::testing::Not(HasSubstr("needs")));
  EXPECT_THAT(first_screen({.program = good.program}), HasSubstr("no reu"));
  for (const size_t at : {size_t{0}, program.model.image.size() / 2 + 77, program.model.image.size() - 1}) {
    simulator::Media spoilt = good;
    spoilt.reu[at] ^= 0xff;
    EXPECT_THAT(first_screen(spoilt), HasSubstr("does not hold")) << at;
  }
}

TEST(Reu, StartUpNoticesAUnitTooSmallForTheTensors) {
  for (const auto& [channels, kilobytes] : {std::pair{36, 256}, {72, 512}, {140, 1024}}) {
    const graph::Graph graph = Network({1, 64, 64, 1}).convolution(channels, 1).depthwise(8).graph();
    const link::Program program =
        harness(graph, {.optimize = Optimize::size, .memory = Memory::reu, .reu_kilobytes = 1024});
    ASSERT_EQ(program.plan.reu_bytes, kilobytes << 10);
    ASSERT_LT(program.model.image.size(), program.plan.reu_bytes / 2);
    simulator::Media media = runner::Target{graph, program}.media;
    EXPECT_THAT(first_screen(media), ::testing::Not(HasSubstr("too small"))) << kilobytes;
    media.reu.resize(program.plan.reu_bytes / 2);
    EXPECT_THAT(first_screen(media), HasSubstr("too small")) << kilobytes;
  }
}

}  // namespace
}  // namespace nnc64::plan

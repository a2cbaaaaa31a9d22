// Whole programs against TFLM's answers.

#include <gmock/gmock.h>

#include "compiler/import/import.h"
#include "compiler/link/library.h"
#include "tests/programs/command.h"
#include "tests/support/environment.h"
#include "tests/support/vice.h"
#include "tools/runner/check.h"
#include "tools/runner/profile.h"
#include "tools/samples/samples.h"

namespace nnc64 {
namespace {

using runner::Engine;
using testing::trained;
using toolchain::Kind;

constexpr int64_t cycles_for_a_case = 5'000'000;

link::Program link_harness(const graph::Graph& graph, link::Options options) {
  try {
    return link::link_program(graph, options, {.kind = apps::Kind::harness});
  } catch (const link::DoesNotFit& refusal) {
    options.code.memory = refusal.would_fit.value_or(options.code.memory);
    return link::link_program(graph, options, {.kind = apps::Kind::harness});
  }
}

// A case folder, linked with whatever memory it needs, and cut to the samples that it has time for.
struct Case {
  explicit Case(const Path& folder, const link::Options& options = {Kind::cc65}, int64_t most_samples = 256)
      : graph(import::load(folder / "model.tflite").graph),
        program(link_harness(graph, options)),
        inputs(samples::read(folder / "inputs.bin", graph::input_edges(graph))),
        expected(samples::read(folder / "expected.bin", graph::output_edges(graph))) {
    const int64_t count = std::min(most_samples, 1 + cycles_for_a_case / (1 + program.plan.cycles));
    inputs.resize(std::min<size_t>(inputs.size(), count));
  }

  runner::Results expect_exact(Engine engine) const {
    runner::Results results = runner::run({graph, program}, engine, inputs);
    const auto difference = runner::first_difference(graph, results.outputs, expected);
    EXPECT_EQ(difference ? difference->text() : "", "");
    return results;
  }

  graph::Graph graph;
  link::Program program;
  std::vector<Bytes> inputs;
  std::vector<Bytes> expected;
};

// Without the float model, and the giants that take seconds to plan; `tools/bench` checks those.
std::vector<Path> quantized_cases() {
  std::vector<Path> folders = testing::case_folders();
  std::erase_if(folders, [](const Path& folder) {
    const std::string name = folder.filename();
    return name == "hello_world_float" || name == "person_detect" || name == "mlperf_vww" ||
           name.starts_with("mlperf_resnet");
  });
  return folders;
}

class EveryCase : public ::testing::TestWithParam<Path> {};

TEST_P(EveryCase, IsExactInTheSimulator) {
  Case(GetParam()).expect_exact(Engine::sim);
  if (toolchain::default_kind() == Kind::llvm_mos)
    Case(GetParam(), {Kind::llvm_mos}).expect_exact(Engine::sim);
}

INSTANTIATE_TEST_SUITE_P(Corpus, EveryCase, ::testing::ValuesIn(quantized_cases()),
                         [](const auto& entry) { return entry.param.filename().string(); });

TEST(Programs, RealLlvmMosRunsThemWhereItIsInstalled) {
  if (toolchain::default_kind() != Kind::llvm_mos)
    GTEST_SKIP() << "llvm-mos is not installed: only cc65's programs ran";
  const graph::Graph graph = import::load(testing::own_model("sine")).graph;
  EXPECT_GT(runner::self_check({graph, link::link_program(graph, {Kind::llvm_mos}, {})}, {}), 0);
}

std::vector<plan::Options> other_options() {
  return {{.optimize = plan::Optimize::size},  {.kernels = plan::Kernels::c},
          {.memory = plan::Memory::full},      {.memory = plan::Memory::reu},
          {.memory = plan::Memory::easyflash}, {.zero_page = {0x02, 0x41}},
          {.zero_page = {0xc0, 0xdf}},         {.max_ram = 12000}};
}

TEST(Programs, AreExactWithEveryOption) {
  for (const plan::Options& options : other_options()) {
    const Case test(trained("digits_cnn"), {Kind::cc65, options}, 2);
    test.expect_exact(Engine::sim);
    EXPECT_LE(test.program.bytes_used(), options.max_ram.value_or(65536));
    EXPECT_GE(test.program.plan.runtime.zero_page_first, options.zero_page.first);
    EXPECT_LE(test.program.plan.runtime.zero_page_first + test.program.plan.zero_page_bytes,
              options.zero_page.last + 1);
  }
}

// It needs the last resorts of both the planner and the applications.
TEST(Programs, TheDefaultApplicationFitsBesideAModelThatFillsTheMachine) {
  const Path model = testing::shared_corpus() / "public/mlperf_sww/model.tflite";
  if (!exists(model)) GTEST_SKIP() << "the public models are absent";
  const graph::Graph graph = import::load(model).graph;
  EXPECT_GT(runner::self_check({graph, link::link_program(graph, {Kind::cc65}, {})}, {}), 0);
  try {
    link::source_library(graph, {Kind::cc65, {.memory = plan::Memory::full}}, {.name = "net"});
    ADD_FAILURE() << "source cannot be loaded in parts";
  } catch (const link::DoesNotFit& refusal) {
    EXPECT_EQ(refusal.would_fit, plan::Memory::reu);
  }
}

TEST(Programs, TakeTheSameCyclesInVice) {
  NNC64_NEEDS_VICE();
  std::vector<std::pair<Path, plan::Memory>> runs{
      {testing::own_model("sine").parent_path(), plan::Memory::ram},
      {trained("bench_dense"), plan::Memory::ram},
      {trained("mnist_mlp"), plan::Memory::full},
      {trained("digits_cnn"), plan::Memory::reu},
      {trained("digits_mlp"), plan::Memory::easyflash}};
  if (const Path speech = testing::shared_corpus() / "public/micro_speech"; exists(speech)) {
    runs.emplace_back(speech, plan::Memory::ram);
  }
  for (const auto& [folder, memory] : runs) {
    const Case test(folder, {.code = {.memory = memory}}, 2);
    EXPECT_EQ(test.expect_exact(Engine::vice).cycles, test.expect_exact(Engine::sim).cycles) << folder;
  }
}

// The double checks the C for a 16-bit int, and the link compares the assembly's bytes with ca65's.
TEST(Programs, PassAsMuchOfLlvmMosAsUpstreamLlvmCanCheck) {
  const testing::Variable llvm_mos = testing::llvm_mos_double();
  const graph::Graph digits = import::load(trained("digits_cnn") / "model.tflite").graph;
  for (const plan::Options& options : other_options()) {
    // Limits change only which of the same kernels are chosen.
    if (options.max_ram || options.zero_page.first == 2) continue;
    EXPECT_NO_THROW(link::link_program(digits, {Kind::llvm_mos, options}, {.kind = apps::Kind::harness}));
  }
  for (const auto& [name, kind] :
       {std::pair{"sine", apps::Kind::demo}, {"digits", apps::Kind::demo}, {"draw", apps::Kind::draw}}) {
    EXPECT_NO_THROW(
        link::link_program(import::load(testing::own_model(name)).graph, {Kind::llvm_mos}, {.kind = kind}));
  }
  EXPECT_NO_THROW(link::link_program(digits, {Kind::llvm_mos, {.memory = plan::Memory::easyflash}},
                                     {.samples = runner::seeded_samples(digits, 2)}));
}

TEST(Check, NamesTheFirstLayerAndElementThatDiffer) {
  Case test(trained("digits_mlp_logits"), {Kind::cc65}, 1);
  // The program keeps the old bias; the reference gets one that takes unit 3 of the first layer to its top.
  const auto first =
      std::ranges::find(test.graph.operators, graph::Opcode::fully_connected, &graph::Operator::opcode);
  graph::store_integer(graph::Type::int32, test.graph.tensors[first->inputs[2]].data, 3, 1 << 24);
  const runner::Target target{test.graph, test.program};
  const auto difference =
      runner::check(target, test.inputs, runner::run(target, Engine::sim, test.inputs).outputs);
  ASSERT_TRUE(difference);
  EXPECT_EQ(difference->operator_index, first->index);
  EXPECT_EQ(difference->element, 3);
  EXPECT_EQ(difference->expected, 127);
  EXPECT_THROW(runner::self_check(target, test.inputs), Error);
}

TEST(Profile, AddsUpToTheInferenceAndCountsRequantizations) {
  for (const plan::Memory memory : {plan::Memory::ram, plan::Memory::reu}) {
    const Case test(trained("bench_conv"), {Kind::cc65, {.memory = memory}}, 2);
    const runner::LayerProfile total =
        runner::total_of(runner::profile({test.graph, test.program}, test.inputs));
    EXPECT_DOUBLE_EQ(total.cycles, test.expect_exact(Engine::sim).mean_cycles());
    EXPECT_GT(total.requantizations.count, 0);
    EXPECT_LE(total.requantizations.count, graph::output_edges(test.graph)[0].elements());
  }
}

}  // namespace
}  // namespace nnc64

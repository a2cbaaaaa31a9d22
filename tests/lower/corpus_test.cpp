// Lowered programs, run by the interpreter, against TFLM's recorded answers.

#include <gtest/gtest.h>

#include <algorithm>
#include <random>
#include <set>

#include "compiler/fixed/interpreter.h"
#include "compiler/graph/edges.h"
#include "compiler/import/import.h"
#include "compiler/lower/lower.h"
#include "compiler/reference/reference.h"
#include "tests/support/cases.h"

namespace nnc64 {
namespace {

// As many samples as take about `work` multiplications and elements, and at least one.
size_t affordable_samples(const graph::Graph& graph, int64_t work) {
  int64_t each = 1;
  for (const graph::Operator& op : graph.operators)
    each += macs(graph, op) + int64_t{50} * graph.output(op).elements();
  return std::max<int64_t>(1, work / each);
}

class Lowered : public ::testing::TestWithParam<Path> {
 protected:
  void SetUp() override {
    import::Model model = import::examine(read_file(GetParam() / "model.tflite"));
    if (GetParam().filename() == "hello_world_float") GTEST_SKIP() << "a float model";
    ASSERT_TRUE(model.blockers.empty()) << to_string(model.blockers[0]);
    graph_ = std::move(model.graph);
    program_ = lower::lower(graph_);
  }

  graph::Graph graph_;
  fixed::Program program_;
};

TEST_P(Lowered, GivesTheBytesOfTflm) {
  const Bytes inputs = read_file(GetParam() / "inputs.bin");
  const Bytes expected = read_file(GetParam() / "expected.bin");
  const std::vector<graph::Edge> from = input_edges(graph_);
  const std::vector<graph::Edge> to = output_edges(graph_);
  const size_t in = sample_bytes(from);
  const size_t out = sample_bytes(to);
  fixed::Interpreter interpreter(program_);
  for (size_t sample = 0; sample < std::min(inputs.size() / in, affordable_samples(graph_, 40'000'000));
       ++sample) {
    const ByteView wanted = ByteView(expected).subspan(sample * out, out);
    ASSERT_EQ(to_sample(to, interpreter.infer(from_sample(from, ByteView(inputs).subspan(sample * in, in)))),
              Bytes(wanted.begin(), wanted.end()))
        << "sample " << sample;
  }
}

TEST_P(Lowered, ForSizeMatchesTheReferenceInEveryTensor) {
  program_ = lower::lower(graph_, lower::Goal::size);
  std::mt19937 random(1);
  fixed::Interpreter interpreter(program_);
  reference::Runner reference(graph_);
  for (size_t sample = 0; sample < std::min<size_t>(50, affordable_samples(graph_, 3'000'000)); ++sample) {
    std::vector<Bytes> inputs;
    for (const fixed::TensorPlace& place : program_.inputs) {
      std::ranges::generate(inputs.emplace_back(place.bytes), [&] { return static_cast<uint8_t>(random()); });
    }
    ASSERT_EQ(interpreter.infer(inputs), reference.run_edges(inputs));
    for (const fixed::TensorPlace& place : program_.intermediates) {
      ASSERT_EQ(interpreter.read(place), reference.tensor(place.tensor)) << "tensor " << place.tensor;
    }
  }
}

// Kernels take their labels from it.
TEST_P(Lowered, NamesEachLayerApart) {
  std::set<std::pair<int, std::string>> names;
  for (const fixed::Layer& layer : program_.layers)
    EXPECT_TRUE(names.emplace(layer.operator_index, layer.name).second);
}

INSTANTIATE_TEST_SUITE_P(Corpus, Lowered, ::testing::ValuesIn(testing::case_folders()),
                         [](const auto& each) { return each.param.filename().string(); });

}  // namespace
}  // namespace nnc64

#include <gtest/gtest.h>

#include "compiler/graph/edges.h"
#include "compiler/import/import.h"
#include "compiler/reference/reference.h"
#include "tests/support/cases.h"

namespace nnc64 {
namespace {

Bytes run_all(reference::Runner& runner, const graph::Graph& graph, ByteView samples) {
  const size_t size = sample_bytes(input_edges(graph));
  Bytes outputs;
  for (; !samples.empty(); samples = samples.subspan(size)) {
    const Bytes output = runner.run(samples.first(size));
    outputs.insert(outputs.end(), output.begin(), output.end());
  }
  return outputs;
}

TEST(Reference, GivesTflmsBytesForEveryCase) {
  std::vector<Path> folders = testing::case_folders();
  for (const char* name : {"exports/keras_unrolled_lstm", "wild/mww_alexa_v1", "wild/mww_okay_nabu_v2",
                           "text/stories_stateful"}) {
    if (exists(testing::shared_corpus() / name)) folders.push_back(testing::shared_corpus() / name);
  }
  ASSERT_GT(folders.size(), 140);
  for (const Path& folder : folders) {
    if (folder.filename() == "hello_world_float") continue;
    const import::Model model = import::examine(read_file(folder / "model.tflite"));
    if (!model.blockers.empty()) {
      ADD_FAILURE() << folder << to_string(model.blockers, "\n");
      continue;
    }
    reference::Runner runner(model.graph);
    EXPECT_TRUE(run_all(runner, model.graph, read_file(folder / "inputs.bin")) ==
                read_file(folder / "expected.bin"))
        << folder;
  }
}

TEST(Reference, KeepsStateUntilReset) {
  const Path folder = testing::source_folder() / "tests/corpus/ops/svdf_int8_state";
  const graph::Graph graph = import::load(folder / "model.tflite").graph;
  const Bytes inputs = read_file(folder / "inputs.bin");
  reference::Runner runner(graph);
  const Bytes first = run_all(runner, graph, inputs);
  EXPECT_NE(run_all(runner, graph, inputs), first);
  runner.reset();
  EXPECT_EQ(run_all(runner, graph, inputs), first);
}

}  // namespace
}  // namespace nnc64

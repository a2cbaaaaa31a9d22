#include <algorithm>
#include <stdexcept>

#include "compiler/fixed/interpreter.h"
#include "compiler/graph/edges.h"
#include "compiler/import/import.h"
#include "compiler/lower/lower.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/quantize.h"
#include "compiler/reference/reference.h"
#include "compiler/support/error.h"
#include "tests/fuzz/fuzzing.h"

namespace nnc64::testing {
namespace {

void compare(const graph::Graph& graph, const fixed::Program& program) {
  reference::Runner reference(graph);
  fixed::Interpreter interpreter(program);
  std::mt19937 random;
  for (int sample = 0; sample < 2; ++sample) {
    std::vector<Bytes> inputs;
    for (const graph::Edge& edge : input_edges(graph))
      std::ranges::generate(inputs.emplace_back(edge.bytes), std::ref(random));
    if (reference.run_edges(inputs) != interpreter.infer(inputs))
      throw std::logic_error("lowering differs from the reference");
  }
}

}  // namespace

bool is_quick_to_run(const graph::Graph& graph) {
  int64_t work = 0;
  for (const graph::Operator& op : graph.operators) {
    work +=
        macs(graph, op) + int64_t{graph.output(op).elements()} * op.options.filter_h * op.options.filter_w;
  }
  for (const graph::Tensor& tensor : graph.tensors) work += tensor.elements();
  return work < 50'000;
}

bool exercise(ByteView file) {
  graph::Graph graph;
  fixed::Program program;
  try {
    graph = import::load(file).graph;
    program = lower::lower(graph);
  } catch (const Error&) {
    return false;
  }
  if (is_quick_to_run(graph)) compare(graph, program);
  return true;
}

bool exercise_quantizer(ByteView file) {
  try {
    const quantize::Original original = quantize::load_original("model.tflite", file);
    if (!is_quick_to_run(original.graph)) return true;
    std::mt19937 random;
    real::Sample sample;
    for (const graph::Edge& edge : original.inputs)
      std::ranges::generate(sample.emplace_back(edge.elements()),
                            [&] { return static_cast<float>(random() % 64) / 16; });
    const std::vector<Bytes> bytes = {real::to_bytes(original.inputs, sample)};
    const quantize::Samples samples{original.inputs, bytes};
    quantize::compare(original, quantize::quantize(original, samples).graph, samples, {});
  } catch (const Error&) {
    return false;
  }
  return true;
}

}  // namespace nnc64::testing

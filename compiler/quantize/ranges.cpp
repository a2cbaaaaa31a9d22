#include "compiler/quantize/ranges.h"

#include "compiler/quantize/editing.h"
#include "compiler/real/interpreter.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::quantize {
namespace {

// Raises the scores that all together make less than one step of the softmax's output.
void raise_hopeless_scores(std::span<float> scores, size_t length, float beta) {
  const float reach = std::log(256 * static_cast<float>(length)) / beta;
  for (; !scores.empty(); scores = scores.subspan(length)) {
    const float floor = std::ranges::max(scores.first(length)) - reach;
    for (float& score : scores.first(length)) score = std::max(score, floor);
  }
}

Error not_a_number(const Graph& graph, int tensor, size_t sample) {
  if (const Operator* op = graph.producer(tensor))
    return Error("{} gives NaN for sample {}\n  help: check the weights and the samples", label(graph, *op),
                 sample + 1);
  return Error("sample {} has a NaN for \"{}\"", sample + 1, harmless(graph.tensors[tensor].name));
}

}  // namespace

Range range_of(std::span<const float> values) {
  Range range;
  for (const float value : values) range.add(value);
  return range;
}

Range hull_of(std::span<const Range> ranges) {
  Range hull;
  for (const Range& range : ranges) hull.add(range);
  return hull;
}

ElementRanges observe(const Graph& graph, const Samples& samples) {
  std::vector<int> watched;
  std::vector<const Operator*> softmaxes;
  for (const graph::Port& port : graph.inputs) watched.push_back(port.tensor);
  for (const graph::Variable& variable : graph.variables) watched.push_back(variable.before);
  for (const Operator& op : graph.operators) {
    watched.insert(watched.end(), op.outputs.begin(), op.outputs.end());
    if (op.opcode == Opcode::unidirectional_sequence_lstm)
      watched.push_back(op.inputs[graph::lstm::cell_state]);
    if (op.opcode == Opcode::softmax && op.options.beta > 0 &&
        sole_consumer(graph, op.inputs[0]) != graph::absent)
      softmaxes.push_back(&op);
  }
  ElementRanges observed(graph.tensors.size());
  for (const int tensor : watched) observed[tensor].resize(graph.tensors[tensor].elements());

  real::Runner runner(graph);
  for (size_t sample = 0; sample < samples.size(); ++sample) {
    runner.run(samples[sample]);
    for (const Operator* op : softmaxes)
      raise_hopeless_scores(runner.tensor(op->inputs[0]), graph.input(*op).shape.back(), op->options.beta);
    for (const int tensor : watched) {
      const Values& values = runner.tensor(tensor);
      bool has_nan = false;
      for (size_t i = 0; i < values.size(); ++i) {
        observed[tensor][i].add(values[i]);
        has_nan |= std::isnan(values[i]);
      }
      if (has_nan) throw not_a_number(graph, tensor, sample);
    }
  }
  return observed;
}

Ranges hulls_of(const ElementRanges& observed) {
  Ranges ranges;
  for (const std::vector<Range>& elements : observed) ranges.push_back(hull_of(elements));
  return ranges;
}

}  // namespace nnc64::quantize

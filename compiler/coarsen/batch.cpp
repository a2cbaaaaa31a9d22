#include "compiler/coarsen/batch.h"

#include "compiler/quantize/editing.h"
#include "compiler/real/interpreter.h"

namespace nnc64::coarsen {
namespace {

void round_to(const quantize::Steps& steps, Values& values) {
  const auto zero_point = static_cast<float>(steps.zero_point);
  for (float& x : values) {
    // Halves go away from zero, as in TFLM's average pool, where they are common and floats just miss them.
    const float place = std::clamp(x / steps.scale + zero_point, -128.0F, 127.0F);
    x = (static_cast<float>(static_cast<int>(place + (place < 0 ? -0.501F : 0.501F))) - zero_point) *
        steps.scale;
  }
}

}  // namespace

Batch::Batch(const Draft& draft, const std::vector<real::Sample>& samples)
    : size_(samples.size()), tensors_(draft.graph.tensors.size()) {
  for (size_t i = 0; i < draft.graph.inputs.size(); ++i) {
    std::vector<Values> values;
    values.reserve(size_);
    for (const real::Sample& sample : samples) values.push_back(sample[i]);
    tensors_[draft.graph.inputs[i].tensor] = std::make_shared<const std::vector<Values>>(std::move(values));
  }
  run(draft, 0, draft.graph.operators.size());
}

void Batch::run(const Draft& draft, size_t first, size_t end) {
  for (const graph::Operator& op : std::span(draft.graph.operators).subspan(first, end - first)) {
    const graph::Graph alone = quantize::isolate(draft.graph, op);
    const graph::Operator& copy = alone.operators[0];
    real::Runner runner(alone);
    std::vector<std::vector<Values>> outputs(op.outputs.size());
    for (size_t sample = 0; sample < size_; ++sample) {
      for (size_t i = 0; i < op.inputs.size(); ++i) {
        if (op.has_input(i) && tensors_[op.inputs[i]])
          runner.tensor(copy.inputs[i]) = (*this)[op.inputs[i]][sample];
      }
      runner.run_operator(0);
      for (size_t i = 0; i < outputs.size(); ++i) outputs[i].push_back(runner.tensor(copy.outputs[i]));
    }
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (const auto steps = draft.steps.find(op.outputs[i]); steps != draft.steps.end()) {
        for (Values& values : outputs[i]) round_to(steps->second, values);
      }
      tensors_[op.outputs[i]] = std::make_shared<const std::vector<Values>>(std::move(outputs[i]));
    }
  }
}

}  // namespace nnc64::coarsen

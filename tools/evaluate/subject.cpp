#include "tools/evaluate/subject.h"

#include "compiler/apps/edge_meaning.h"
#include "compiler/quantize/scores.h"
#include "compiler/real/interpreter.h"
#include "compiler/reference/reference.h"
#include "tools/samples/samples.h"

namespace nnc64::evaluate {
namespace {

class IntegerSubject : public Subject {
 public:
  explicit IntegerSubject(real::Model model) : Subject(std::move(model)), runner_(graph()) {}

  Answer run(const real::Sample& sample) override {
    const Bytes output = runner_.run(real::to_bytes(inputs(), sample));
    return {real::from_bytes(outputs(), output)[0], samples::top_class(outputs(), output)};
  }

  [[nodiscard]] real::Values values(int tensor) const override {
    graph::Tensor filled = graph().tensors[tensor];
    filled.data = runner_.tensor(tensor);
    return real::values_of(filled);
  }

  [[nodiscard]] bool surely_classifies() const override {
    const graph::Edge& first = outputs()[0];
    return first.elements() == 1 && (first.scale == 0 || apps::holds_probabilities(graph(), first));
  }

 private:
  reference::Runner runner_;
};

class FloatSubject : public Subject {
 public:
  explicit FloatSubject(real::Model model) : Subject(std::move(model)), runner_(graph()), scores_(graph()) {}

  Answer run(const real::Sample& sample) override {
    const real::Values output = runner_.run(sample)[0];
    return {output, scores_.top_class(output)};
  }

  [[nodiscard]] real::Values values(int tensor) const override { return runner_.tensor(tensor); }

  [[nodiscard]] bool surely_classifies() const override { return scores_.surely_classifies(); }

 private:
  real::Runner runner_;
  quantize::Scores scores_;
};

}  // namespace

std::unique_ptr<Subject> subject_of(real::Model model, bool is_integer, size_t named_classes) {
  const size_t scored = named_classes == 0 ? 0 : apps::class_output(model.outputs, named_classes).value_or(0);
  std::swap(model.outputs[0], model.outputs[scored]);
  std::swap(model.graph.outputs[0], model.graph.outputs[scored]);
  if (is_integer) return std::make_unique<IntegerSubject>(std::move(model));
  return std::make_unique<FloatSubject>(std::move(model));
}

}  // namespace nnc64::evaluate

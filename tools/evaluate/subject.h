#pragma once

// A model under evaluation: an integer one in the host reference, or any other in floats.

#include <memory>

#include "compiler/real/model.h"

namespace nnc64::evaluate {

struct Answer {
  real::Values output;  // the first
  size_t top_class = 0;
};

class Subject {
 public:
  virtual ~Subject() = default;

  // Samples are run in order, so state carries over.
  virtual Answer run(const real::Sample& sample) = 0;
  // A tensor's real values after the last sample.
  [[nodiscard]] virtual real::Values values(int tensor) const = 0;
  // Whether it ends as only a classifier does.
  [[nodiscard]] virtual bool surely_classifies() const = 0;

  [[nodiscard]] const graph::Graph& graph() const { return model_.graph; }
  [[nodiscard]] const std::vector<graph::Edge>& inputs() const { return model_.inputs; }
  [[nodiscard]] const std::vector<graph::Edge>& outputs() const { return model_.outputs; }

 protected:
  explicit Subject(real::Model model) : model_(std::move(model)) {}

 private:
  real::Model model_;
};

// An integer model's graph is as import leaves it. With class names, the output that they suit comes first.
std::unique_ptr<Subject> subject_of(real::Model model, bool is_integer, size_t named_classes);

}  // namespace nnc64::evaluate

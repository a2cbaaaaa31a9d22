#pragma once

// The tensors of a draft on many samples at once, so that its layers can be changed and run one at a time.

#include <memory>

#include "compiler/quantize/draft.h"

namespace nnc64::coarsen {

using quantize::Draft;
using real::Values;

// Copies share the tensors that neither has changed.
class Batch {
 public:
  // Runs the whole draft.
  Batch(const Draft& draft, const std::vector<real::Sample>& samples);

  // Runs the operators from `first` up to `end` again. Tensors that have steps are rounded to them.
  void run(const Draft& draft, size_t first, size_t end);

  [[nodiscard]] size_t size() const { return size_; }
  // A computed tensor's values on each sample.
  const std::vector<Values>& operator[](int tensor) const { return *tensors_[tensor]; }

 private:
  size_t size_;
  std::vector<std::shared_ptr<const std::vector<Values>>> tensors_;
};

}  // namespace nnc64::coarsen

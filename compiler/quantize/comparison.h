#pragma once

// How near a quantized model's answers are to its original's.

#include <optional>

#include "compiler/quantize/ranges.h"

namespace nnc64::quantize {

struct Comparison {
  size_t samples = 0;
  // The root mean square of the differences, as a share of the original's spread, in the worst output.
  double error = 0;
  // The share of samples with the same top class, unless the model is no classifier.
  std::optional<double> agreement;
  // With labels.
  std::optional<double> original_accuracy;
  std::optional<double> accuracy;
  // The standard error of the accuracy that was lost or, without labels, of the agreement.
  double standard_error = 0;

  // The share of accuracy that was lost or, without labels, of agreement.
  [[nodiscard]] double loss() const {
    return accuracy ? *original_accuracy - *accuracy : 1 - agreement.value_or(1);
  }
};

// Runs `quantized` exactly, in the host reference. `classes` has the label of each sample, or nothing.
Comparison compare(const real::Model& original, const graph::Graph& quantized, const Samples& samples,
                   std::span<const size_t> classes);

// The same, on as many evenly spread samples as take a second or two.
Comparison compare_some(const real::Model& original, const graph::Graph& quantized, const Samples& samples,
                        std::span<const size_t> classes);

// A warning, with its help line, if the two models are further apart than plain quantizing should leave them.
std::optional<std::string> disagreement_warning(const Comparison& comparison);

}  // namespace nnc64::quantize

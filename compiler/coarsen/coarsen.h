#pragma once

// --max-loss: spends accuracy on cycles, or on bytes. See docs/quantizing.md.

#include <functional>

#include "compiler/coarsen/judge.h"
#include "compiler/coarsen/sites.h"
#include "compiler/plan/options.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/quantize.h"

namespace nnc64::coarsen {

inline constexpr size_t fewest_samples = 50;

struct Request {
  double most_loss = 0;  // from 0 to 1
  Measure measure = Measure::agreement;
  std::span<const size_t> classes;  // of each sample, if the measure is accuracy
  plan::Options code;
  std::function<void(const std::string&)> report_progress;
};

struct LayerChoice {
  Coarseness coarseness;
  double loss = 0;  // if it were the only change
};

struct Coarsened {
  quantize::Quantized plain;
  quantize::Quantized coarse;       // the plain one again, if nothing coarser stays within the loss
  std::vector<LayerChoice> layers;  // for each operator that quantize::is_layer() accepts
  size_t fitted_samples = 0;
  // No weight has been fitted to these, and the rest is about them.
  std::vector<Bytes> held_out;
  Estimate estimate;
  quantize::Comparison comparison;
};

// Throws if there are too few samples, or if the model has state.
Coarsened coarsen(const quantize::Original& original, const quantize::Samples& samples,
                  const Request& request);

}  // namespace nnc64::coarsen

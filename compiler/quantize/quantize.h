#pragma once

// From an original model to a .tflite file in int8. See docs/quantizing.md.

#include "compiler/quantize/draft.h"
#include "compiler/quantize/original.h"

namespace nnc64::quantize {

struct Quantized {
  Bytes file;
  graph::Graph graph;  // as import reads the file
};

// Plain quantizing, which keeps as much accuracy as int8 can. The samples run in order, with no reset between
// them. A legacy uint8 model needs none.
Quantized quantize(const Original& original, const Samples& samples);

// Its two halves, for those that change the draft in between.
struct Calibrated {
  Draft draft;
  Ranges ranges;
};
Calibrated calibrate(const Original& original, const Samples& samples);
// The ranges of a draft that has changed since.
Ranges ranges_of(const Draft& draft, const Samples& samples);
Quantized finish(const Calibrated& calibrated, const Original& original);

}  // namespace nnc64::quantize

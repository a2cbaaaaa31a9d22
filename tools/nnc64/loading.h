#pragma once

// How a command gets its model: read, and quantized first if it needs that.

#include <optional>
#include <vector>

#include "compiler/import/import.h"
#include "compiler/link/product.h"
#include "compiler/quantize/original.h"
#include "tools/samples/samples.h"

namespace nnc64::command {

struct CodeOptions : link::Options {
  std::vector<Path> calibration_files;
  import::Options edges;
};

bool needs_quantizing(const Path& path, ByteView file, const CodeOptions& options);

// The file itself or, for a model that needs quantizing, the .tflite that --calibrate makes of it. Without
// samples such a model is refused.
Bytes quantized_file(const Path& path, const CodeOptions& options,
                     std::optional<samples::PixelRange> pixel_range = {});

// `file`, made from the model at `path`, with a variable for each --state.
Bytes with_states(Bytes file, const Path& path, const CodeOptions& options);

// Imports quantized_file(), and prints its warnings.
graph::Graph load_model(const Path& path, const CodeOptions& options,
                        std::optional<samples::PixelRange> pixel_range = {});

// `options`, with the samples of --calibrate.
link::Options calibrated(const CodeOptions& options, const graph::Graph& graph,
                         std::optional<samples::PixelRange> pixel_range = {});

// The refusal of a model that has no samples to be quantized on.
Error needs_samples(const Path& path, quantize::Kind kind);

}  // namespace nnc64::command

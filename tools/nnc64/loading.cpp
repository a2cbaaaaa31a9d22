#include "tools/nnc64/loading.h"

#include "compiler/import/import.h"
#include "compiler/llama/llama.h"
#include "compiler/quantize/comparison.h"
#include "compiler/quantize/quantize.h"
#include "compiler/quantize/tflite_writer.h"
#include "tools/nnc64/common.h"

namespace nnc64::command {
namespace {

std::vector<Bytes> read_all(const std::vector<Path>& paths, const samples::Edges& edges,
                            std::optional<samples::PixelRange> pixel_range) {
  std::vector<Bytes> all;
  for (const Path& path : paths)
    std::ranges::move(samples::read(path, edges, pixel_range), std::back_inserter(all));
  return all;
}

}  // namespace

Error needs_samples(const Path& path, quantize::Kind kind) {
  if (kind == quantize::Kind::legacy_uint8) {
    return Error(
        "this is {}, which needs converting to int8\n  help: run nnc64 quantize {} -o int8.tflite, which "
        "needs no samples for it",
        name_of(kind), path.string());
  }
  return Error(
      "this is {}, and quantizing it needs samples\n  help: add --calibrate FILE, with a few hundred typical "
      "inputs",
      name_of(kind));
}

bool needs_quantizing(const Path& path, ByteView file, const CodeOptions& options) {
  if (llama::is_checkpoint(path, file)) return false;  // it brings its own samples
  return about_file(path, [&] {
    const quantize::Kind kind = quantize::kind_of(path, file);
    // --head may cut off all that is left in float.
    if (kind == quantize::Kind::partly_float) return !import::examine(file, options.edges).blockers.empty();
    return kind != quantize::Kind::integers;
  });
}

Bytes quantized_file(const Path& path, const CodeOptions& options,
                     std::optional<samples::PixelRange> pixel_range) {
  Bytes file = read_file(path);
  if (llama::is_checkpoint(path, file))
    return about_file(path, [&] { return llama::quantize(llama::read_checkpoint(file)).file; });
  if (!needs_quantizing(path, file, options)) return file;
  const quantize::Original original = about_file(path, [&] { return quantize::load_original(path, file); });
  if (options.calibration_files.empty()) throw FileError(path, needs_samples(path, original.kind));
  const std::vector<Bytes> bytes = read_all(options.calibration_files, original.inputs, pixel_range);
  const quantize::Samples samples{original.inputs, bytes};
  quantize::Quantized quantized = about_file(path, [&] { return quantize::quantize(original, samples); });
  if (const auto warning =
          disagreement_warning(quantize::compare_some(original, quantized.graph, samples, {})))
    fmt::print(stderr, "{}: warning: {}\n", path.string(), *warning);
  return std::move(quantized.file);
}

Bytes with_states(Bytes file, const Path& path, const CodeOptions& options) {
  if (options.edges.states.empty()) return file;
  const auto model = about_file(path, [&] { return import::load(file, {.states = options.edges.states}); });
  return quantize::write_tflite(model.graph);
}

graph::Graph load_model(const Path& path, const CodeOptions& options,
                        std::optional<samples::PixelRange> pixel_range) {
  const Bytes file = quantized_file(path, options, pixel_range);
  auto model = about_file(path, [&] { return import::load(file, options.edges); });
  if (!model.warnings.empty()) {
    const std::string start = path.string() + ": warning: ";
    fmt::print(stderr, "{}{}\n", start, to_string(model.warnings, "\n" + start));
  }
  return std::move(model.graph);
}

link::Options calibrated(const CodeOptions& options, const graph::Graph& graph,
                         std::optional<samples::PixelRange> pixel_range) {
  link::Options result = options;
  // The samples hold every input of the file, and --state has taken some away.
  if (options.edges.states.empty())
    result.calibration = read_all(options.calibration_files, input_edges(graph), pixel_range);
  return result;
}

}  // namespace nnc64::command

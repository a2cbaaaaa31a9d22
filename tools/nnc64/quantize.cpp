#include "compiler/quantize/quantize.h"

#include "compiler/import/import.h"
#include "compiler/import/reader.h"
#include "compiler/llama/checkpoint.h"
#include "compiler/quantize/comparison.h"
#include "tools/nnc64/checkpoint.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/nnc64/max_loss.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

using quantize::Comparison;

void print_comparison(const Comparison& comparison) {
  fmt::print("checked    on {} of those samples\n", runner::grouped(comparison.samples));
  if (comparison.accuracy)
    fmt::print("accuracy   {:.1f}% before, {:.1f}% after\n", 100 * *comparison.original_accuracy,
               100 * *comparison.accuracy);
  if (comparison.agreement)
    fmt::print("agreement  {:.1f}% have the original's top class\n", 100 * *comparison.agreement);
  fmt::print("error      {:.2g}% of the outputs' spread\n", 100 * comparison.error);
}

samples::Labelled read_calibration(const QuantizeArguments& arguments, const real::Model& model) {
  const std::vector<Path>& paths = arguments.options.calibration_files;
  if (paths.empty()) return {};
  const std::vector<std::string> names = arguments.classes.empty()
                                             ? std::vector<std::string>()
                                             : samples::read_class_names(arguments.classes, model.outputs);
  return samples::read_labelled(paths, arguments.labels, model.inputs, model.outputs, names,
                                arguments.pixel_range);
}

int copy_integer_model(const QuantizeArguments& arguments, ByteView file) {
  about_file(arguments.model, [&] { return import::load(file); });
  write_file(arguments.output, with_states(import::is_flatbuffer(file) ? Bytes(file.begin(), file.end())
                                                                       : import::read_c_array(file),
                                           arguments.model, arguments.options));
  fmt::print(stderr,
             "note: the model is in integers already, and stays as it is; --max-loss would make it faster\n");
  if (arguments.json) {
    print_json({{"model", arguments.model.string()}, {"output", arguments.output.string()}, {"samples", 0}});
  } else {
    fmt::print("wrote      {}\n", arguments.output.string());
  }
  return 0;
}

}  // namespace

int quantize_model(const QuantizeArguments& arguments) {
  const Path& path = arguments.model;
  std::vector<Path> sources = arguments.options.calibration_files;
  if (lower_case_extension(arguments.output) != ".tflite")
    throw UsageError("{} must end in .tflite", arguments.output.string());
  sources.insert(sources.end(), {path, arguments.labels, arguments.classes});
  check_distinct({arguments.output}, sources);

  const Bytes file = read_file(path);
  if (llama::is_checkpoint(path, file)) return quantize_checkpoint(arguments, file);
  const bool has_samples = !arguments.options.calibration_files.empty();
  if (!has_samples && !arguments.labels.empty()) throw UsageError("--labels needs --calibrate");
  if (!has_samples && arguments.max_loss) throw UsageError("--max-loss needs samples: add --calibrate FILE");
  if (arguments.context)
    throw UsageError("--context is for a llama2.c checkpoint, and {} is none", path.string());
  if (!arguments.max_loss &&
      about_file(path, [&] { return quantize::kind_of(path, file); }) == quantize::Kind::integers)
    return copy_integer_model(arguments, file);
  const quantize::Original original = about_file(path, [&] { return quantize::load_original(path, file); });
  const samples::Labelled labelled = read_calibration(arguments, original);
  if (arguments.max_loss) return quantize_within_loss(arguments, file, original, labelled);
  if (labelled.samples.empty() && original.kind != quantize::Kind::legacy_uint8)
    throw FileError(path, needs_samples(path, original.kind));

  const quantize::Samples samples{original.inputs, labelled.samples};
  const quantize::Quantized quantized =
      about_file(path, [&] { return quantize::quantize(original, samples); });
  std::optional<Comparison> comparison;
  if (samples.size() > 0)
    comparison = quantize::compare_some(original, quantized.graph, samples, labelled.labels.classes);
  write_file(arguments.output, with_states(quantized.file, path, arguments.options));

  if (arguments.json) {
    Json json{{"model", path.string()}, {"output", arguments.output.string()}, {"samples", samples.size()}};
    if (comparison) json.update(comparison_json(*comparison));
    print_json(json);
  } else {
    fmt::print("wrote      {}\n", arguments.output.string());
    if (comparison) {
      fmt::print("calibrated on {} samples\n", runner::grouped(samples.size()));
      print_comparison(*comparison);
    }
  }
  std::fflush(stdout);
  if (const auto warning = comparison ? disagreement_warning(*comparison) : std::nullopt)
    fmt::print(stderr, "{}: warning: {}\n", path.string(), *warning);
  return 0;
}

}  // namespace nnc64::command

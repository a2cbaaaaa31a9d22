#include "tools/evaluate/evaluate.h"

#include <cmath>

#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/check.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

using evaluate::Evaluation;
using evaluate::Subject;

struct Timing {
  link::Program program;
  runner::Results results;
};

real::Model read_model(const Path& path, bool is_integer, const EvaluateArguments& arguments) {
  if (!is_integer)
    return about_file(path, [&] {
      return quantize::with_state(quantize::load_original(path), arguments.options.edges.states);
    });
  const graph::Graph graph = load_model(path, arguments.options, arguments.pixel_range);
  return {graph, input_edges(graph), output_edges(graph)};
}

// Samples are kept as real numbers, so that one model's rounding doesn't reach the other. Only a .bin has to
// be read in the model's own types.
samples::Edges sample_edges(const EvaluateArguments& arguments, samples::Edges edges) {
  if (arguments.against.empty() || lower_case_extension(arguments.input) == ".bin") return edges;
  for (graph::Edge& edge : edges) edge.is_float |= edge.scale != 0;
  return edges;
}

// Runs as many of the samples, evenly spread, as the simulator takes a few seconds for. Accuracy needs no
// C64, so a model that doesn't fit one only goes without its cycles.
std::optional<Timing> time_on_c64(const EvaluateArguments& arguments, const Subject& model,
                                  const samples::Edges& edges, const std::vector<Bytes>& all) {
  constexpr uint64_t most_cycles = 2'500'000'000;
  const graph::Graph& graph = model.graph();
  std::optional<Timing> timing;
  try {
    timing = {link::link_program(graph, calibrated(arguments.options, graph, arguments.pixel_range),
                                 {.kind = apps::Kind::harness})};
  } catch (const UsageError&) {
    throw;
  } catch (const Error& error) {
    fmt::print(stderr, "{}: warning: no cycles are measured, since {}\n", arguments.model.string(),
               error.what());
    return {};
  }
  const runner::Target target{graph, timing->program};
  const auto sample = [&](size_t at) {
    return real::to_bytes(model.inputs(), real::from_bytes(edges, all[at]));
  };
  const uint64_t each = runner::run(target, Engine::sim, {sample(0)}).cycles[0];
  const size_t count = std::clamp<size_t>(most_cycles / std::max<uint64_t>(each, 1), 1, all.size());
  std::vector<Bytes> some;
  for (size_t at = 0; at < count; ++at) some.push_back(sample(at * all.size() / count));
  timing->results = runner::run(target, Engine::sim, some, ProgressLine("timing", count).callback());
  if (const auto difference = runner::check(target, some, timing->results.outputs)) {
    throw Error("the C64's answer is not the host reference's: {}\n  help: {}", difference->text(),
                runner::advice_on_fault(timing->program));
  }
  return timing;
}

Json number_or_null(std::optional<double> value) { return value ? Json(*value) : Json(); }

Json errors_json(const evaluate::Errors& errors) {
  if (errors.empty()) return {};
  return {{"mean_absolute", errors.mean_absolute()},
          {"root_mean_square", errors.root_mean_square()},
          {"largest", errors.largest()},
          {"r_squared", number_or_null(errors.r_squared())}};
}

Json layer_json(const evaluate::LayerDifference& layer) {
  return {{"index", layer.operator_index ? Json(*layer.operator_index) : Json()},
          {"layer", layer.label},
          {"difference", layer.difference}};
}

Json evaluation_json(const EvaluateArguments& arguments, const Evaluation& evaluation,
                     const std::vector<std::string>& class_names) {
  constexpr size_t most_classes = 1024;
  const std::optional<evaluate::Contrast>& contrast = evaluation.contrast;
  Json json{{"model", arguments.model.string()},
            {"samples", evaluation.samples},
            {"accuracy", number_or_null(evaluation.score.accuracy)},
            {"agreement", number_or_null(contrast ? contrast->agreement : std::nullopt)}};
  if (evaluation.score.errors) json["error"] = errors_json(*evaluation.score.errors);
  if (!class_names.empty()) json["classes"] = class_names;
  if (!evaluation.confusion.empty() && evaluation.classes <= most_classes) {
    std::vector matrix(evaluation.classes, std::vector<size_t>(evaluation.classes));
    for (const auto& [cell, count] : evaluation.confusion) matrix[cell.first][cell.second] = count;
    json["confusion"] = matrix;
  }
  if (!contrast) return json;
  Json& against = json["against"] = {{"model", arguments.against.string()},
                                     {"accuracy", number_or_null(contrast->score.accuracy)}};
  if (contrast->score.errors) against["error"] = errors_json(*contrast->score.errors);
  against["output_difference"] = errors_json(contrast->differences);
  against["parts_at"] = contrast->parting() ? layer_json(*contrast->parting()) : Json();
  for (const evaluate::LayerDifference& layer : contrast->layers)
    against["layers"].push_back(layer_json(layer));
  return json;
}

std::string errors_text(const evaluate::Errors& errors) {
  return fmt::format("{:.4g} on average, {:.4g} root mean square, {:.4g} at most", errors.mean_absolute(),
                     errors.root_mean_square(), errors.largest());
}

std::string share_text(double share, size_t samples) {
  const auto count = static_cast<double>(samples);
  return fmt::format("{:.1f}% ({} of {})", 100 * share, runner::grouped(share * count),
                     runner::grouped(count));
}

void print_score(const evaluate::Score& score, size_t samples) {
  if (score.accuracy) fmt::print("accuracy   {}\n", share_text(*score.accuracy, samples));
  if (!score.errors) return;
  fmt::print("error      {}\n", errors_text(*score.errors));
  if (const auto explained = score.errors->r_squared()) fmt::print("R squared  {:.4f}\n", *explained);
}

void print_contrast(const Path& against, const evaluate::Contrast& contrast, size_t samples) {
  constexpr size_t most_rows = 40;
  fmt::print("\nagainst    {}\n", against.string());
  print_score(contrast.score, samples);
  if (contrast.agreement) fmt::print("agreement  {}\n", share_text(*contrast.agreement, samples));
  if (!contrast.differences.empty()) fmt::print("difference {}\n", errors_text(contrast.differences));
  const evaluate::LayerDifference* parting = contrast.parting();
  fmt::print("they part  {}\n",
             parting ? "at " + parting->label : "at none of the layers that they have in common");
  // A long model shows the layers around that one.
  const size_t centre = parting ? parting - contrast.layers.data() : 0;
  const size_t first = contrast.layers.size() > most_rows ? centre - std::min(centre, most_rows / 2) : 0;
  fmt::print("\nEach layer's difference, as a share of its spread:\n{}", first > 0 ? "    ...\n" : "");
  for (size_t at = first; at < std::min(first + most_rows, contrast.layers.size()); ++at) {
    fmt::print("{:6.1f}%  {}\n", 100 * contrast.layers[at].difference, contrast.layers[at].label);
  }
  if (first + most_rows < contrast.layers.size()) fmt::print("    ...\n");
}

void print_evaluation(const EvaluateArguments& arguments, const Evaluation& evaluation,
                      const std::optional<Timing>& timing, const std::vector<std::string>& class_names) {
  fmt::print("samples    {}\n", runner::grouped(static_cast<double>(evaluation.samples)));
  print_score(evaluation.score, evaluation.samples);
  if (timing) {
    const double cycles = timing->results.mean_cycles();
    const size_t timed = timing->results.cycles.size();
    fmt::print("cycles     {} an inference, {} on a PAL C64{}\n", runner::grouped(cycles), pal_time(cycles),
               timed < evaluation.samples ? fmt::format(" (the mean of {} samples)", timed) : "");
    fmt::print("memory     {} bytes of RAM\n", runner::grouped(timing->program.bytes_used()));
  }
  if (!evaluation.confusion.empty()) fmt::print("\n{}", confusion_text(evaluation, class_names));
  if (evaluation.contrast) print_contrast(arguments.against, *evaluation.contrast, evaluation.samples);
}

}  // namespace

int evaluate_model(const EvaluateArguments& arguments) {
  const CodeOptions& options = arguments.options;
  const bool is_integer = !options.calibration_files.empty() ||
                          !needs_quantizing(arguments.model, read_file(arguments.model), options);
  real::Model loaded = read_model(arguments.model, is_integer, arguments);
  const std::vector<std::string> names = arguments.classes.empty()
                                             ? std::vector<std::string>()
                                             : samples::read_class_names(arguments.classes, loaded.outputs);
  const std::unique_ptr<Subject> model = evaluate::subject_of(std::move(loaded), is_integer, names.size());
  std::unique_ptr<Subject> other;
  if (const Path& path = arguments.against; !path.empty()) {
    const bool also_integer = !needs_quantizing(path, read_file(path), options);
    other = evaluate::subject_of(read_model(path, also_integer, arguments), also_integer, names.size());
    about_file(path, [&] { check_comparable(*model, *other); });
  }

  const samples::Edges edges = sample_edges(arguments, model->inputs());
  const samples::Labelled data = samples::read_labelled({arguments.input}, arguments.labels, edges,
                                                        model->outputs(), names, arguments.pixel_range);
  if (data.labels.empty() && !other) {
    throw Error(
        "{} has no labels to judge the answers by\n  help: add --labels FILE, or --against MODEL to compare "
        "with another model",
        arguments.input.string());
  }

  const Evaluation evaluation = evaluate::evaluate(
      *model, other.get(), edges, data, ProgressLine("evaluating", data.samples.size()).callback());
  std::optional<Timing> timing;
  if (is_integer && arguments.engine != Engine::host)
    timing = time_on_c64(arguments, *model, edges, data.samples);
  if (!arguments.json) {
    print_evaluation(arguments, evaluation, timing, data.labels.class_names);
    return 0;
  }
  Json json = evaluation_json(arguments, evaluation, data.labels.class_names);
  json["macs"] = total_macs(model->graph());
  if (timing) json.update(measurements(timing->program, timing->results, total_macs(model->graph())));
  print_json(json);
  return 0;
}

}  // namespace nnc64::command

#include "tools/nnc64/max_loss.h"

#include "compiler/coarsen/coarsen.h"
#include "compiler/quantize/layer.h"
#include "compiler/quantize/scores.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

using coarsen::Coarsened;
using coarsen::Measure;

// A lone plain output is taken for a regression, unless labels say that it stands for two classes.
Measure measure_for(const quantize::Original& original, const samples::Labels& labels) {
  if (!labels.classes.empty()) return Measure::accuracy;
  const bool is_lone =
      original.outputs[0].elements() == 1 && !quantize::Scores(original.graph).surely_classifies();
  return is_lone || !labels.targets.empty() ? Measure::variance : Measure::agreement;
}

std::string_view name_of(Measure measure) {
  return measure == Measure::accuracy ? "accuracy" : measure == Measure::agreement ? "agreement" : "variance";
}

std::vector<const graph::Operator*> layers_of(const graph::Graph& graph) {
  std::vector<const graph::Operator*> layers;
  for (const graph::Operator& op : graph.operators) {
    if (quantize::is_layer(op)) layers.push_back(&op);
  }
  return layers;
}

// Compiles the model and times it in the simulator. Adds the cycles and bytes of each layer, and of the
// whole, under keys that start with `prefix`; they are null if it can't be compiled.
void add_costs(Json& json, const std::string& prefix, const graph::Graph& graph,
               const std::vector<Bytes>& samples, link::Options options) {
  constexpr int64_t most_macs = 20'000'000;
  const auto set = [&](Json& object, Json cycles, Json bytes) {
    object[prefix + "cycles"] = std::move(cycles);
    object[prefix + "bytes"] = std::move(bytes);
  };
  set(json, nullptr, nullptr);
  for (Json& layer : json["layers"]) set(layer, nullptr, nullptr);
  const int64_t count =
      std::clamp<int64_t>(most_macs / (total_macs(graph) + 1), 1, std::min<int64_t>(std::ssize(samples), 50));
  options.calibration.assign(samples.begin(), samples.begin() + count);
  try {
    const link::Program program = link::link_program(graph, options, {.kind = apps::Kind::harness});
    const std::vector<runner::LayerProfile> profile = runner::profile({graph, program}, options.calibration);
    set(json, runner::total_of(profile).cycles, program.bytes_used());
    const std::vector<const graph::Operator*> layers = layers_of(graph);
    for (const runner::LayerProfile& part : profile) {
      const size_t at =
          std::ranges::find(layers, part.layer.operator_index, &graph::Operator::index) - layers.begin();
      if (at < std::min(layers.size(), json["layers"].size()))
        set(json["layers"][at], part.cycles, part.bytes);
    }
  } catch (const Error& error) {
    fmt::print(stderr, "note: the model {} can't be timed: {}\n", prefix.empty() ? "written" : "as it was",
               error.what());
  }
}

Json layers_json(const Coarsened& result) {
  const graph::Graph& graph = result.coarse.graph;
  Json layers = Json::array();
  for (const graph::Operator* op : layers_of(graph)) {
    const coarsen::LayerChoice& choice = result.layers[layers.size()];
    const std::vector<int> weights = graph.input(*op, 1).ints();
    const auto [least, most] = std::ranges::minmax(weights);
    layers.push_back({{"index", op->index},
                      {"operator", name_of(*op)},
                      {"input_levels", choice.coarseness.levels + 1},
                      {"largest_weight", std::max(-least, most)},
                      {"weights", weights.size()},
                      {"nonzero_weights", std::ssize(weights) - std::ranges::count(weights, 0)},
                      {"loss", choice.loss}});
  }
  return layers;
}

std::string before_and_after(const Json& object) {
  const auto cell = [&](const char* key) {
    return object[key].is_null() ? "-" : runner::grouped(object[key].get<double>());
  };
  return fmt::format("{:>13} {:>11} {:>12} {:>7}", cell("original_cycles"), cell("cycles"),
                     cell("original_bytes"), cell("bytes"));
}

void print_table(const Json& json) {
  fmt::print("{:<21} {:>6} {:>7} {:>8} {:>5} {:>13} {:>11} {:>12} {:>7}\n", "layer", "levels", "weights",
             "not zero", "loss", "cycles before", "after", "bytes before", "after");
  for (const Json& layer : json["layers"]) {
    fmt::print("{:>3} {:<17} {:>6} {:>7} {:>7.0f}% {:>5.2f} {}\n", layer["index"].get<int>(),
               layer["operator"].get<std::string>(), layer["input_levels"].get<int>(),
               fmt::format("+-{}", layer["largest_weight"].get<int>()),
               100 * layer["nonzero_weights"].get<double>() / layer["weights"].get<double>(),
               100 * layer["loss"].get<double>(), before_and_after(layer));
  }
  fmt::print("{:<45} {:>5.2f} {}\n\n", "whole program", 100 * json["loss"].get<double>(),
             before_and_after(json));
}

void print_summary(const Coarsened& result, Measure measure) {
  const quantize::Comparison& counted = result.comparison;
  fmt::print("samples    {} to fit on, and {} others to judge on\n", runner::grouped(result.fitted_samples),
             runner::grouped(counted.samples));
  if (counted.accuracy) {
    fmt::print(
        "accuracy   {:.1f}% before and {:.1f}% after, as counted; the difference is good to {:.1f} points\n",
        100 * *counted.original_accuracy, 100 * *counted.accuracy, 100 * counted.standard_error);
  } else if (measure == Measure::agreement && counted.agreement) {
    fmt::print("agreement  {:.1f}%, as counted, which is good to {:.1f} points\n", 100 * *counted.agreement,
               100 * counted.standard_error);
  }
  fmt::print(
      "loss       {:.2f} points of {}, as estimated from the scores; below {:.2f} with 95% confidence\n",
      100 * result.estimate.mean, name_of(measure), 100 * result.estimate.bound);
}

}  // namespace

Json comparison_json(const quantize::Comparison& comparison) {
  const auto or_null = [](std::optional<double> value) { return value ? Json(*value) : Json(); };
  return {{"checked_samples", comparison.samples},
          {"agreement", or_null(comparison.agreement)},
          {"original_accuracy", or_null(comparison.original_accuracy)},
          {"accuracy", or_null(comparison.accuracy)},
          {"error", comparison.error}};
}

int quantize_within_loss(const QuantizeArguments& arguments, ByteView file,
                         const quantize::Original& original, const samples::Labelled& labelled) {
  const coarsen::Request request{
      .most_loss = *arguments.max_loss / 100,
      .measure = measure_for(original, labelled.labels),
      .classes = labelled.labels.classes,
      .code = arguments.options.code,
      .report_progress = [](const std::string& line) { fmt::print(stderr, "{}\n", line); }};
  const Coarsened result = about_file(arguments.model, [&] {
    return coarsen::coarsen(original, {original.inputs, labelled.samples}, request);
  });

  Json json{{"model", arguments.model.string()},
            {"output", arguments.output.string()},
            {"samples", labelled.samples.size()}};
  json.update(comparison_json(result.comparison));
  json.update({{"fitted_samples", result.fitted_samples},
               {"measure", name_of(request.measure)},
               {"loss", result.estimate.mean},
               {"loss_bound", result.estimate.bound},
               {"layers", layers_json(result)}});
  request.report_progress("timing the model before and after");
  const bool was_integers = original.kind == quantize::Kind::integers;
  add_costs(json, "original_",
            was_integers ? about_file(arguments.model, [&] { return import::load(file); }).graph
                         : result.plain.graph,
            result.held_out, arguments.options);
  add_costs(json, "", result.coarse.graph, result.held_out, arguments.options);
  write_file(arguments.output, with_states(result.coarse.file, arguments.model, arguments.options));

  if (arguments.json) {
    print_json(json);
  } else {
    print_table(json);
    fmt::print("wrote      {}\n", arguments.output.string());
    print_summary(result, request.measure);
  }
  std::fflush(stdout);
  if (result.estimate.bound > request.most_loss) {
    fmt::print(stderr,
               "{}: warning: even plain int8, which is what was written, may lose more than {:g} points\n",
               arguments.model.string(), *arguments.max_loss);
  }
  return 0;
}

}  // namespace nnc64::command

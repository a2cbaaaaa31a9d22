#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/check.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

struct Run {
  runner::Results results;
  std::optional<link::Program> program;  // not on the host
  std::vector<runner::LayerProfile> layers;
};

Run run_samples(const RunArguments& arguments, const graph::Graph& graph, const std::vector<Bytes>& inputs) {
  if (arguments.engine == Engine::host) {
    return {runner::run_on_host(graph, inputs, ProgressLine("running", inputs.size()).callback())};
  }
  Run run{.program = link::link_program(graph, calibrated(arguments.options, graph, arguments.pixel_range),
                                        {.kind = apps::Kind::harness})};
  const runner::Target target{graph, *run.program};
  run.results =
      runner::run(target, arguments.engine, inputs, ProgressLine("running", inputs.size()).callback());
  if (const auto difference = runner::check(target, inputs, run.results.outputs)) {
    throw Error(
        "the C64's answer is not the host reference's: {}\n"
        "  note: this is a fault of nnc64 or the toolchain, not of the model\n"
        "  help: {}",
        difference->text(), runner::advice_on_fault(*run.program));
  }
  if (arguments.profile)
    run.layers = runner::profile(target, inputs, ProgressLine("profiling", inputs.size()).callback());
  return run;
}

Json requantization_json(const runner::Requantizations& all) {
  return {{"count", all.count}, {"mean_cycles", all.count == 0 ? Json() : Json(all.cycles / all.count)}};
}

Json profile_json(const Run& run) {
  Json layers = Json::array();
  for (const runner::LayerProfile& layer : run.layers) {
    Json steps = Json::array();
    for (const runner::StepProfile& step : layer.steps) {
      steps.push_back({{"kernel", step.kernel}, {"cycles", step.cycles}, {"bytes", step.bytes}});
    }
    layers.push_back({{"index", layer.layer.operator_index},
                      {"operator", layer.layer.name},
                      {"kernel", layer.kernel},
                      {"cycles", layer.cycles},
                      {"share", layer.cycles / run.results.mean_cycles()},
                      {"macs", layer.layer.macs},
                      {"cycles_per_mac", per_mac(layer.cycles, layer.layer.macs)},
                      {"bytes", layer.bytes},
                      {"requantization", requantization_json(layer.requantizations)},
                      {"steps", steps}});
  }
  return layers;
}

void report_json(const RunArguments& arguments, const graph::Graph& graph, const Run& run,
                 const std::vector<std::string>& class_names) {
  const auto edges = graph::output_edges(graph);
  Json json{{"model", arguments.file.string()},
            {"engine", name_of(arguments.engine)},
            {"samples", run.results.outputs.size()},
            {"macs", total_macs(graph)}};
  if (run.program) json.update(measurements(*run.program, run.results, total_macs(graph)));
  if (arguments.profile) {
    json["profile"] = profile_json(run);
    json["requantization"] = requantization_json(runner::total_of(run.layers).requantizations);
  }
  for (const Bytes& output : run.results.outputs) {
    json["outputs"].push_back(samples::real_values(edges, output));
    if (class_names.empty()) continue;
    const size_t top = samples::top_class(edges, output, class_names.size());
    json["classes"].push_back(top < class_names.size() ? Json(class_names[top]) : Json());
  }
  print_json(json);
}

void report_text(const RunArguments& arguments, const graph::Graph& graph, const Run& run,
                 const std::vector<std::string>& class_names) {
  if (arguments.output.empty()) {
    const auto edges = graph::output_edges(graph);
    for (const Bytes& output : run.results.outputs)
      fmt::print("{}\n", samples::describe(edges, output, class_names));
  }
  if (arguments.profile)
    fmt::print("{}{}", arguments.output.empty() ? "\n" : "", runner::profile_table(run.layers));
  if (!run.program) return;
  const double cycles = run.results.mean_cycles();
  std::fflush(stdout);
  fmt::print(stderr, "{} cycles an inference, {} on a PAL C64; {} bytes of RAM\n", runner::grouped(cycles),
             pal_time(cycles), runner::grouped(run.program->bytes_used()));
}

}  // namespace

int run_model(const RunArguments& arguments) {
  if (arguments.input.empty())
    throw UsageError("a model needs --input; a program's name ends in .prg, .d64, .d81 or .crt");
  if (arguments.profile && arguments.engine == Engine::host)
    throw UsageError("--profile needs a 6502, not --engine host");
  check_distinct({arguments.output}, {arguments.file, arguments.input, arguments.classes});
  check_distinct({arguments.output}, arguments.options.calibration_files);
  const graph::Graph graph = load_model(arguments.file, arguments.options, arguments.pixel_range);
  const auto edges = graph::output_edges(graph);
  if (!arguments.output.empty()) samples::check_output_format(arguments.output, edges);
  const auto class_names = arguments.classes.empty() ? std::vector<std::string>()
                                                     : samples::read_class_names(arguments.classes, edges);

  const Run run = run_samples(
      arguments, graph, samples::read(arguments.input, graph::input_edges(graph), arguments.pixel_range));
  if (!arguments.output.empty()) samples::write(arguments.output, edges, run.results.outputs);
  (arguments.json ? report_json : report_text)(arguments, graph, run, class_names);
  return 0;
}

}  // namespace nnc64::command

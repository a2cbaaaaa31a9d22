#include <algorithm>

#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/check.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

namespace fs = std::filesystem;

constexpr int seeded_sample_count = 5;

struct Case {
  Path name;
  Path model;
  Path input;   // may be empty
  Path expect;  // likewise
};

Case folder_case(const Path& folder, const VerifyArguments& arguments) {
  if (!arguments.input.empty()) return {folder, folder / "model.tflite", arguments.input, arguments.expect};
  const auto if_there = [&](const char* name) { return fs::exists(folder / name) ? folder / name : Path(); };
  // A folder's samples are for the edges that the file has.
  if (!arguments.options.edges.states.empty()) return {folder, folder / "model.tflite"};
  const Path expect = arguments.options.edges.changes_edges() ? Path() : if_there("expected.bin");
  return {folder, folder / "model.tflite", expect.empty() ? if_there("inputs.bin") : folder / "inputs.bin",
          expect};
}

std::vector<Case> find_cases(const VerifyArguments& arguments) {
  std::vector<Case> cases;
  for (const Path& path : arguments.cases) {
    if (!fs::is_directory(path)) {
      cases.push_back({path, path, arguments.input, arguments.expect});
      continue;
    }
    std::set<Path> folders;
    for (const auto& entry : fs::recursive_directory_iterator(path)) {
      if (entry.path().filename() == "model.tflite") folders.insert(entry.path().parent_path());
    }
    if (folders.empty()) throw Error("there is no model.tflite in or below {}", path.string());
    for (const Path& folder : folders) cases.push_back(folder_case(folder, arguments));
  }
  return cases;
}

std::vector<Bytes> inputs_of(const Case& test, const graph::Graph& graph, const VerifyArguments& arguments) {
  if (!test.input.empty()) return samples::read(test.input, graph::input_edges(graph), arguments.pixel_range);
  std::vector<Bytes> inputs = runner::seeded_samples(graph, seeded_sample_count);
  std::ranges::move(runner::extreme_samples(graph), std::back_inserter(inputs));
  return inputs;
}

std::vector<Bytes> expected_of(const Case& test, const graph::Graph& graph, size_t inputs) {
  if (test.expect.empty()) return {};
  std::vector<Bytes> expected = samples::read(test.expect, graph::output_edges(graph));
  if (expected.size() != inputs) {
    throw Error("{} has {} samples, but {} has {}", test.expect.string(), expected.size(),
                test.input.string(), inputs);
  }
  return expected;
}

Json difference_json(const runner::Difference& difference) {
  return {{"sample", difference.sample},
          {"index", difference.operator_index ? Json(*difference.operator_index) : Json()},
          {"element", difference.element},
          {"value", difference.value},
          {"expected", difference.expected}};
}

Json verify_case(const Case& test, const VerifyArguments& arguments) {
  const graph::Graph graph = load_model(test.model, arguments.options, arguments.pixel_range);
  const std::vector<Bytes> inputs = inputs_of(test, graph, arguments);
  const std::vector<Bytes> expected = expected_of(test, graph, inputs.size());
  Json json{{"samples", inputs.size()}, {"macs", total_macs(graph)}};
  const ProgressLine progress(test.name.filename().string(), inputs.size());
  runner::Results results;
  std::optional<runner::Difference> difference;
  if (arguments.engine == Engine::host) {
    if (expected.empty()) throw Error("--engine host has nothing to compare with but expected outputs");
    results = runner::run_on_host(graph, inputs, progress.callback());
  } else {
    const link::Program program = link::link_program(
        graph, calibrated(arguments.options, graph, arguments.pixel_range), {.kind = apps::Kind::harness});
    const runner::Target target{graph, program};
    results = runner::run(target, arguments.engine, inputs, progress.callback());
    json.update(measurements(program, results, total_macs(graph)));
    difference = runner::check(target, inputs, results.outputs);
  }
  if (!difference && !expected.empty()) {
    difference = runner::first_difference(graph, results.outputs, expected);
    if (difference)
      difference->note = "the host reference differs from " + test.expect.string() + " in the same way";
  }
  if (difference) json.update({{"difference", difference_json(*difference)}, {"error", difference->text()}});
  return json;
}

Json attempt(const Case& test, const VerifyArguments& arguments) {
  Json json{{"name", test.name.string()}, {"passed", false}};
  try {
    json.update(verify_case(test, arguments));
  } catch (const Error& error) {
    json["error"] = error.what();
  }
  json["passed"] = !json.contains("error");
  return json;
}

void print_line(const Json& result) {
  const auto name = result["name"].get<std::string>();
  if (result.contains("difference")) {
    fmt::print("FAIL  {}: {}\n", name, result["error"].get<std::string>());
  } else if (result.contains("error")) {
    fmt::print("FAIL  {}\n", name);
  } else {
    fmt::print(
        "ok    {}: {} samples exact{}\n", name, result["samples"].get<size_t>(),
        result.contains("cycles") ? ", " + runner::grouped(result["cycles"].get<double>()) + " cycles" : "");
  }
  std::fflush(stdout);
}

}  // namespace

int verify(const VerifyArguments& arguments) {
  const std::vector<Case> cases = find_cases(arguments);
  // Without its toolchain every case would fail with the same message.
  if (arguments.engine != Engine::host) toolchain::find(arguments.options.toolchain);
  Json results = Json::array();
  size_t passed = 0;
  for (const Case& test : cases) {
    const Json result = attempt(test, arguments);
    if (!arguments.json) print_line(result);
    if (result.contains("error") && !result.contains("difference")) {
      const auto message = result["error"].get<std::string>();
      fmt::print(stderr, "{}{}\n",
                 message.starts_with(test.model.string() + ": error: ") ? "" : "nnc64: error: ", message);
    }
    passed += result["passed"].get<bool>() ? 1 : 0;
    results.push_back(result);
  }
  if (arguments.json) {
    print_json({{"engine", name_of(arguments.engine)},
                {"passed", passed},
                {"failed", cases.size() - passed},
                {"cases", results}});
  } else if (cases.size() > 1) {
    fmt::print("{} of {} passed\n", passed, cases.size());
  }
  return passed == cases.size() ? 0 : 1;
}

}  // namespace nnc64::command

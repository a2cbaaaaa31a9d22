#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/json.h"
#include "tools/runner/profile.h"
#include "tools/runner/story.h"

namespace nnc64::command {
namespace {

// A vocabulary could hold a terminal's commands.
std::string for_terminal(std::string text) {
  std::erase_if(text, [](uint8_t c) { return c < ' ' && c != '\n' && c != '\t'; });
  return text.ends_with('\n') ? text : text + '\n';
}

}  // namespace

int generate(const GenerateArguments& arguments) {
  const graph::Graph graph = load_language_model(arguments.model, arguments.options);
  apps::TextRequest request = text_request(arguments.model, graph, arguments.text);
  request.is_unattended = true;
  const text::Story story = text::write(graph, request.vocabulary, request.settings);
  const std::string written = text_of(request.vocabulary, arguments.text.prompt, story.drawn);
  Json json{{"model", arguments.model.string()},
            {"engine", name_of(arguments.engine)},
            {"text", written},
            {"prompt_tokens", story.prompt},
            {"tokens", story.drawn}};

  std::string summary;
  if (arguments.engine != Engine::host) {
    const link::Program program = link::link_program(graph, calibrated(arguments.options, graph),
                                                     {.kind = apps::Kind::text, .text = request});
    const size_t steps = story.prompt.size() - 1 + story.drawn.size();
    const runner::Results results =
        runner::retell({graph, program}, arguments.engine, story, ProgressLine("writing", steps).callback());
    const double cycles = results.mean_cycles();
    json["cycles_per_token"] = cycles;
    json.update(measurements(program, results, total_macs(graph)));
    summary = fmt::format("{} cycles a token, {} on a PAL C64; {} bytes of RAM\n", runner::grouped(cycles),
                          pal_time(cycles), runner::grouped(program.bytes_used()));
  }

  if (arguments.json) {
    print_json(json);
  } else {
    fmt::print("{}", for_terminal(written));
    std::fflush(stdout);
    fmt::print(stderr, "{}", summary);
  }
  return 0;
}

}  // namespace nnc64::command

#include "compiler/apps/apps.h"

#include <algorithm>

#include "compiler/apps/settings.h"
#include "compiler/apps/text_files.h"
#include "compiler/support/error.h"
#include "compiler/support/runtime_files.h"

namespace nnc64::apps {
namespace {

constexpr int most_prompted_values = 32;
constexpr int most_stored_bytes = 40'000;
constexpr int most_cargo_bytes = 100'000;
constexpr size_t most_stored_samples = 999;

using Names = std::initializer_list<std::string_view>;

void add_files(std::vector<assembler::Source>& files, std::string_view folder, Names names) {
  for (const std::string_view name : names) {
    files.push_back({std::string(name), std::string(runtime_files().at(fmt::format("{}/{}", folder, name)))});
  }
}

void add_assembly(Application& application, std::string_view file, Names exports,
                  std::string_view folder = "apps") {
  add_files(application.assembly, folder, {file});
  for (const std::string_view label : exports) {
    application.exports.push_back({std::string(label), std::string(label)});
  }
}

void add_return_to_basic(Application& application) {
  add_assembly(application, "basic.s", {"basic_save", "basic_restore"});
  application.returns_to_basic = true;
}

void add_text_writer(Application& application, const graph::Graph& graph, const TextRequest& request) {
  add_files(application.c_files, "text", {"writer.h", "writer.c", "tokenizer.c", "sampler.c"});
  add_assembly(application, "pieces.s", {"fetch_piece", "find_piece"}, "text");
  add_assembly(
      application, "levels.s",
      {"find_top_level", "spend_on_levels", "levels_address", "level_weights", "top_level", "level_budget"},
      "text");
  add_text_settings(application, graph, request);
}

Application harness(const graph::Graph& graph, const Request& request) {
  const bool writes = request.kind == Kind::text;
  Application application{.c_stack_bytes = writes ? 64 : 8};
  add_files(application.c_files, "apps", {"start.h"});
  add_assembly(application, "harness.s", {"harness_run", "harness_callee", ready_label, done_label});
  if (writes) {
    add_files(application.c_files, "text", {"unattended.c"});
    add_text_writer(application, graph, request.text);
  } else {
    add_files(application.c_files, "apps", {"harness.c"});
  }
  // It ends only if it finds no REU.
  if (request.has_expansion) add_return_to_basic(application);
  return application;
}

// cc65 links whole files, so each screen names just those that it needs.
Application sources_for(const Subject& subject, Screen screen) {
  Application application{.c_stack_bytes = 64, .lends_screen = screen == Screen::plainest};
  const auto add = [&](Names names) { add_files(application.c_files, "apps", names); };
  add({"app.h", "start.h", "main.c", "model.c"});
  add_files(application.c_files, "print", {"print.h", "print_wide.h", "print_text.c"});
  add_return_to_basic(application);
  add_assembly(application, "timer.s",
               {"timer_run", "timer_callee", "timer_cycles", "timer_bar_speed", "timer_is_pal", ready_label,
                done_label});
  if (screen == Screen::plainest) {
    add_assembly(application, "brief.s", {"brief_print_value", "brief_print_seconds"});
  } else if (screen != Screen::story) {
    add({"values.c"});
    add_files(application.c_files, "print", {"print_wide.c", "print_dequantized.c"});
  }
  if (!is_plain(screen)) {
    add({"page.h", "page.c"});
    add_assembly(application, "screen.s", {"screen_go", "screen_put", "screen_repeat", "screen_count"});
  }
  if (shows_scores(subject, screen)) add({"scores.c"});
  switch (screen) {
    case Screen::prompt_with_plot: add({"prompt.c", "quantize.c", "plot.c"}); break;
    case Screen::prompt: add({"prompt.c", "quantize.c"}); break;
    case Screen::browser_with_pictures: add({"browser.c", "panel.c", "picture.c"}); break;
    case Screen::browser: add({"browser.c", "panel.c"}); break;
    case Screen::draw: add({"draw.c", "panel.c"}); break;
    case Screen::story: add_files(application.c_files, "text", {"story.c", "wrap.h", "wrap.c"}); break;
    case Screen::plain:
    case Screen::plainest: add({"plain.c"}); break;
  }
  return application;
}

void check_drawable(const Subject& subject) {
  constexpr int smallest = 8;
  constexpr int largest = 48;
  const graph::Edge& edge = subject.inputs[0];
  const std::optional<PictureShape> shape = picture_shape(edge);
  if (subject.inputs.size() == 1 && shape && shape->channels == 1 && size_of(edge.type) == 1 &&
      std::min(shape->width, shape->height) >= smallest && std::max(shape->width, shape->height) <= largest) {
    return;
  }
  throw Error(
      "--app draw needs one 8-bit grey picture of {0}x{0} to {1}x{1} pixels, but the model takes {2} {3}{4}\n"
      "  help: leave out --app for the application that suits this model",
      smallest, largest, name_of(edge.type), graph::to_string(edge.shape),
      subject.inputs.size() > 1 ? " and further inputs" : "");
}

bool can_plot(const Subject& subject, const graph::Graph& graph) {
  const auto is_axis = [](const std::vector<graph::Edge>& edges) {
    return value_count(edges) == 1 && edges[0].bytes <= 2 && edges[0].scale != 0;
  };
  return is_axis(subject.inputs) && is_axis(subject.outputs) && !graph.has_state();
}

struct Variant {
  Screen screen;
  std::string_view lack;
};

std::vector<Variant> variants_for(const Subject& subject, const graph::Graph& graph) {
  if (subject.request.kind == Kind::draw) {
    check_drawable(subject);
    return {{Screen::draw}};
  }
  std::vector<Variant> variants;
  const bool prompts = value_count(subject.inputs) <= most_prompted_values;
  if (!prompts) {
    variants = {{Screen::browser_with_pictures}, {Screen::browser, "shows no picture"}};
  } else if (can_plot(subject, graph)) {
    variants = {{Screen::prompt_with_plot}, {Screen::prompt, "has no plot"}};
  } else {
    variants = {{Screen::prompt}};
  }
  variants.push_back({Screen::plain, prompts ? "runs samples on a plain text screen, and asks for no numbers"
                                             : "has a plain text screen"});
  variants.push_back({Screen::plainest, "shows only raw results, and nothing while it thinks"});
  return variants;
}

void store_samples(Application& application, std::span<const Trial> trials, bool as_cargo) {
  Bytes bytes;
  for (const Trial& trial : trials) {
    for (const Bytes& input : trial.inputs) bytes.insert(bytes.end(), input.begin(), input.end());
  }
  if (as_cargo) {
    application.cargo = std::move(bytes);
    return;
  }
  // As assembly, since cc65 takes no array of 32 KB.
  application.assembly.push_back(
      {"samples.s", ".segment \"RODATA\"\n" + byte_table("stored_samples", bytes)});
  application.exports.push_back({"stored_samples", "stored_samples"});
  application.sample_bytes = static_cast<int>(bytes.size());
}

Application assemble(const Subject& subject, const Variant& variant, std::span<const Trial> trials) {
  Application application = sources_for(subject, variant.screen);
  for (assembler::Source& file : settings_files(subject, variant.screen, trials)) {
    application.c_files.push_back(std::move(file));
  }
  const size_t given = subject.request.samples.size();
  if (given > 0) store_samples(application, trials, subject.request.has_expansion);
  application.self_test_outputs = (tests_at_start(variant.screen) ? trials.back() : trials.front()).outputs;
  if (!variant.lack.empty())
    application.notes.push_back(fmt::format("memory is short, so the program {}", variant.lack));
  if (trials.size() < given) {
    application.notes.push_back(
        fmt::format("there is room for only the first {} of the {} samples", trials.size(), given));
  }
  return application;
}

Application storyteller(const graph::Graph& graph, const Subject& subject) {
  constexpr uint8_t run_stop = 3;  // Q may start a prompt
  Application application = assemble(subject, {Screen::story}, run_trials(graph, {}));
  add_text_writer(application, graph, subject.request.text);
  application.quit_key = run_stop;
  return application;
}

}  // namespace

std::vector<Application> applications(const graph::Graph& graph, const Request& request) {
  if (request.kind == Kind::harness || request.text.is_unattended) return {harness(graph, request)};
  if (graph.inputs.empty()) throw Error("the model has no input, so only --app harness can run it");
  const Subject subject(graph, request);
  if (request.kind == Kind::text) return {storyteller(graph, subject)};
  const std::vector<Variant> variants = variants_for(subject, graph);
  const int most_bytes = request.has_expansion ? most_cargo_bytes : most_stored_bytes;
  const size_t room = std::clamp<size_t>(most_bytes / byte_count(subject.inputs), 1, most_stored_samples);
  const std::vector<Trial> trials =
      run_trials(graph, std::span(request.samples).first(std::min(request.samples.size(), room)));

  // Samples give way before the screen does.
  std::vector<Application> result;
  for (size_t count = trials.size(); count > 1; count /= 2) {
    result.push_back(assemble(subject, variants[0], std::span(trials).first(count)));
  }
  for (const Variant& variant : variants)
    result.push_back(assemble(subject, variant, std::span(trials).first(1)));
  return result;
}

std::vector<assembler::Source> print_library() {
  std::vector<assembler::Source> files;
  add_files(files, "print",
            {"print.h", "print_wide.h", "print_wide.c", "print_text.c", "print_integer.c", "print_hex.c",
             "print_dequantized.c", "print_float.c"});
  return files;
}

}  // namespace nnc64::apps

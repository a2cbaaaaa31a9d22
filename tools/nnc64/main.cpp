// The command line. Exit status: 0 success, 1 refusal or failed check, 2 wrong usage.

#include <CLI/CLI.hpp>

#include "compiler/llama/llama.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/values.h"

namespace nnc64::command {
namespace {

// Does the work of whichever command was given.
using Action = std::function<int()>;

CLI::Option* add_parsed(CLI::App& app, const std::string& name, const std::string& type,
                        const std::function<void(const std::string&)>& parse, const std::string& help) {
  return app.add_option_function<std::string>(name, parse, help)->type_name(type);
}

CLI::Option* add_path(CLI::App& app, const std::string& name, const std::string& type, Path& path,
                      const std::string& help) {
  const auto store = [&path, name](const std::string& text) {
    if (text.empty()) throw UsageError("{} is empty", name);
    path = text;
  };
  return add_parsed(app, name, type, store, help);
}

template <typename Value>
void add_choice(CLI::App& app, const std::string& name, Value& value,
                const std::vector<std::pair<std::string, std::type_identity_t<Value>>>& choices,
                const std::string& help) {
  std::string names;
  for (const auto& choice : choices) names += (names.empty() ? "" : "|") + choice.first;
  const auto choose = [=, &value](const std::string& text) {
    const auto found = std::ranges::find(choices, text, &std::pair<std::string, Value>::first);
    if (found == choices.end()) throw UsageError("{} takes {}, not \"{}\"", name, names, text);
    value = found->second;
  };
  add_parsed(app, name, names, choose, help);
}

void add_code_options(CLI::App& app, CodeOptions& options) {
  using enum plan::Memory;
  constexpr int any_size = 1 << 24;
  plan::Options& code = options.code;
  app.option_defaults()->group("Code options");
  app.add_option("--calibrate", options.calibration_files,
                 "Typical inputs, to quantize a float model and time kernels on; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  add_choice(
      app, "--head", options.edges.head,
      {{"model", import::Head::model}, {"logits", import::Head::logits}, {"argmax", import::Head::argmax}},
      "End as the model does, before a last softmax or sigmoid, or at the best class");
  const auto add_states = [&](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const size_t sign = pair.find('=');
      if (sign == 0 || sign >= pair.size() - 1 || pair.empty())
        throw UsageError("--state takes OUTPUT=INPUT, not \"{}\"", pair);
      options.edges.states.push_back({pair.substr(0, sign), pair.substr(sign + 1)});
    }
  };
  app.add_option_function<std::vector<std::string>>(
         "--state", add_states, "Feed an output to an input of the next inference; may be repeated")
      ->type_name("OUTPUT=INPUT")
      ->allow_extra_args(false);
  add_choice(app, "--toolchain", options.toolchain,
             {{"llvm-mos", toolchain::Kind::llvm_mos}, {"cc65", toolchain::Kind::cc65}},
             "Default: llvm-mos if it is installed, otherwise cc65");
  add_choice(app, "--optimize", code.optimize,
             {{"speed", plan::Optimize::speed}, {"size", plan::Optimize::size}},
             "The fewest cycles that fit, or the fewest bytes");
  add_choice(app, "--kernels", code.kernels, {{"tuned", plan::Kernels::tuned}, {"c", plan::Kernels::c}},
             "Assembly made for each layer, or plain C loops");
  add_choice(app, "--memory", code.memory,
             {{"ram", ram}, {"full", full}, {"reu", reu}, {"easyflash", easyflash}},
             "Below $d000, all 64 KB, a RAM Expansion Unit or a cartridge");
  add_parsed(
      app, "--reu-size", "KB", [&](auto& text) { code.reu_kilobytes = parse_reu_size(text); },
      "The largest REU to use (512)");
  add_parsed(
      app, "--max-ram", "BYTES",
      [&](auto& text) { code.max_ram = parse_number("--max-ram", text, 0, any_size); },
      "The most of the C64's RAM to use");
  add_parsed(
      app, "--zero-page", "FIRST-LAST", [&](auto& text) { code.zero_page = parse_zero_page(text); },
      "The zero page that the model may use (0x22-0x8f)");
  const auto reserve = [&](const std::vector<std::string>& ranges) {
    for (const std::string& range : ranges) code.reserved.push_back(parse_reserved_range(range));
  };
  app.add_option_function<std::vector<std::string>>("--reserve", reserve,
                                                    "Keep out of this RAM; may be repeated")
      ->type_name("FIRST-LAST")
      ->allow_extra_args(false);
  using link::Stage;
  add_choice(app, "--dump", options.dump,
             {{"lower", Stage::lower},
              {"transform", Stage::transform},
              {"select", Stage::select},
              {"place", Stage::place},
              {"emit", Stage::emit}},
             "Print the program after this stage, on standard error");
}

void add_pixel_range(CLI::App& app, std::optional<samples::PixelRange>& range) {
  add_parsed(
      app, "--pixel-range", "LOW,HIGH", [&](auto& text) { range = samples::parse_pixel_range(text); },
      "The real values of black and white in pictures");
}

void add_engine(CLI::App& app, Engine& engine) {
  add_choice(app, "--engine", engine, {{"sim", Engine::sim}, {"vice", Engine::vice}, {"host", Engine::host}},
             "The built-in simulator, the VICE emulator, or the reference on this computer");
}

void add_model(CLI::App& app, Path& model) {
  add_path(app, "MODEL", "", model, "A .tflite or .onnx file, or a llama2.c checkpoint")->required();
}

// Returns --vocabulary, which the others need.
CLI::Option* add_text_options(CLI::App& app, TextOptions& options) {
  app.option_defaults()->group("Text options");
  CLI::Option* vocabulary = add_path(app, "--vocabulary", "FILE", options.vocabulary,
                                     "llama2.c's tokenizer file, or a list of pieces");
  app.add_option("--prompt", options.prompt, "The text to go on from")->type_name("TEXT")->needs(vocabulary);
  add_parsed(
      app, "--tokens", "N",
      [&](auto& text) { options.tokens = parse_number("--tokens", text, 1, text::most_written_tokens); },
      "The most tokens to write (256)")
      ->needs(vocabulary);
  add_parsed(
      app, "--temperature", "T", [&](auto& text) { options.temperature = parse_temperature(text); },
      "0 takes the likeliest token, and more is bolder (0.8)")
      ->needs(vocabulary);
  add_parsed(
      app, "--seed", "N", [&](auto& text) { options.seed = parse_number("--seed", text, 0, INT32_MAX); },
      "The same seed gives the same text (1)")
      ->needs(vocabulary);
  return vocabulary;
}

Action add_build(CLI::App& app) {
  const auto arguments = std::make_shared<BuildArguments>();
  add_model(app, arguments->model);
  add_path(app, "-o,--output", "FILE", arguments->output, "A .prg, .d64, .d81 or .crt")->required();
  add_choice(app, "--app", arguments->application,
             {{"demo", apps::Kind::demo},
              {"draw", apps::Kind::draw},
              {"text", apps::Kind::text},
              {"harness", apps::Kind::harness}},
             "The program around the model");
  app.add_option("--sample", arguments->samples, "Inputs to build in; may be repeated")
      ->type_name("FILE")
      ->allow_extra_args(false);
  add_path(app, "--classes", "FILE", arguments->classes, "Class names, one a line");
  add_path(app, "--symbols", "FILE", arguments->symbols, "Write a label file for VICE");
  add_path(app, "--keep", "DIR", arguments->keep, "Keep the generated C and assembly here");
  app.add_flag("--no-pack", arguments->no_pack, "Write the program as it runs, not packed");
  add_pixel_range(app, arguments->pixel_range);
  add_text_options(app, arguments->text);
  add_code_options(app, arguments->options);
  return [arguments] { return build(*arguments); };
}

// `run` has options for models and options for programs, and each kind refuses the other's.
int run(const CLI::App& app, const RunArguments& arguments) {
  const std::set<std::string> program_extensions{".prg", ".d64", ".d81", ".crt"};
  const bool is_program = program_extensions.contains(lower_case_extension(arguments.file));
  for (const CLI::Option* option : app.parse_order()) {
    const bool for_programs = option->get_group() == "For a program";
    if (option->get_group() != "Options" && for_programs != is_program) {
      throw UsageError("{} is for running a {}", option->get_name(), for_programs ? "program" : "model");
    }
  }
  if (is_program && arguments.engine == Engine::host)
    throw UsageError("a program needs a C64, not --engine host");
  return is_program ? run_program(arguments) : run_model(arguments);
}

Action add_run(CLI::App& app) {
  const auto arguments = std::make_shared<RunArguments>();
  add_path(app, "FILE", "", arguments->file, "A .tflite model, or a .prg, .d64, .d81 or .crt program")
      ->required();
  add_engine(app, arguments->engine);
  app.option_defaults()->group("For a program");
  app.add_option("--keys", arguments->keys, "Keys to type; \\n is RETURN");
  add_path(app, "--screenshot", "FILE.png", arguments->screenshot, "Save VICE's screen");
  app.option_defaults()->group("For a model");
  add_path(app, "--input", "FILE", arguments->input, "Samples: .bin, .npy, .npz, CSV or pictures");
  add_path(app, "--output", "FILE", arguments->output, "Write the results as .bin, .npy or CSV");
  add_path(app, "--classes", "FILE", arguments->classes, "Class names, one a line");
  app.add_flag("--profile", arguments->profile, "Show each layer's kernel, cycles and bytes");
  app.add_flag("--json", arguments->json, "Print one JSON object");
  add_pixel_range(app, arguments->pixel_range);
  add_code_options(app, arguments->options);
  return [&app, arguments] { return run(app, *arguments); };
}

Action add_verify(CLI::App& app) {
  const auto arguments = std::make_shared<VerifyArguments>();
  app.add_option("CASE", arguments->cases, "Models, or folders with a model.tflite in or below them")
      ->type_name("")
      ->required();
  CLI::Option* input =
      add_path(app, "--input", "FILE", arguments->input, "Samples, in place of seeded and extreme ones");
  add_path(app, "--expect", "FILE", arguments->expect, "The outputs that they must give")->needs(input);
  add_engine(app, arguments->engine);
  app.add_flag("--json", arguments->json, "Print one JSON object");
  add_pixel_range(app, arguments->pixel_range);
  add_code_options(app, arguments->options);
  return [arguments] { return verify(*arguments); };
}

Action add_inspect(CLI::App& app) {
  const auto arguments = std::make_shared<InspectArguments>();
  add_model(app, arguments->model);
  add_choice(app, "--format", arguments->format,
             {{"text", Format::text}, {"json", Format::json}, {"config", Format::config}},
             "For people, for programs, or an INI section for each operator");
  add_code_options(app, arguments->options);
  return [arguments] { return inspect(*arguments); };
}

Action add_emit(CLI::App& app) {
  constexpr int above_the_stack = 0x0200;
  const auto arguments = std::make_shared<EmitArguments>();
  add_model(app, arguments->model);
  add_path(app, "-o,--output", "DIR", arguments->folder, "The folder to write to")->required();
  app.add_option("--name", arguments->name, "The prefix of every symbol and file (net)")->type_name("NAME");
  add_choice(app, "--format", arguments->blob, {{"source", false}, {"blob", true}},
             "C and assembly, or a linked binary");
  add_parsed(
      app, "--origin", "ADDRESS",
      [arguments](auto& text) {
        arguments->origin = parse_number("--origin", text, above_the_stack, place::io.start - 1);
      },
      "Where the blob starts");
  add_parsed(
      app, "--slice", "CYCLES",
      [arguments](auto& text) { arguments->slice = parse_number("--slice", text, 1, 100'000'000); },
      "Add NAME_begin and NAME_resume, which takes at most this long");
  app.add_flag("--save-zero-page", arguments->save_zero_page, "Give the zero page back as it was found");
  add_code_options(app, arguments->options);
  return [arguments] { return emit(*arguments); };
}

Action add_quantize(CLI::App& app) {
  const auto arguments = std::make_shared<QuantizeArguments>();
  add_model(app, arguments->model);
  add_path(app, "-o,--output", "FILE", arguments->output, "The .tflite file to write")->required();
  add_path(app, "--labels", "FILE", arguments->labels, "The class of each sample of --calibrate");
  add_path(app, "--classes", "FILE", arguments->classes, "Class names, one a line");
  add_parsed(
      app, "--max-loss", "POINTS", [arguments](auto& text) { arguments->max_loss = parse_points(text); },
      "Spend this many percentage points of accuracy on cycles, or on bytes");
  add_parsed(
      app, "--context", "N",
      [arguments](auto& text) {
        arguments->context = parse_number("--context", text, 1, llama::largest_context);
      },
      "How many tokens a llama2.c checkpoint looks back on (64)");
  app.add_flag("--json", arguments->json, "Print one JSON object");
  add_pixel_range(app, arguments->pixel_range);
  add_code_options(app, arguments->options);
  return [arguments] { return quantize_model(*arguments); };
}

Action add_evaluate(CLI::App& app) {
  const auto arguments = std::make_shared<EvaluateArguments>();
  add_model(app, arguments->model);
  add_path(app, "--input", "FILE", arguments->input, "Samples: .bin, .npy, .npz, CSV or pictures")
      ->required();
  add_path(app, "--labels", "FILE", arguments->labels, "The right answer to each sample");
  add_path(app, "--classes", "FILE", arguments->classes, "Class names, one a line");
  add_path(app, "--against", "MODEL", arguments->against,
           "Another model to compare with, such as the original");
  add_choice(app, "--engine", arguments->engine, {{"sim", Engine::sim}, {"host", Engine::host}},
             "Also measure cycles in the simulator, or only the answers");
  app.add_flag("--json", arguments->json, "Print one JSON object");
  add_pixel_range(app, arguments->pixel_range);
  add_code_options(app, arguments->options);
  return [arguments] { return evaluate_model(*arguments); };
}

Action add_generate(CLI::App& app) {
  const auto arguments = std::make_shared<GenerateArguments>();
  add_model(app, arguments->model);
  add_engine(app, arguments->engine);
  app.add_flag("--json", arguments->json, "Print one JSON object");
  add_text_options(app, arguments->text)->required();
  add_code_options(app, arguments->options);
  return [arguments] { return generate(*arguments); };
}

int run_command_line(int argc, char** argv) {
  CLI::App app("Compiles quantized TensorFlow Lite models for the Commodore 64.", "nnc64");
  app.set_version_flag("--version", "nnc64 " NNC64_VERSION);
  app.require_subcommand(0, 1);
  const std::map<std::string, Action> actions{
      {"build", add_build(*app.add_subcommand("build", "Make a C64 program of a model"))},
      {"run", add_run(*app.add_subcommand("run", "Run a model on samples, or run a program"))},
      {"verify", add_verify(*app.add_subcommand("verify", "Check that compiled models are exact"))},
      {"inspect", add_inspect(*app.add_subcommand("inspect", "Describe a model, and say whether it fits"))},
      {"quantize",
       add_quantize(*app.add_subcommand("quantize", "Make an int8 .tflite of a float or ONNX model"))},
      {"evaluate", add_evaluate(*app.add_subcommand("evaluate", "Measure a model's accuracy on samples"))},
      {"generate", add_generate(*app.add_subcommand("generate", "Write text with a language model"))},
      {"emit", add_emit(*app.add_subcommand("emit", "Write a model for use in your own program"))}};
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& help_or_version) {
    return app.exit(help_or_version);
  } catch (const CLI::ParseError& error) {
    throw UsageError("{}", error.what());
  }
  if (app.get_subcommands().empty())
    throw UsageError("give a command: build, run, verify, inspect, quantize, evaluate, generate or emit");
  return actions.at(app.get_subcommands()[0]->get_name())();
}

}  // namespace
}  // namespace nnc64::command

int main(int argc, char** argv) {
  try {
    const int status = nnc64::command::run_command_line(argc, argv);
    // An earlier flush may have failed, and left nothing for this one.
    if (std::fflush(stdout) != 0 || std::ferror(stdout) != 0)
      throw nnc64::Error("cannot write to standard output");
    return status;
  } catch (const nnc64::UsageError& error) {
    std::fprintf(stderr, "nnc64: error: %s\n  help: see nnc64 --help, or nnc64 COMMAND --help\n",
                 error.what());
    return 2;
  } catch (const nnc64::command::FileError& error) {
    std::fprintf(stderr, "%s\n", error.what());
  } catch (const std::exception& error) {
    std::fprintf(stderr, "nnc64: error: %s\n", error.what());
  }
  return 1;
}

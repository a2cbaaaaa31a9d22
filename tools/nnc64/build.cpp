#include <algorithm>
#include <cmath>

#include "compiler/apps/edge_meaning.h"
#include "compiler/link/package.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/nnc64/keep.h"
#include "tools/runner/check.h"
#include "tools/runner/profile.h"
#include "tools/simulator/images.h"

namespace nnc64::command {
namespace {

using link::Medium;

Medium medium_of(const BuildArguments& arguments) {
  const std::map<std::string, Medium> media{
      {".prg", Medium::prg}, {".d64", Medium::d64}, {".d81", Medium::d81}, {".crt", Medium::crt}};
  const auto found = media.find(lower_case_extension(arguments.output));
  if (found == media.end())
    throw UsageError("{} must end in .prg, .d64, .d81 or .crt", arguments.output.string());
  return found->second;
}

// Naming a cartridge is enough to ask for one.
CodeOptions options_for(Medium medium, CodeOptions options) {
  plan::Memory& memory = options.code.memory;
  if (medium == Medium::crt && memory == plan::Memory::ram) memory = plan::Memory::easyflash;
  if ((medium == Medium::crt) != (memory == plan::Memory::easyflash)) {
    throw UsageError("a .crt file and --memory easyflash go together");
  }
  return options;
}

void check_text_options(const BuildArguments& arguments) {
  const bool writes = arguments.application == apps::Kind::text;
  if (writes == arguments.text.vocabulary.empty())
    throw UsageError("--app text and --vocabulary FILE go together");
  if (writes && !(arguments.samples.empty() && arguments.classes.empty()))
    throw UsageError("--app text takes no --sample or --classes; --prompt gives it a text to start from");
}

apps::Request request_of(const BuildArguments& arguments, const graph::Graph& graph) {
  apps::Request request{.kind = arguments.application, .title = arguments.output.stem().string()};
  if (request.kind == apps::Kind::text) request.text = text_request(arguments.model, graph, arguments.text);
  for (const Path& path : arguments.samples) {
    std::ranges::move(samples::read(path, graph::input_edges(graph), arguments.pixel_range),
                      std::back_inserter(request.samples));
  }
  for (const auto& paths : {arguments.samples, arguments.options.calibration_files}) {
    for (const Path& path : paths) {
      if (request.input_names.empty())
        request.input_names = samples::read_input_names(path, graph::input_edges(graph));
    }
  }
  if (!arguments.classes.empty()) {
    request.class_names = samples::read_class_names(arguments.classes, graph::output_edges(graph));
  }
  return request;
}

// The applications show classes for their first output. A harness keeps the order that its user knows.
void put_classes_first(graph::Graph& graph, const apps::Request& request) {
  if (request.class_names.empty() || request.kind == apps::Kind::harness) return;
  const size_t position = apps::class_output(output_edges(graph), request.class_names.size()).value_or(0);
  const auto scores = graph.outputs.begin() + static_cast<ptrdiff_t>(position);
  std::rotate(graph.outputs.begin(), scores, scores + 1);
}

// A disk fills the REU by itself, so it is checked with an empty one.
simulator::Media media_of(Medium medium, const Bytes& file, const Bytes& reu) {
  if (medium == Medium::crt) return {.cartridge = file};
  if (medium == Medium::prg) return {.program = file, .reu = reu};
  return {.disk = file, .reu = Bytes(reu.size())};
}

std::string loading_time(const simulator::Media& media) {
  double seconds = media.disk.empty() ? media::seconds_to_load(media.program.size()) : 0;
  size_t bytes = media.program.size();
  if (!media.disk.empty()) {
    for (const simulator::DiskFile& file : simulator::read_disk(media.disk)) {
      seconds += media::seconds_to_load(file.contents.size());
      bytes += file.contents.size();
    }
  }
  const long whole = std::lround(seconds);
  return fmt::format(
      "{} bytes, about {} at the speed of a stock 1541", runner::grouped(static_cast<double>(bytes)),
      whole < 100 ? fmt::format("{} s", whole) : fmt::format("{} min {} s", whole / 60, whole % 60));
}

void report(const BuildArguments& arguments, const link::Program& program, const simulator::Media& media,
            int64_t macs, double cycles) {
  using runner::grouped;
  const plan::Plan& plan = program.plan;
  const bool is_blank = arguments.application == apps::Kind::harness || program.application.lends_screen;
  for (const std::string& note : program.application.notes) fmt::print(stderr, "note: {}\n", note);
  fmt::print("wrote      {}\n", arguments.output.string());
  fmt::print("toolchain  {}\n", name_of(program.toolchain));
  fmt::print("memory     {}: {} bytes used, {} free\n", name_of(plan.target.memory),
             grouped(program.bytes_used()), grouped(program.bytes_free()));
  if (!media.reu.empty() && !plan.target.has_reu())
    fmt::print(stderr, "note: the model does better without the REU, so its image is blank\n");
  if (plan.target.has_reu()) {
    fmt::print("REU        {} bytes of {} KB, in {}\n", grouped(plan.layout.image_bytes),
               plan.reu_bytes / 1024, Path(arguments.output).replace_extension(".reu").string());
  }
  if (media.cartridge.empty()) fmt::print("loading    {}\n", loading_time(media));
  fmt::print("inference  {} cycles{}, {} on a PAL C64 with the screen {}\n", grouped(cycles),
             macs == 0 ? "" : fmt::format(" ({:.2f} per MAC)", cycles / static_cast<double>(macs)),
             pal_time(cycles), is_blank ? "off" : "on");
  fmt::print("check      the simulator's answer equals the host's\n");
}

}  // namespace

int build(const BuildArguments& arguments) {
  check_text_options(arguments);
  const Medium medium = medium_of(arguments);
  const CodeOptions options = options_for(medium, arguments.options);
  const bool has_reu = options.code.memory == plan::Memory::reu;
  const Path reu_path = has_reu ? Path(arguments.output).replace_extension(".reu") : Path();
  std::vector<Path> sources = arguments.samples;
  sources.insert(sources.end(), {arguments.model, arguments.classes, arguments.text.vocabulary});
  sources.insert(sources.end(), options.calibration_files.begin(), options.calibration_files.end());
  check_distinct({arguments.output, reu_path, arguments.symbols}, sources);

  graph::Graph graph = arguments.application == apps::Kind::text
                           ? load_language_model(arguments.model, options)
                           : load_model(arguments.model, options, arguments.pixel_range);
  const apps::Request request = request_of(arguments, graph);
  put_classes_first(graph, request);
  const link::Program program =
      link::link_program(graph, calibrated(options, graph, arguments.pixel_range), request, medium);
  // First, as these are what one needs if the check fails.
  if (!arguments.keep.empty())
    keep_files(arguments.keep, link::work_files(program), {arguments.output, reu_path, arguments.symbols});
  const bool packs = !arguments.no_pack && arguments.application != apps::Kind::harness;
  const Bytes file = link::package(program, medium, arguments.output.stem().string(),
                                   packs ? media::Packing::packed : media::Packing::none);
  const Bytes reu = has_reu ? link::reu_file(program) : Bytes();
  const simulator::Media media = media_of(medium, file, reu);
  const double cycles = runner::self_check(
      {graph, program, media}, request.samples.empty() ? runner::seeded_samples(graph, 1) : request.samples);

  std::vector<OutputFile> files{{arguments.output, file}};
  if (has_reu) files.push_back({reu_path, reu});
  if (!arguments.symbols.empty()) {
    const std::string labels = link::vice_labels(program.linked.symbols);
    files.push_back({arguments.symbols, {labels.begin(), labels.end()}});
  }
  write_files(files);
  report(arguments, program, media, total_macs(graph), cycles);
  return 0;
}

}  // namespace nnc64::command

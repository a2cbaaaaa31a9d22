#include <algorithm>

#include "compiler/link/library.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/runner/library_check.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

void check_usage(const EmitArguments& arguments) {
  // cc65 cuts identifiers at 64 characters.
  constexpr size_t longest_name = 24;
  if (arguments.name.size() > longest_name)
    throw UsageError("--name may have {} characters at most", longest_name);
  if (arguments.slice && arguments.options.code.kernels == plan::Kernels::c)
    throw UsageError("--slice cannot pause C\n  help: leave out --kernels c");
  if (arguments.blob != arguments.origin.has_value())
    throw UsageError("--format blob and --origin go together");
  if (arguments.blob && arguments.options.toolchain == toolchain::Kind::llvm_mos) {
    throw UsageError("a blob is always linked by cc65; any toolchain's program can call it");
  }
}

std::string checked(const graph::Graph& graph, const link::Library& library, std::vector<Bytes> samples) {
  constexpr int64_t cycles_to_spend = 200'000'000;
  if (library.compiled.linked.prg.empty())
    return "check      none: the toolchain is not installed, so this code has not been run\n";
  const bool has_own = !samples.empty();
  if (!has_own) samples = runner::seeded_samples(graph, 4);
  samples.resize(std::clamp<size_t>(cycles_to_spend / (library.compiled.plan.cycles + 1), 1, samples.size()));
  const auto [cycles, calls] = runner::check_library(graph, library, samples);
  return fmt::format(
      "inference  {} cycles on {} inputs, {} on a PAL C64 with the screen off\n{}"
      "check      the simulator's answers equal the host's\n",
      runner::grouped(cycles), has_own ? "your" : "random", pal_time(cycles),
      library.slice
          ? fmt::format("slices     about {} calls of {}_resume\n", runner::grouped(calls), library.name)
          : "");
}

}  // namespace

int emit(const EmitArguments& arguments) {
  check_usage(arguments);
  const graph::Graph graph = load_model(arguments.model, arguments.options);
  const link::Options options = calibrated(arguments.options, graph);
  const link::LibraryRequest request{arguments.name, arguments.save_zero_page, arguments.slice};
  const link::Library library =
      arguments.origin
          ? link::blob_library(link::link_blob(graph, options, request, *arguments.origin), options)
          : link::source_library(graph, options, request);
  const std::string verdict = checked(graph, library, options.calibration);
  // The model itself may be a C array called NAME.c or NAME.h.
  for (const OutputFile& file : library.files)
    check_distinct({arguments.folder / file.path}, {arguments.model});
  std::vector<OutputFile> files;
  add_to_folder(files, arguments.folder, library.files);
  write_files(files);
  for (const OutputFile& file : files) fmt::print("wrote      {}\n", file.path.string());
  fmt::print("{}", library.summary);
  if (library.worst_cycles)
    fmt::print("worst case {} cycles, for any input\n",
               runner::grouped(static_cast<double>(*library.worst_cycles)));
  fmt::print("{}", verdict);
  return 0;
}

}  // namespace nnc64::command

#include "compiler/link/library.h"
#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"

namespace nnc64::command {
namespace {

void check_usage(const EmitArguments& arguments) {
  // cc65 cuts identifiers at 64 characters.
  constexpr size_t longest_name = 24;
  if (arguments.name.size() > longest_name)
    throw UsageError("--name may have {} characters at most", longest_name);
  if (arguments.blob != arguments.origin.has_value())
    throw UsageError("--format blob and --origin go together");
  if (arguments.blob && arguments.options.toolchain == toolchain::Kind::llvm_mos) {
    throw UsageError("a blob is always linked by cc65; any toolchain's program can call it");
  }
}

}  // namespace

int emit(const EmitArguments& arguments) {
  check_usage(arguments);
  const graph::Graph graph = load_model(arguments.model, arguments.options);
  const link::Options options = calibrated(arguments.options, graph);
  const link::LibraryRequest request{arguments.name, arguments.save_zero_page};
  const link::Library library =
      arguments.origin ? link::blob_library(link::link_blob(graph, options, request, *arguments.origin))
                       : link::source_library(graph, options, request);
  // The model itself may be a C array called NAME.c or NAME.h.
  for (const OutputFile& file : library.files)
    check_distinct({arguments.folder / file.path}, {arguments.model});
  std::vector<OutputFile> files;
  add_to_folder(files, arguments.folder, library.files);
  write_files(files);
  for (const OutputFile& file : files) fmt::print("wrote      {}\n", file.path.string());
  fmt::print("{}", library.summary);
  return 0;
}

}  // namespace nnc64::command

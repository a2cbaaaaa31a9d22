#pragma once

// A model for someone else's program: as source, or as a blob that is already linked.

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/link/refusal.h"

namespace nnc64::link {

struct LibraryRequest {
  std::string name = "net";  // the prefix of every symbol and file
  bool save_zero_page = false;
  std::optional<int> slice;  // the most cycles for NAME_resume()
};

struct Library {
  Compiled compiled;  // source is linked with a small `main`, if there is a toolchain
  std::string name;
  bool is_blob = false;
  std::vector<OutputFile> files;  // under relative paths
  std::optional<int64_t> worst_cycles;
  std::optional<int> slice;
  std::string summary;  // lines for the user
};

// For the toolchain of `options`, which need not be installed unless --max-ram is to be checked.
Library source_library(const graph::Graph& graph, const Options& options, const LibraryRequest& request);

struct Blob : Compiled {
  LibraryRequest request;
  std::vector<graph::Edge> inputs;
  std::vector<graph::Edge> outputs;
  plan::ZeroPage zero_page;  // all that it uses, cc65's included
  std::optional<int64_t> worst_cycles;
  // What callers need, from NAME_start to NAME_end, in the order of the include files.
  std::vector<std::pair<std::string, int>> labels;

  // Of NAME_`suffix`.
  [[nodiscard]] int label(std::string_view suffix) const;
};

Blob link_blob(const graph::Graph& graph, const Options& options, const LibraryRequest& request, int origin);
Library blob_library(const Blob& blob, const Options& options);

}  // namespace nnc64::link

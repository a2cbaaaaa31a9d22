#pragma once

// A whole program: a model and an application, linked to load at $0801.

#include "compiler/apps/apps.h"
#include "compiler/graph/graph.h"
#include "compiler/link/fit.h"

namespace nnc64::link {

struct Program : Fitted {
  toolchain::Kind toolchain = toolchain::Kind::cc65;
  apps::Application application;
};

enum class Loading : uint8_t {
  one_file,
  in_parts,  // from a disk, whose loader can put a model where LOAD cannot
};

// Takes the richest variant of the application that fits, and uses parts only if it must.
// Throws plan::DoesNotFit.
Program link_program(const graph::Graph& graph, const Options& options, apps::Request request,
                     Loading loading = Loading::in_parts);

// The program's sources, and what the toolchain made of them, under bare names.
std::vector<OutputFile> work_files(const Program& program);

// A label file for VICE's monitor.
std::string vice_labels(const std::map<std::string, int>& symbols);

}  // namespace nnc64::link

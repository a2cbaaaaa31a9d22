#pragma once

// A whole program: a model and an application, linked to load at $0801.

#include "compiler/link/refusal.h"

namespace nnc64::link {

using Program = Compiled;

// The graph must outlive it.
Product program_product(const graph::Graph& graph, const Options& options, const apps::Request& request,
                        std::optional<Medium> medium = {});

// Takes the richest variant of the application that fits. Without a medium, any will do that the program
// turns out to need. Throws DoesNotFit.
Program link_program(const graph::Graph& graph, const Options& options, const apps::Request& request,
                     std::optional<Medium> medium = {});

// The program's sources, and what the toolchain made of them, under bare names.
std::vector<OutputFile> work_files(const Program& program);

// A label file for VICE's monitor.
std::string vice_labels(const std::map<std::string, int>& symbols);

}  // namespace nnc64::link

#pragma once

#include <map>
#include <sstream>
#include <string>
#include <vector>

#include "compiler/support/process.h"
#include "tests/support/cases.h"

namespace nnc64::testing {

// Runs the nnc64 that was built with the tests.
inline ProcessResult run_nnc64(std::vector<std::string> arguments, const Path& folder = {}) {
  return run_process({NNC64_PROGRAM, std::move(arguments), folder});
}

inline Path trained(const std::string& name) { return source_folder() / "tests/corpus/trained" / name; }
inline Path own_model(const std::string& name) { return source_folder() / "models" / name / "model.tflite"; }

// A VICE label file, of lines such as `al C:080d .name`, or ld65's `al 00080D .name`.
inline std::map<std::string, int> read_labels(const Path& path) {
  std::map<std::string, int> labels;
  std::istringstream lines(read_text(path));
  for (std::string command, address, name; lines >> command >> address >> name;) {
    labels[name.substr(1)] = static_cast<int>(std::stoull(address.substr(2), nullptr, 16));
  }
  return labels;
}

}  // namespace nnc64::testing

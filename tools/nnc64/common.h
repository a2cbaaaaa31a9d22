#pragma once

// What several commands share.

#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/support/error.h"
#include "compiler/support/files.h"
#include "tools/simulator/harness.h"

namespace nnc64::command {

// An error whose lines already start with the file that they are about.
class FileError : public Error {
 public:
  FileError(const Path& path, const Error& error);
};

// Runs `work`, whose errors are about the file at `path` but don't name it.
template <typename Work>
auto about_file(const Path& path, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    throw FileError(path, error);
  }
}

int64_t total_macs(const graph::Graph& graph);

// "0.42 s", or "3 min 20 s".
std::string pal_time(double cycles);
double pal_seconds(double cycles);

// Throws UsageError if a command would write a file twice, or over one that it reads. Empty paths are
// ignored.
void check_distinct(const std::vector<Path>& written, const std::vector<Path>& read);

// Adds `contents`, whose paths are relative, to `files`, and creates the folders that they need.
void add_to_folder(std::vector<OutputFile>& files, const Path& folder,
                   const std::vector<OutputFile>& contents);

// Counts samples on standard error, if that is a terminal, and clears the line when it goes away.
class ProgressLine {
 public:
  ProgressLine(std::string task, size_t total);
  ~ProgressLine();
  ProgressLine(const ProgressLine&) = delete;
  ProgressLine& operator=(const ProgressLine&) = delete;

  [[nodiscard]] simulator::Progress callback() const {
    return [this](size_t finished) { show(finished); };
  }

 private:
  void show(size_t finished) const;

  std::string task_;
  size_t total_;
  bool shown_;
};

}  // namespace nnc64::command

#include "tools/nnc64/common.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <set>
#include <sstream>

namespace nnc64::command {
namespace {

std::string with_file_name(const Path& path, const std::string& message) {
  std::istringstream lines("error: " + message);
  std::string text;
  for (std::string line; std::getline(lines, line);) {
    text += fmt::format("{}{}{}", text.empty() ? "" : "\n",
                        line.starts_with("error: ") ? path.string() + ": " : "", line);
  }
  return text;
}

}  // namespace

FileError::FileError(const Path& path, const Error& error)
    : Error("{}", with_file_name(path, error.what())) {}

int64_t total_macs(const graph::Graph& graph) {
  int64_t total = 0;
  for (const graph::Operator& op : graph.operators) total += graph::macs(graph, op);
  return total;
}

double pal_seconds(double cycles) { return cycles / simulator::cycles_per_second(simulator::Video::pal); }

std::string pal_time(double cycles) {
  const double seconds = pal_seconds(cycles);
  if (seconds < 100) return fmt::format("{:.{}f} s", seconds, seconds < 0.1 ? 4 : 2);
  return fmt::format("{} min {} s", std::lround(seconds) / 60, std::lround(seconds) % 60);
}

void check_distinct(const std::vector<Path>& written, const std::vector<Path>& read) {
  const auto resolved = [](const Path& path) {
    std::error_code ignored;
    return std::filesystem::weakly_canonical(std::filesystem::absolute(path, ignored), ignored);
  };
  std::set<Path> taken;
  for (const Path& path : read) taken.insert(resolved(path));
  for (const Path& path : written) {
    if (const Path place = resolved(path); !place.empty() && !taken.insert(place).second) {
      throw UsageError("{} would be overwritten: give each file a name of its own", path.string());
    }
  }
}

void add_to_folder(std::vector<OutputFile>& files, const Path& folder,
                   const std::vector<OutputFile>& contents) {
  for (const OutputFile& file : contents) {
    const Path path = folder / file.path;
    std::error_code failure;
    std::filesystem::create_directories(path.parent_path(), failure);
    if (failure) throw Error("cannot create {}: {}", path.parent_path().string(), failure.message());
    const auto is_same = [&](const OutputFile& other) {
      return std::filesystem::weakly_canonical(other.path) == std::filesystem::weakly_canonical(path);
    };
    if (std::ranges::none_of(files, is_same)) files.push_back({path, file.contents});
  }
}

ProgressLine::ProgressLine(std::string task, size_t total)
    : task_(std::move(task)), total_(total), shown_(isatty(STDERR_FILENO) != 0) {
  show(0);
}

ProgressLine::~ProgressLine() {
  if (shown_) std::fputs("\r\x1b[K", stderr);
}

void ProgressLine::show(size_t finished) const {
  if (shown_) fmt::print(stderr, "\r{}: {} of {} samples", task_, finished, total_);
}

}  // namespace nnc64::command

#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/support/bytes.h"
#include "compiler/support/signals.h"

namespace nnc64 {

using Path = std::filesystem::path;

inline constexpr size_t largest_file_bytes = size_t{64} << 20;

// Both refuse anything but a regular file of at most `largest_file_bytes`.
Bytes read_file(const Path& path);
std::string read_text(const Path& path);

std::string lower_case_extension(const Path& path);

struct OutputFile {
  Path path;
  Bytes contents;
};

// Each file is written beside its place first, so that a failure leaves all existing files as they were.
void write_files(const std::vector<OutputFile>& files);
void write_file(const Path& path, ByteView contents);
void write_text(const Path& path, std::string_view text);

// A fresh folder that goes away with its contents, even after Ctrl-C.
class TemporaryFolder {
 public:
  TemporaryFolder();
  ~TemporaryFolder();
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  [[nodiscard]] const Path& path() const { return path_; }
  Path operator/(const Path& name) const { return path_ / name; }

 private:
  HeldSignals held_;
  Path path_;
};

}  // namespace nnc64

#include "compiler/support/files.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <fstream>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64 {

namespace fs = std::filesystem;

Bytes read_file(const Path& path) {
  std::error_code failure;
  const auto size = fs::file_size(path, failure);
  if (failure) throw Error("cannot read {}: {}", path.string(), failure.message());
  if (size > largest_file_bytes) {
    throw Error("{} has {} bytes; the limit is {} MB", path.string(), size, largest_file_bytes >> 20);
  }
  Bytes bytes(size);
  std::ifstream stream(path, std::ios::binary);
  if (!stream.read(reinterpret_cast<char*>(bytes.data()), static_cast<std::streamsize>(size))) {
    throw Error("cannot read {}: {}", path.string(), std::strerror(errno));
  }
  return bytes;
}

std::string read_text(const Path& path) {
  const Bytes bytes = read_file(path);
  return {bytes.begin(), bytes.end()};
}

std::string lower_case_extension(const Path& path) { return lower_case(path.extension().string()); }

void write_files(const std::vector<OutputFile>& files) {
  const HeldSignals held;
  const auto draft = [](const OutputFile& file) {
    return fmt::format("{}.{}.part", file.path.string(), getpid());
  };
  const auto give_up = [&](const OutputFile& failed, std::string_view why) {
    std::error_code ignored;
    for (const OutputFile& file : files) fs::remove(draft(file), ignored);
    throw Error("cannot write {}: {}", failed.path.string(), why);
  };
  for (const OutputFile& file : files) {
    std::error_code ignored;
    const auto status = fs::status(file.path, ignored);
    if (fs::exists(status) && !fs::is_regular_file(status)) give_up(file, "it is not a regular file");
    std::ofstream stream(draft(file), std::ios::binary);
    stream.write(reinterpret_cast<const char*>(file.contents.data()),
                 static_cast<std::streamsize>(file.contents.size()));
    stream.close();
    if (!stream) give_up(file, std::strerror(errno));
  }
  for (const OutputFile& file : files) fs::rename(draft(file), file.path);
}

void write_file(const Path& path, ByteView contents) {
  write_files({{path, {contents.begin(), contents.end()}}});
}

void write_text(const Path& path, std::string_view text) {
  write_files({{path, {text.begin(), text.end()}}});
}

TemporaryFolder::TemporaryFolder() {
  std::string pattern = fs::absolute(fs::temp_directory_path() / "nnc64-XXXXXX");
  if (mkdtemp(pattern.data()) == nullptr) throw Error("cannot create {}: {}", pattern, std::strerror(errno));
  path_ = pattern;
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

}  // namespace nnc64

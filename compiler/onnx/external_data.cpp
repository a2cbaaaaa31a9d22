#include "compiler/onnx/external_data.h"

#include <algorithm>

#include "compiler/onnx/checks.h"
#include "compiler/support/text.h"

namespace nnc64::onnx {
namespace {

bool climbs(const Path& path) { return path.is_absolute() || std::ranges::count(path, "..") > 0; }

}  // namespace

Path ExternalData::resolved(const std::string& location) const {
  const auto outside = [&] {
    return blocker(fmt::format("its weights are in \"{}\", outside the model's folder", printable(location)),
                   "keep them beside the model, or export with external_data=False");
  };
  if (climbs(location) || location.find('\0') != std::string::npos) throw outside();
  std::error_code failure;
  const Path home = std::filesystem::canonical(folder_.empty() ? "." : folder_, failure);
  Path path = failure ? Path() : std::filesystem::canonical(home / location, failure);
  if (failure || path == home) {
    throw blocker(fmt::format("its weights are in \"{}\", which is missing", printable(location)),
                  "copy that file beside the model, or export with external_data=False");
  }
  if (climbs(path.lexically_relative(home))) throw outside();
  return path;
}

ByteView ExternalData::bytes(const std::string& location, size_t offset, std::optional<size_t> length) {
  const auto [entry, is_new] = files_.try_emplace(resolved(location));
  Bytes& file = entry->second;
  if (is_new) {
    file = read_file(entry->first);
    total_bytes_ += file.size();
    Limit{largest_file_bytes, "bytes of external data"}.check(static_cast<int64_t>(total_bytes_));
  }
  if (offset > file.size() || length.value_or(0) > file.size() - offset) {
    throw blocker(fmt::format("the file of its weights, \"{}\", is cut short", printable(location)),
                  "export or copy the model again, with that file");
  }
  return ByteView(file).subspan(offset, length.value_or(file.size() - offset));
}

}  // namespace nnc64::onnx

#pragma once

// The files beside a model that hold its weights.

#include <map>
#include <optional>
#include <string>
#include <utility>

#include "compiler/support/files.h"

namespace nnc64::onnx {

class ExternalData {
 public:
  explicit ExternalData(Path folder) : folder_(std::move(folder)) {}

  // Throws unless `location` lies in the folder or below it, with links followed. No length means the rest.
  ByteView bytes(const std::string& location, size_t offset, std::optional<size_t> length);

 private:
  [[nodiscard]] Path resolved(const std::string& location) const;

  Path folder_;
  std::map<Path, Bytes> files_;
  size_t total_bytes_ = 0;
};

}  // namespace nnc64::onnx

#pragma once

#include <string>
#include <vector>

#include "compiler/kernels/map/code.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels::map {

// A kernel's own constant data.
class Tables {
 public:
  explicit Tables(std::string kernel_label) : kernel_label_(std::move(kernel_label)) {}

  // Returns the label. Equal tables are kept once.
  std::string add(Bytes bytes);
  // A table of one byte of each entry, as a `memory` operand, or that byte itself if it never varies.
  Operand add_plane(const std::vector<int64_t>& entries, int byte);

  void write(Writer& writer) const;

 private:
  [[nodiscard]] std::string label(size_t table) const;

  std::string kernel_label_;
  std::vector<Bytes> tables_;
};

}  // namespace nnc64::kernels::map

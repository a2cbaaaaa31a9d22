#include "compiler/support/runtime_files.h"

namespace nnc64 {

const std::map<std::string_view, std::string_view>& runtime_files() {
  static const std::map<std::string_view, std::string_view> files{
#include "runtime_files.inc"
  };
  return files;
}

}  // namespace nnc64

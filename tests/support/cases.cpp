#include "tests/support/cases.h"

#include <algorithm>

namespace nnc64::testing {

Path source_folder() { return NNC64_SOURCE_FOLDER; }

Path shared_corpus() { return source_folder().parent_path() / "shared/corpus"; }

std::vector<Path> case_folders() {
  std::vector<Path> folders;
  for (const Path& root :
       {source_folder() / "models", source_folder() / "tests/corpus", shared_corpus() / "public"}) {
    if (!std::filesystem::exists(root)) continue;
    for (const auto& entry : std::filesystem::recursive_directory_iterator(root)) {
      if (entry.path().filename() == "expected.bin") folders.push_back(entry.path().parent_path());
    }
  }
  std::ranges::sort(folders);
  return folders;
}

}  // namespace nnc64::testing

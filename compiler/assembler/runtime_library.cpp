#include <algorithm>

#include "compiler/assembler/listing.h"
#include "compiler/assembler/scanner.h"
#include "compiler/support/runtime_files.h"

namespace nnc64::assembler {
namespace {

using Index = std::map<std::string_view, std::set<std::string_view>>;

// The files that define each name, whether or not under a condition.
Index index_runtime() {
  Index index;
  for (const auto& [path, text] : runtime_files()) {
    // The toolchains' start-up code is for their own assemblers.
    if (!path.ends_with(".s") || path.starts_with("toolchain/")) continue;
    for (size_t start = 0, end = 0; start < text.size(); start = end + 1) {
      end = std::min(text.find('\n', start), text.size());
      Scanner line(text.substr(start, end - start));
      const std::string_view name = line.word();
      if (line.peek() == ':' || line.peek() == '=') index[name].insert(path);
    }
  }
  return index;
}

}  // namespace

bool read_definition(Listing& listing, const Symbol& symbol) {
  static const Index index = index_runtime();
  if (symbol.kind != Symbol::Kind::undefined) return false;
  const auto found = index.find(symbol.name);
  if (found == index.end()) return false;
  const std::string_view path = *found->second.begin();
  if (found->second.size() > 1)
    throw Error("both {} and {} define {}", path, *found->second.rbegin(), symbol.name);
  if (std::ranges::any_of(listing.files,
                          [&](const File& file) { return file.is_runtime && file.name == path; })) {
    return false;
  }
  read_runtime_file(listing, path);
  return true;
}

void read_runtime_file(Listing& listing, std::string_view path) {
  read(listing, {.name = std::string(path), .text = runtime_files().at(path), .is_runtime = true});
}

}  // namespace nnc64::assembler

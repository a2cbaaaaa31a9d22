#include "tools/nnc64/keep.h"

#include <algorithm>
#include <map>
#include <sstream>
#include <utility>

#include "compiler/support/text.h"
#include "tools/nnc64/common.h"

namespace nnc64::command {
namespace {

constexpr std::string_view kept_list = ".nnc64-kept";

using KeptHashes = std::map<std::string, size_t>;

size_t hash_of(const Bytes& contents) { return std::hash<std::string>()({contents.begin(), contents.end()}); }

KeptHashes read_kept_list(const Path& folder, const std::vector<OutputFile>& files) {
  KeptHashes hashes;
  if (exists(folder / kept_list)) {
    std::istringstream lines(read_text(folder / kept_list));
    for (std::string name; lines >> name;) lines >> hashes[name];
  } else if (exists(folder / "model-kernels.s")) {
    // Version 0.1.0 filled this folder, and wrote no list.
    for (const OutputFile& file : files) {
      if (is_regular_file(folder / file.path)) hashes[file.path] = hash_of(read_file(folder / file.path));
    }
  }
  return hashes;
}

}  // namespace

void keep_files(const Path& folder, const std::vector<OutputFile>& files, const std::vector<Path>& outputs) {
  KeptHashes hashes = read_kept_list(folder, files);
  std::vector<OutputFile> kept;
  for (const OutputFile& file : files) {
    const Path path = folder / file.path;
    const auto is_same = [&](const Path& output) {
      return !output.empty() && weakly_canonical(absolute(output)) == weakly_canonical(absolute(path));
    };
    if (std::ranges::any_of(outputs, is_same)) continue;
    const size_t earlier = std::exchange(hashes[file.path], hash_of(file.contents));
    if (is_regular_file(path) && read_file(path) != file.contents && hash_of(read_file(path)) != earlier) {
      throw Error(
          "--keep would overwrite {}, which nnc64 did not write or which has been changed since\n"
          "  help: give --keep a folder of its own",
          path.string());
    }
    kept.push_back(file);
  }
  Text list;
  for (const auto& [name, hash] : hashes) list("{} {}", name, hash);
  kept.push_back({kept_list, {list.str().begin(), list.str().end()}});
  std::vector<OutputFile> placed;
  add_to_folder(placed, folder, kept);
  write_files(placed);
}

}  // namespace nnc64::command

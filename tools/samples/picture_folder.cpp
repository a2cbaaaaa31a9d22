// A folder of pictures, with a subfolder for each class if they are labelled.

#include <algorithm>
#include <cstring>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr int deepest_folder = 8;

// Such as .DS_Store, ._cat.png and what unzipping a Mac's archive leaves.
bool is_clutter(const Path& name) {
  return name.string().starts_with('.') || name == "__MACOSX" || name == "Thumbs.db" || name == "desktop.ini";
}

struct Listing {
  std::vector<Path> pictures;  // relative to the folder
  std::vector<Path> others;
};

Listing listing_of(const Path& folder) {
  namespace fs = std::filesystem;
  Listing listing;
  size_t entries = 0;
  for (fs::recursive_directory_iterator at(folder, fs::directory_options::follow_directory_symlink);
       at != end(at); ++at) {
    if (++entries > most_samples) throw Error("the limit is {} files in a folder", most_samples);
    if (at.depth() > deepest_folder) throw Error("the limit is {} levels of folders", deepest_folder);
    if (is_clutter(at->path().filename())) {
      at.disable_recursion_pending();
    } else if (!at->is_directory()) {
      (names_a_picture(at->path()) ? listing.pictures : listing.others)
          .push_back(at->path().lexically_relative(folder));
    }
  }
  // 9.png comes before 10.png.
  std::ranges::sort(listing.pictures,
                    [](const Path& a, const Path& b) { return strverscmp(a.c_str(), b.c_str()) < 0; });
  return listing;
}

}  // namespace

void read_picture_folder(const Path& folder, std::optional<PixelRange> range, Collector& collector) {
  Listing listing;
  try {
    listing = listing_of(folder);
  } catch (const std::filesystem::filesystem_error& error) {
    throw Error("cannot list its files: {}", error.code().message());
  }
  if (listing.pictures.empty()) throw Error("the folder holds no PNG, JPEG or BMP picture");
  if (!listing.others.empty()) {
    collector.warnings.push_back(
        fmt::format("files other than PNG, JPEG and BMP are left out: {}, such as {}", listing.others.size(),
                    printable(std::ranges::min(listing.others).string())));
  }
  for (const Path& picture : listing.pictures) {
    try {
      read_picture(read_file(folder / picture), range, collector);
    } catch (const Error& error) {
      throw Error("{}: {}", printable(picture.string()), error.what());
    }
    if (collector.wants_labels && picture.has_parent_path()) {
      collector.labels.cells.push_back(picture.parent_path().filename().string());
    }
  }
}

}  // namespace nnc64::samples

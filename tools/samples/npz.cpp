// NumPy's .npz format: a ZIP archive of named .npy files.

#include <fmt/ranges.h>
#include <zip.h>

#include <algorithm>
#include <memory>
#include <set>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr int64_t most_arrays = 256;
constexpr size_t most_unpacked_bytes = 4 * largest_file_bytes;

struct Member {
  std::string name;
  Bytes file;
};
using Members = std::vector<Member>;

Members unpacked(ByteView file) {
  zip_source_t* source = zip_source_buffer_create(file.data(), file.size(), 0, nullptr);
  const std::unique_ptr<zip_t, void (*)(zip_t*)> archive(zip_open_from_source(source, ZIP_RDONLY, nullptr),
                                                         zip_discard);
  if (!archive) {
    zip_source_free(source);
    throw Error("it is cut short, or is not an archive of arrays, as numpy.savez writes");
  }
  const int64_t count = zip_get_num_entries(archive.get(), 0);
  if (count > most_arrays) throw Error("the limit is {} arrays in a file", most_arrays);
  Members members;
  size_t room = most_unpacked_bytes;
  for (int64_t index = 0; index < count; ++index) {
    zip_stat_t entry;
    if (zip_stat_index(archive.get(), index, 0, &entry) != 0) throw Error("its list of arrays is damaged");
    if (!std::string_view(entry.name).ends_with(".npy")) continue;
    if (entry.size > room) throw Error("the limit is {} MB when unpacked", most_unpacked_bytes >> 20);
    room -= entry.size;
    // Asking for a byte too many makes libzip reach the end, and compare the checksum.
    Member member{Path(entry.name).replace_extension().string(), Bytes(entry.size + 1)};
    const std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> stream(zip_fopen_index(archive.get(), index, 0),
                                                                   zip_fclose);
    if (!stream || zip_fread(stream.get(), member.file.data(), entry.size) != std::ssize(member.file) - 1 ||
        zip_fread(stream.get(), &member.file.back(), 1) != 0) {
      throw Error("its array \"{}\" is damaged", printable(member.name));
    }
    member.file.pop_back();
    members.push_back(std::move(member));
  }
  if (members.empty()) throw Error("it holds no arrays");
  return members;
}

std::string names_of(const Members& members) {
  std::vector<std::string> names;
  for (const Member& member : members) names.push_back(printable(member.name));
  return fmt::format("{}", fmt::join(names, ", "));
}

const Member* find_member(const Members& members, const std::string& name) {
  const auto found = std::ranges::find(members, name, &Member::name);
  return found == members.end() ? nullptr : &*found;
}

const Member& chosen(const Members& members, const std::string& name) {
  const Member* member = find_member(members, name);
  if (member == nullptr) throw Error("it has no array of that name, only {}", names_of(members));
  return *member;
}

// x_test has the words x and test.
std::set<std::string> words_of(std::string_view name) {
  std::set<std::string> words;
  for (size_t end = 0; !name.empty(); name.remove_prefix(std::min(end + 1, name.size()))) {
    end = std::min(name.find('_'), name.size());
    words.insert(lower_case(name.substr(0, end)));
  }
  return words;
}

bool is_label_word(const std::string& word) {
  return word == "y" || word == "targets" || names_the_answer(word);
}

// numpy.savez(file, x, y) calls them arr_0 and arr_1.
bool holds_labels(const Member& member, const Members& all) {
  if (member.name == "arr_1") return all.size() == 2;
  const std::set<std::string> words = words_of(member.name);
  return all.size() > 1 && !words.contains("names") && std::ranges::any_of(words, is_label_word);
}

// y_test goes with x_test, and y with anything.
const Member* labels_of(const Member& samples, const Members& all) {
  const Member* found = nullptr;
  for (const Member& member : all) {
    std::set<std::string> words = words_of(member.name);
    std::erase_if(words, is_label_word);
    if (&member == &samples || !holds_labels(member, all)) continue;
    if (member.name == "arr_1" || std::ranges::includes(words_of(samples.name), words)) found = &member;
  }
  return found;
}

const Member& samples_in(const Members& members, const Edges& edges) {
  if (const Member* named = find_member(members, edges[0].name); named && edges.size() == 1) return *named;
  std::vector<const Member*> others;
  std::vector<const Member*> fitting;
  for (const Member& member : members) {
    if (holds_labels(member, members)) continue;
    others.push_back(&member);
    if (npy_holds_samples(member.file, edges)) fitting.push_back(&member);
  }
  if (others.size() == 1) return *others[0];
  if (fitting.size() == 1) return *fitting[0];
  throw Error(
      "{} of its arrays, {}, has the shape of the model's input\n  help: name the one that you mean, as in "
      "FILE.npz:{}",
      fitting.empty() ? "none" : "more than one", names_of(members),
      printable(fitting.empty() ? members[0].name : fitting[0]->name));
}

void read_member(const Member& member, Collector& collector) {
  try {
    read_npy(member.file, collector);
  } catch (const Error& error) {
    throw Error("array \"{}\": {}", printable(member.name), error.what());
  }
}

// Whether the model has several inputs, and each has an array of its own name.
bool has_every_input(const Members& members, const Edges& edges) {
  return edges.size() > 1 &&
         std::ranges::all_of(edges, [&](const graph::Edge& edge) { return find_member(members, edge.name); });
}

void read_every_input(const Members& members, Collector& collector) {
  for (const graph::Edge& edge : collector.edges()) {
    const Edges one{edge};
    Collector part(one);
    read_member(chosen(members, edge.name), part);
    if (&edge == collector.edges().data()) collector.samples.resize(part.samples.size());
    if (part.samples.size() != collector.samples.size()) {
      throw Error("array \"{}\" has {} samples, but the first input's has {}", printable(edge.name),
                  part.samples.size(), collector.samples.size());
    }
    for (size_t at = 0; at < part.samples.size(); ++at) {
      std::ranges::copy(part.samples[at], std::back_inserter(collector.samples[at]));
    }
    std::ranges::move(part.warnings, std::back_inserter(collector.warnings));
  }
}

}  // namespace

Source::Source(const Path& given) : file(given) {
  constexpr std::string_view mark = ".npz:";
  const std::string name = given.filename().string();
  if (const size_t at = lower_case(name).find(mark); at != std::string::npos) {
    array = name.substr(at + mark.size());
    file.replace_filename(name.substr(0, at + mark.size() - 1));
  }
}

void read_npz(ByteView file, const std::string& choice, Collector& collector) {
  const Members members = unpacked(file);
  const Edges& edges = collector.edges();
  const bool is_split = choice.empty() && has_every_input(members, edges);
  const Member& samples = !choice.empty() ? chosen(members, choice)
                          : is_split      ? chosen(members, edges[0].name)
                                          : samples_in(members, edges);
  if (is_split) {
    read_every_input(members, collector);
  } else {
    read_member(samples, collector);
  }
  const Member* labels = collector.wants_labels ? labels_of(samples, members) : nullptr;
  if (labels == nullptr) return;
  try {
    collector.labels = npy_labels(labels->file);
  } catch (const Error& error) {
    collector.warnings.push_back(
        fmt::format("the labels in \"{}\" are not used: {}", printable(labels->name), error.what()));
  }
}

LabelCells npz_labels(ByteView file, const std::string& choice) {
  const Members members = unpacked(file);
  if (!choice.empty()) return npy_labels(chosen(members, choice).file);
  const auto is_labels = [&](const Member& member) {
    return members.size() == 1 || holds_labels(member, members);
  };
  if (std::ranges::count_if(members, is_labels) != 1) {
    throw Error("it has the arrays {}\n  help: name the one with the labels, as in FILE.npz:{}",
                names_of(members), printable(members.back().name));
  }
  return npy_labels(std::ranges::find_if(members, is_labels)->file);
}

}  // namespace nnc64::samples

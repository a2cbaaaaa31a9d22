// Class names: one a line, or a list or a dictionary as it is pasted from a program.

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <nlohmann/json.hpp>
#include <set>

#include "compiler/apps/edge_meaning.h"
#include "compiler/support/error.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

constexpr std::string_view blank = " \t\n";

bool is_quote(char c) { return c == '"' || c == '\''; }

// Takes a name and its separator off `text`. Separators between quotes are part of the name.
std::string_view take_name(std::string_view& text, std::string_view separators) {
  text.remove_prefix(std::min(text.find_first_not_of(' '), text.size()));
  const size_t quote_end =
      !text.empty() && is_quote(text[0]) ? text.find_first_of(std::string{text[0], '\n'}, 1) : 0;
  const size_t end = std::min(text.find_first_of(separators, quote_end), text.size());
  std::string_view name = trimmed(text.substr(0, end));
  text.remove_prefix(std::min(end + 1, text.size()));
  // A spreadsheet's empty columns leave separators behind.
  name = name.substr(0, name.find_last_not_of(",; \t") + 1);
  if (name.size() >= 2 && is_quote(name.front()) && name.back() == name.front())
    name = name.substr(1, name.size() - 2);
  return name;
}

std::vector<std::string> split_names(std::string_view text, std::string_view separators) {
  std::vector<std::string> names;
  while (!text.empty()) {
    if (const std::string_view name = take_name(text, separators); !name.empty()) names.emplace_back(name);
    if (names.size() > most_samples) throw Error("the limit is {} names", most_samples);
  }
  return names;
}

// What lies between `brackets`, if they enclose the whole text.
std::optional<std::string_view> enclosed(std::string_view text, std::string_view brackets) {
  const size_t open = text.find_first_not_of(blank);
  const size_t close = text.find_last_not_of(blank);
  if (open == std::string_view::npos || text[open] != brackets[0] || text[close] != brackets[1]) return {};
  return text.substr(open + 1, close - open - 1);
}

// Of a list of strings in Python.
std::optional<std::string_view> list_items(std::string_view text) {
  const std::optional<std::string_view> items = enclosed(text, "[]");
  const size_t first = items ? items->find_first_not_of(blank) : std::string_view::npos;
  return items && first != std::string_view::npos && is_quote((*items)[first]) ? items : std::nullopt;
}

// From numbers to names, or from names to numbers as Keras's class_indices is.
std::vector<std::string> dictionary_names(const std::vector<std::string>& words) {
  const auto by_number = [&](size_t number_side) {
    std::map<std::string, std::string> name_of;
    for (size_t at = 0; at + 1 < words.size(); at += 2)
      name_of[words[at + number_side]] = words[at + 1 - number_side];
    std::vector<std::string> names;
    while (name_of.contains(std::to_string(names.size())))
      names.push_back(name_of[std::to_string(names.size())]);
    return 2 * names.size() == words.size() ? std::optional(names) : std::nullopt;
  };
  const auto values = by_number(0);
  const auto keys = by_number(1);
  constexpr std::string_view help = "  help: give one name a line";
  if (values && keys && values != keys) {
    throw Error("its dictionary has numbers on both sides, and either could be the names\n{}", help);
  }
  if (values) return *values;
  if (keys) return *keys;
  throw Error("its dictionary does not pair each number from 0 up with one name\n{}", help);
}

// Many exporters write "0 cat", "1 dog".
void remove_numbering(std::vector<std::string>& names) {
  std::vector<std::string> bare;
  for (const std::string& name : names) {
    const std::string number = std::to_string(bare.size());
    const size_t start = name.find_first_not_of(" \t,;:", number.size());
    if (!name.starts_with(number) || start == number.size() || start == std::string::npos) return;
    bare.push_back(name.substr(start));
  }
  names = bare;
}

// The items of a flat JSON list, or the keys and values of a flat JSON dictionary in turn.
std::optional<std::vector<std::string>> json_words(std::string_view text) {
  using Json = nlohmann::json;
  if (!enclosed(text, "[]") && !enclosed(text, "{}")) return {};
  // Gathered as they are parsed, since a dictionary would hide a key that is there twice.
  std::vector<std::string> words;
  bool is_flat = true;
  size_t events = 0;
  const auto gather = [&](int depth, Json::parse_event_t event, const Json& item) {
    if (++events > most_samples) throw Error("the limit is {} names", most_samples);
    const bool is_word = event == Json::parse_event_t::key || event == Json::parse_event_t::value;
    if (is_word) words.push_back(item.is_string() ? item.get<std::string>() : item.dump());
    is_flat &= is_word || depth == 0;
    return is_flat;
  };
  if (Json::parse(text, gather, false).is_discarded() || !is_flat) return {};
  return words;
}

// A list or a dictionary without the Markdown fence or the remarks that were pasted with it.
std::string_view unwrapped(std::string_view text) {
  std::string_view inner = text;
  while (inner.starts_with("```") || inner.starts_with("//") || inner.starts_with("# ")) {
    inner.remove_prefix(std::min(inner.find('\n'), inner.size() - 1) + 1);
  }
  inner = inner.substr(0, inner.rfind("\n```"));
  return text.starts_with("```") || list_items(inner) || enclosed(inner, "{}") ? inner : text;
}

std::vector<std::string> names_in(std::string_view text) {
  const std::optional<std::vector<std::string>> json = json_words(text);
  if (const auto entries = enclosed(text, "{}")) {
    return dictionary_names(json ? *json : split_names(*entries, ",:\n"));
  }
  const std::optional<std::string_view> items = list_items(text);
  const bool is_one_line = split_names(text, "\n").size() == 1;
  std::vector<std::string> names =
      json ? *json : split_names(items.value_or(text), items || is_one_line ? ",;\t\n" : "\n");
  remove_numbering(names);
  return names;
}

std::vector<std::string> class_names(std::string_view text, const Edges& outputs) {
  std::vector<std::string> names = names_in(unwrapped(text));
  if (names.empty()) throw Error("it holds no class names");
  if (!apps::class_output(outputs, names.size())) {
    // One score stands for two classes.
    std::set<int> counts;
    for (const graph::Edge& output : outputs) counts.insert(std::max(output.elements(), 2));
    throw Error(
        "it has {} class names, but the model has {} classes\n  help: give one name a line, with no header",
        names.size(), fmt::join(counts, " or "));
  }
  return names;
}

}  // namespace

std::vector<std::string> read_class_names(const Path& path, const Edges& outputs) {
  const Bytes file = read_file(path);
  try {
    return class_names(plain_text(file), outputs);
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

}  // namespace nnc64::samples

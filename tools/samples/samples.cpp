#include "tools/samples/samples.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cmath>

#include "compiler/apps/edge_meaning.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tools/samples/formats.h"

namespace nnc64::samples {
namespace {

enum class Format : uint8_t { raw, npy, npz, csv, picture, unknown };

Format format_of(const Path& path) {
  const std::string extension = lower_case_extension(path);
  constexpr std::pair<std::string_view, Format> formats[] = {{".bin", Format::raw}, {".npy", Format::npy},
                                                             {".npz", Format::npz}, {".csv", Format::csv},
                                                             {".tsv", Format::csv}, {".txt", Format::csv}};
  for (const auto& [name, format] : formats) {
    if (extension == name) return format;
  }
  return names_a_picture(path) ? Format::picture : Format::unknown;
}

std::vector<Bytes> split_raw(ByteView file, size_t sample_size) {
  if (file.size() % sample_size != 0) {
    throw Error("it has {} bytes, which is not a whole number of {}-byte samples", file.size(), sample_size);
  }
  if (file.size() / sample_size > most_samples)
    throw Error("the limit is {} samples in a file", most_samples);
  std::vector<Bytes> samples;
  for (; !file.empty(); file = file.subspan(sample_size)) {
    samples.emplace_back(file.data(), file.data() + sample_size);
  }
  return samples;
}

// Each value in the fewest digits that read back as the same float32.
std::vector<std::string> spelled_values(const Edges& edges, ByteView sample) {
  const std::vector<double> values = real_values(edges, sample);
  std::vector<std::string> texts;
  for (const graph::Edge& edge : edges) {
    for (int i = 0; i < edge.elements(); ++i) {
      const double value = values[texts.size()];
      texts.push_back(edge.scale == 0 && !edge.is_float ? fmt::to_string(value)
                                                        : fmt::to_string(static_cast<float>(value)));
    }
  }
  return texts;
}

void collect_file(const Source& source, ByteView file, std::optional<PixelRange> pixel_range,
                  Collector& collector) {
  switch (format_of(source.file)) {
    case Format::raw: collector.samples = split_raw(file, sample_bytes(collector.edges())); break;
    case Format::npy: read_npy(file, collector); break;
    case Format::npz: read_npz(file, source.array, collector); break;
    case Format::csv: read_csv(plain_text(file), collector); break;
    case Format::picture: read_picture(file, pixel_range, collector); break;
    case Format::unknown:
      throw Error(
          "samples are read from .bin, .npy, .npz, .csv, .png, .jpg and .bmp files, and folders of pictures");
  }
}

void collect(const Path& path, std::optional<PixelRange> pixel_range, Collector& collector) {
  const Source source(path);
  std::error_code left_to_read_file;
  const bool is_folder = is_directory(path, left_to_read_file);
  const Bytes file = is_folder ? Bytes() : read_file(source.file);
  try {
    if (collector.edges().empty()) throw Error("the model takes no input");
    if (is_folder) {
      read_picture_folder(path, pixel_range, collector);
    } else {
      collect_file(source, file, pixel_range, collector);
    }
    if (collector.samples.empty()) throw Error("it holds no samples");
  } catch (const Error& error) {
    throw Error("{}: {}", path.string(), error.what());
  }
}

void print_warnings(const Path& path, const Collector& collector) {
  for (const std::string& warning : collector.warnings) {
    fmt::print(stderr, "{}: warning: {}\n", path.string(), warning);
  }
}

size_t scored_output(const Edges& outputs, size_t named_classes) {
  return named_classes == 0 ? 0 : apps::class_output(outputs, named_classes).value_or(0);
}

}  // namespace

PixelRange parse_pixel_range(std::string_view text) {
  const auto parse = [](std::string_view part, float& value) {
    part = trimmed(part);
    const auto [end, failure] = std::from_chars(part.data(), part.data() + part.size(), value);
    return failure == std::errc() && end == part.data() + part.size() && std::isfinite(value);
  };
  PixelRange range;
  const size_t comma = text.find(',');
  if (comma == std::string_view::npos || !parse(text.substr(0, comma), range.low) ||
      !parse(text.substr(comma + 1), range.high) || range.low == range.high) {
    throw UsageError(
        "--pixel-range takes two different values, for black and white, such as -1,1; not \"{}\"",
        printable(text));
  }
  return range;
}

std::vector<Bytes> read(const Path& path, const Edges& edges, std::optional<PixelRange> pixel_range) {
  Collector collector(edges);
  collect(path, pixel_range, collector);
  print_warnings(path, collector);
  return std::move(collector.samples);
}

Labelled read_labelled(const std::vector<Path>& paths, const Path& labels_path, const Edges& inputs,
                       const Edges& outputs, const std::vector<std::string>& class_names,
                       std::optional<PixelRange> pixel_range) {
  Labelled result{.labels = {.class_names = class_names}};
  const graph::Edge& scored = outputs[scored_output(outputs, class_names.size())];
  LabelCells found;
  for (const Path& path : paths) {
    Collector collector(inputs, labels_path.empty());
    collect(path, pixel_range, collector);
    print_warnings(path, collector);
    std::ranges::move(collector.samples, std::back_inserter(result.samples));
    std::ranges::move(collector.labels.cells, std::back_inserter(found.cells));
    found.width = std::max(found.width, collector.labels.width);
  }
  if (!labels_path.empty()) {
    const LabelCells given = read_label_cells(labels_path, result.samples.size(), scored);
    try {
      result.labels = interpreted(given, scored, class_names);
    } catch (const Error& error) {
      throw Error("{}: {}", labels_path.string(), error.what());
    }
  } else if (!found.cells.empty()) {
    // Nobody asked for these labels, so the samples are good without them.
    try {
      if (found.cells.size() != result.samples.size() * found.width)
        throw Error("only some samples have one");
      result.labels = interpreted(found, scored, class_names);
    } catch (const Error& error) {
      fmt::print(stderr, "{}: warning: the labels are not used: {}\n", paths.front().string(), error.what());
    }
  }
  return result;
}

std::vector<std::string> read_input_names(const Path& path, const Edges& inputs) {
  if (format_of(path) != Format::csv) return {};
  Collector collector(inputs);
  collect(path, {}, collector);
  return std::move(collector.value_names);
}

void check_output_format(const Path& path, const Edges& outputs) {
  const Format format = format_of(path);
  if (format != Format::raw && format != Format::npy && format != Format::csv) {
    throw UsageError("cannot write {}: results are written as .bin, .npy or .csv", path.string());
  }
  if (path.has_parent_path() && !is_directory(path.parent_path())) {
    throw Error("cannot write {}: there is no folder {}", path.string(), path.parent_path().string());
  }
  const auto differs = [&](const graph::Edge& edge) { return own_type(edge) != own_type(outputs[0]); };
  if (format == Format::npy && std::ranges::any_of(outputs, differs)) {
    throw Error("cannot write {}: the model's outputs have different types\n  help: write .csv or .bin",
                path.string());
  }
}

void write(const Path& path, const Edges& outputs, const std::vector<Bytes>& samples) {
  check_output_format(path, outputs);
  const Format format = format_of(path);
  if (format == Format::npy) return write_file(path, npy_file(outputs, samples));
  const std::string_view separator = lower_case_extension(path) == ".tsv" ? "\t" : ",";
  Bytes file;
  for (const Bytes& sample : samples) {
    if (format == Format::raw) {
      file.insert(file.end(), sample.begin(), sample.end());
    } else {
      fmt::format_to(std::back_inserter(file), "{}\n", fmt::join(spelled_values(outputs, sample), separator));
    }
  }
  write_file(path, file);
}

std::vector<double> real_values(const Edges& edges, ByteView sample) {
  std::vector<double> values;
  for (const graph::Edge& edge : edges) {
    for (int i = 0; i < edge.elements(); ++i) {
      const int64_t bits = load_integer(edge.is_float ? graph::Type::int32 : edge.type, sample, i);
      if (edge.is_float) {
        values.push_back(std::bit_cast<float>(static_cast<int32_t>(bits)));
      } else {
        values.push_back(edge.scale == 0 ? static_cast<double>(bits) : edge.dequantize(bits));
      }
    }
    sample = sample.subspan(edge.sample_bytes());
  }
  return values;
}

size_t top_class(const Edges& outputs, ByteView sample, size_t named_classes) {
  const size_t position = scored_output(outputs, named_classes);
  for (size_t earlier = 0; earlier < position; ++earlier)
    sample = sample.subspan(outputs[earlier].sample_bytes());
  const graph::Edge& edge = outputs[position];
  const std::vector<double> scores = real_values({edge}, sample);
  if (scores.size() > 1) return std::ranges::max_element(scores) - scores.begin();
  if (edge.scale == 0) return static_cast<size_t>(static_cast<int64_t>(scores[0]));
  return scores[0] >= edge.dequantize(apps::second_class_threshold(edge)) ? 1 : 0;
}

std::string describe(const Edges& outputs, ByteView sample, const std::vector<std::string>& class_names) {
  std::string line = fmt::format("{}", fmt::join(spelled_values(outputs, sample), " "));
  const size_t top = top_class(outputs, sample, class_names.size());
  if (top >= class_names.size()) return line;
  return fmt::format("{}  {}", line, printable(class_names[top], class_names[top].size()));
}

}  // namespace nnc64::samples

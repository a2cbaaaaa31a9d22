#pragma once

// Sample files, as people have them. In memory a sample is always the bytes of each edge in turn, in the
// model's own types. A file's extension gives its format.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/edges.h"
#include "compiler/support/files.h"

namespace nnc64::samples {

using Edges = std::vector<graph::Edge>;

// The real values that black and white stand for.
struct PixelRange {
  float low = 0;
  float high = 1;
};

// The value of --pixel-range, LOW,HIGH. Throws UsageError.
PixelRange parse_pixel_range(std::string_view text);

// One or more samples from .bin, .npy, .npz, CSV, PNG, JPEG, BMP or a folder of pictures. `edges` are the
// inputs, or the outputs for a file of expected results; a float model's have the type float32. Errors name
// the file.
std::vector<Bytes> read(const Path& path, const Edges& edges, std::optional<PixelRange> pixel_range = {});

// The right answer to each sample. Both kinds are empty if there are no labels.
struct Labels {
  std::vector<size_t> classes;
  std::vector<std::vector<double>> targets;  // of a regression: the first output's real values
  std::vector<std::string> class_names;      // as given, or as the labels spell them; may be empty

  [[nodiscard]] bool empty() const { return classes.empty() && targets.empty(); }
};

struct Labelled {
  std::vector<Bytes> samples;
  Labels labels;
};

// The samples of all `paths` in turn. Their labels come from `labels_path` or, if that is empty, from a CSV's
// label column, a .npz's labels or the names of picture folders. Without `class_names`, names are numbered in
// sorted order.
Labelled read_labelled(const std::vector<Path>& paths, const Path& labels_path, const Edges& inputs,
                       const Edges& outputs, const std::vector<std::string>& class_names = {},
                       std::optional<PixelRange> pixel_range = {});

// What a CSV's header calls each value of a sample. Empty for other files, and for a CSV with no such header.
std::vector<std::string> read_input_names(const Path& path, const Edges& inputs);

// One name for each class of one of the model's outputs. Errors name the file.
std::vector<std::string> read_class_names(const Path& path, const Edges& outputs);

// Throws unless `write` can store these outputs under that name; for use before a long run.
void check_output_format(const Path& path, const Edges& outputs);

// Writes .bin, .npy or .csv.
void write(const Path& path, const Edges& outputs, const std::vector<Bytes>& samples);

// Every element of a sample as a real value.
std::vector<double> real_values(const Edges& edges, ByteView sample);

// The class with the highest score, or the class that the output names if it is one integer. The output is
// the one that suits the count of `named_classes`, or else the first.
size_t top_class(const Edges& outputs, ByteView sample, size_t named_classes = 0);

// One line, without its newline: the real values, and the top class's name if there are names.
std::string describe(const Edges& outputs, ByteView sample, const std::vector<std::string>& class_names = {});

}  // namespace nnc64::samples

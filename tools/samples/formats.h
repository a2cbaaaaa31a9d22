#pragma once

// The file formats behind samples.h. Their errors leave out the file's name.

#include <span>

#include "tools/samples/samples.h"

namespace nnc64::samples {

inline constexpr size_t most_samples = 1'000'000;

inline constexpr size_t most_sample_bytes = size_t{1} << 30;

// Labels as a file spells them: `width` cells for each sample.
struct LabelCells {
  std::vector<std::string> cells;
  size_t width = 1;

  [[nodiscard]] size_t rows() const { return cells.size() / width; }
};

// Gathers a file's values, element by element, into samples.
class Collector {
 public:
  explicit Collector(const Edges& edges, bool takes_labels = false);

  [[nodiscard]] const Edges& edges() const { return edges_; }
  [[nodiscard]] size_t values_per_sample() const { return values_per_sample_; }
  [[nodiscard]] const graph::Edge& next_edge() const { return edges_[edge_]; }
  // The same, with the range of the next element if each has its own.
  [[nodiscard]] const graph::Edge& next_element() const;

  void add_real(double value);
  void add_quantized(int64_t value);

  std::vector<Bytes> samples;
  std::vector<std::string> warnings;
  bool wants_labels;
  LabelCells labels;                     // if they are wanted, and the file has them
  std::vector<std::string> value_names;  // from a CSV's header

 private:
  void store(graph::Type type, int64_t bits);

  const Edges& edges_;
  std::vector<Edges> element_edges_;
  size_t values_per_sample_ = 0;
  size_t edge_ = 0;
  int element_ = 0;
  bool has_clamped_ = false;
};

std::string in_utf8(std::string text, const char* encoding);
// UTF-8 without a byte-order mark, with \n ending every line.
std::string plain_text(ByteView file);
std::string_view trimmed(std::string_view text);

void read_csv(std::string_view text, Collector& collector);
void read_npy(ByteView file, Collector& collector);
// `choice` names the array of samples, or is empty.
void read_npz(ByteView file, const std::string& choice, Collector& collector);
void read_picture(ByteView file, std::optional<PixelRange> range, Collector& collector);
void read_picture_folder(const Path& folder, std::optional<PixelRange> range, Collector& collector);
bool names_a_picture(const Path& path);

// FILE.npz:NAME picks one array of the file.
struct Source {
  explicit Source(const Path& given);

  Path file;
  std::string array;
};

// Whether a sample's shape is the last axes of a .npy file. False too for one that can't be read.
bool npy_holds_samples(ByteView file, const Edges& edges);
LabelCells npy_labels(ByteView file);
LabelCells npz_labels(ByteView file, const std::string& choice);

// Whether a column or an array of this name holds the right answers.
bool names_the_answer(std::string_view header);
// The labels in a .npy, .npz or text file, which must be one for each of `count` samples.
LabelCells read_label_cells(const Path& path, size_t count, const graph::Edge& output);
Labels interpreted(const LabelCells& labels, const graph::Edge& output,
                   const std::vector<std::string>& class_names);

// From 1 to 8, as EXIF defines it. 1, upright, for a file that has none or is no JPEG.
int exif_orientation(ByteView jpeg);

// The type in which an edge is stored in sample files.
inline graph::Type own_type(const graph::Edge& edge) {
  return edge.is_float ? graph::Type::float32 : edge.type;
}

// All edges must have the same type.
Bytes npy_file(const Edges& edges, const std::vector<Bytes>& samples);

}  // namespace nnc64::samples

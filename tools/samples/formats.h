#pragma once

// The file formats behind samples.h. Their errors leave out the file's name.

#include <span>

#include "tools/samples/samples.h"

namespace nnc64::samples {

inline constexpr size_t most_samples = 1'000'000;

// Gathers a file's values, element by element, into samples.
class Collector {
 public:
  explicit Collector(const Edges& edges);

  [[nodiscard]] const Edges& edges() const { return edges_; }
  [[nodiscard]] size_t values_per_sample() const { return values_per_sample_; }
  [[nodiscard]] const graph::Edge& next_edge() const { return edges_[edge_]; }

  void add_real(double value);
  void add_quantized(int64_t value);

  std::vector<Bytes> samples;
  std::vector<std::string> warnings;

 private:
  void store(graph::Type type, int64_t bits);

  const Edges& edges_;
  size_t values_per_sample_ = 0;
  size_t edge_ = 0;
  int element_ = 0;
  bool has_clamped_ = false;
};

// UTF-8 without a byte-order mark, with \n ending every line.
std::string plain_text(ByteView file);
std::string_view trimmed(std::string_view text);

void read_csv(std::string_view text, Collector& collector);
void read_npy(ByteView file, Collector& collector);
void read_picture(ByteView file, std::optional<PixelRange> range, Collector& collector);

// From 1 to 8, as EXIF defines it. 1, upright, for a file that has none or is no JPEG.
int exif_orientation(ByteView jpeg);

// The type in which an edge is stored in sample files.
inline graph::Type own_type(const graph::Edge& edge) {
  return edge.is_float ? graph::Type::float32 : edge.type;
}

// All edges must have the same type.
Bytes npy_file(const Edges& edges, const std::vector<Bytes>& samples);

}  // namespace nnc64::samples

#include "compiler/llama/checkpoint.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <optional>

#include "compiler/graph/graph.h"
#include "compiler/import/reader.h"
#include "compiler/support/error.h"

namespace nnc64::llama {
namespace {

constexpr int magic = 0x616b3432;
constexpr size_t legacy_header_bytes = 28;
constexpr size_t versioned_header_bytes = 256;
constexpr int largest_size = 1 << 17;
constexpr int64_t largest_expansion_bytes = 16 << 20;
constexpr std::string_view export_advice = "write it with llama2.c's export.py, as --version 0 or 1";

struct Header {
  Sizes sizes;
  bool is_legacy = true;
  bool has_own_head = false;  // or else the embedding serves

  [[nodiscard]] size_t bytes() const { return is_legacy ? legacy_header_bytes : versioned_header_bytes; }
  // A legacy file also holds RoPE's sines and cosines.
  [[nodiscard]] int64_t unused_floats() const {
    return is_legacy ? int64_t{sizes.positions} * sizes.head_width() : 0;
  }
  [[nodiscard]] int64_t file_bytes() const {
    const int64_t vectors = 2 * sizes.layers + 1 + (has_own_head ? sizes.tokens : 0);
    return static_cast<int64_t>(bytes()) + 4 * (sizes.macs() + vectors * sizes.width + unused_floats());
  }
};

int word(ByteView file, size_t index) {
  return file.size() < 4 * (index + 1) ? 0 : static_cast<int>(load_integer(graph::Type::int32, file, index));
}

std::optional<Header> header_of(ByteView file) {
  const bool is_legacy = word(file, 0) != magic;
  int fields[7];
  for (size_t i = 0; i < std::size(fields); ++i) fields[i] = word(file, i + (is_legacy ? 0 : 2));
  const bool has_own_head = is_legacy ? fields[5] < 0 : (word(file, 9) & 0xff) == 0;
  if (is_legacy && has_own_head && fields[5] > -largest_size) fields[5] = -fields[5];
  if (!std::ranges::all_of(fields, [](int size) { return size > 0 && size <= largest_size; })) return {};
  const Sizes sizes{fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6]};
  if (sizes.width % (2 * sizes.heads) != 0 || sizes.heads % sizes.key_heads != 0) return {};
  return Header{sizes, is_legacy, has_own_head};
}

Header checked_header(ByteView file) {
  if (word(file, 0) == magic && word(file, 1) != 1) {
    throw Error("this llama2.c checkpoint has version {}, and nnc64 reads those in float32\n  help: {}",
                word(file, 1), export_advice);
  }
  const std::optional<Header> header = header_of(file);
  if (!header) {
    throw Error(
        "this is no llama2.c checkpoint: it does not start with a transformer's sizes\n"
        "  help: {}; a tokenizer's file goes after --vocabulary",
        export_advice);
  }
  const Sizes& sizes = header->sizes;
  if (header->file_bytes() != std::ssize(file)) {
    throw Error(
        "this llama2.c checkpoint has {} bytes, but {} layers of width {} and {} tokens take {}\n"
        "  help: it is cut short or damaged: {}",
        file.size(), sizes.layers, sizes.width, sizes.tokens, header->file_bytes(), export_advice);
  }
  const int64_t weights = sizes.macs() + int64_t{sizes.tokens} * sizes.width;
  if (weights > largest_expansion_bytes) {
    throw Error(
        "this checkpoint's weights take {} bytes in int8, and the largest REU holds {}\n"
        "  help: train a smaller model, or one with fewer than its {} tokens",
        weights, largest_expansion_bytes, sizes.tokens);
  }
  return *header;
}

class Floats {
 public:
  explicit Floats(ByteView bytes) : rest_(bytes) {}

  Matrix take(int rows, int columns) {
    Matrix matrix{columns, Values(size_t{1} * rows * columns)};
    std::memcpy(matrix.values.data(), rest_.data(), 4 * matrix.values.size());
    skip(std::ssize(matrix.values));
    // No trained weight comes near this, and sums of larger ones could overflow.
    constexpr float largest_weight = 1e6;
    if (!std::ranges::all_of(matrix.values, [](float x) { return std::abs(x) < largest_weight; })) {
      throw Error(
          "this checkpoint has a weight that is huge, or not a number\n"
          "  help: the file is damaged, or training has diverged");
    }
    return matrix;
  }

  // Adds `rows` rows, times `factor`, to one matrix of each layer.
  void append(std::vector<Layer>& layers, Matrix Layer::*matrix, int rows, int columns, float factor = 1) {
    for (Layer& layer : layers) {
      (layer.*matrix).columns = columns;
      for (const float x : take(rows, columns).values) (layer.*matrix).values.push_back(x * factor);
    }
  }

  void skip(int64_t count) { rest_ = rest_.subspan(4 * count); }

 private:
  ByteView rest_;
};

void fold_gains(Matrix& matrix, Row gains) {
  matrix.scale_columns(gains);
  for (float& x : matrix.values) x *= std::sqrt(static_cast<float>(matrix.columns));
}

}  // namespace

int64_t Sizes::macs() const {
  return width * (layers * (int64_t{2} * (width + key_width()) + int64_t{3} * hidden) + tokens);
}

bool is_checkpoint(const Path& path, ByteView file) {
  if (import::is_flatbuffer(file)) return false;
  const bool is_text = !file.empty() && std::ranges::find(file, 0) == file.end();
  return word(file, 0) == magic || header_of(file) || (lower_case_extension(path) == ".bin" && !is_text);
}

Checkpoint read_checkpoint(ByteView file) {
  const Header header = checked_header(file);
  const Sizes& sizes = header.sizes;
  const int width = sizes.width;
  Floats floats(file.subspan(header.bytes()));
  Checkpoint model{.sizes = sizes, .layers = std::vector<Layer>(sizes.layers)};

  // The two formats differ in where they keep the norms' gains.
  Matrix attention_gains, hidden_gains, head_gains;
  if (!header.is_legacy) {
    attention_gains = floats.take(sizes.layers, width);
    hidden_gains = floats.take(sizes.layers, width);
    head_gains = floats.take(1, width);
  }
  model.embedding = floats.take(sizes.tokens, width);
  if (header.is_legacy) attention_gains = floats.take(sizes.layers, width);
  floats.append(model.layers, &Layer::attention_in, width, width,
                1 / std::sqrt(static_cast<float>(sizes.head_width())));
  floats.append(model.layers, &Layer::attention_in, sizes.key_width(), width);
  floats.append(model.layers, &Layer::attention_in, sizes.key_width(), width);
  floats.append(model.layers, &Layer::attention_out, width, width);
  if (header.is_legacy) hidden_gains = floats.take(sizes.layers, width);
  floats.append(model.layers, &Layer::hidden_in, sizes.hidden, width);
  floats.append(model.layers, &Layer::hidden_out, width, sizes.hidden);
  floats.append(model.layers, &Layer::hidden_in, sizes.hidden, width);
  if (header.is_legacy) head_gains = floats.take(1, width);
  floats.skip(header.unused_floats());
  model.head = header.has_own_head ? floats.take(sizes.tokens, width) : model.embedding;

  for (int i = 0; i < sizes.layers; ++i) {
    fold_gains(model.layers[i].attention_in, attention_gains.row(i));
    fold_gains(model.layers[i].hidden_in, hidden_gains.row(i));
  }
  fold_gains(model.head, head_gains.row(0));
  return model;
}

}  // namespace nnc64::llama

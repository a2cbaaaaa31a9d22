#include "compiler/llama/rotation.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace nnc64::llama {
namespace {

void add_multiple(std::span<float> sum, Row row, float factor) {
  for (size_t i = 0; i < sum.size(); ++i) sum[i] += factor * row[i];
}

// The mean of x x' over what the norms give. A little more on the diagonal keeps every direction.
Matrix moments_of(const Record& record) {
  const int width = record.head_in.columns;
  Matrix moments{width, Values(size_t{1} * width * width)};
  const float share = 1 / static_cast<float>(record.steps.size() * record.layers.size());
  for (const LayerRecord& layer : record.layers) {
    for (int step = 0; step < layer.after_attention.rows(); ++step) {
      const Values x = normalized(layer.after_attention.row(step));
      for (int i = 0; i < width; ++i) add_multiple(moments.row(i), x, share * x[i]);
    }
  }
  for (int i = 0; i < width; ++i) moments.row(i)[i] += 0.01F / static_cast<float>(width);
  return moments;
}

// Replaces the rows from `first` up to `end` by their cosine transform, in which each takes a little of all.
void mix_rows(Matrix& matrix, int first, int end) {
  const Matrix unmixed = matrix;
  const int count = end - first;
  for (int i = 0; i < count; ++i) {
    std::ranges::fill(matrix.row(first + i), 0.0F);
    for (int j = 0; j < count; ++j) {
      const double factor =
          std::sqrt(2.0 / count) * std::cos(std::numbers::pi * (i + 0.5) * (j + 0.5) / count);
      add_multiple(matrix.row(first + i), unmixed.row(first + j), static_cast<float>(factor));
    }
  }
}

// Orthonormal rows, roughly from the strongest direction to the weakest, by orthogonal iteration.
Matrix directions_of(const Matrix& moments) {
  constexpr int rounds = 8;
  const int width = moments.columns;
  Matrix directions{width, Values(moments.values.size())};
  for (int i = 0; i < width; ++i) directions.row(i)[i] = 1;
  mix_rows(directions, 0, width);
  for (int round = 0; round < rounds; ++round) {
    for (int i = 0; i < width; ++i) {
      Values x = moments * directions.row(i);
      for (int j = 0; j < i; ++j) add_multiple(x, directions.row(j), -dot(x, directions.row(j)));
      const float length = std::sqrt(dot(x, x));
      std::ranges::transform(x, directions.row(i).begin(), [&](float element) { return element / length; });
    }
  }
  return directions;
}

}  // namespace

void rotate_stream(Checkpoint& model, const Record& record) {
  Matrix rotation = directions_of(moments_of(record));
  mix_rows(rotation, 0, model.sizes.width / 3);
  const auto rotate_rows = [&](Matrix& matrix) {
    for (int i = 0; i < matrix.rows(); ++i)
      std::ranges::copy(rotation * matrix.row(i), matrix.row(i).begin());
  };
  const auto rotate_columns = [&](Matrix& matrix) {
    for (int column = 0; column < matrix.columns; ++column) {
      const Values rotated = rotation * matrix.column(column);
      for (int i = 0; i < matrix.rows(); ++i) matrix.row(i)[column] = rotated[i];
    }
  };
  rotate_rows(model.embedding);
  rotate_rows(model.head);
  for (Layer& layer : model.layers) {
    rotate_rows(layer.attention_in);
    rotate_columns(layer.attention_out);
    rotate_rows(layer.hidden_in);
    rotate_columns(layer.hidden_out);
  }
}

}  // namespace nnc64::llama

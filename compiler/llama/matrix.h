#pragma once

#include <numeric>
#include <span>
#include <vector>

namespace nnc64::llama {

using Values = std::vector<float>;
using Row = std::span<const float>;

inline float dot(Row a, Row b) { return std::transform_reduce(a.begin(), a.end(), b.begin(), 0.0F); }

// Weights have a row for each output, and records a row for each token.
struct Matrix {
  int columns = 0;
  Values values;

  [[nodiscard]] int rows() const { return static_cast<int>(values.size()) / columns; }
  [[nodiscard]] Row row(int index) const { return Row(values).subspan(size_t{1} * index * columns, columns); }
  [[nodiscard]] std::span<float> row(int index) {
    return std::span(values).subspan(size_t{1} * index * columns, columns);
  }
  [[nodiscard]] Values column(int index) const {
    Values result;
    for (size_t at = index; at < values.size(); at += columns) result.push_back(values[at]);
    return result;
  }

  void add_row(Row added) {
    columns = static_cast<int>(added.size());
    values.insert(values.end(), added.begin(), added.end());
  }
  void scale_columns(Row factors) {
    for (size_t at = 0; at < values.size(); ++at) values[at] *= factors[at % columns];
  }

  Values operator*(Row vector) const {
    Values result(rows());
    for (int i = 0; i < rows(); ++i) result[i] = dot(row(i), vector);
    return result;
  }
};

}  // namespace nnc64::llama

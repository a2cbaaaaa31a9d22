#pragma once

#include <span>
#include <vector>

namespace nnc64::coarsen {

// Stored row by row.
struct Matrix {
  Matrix() = default;
  Matrix(int row_count, int column_count)
      : rows(row_count), columns(column_count), values(static_cast<size_t>(rows) * columns) {}

  std::span<float> operator[](size_t row) { return std::span(values).subspan(row * columns, columns); }
  std::span<const float> operator[](size_t row) const {
    return std::span(values).subspan(row * columns, columns);
  }

  int rows = 0;
  int columns = 0;
  std::vector<float> values;
};

// The product of each row of `a` with each row of `b`.
Matrix row_products(const Matrix& a, const Matrix& b);

// For each row b of `right_sides`, the x with `positive` x = b.
Matrix solve(const Matrix& positive, const Matrix& right_sides);

}  // namespace nnc64::coarsen

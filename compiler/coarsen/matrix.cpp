#include "compiler/coarsen/matrix.h"

#include <Eigen/Cholesky>

namespace nnc64::coarsen {
namespace {

// Eigen stores column by column, and so sees our rows as its columns.
Eigen::Map<const Eigen::MatrixXf> transposed(const Matrix& matrix) {
  return {matrix.values.data(), matrix.columns, matrix.rows};
}

Eigen::Map<Eigen::MatrixXf> transposed(Matrix& matrix) {
  return {matrix.values.data(), matrix.columns, matrix.rows};
}

}  // namespace

Matrix row_products(const Matrix& a, const Matrix& b) {
  Matrix result(a.rows, b.rows);
  transposed(result).noalias() = transposed(b).transpose() * transposed(a);
  return result;
}

Matrix solve(const Matrix& positive, const Matrix& right_sides) {
  Matrix result(right_sides.rows, right_sides.columns);
  transposed(result) = transposed(positive).llt().solve(transposed(right_sides));
  return result;
}

}  // namespace nnc64::coarsen

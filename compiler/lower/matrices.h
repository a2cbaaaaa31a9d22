#pragma once

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// One side of a BATCH_MATMUL, as a stack of matrices [line][term]. A line is a row of the left side or a
// column of the right.
struct Matrices {
  Matrices(const Tensor& tensor, bool terms_are_last)
      : batch_shape(tensor.shape.begin(), tensor.shape.end() - 2) {
    const int rows = tensor.shape[tensor.rank() - 2];
    const int columns = tensor.shape.back();
    lines = terms_are_last ? rows : columns;
    terms = terms_are_last ? columns : rows;
    line_stride = terms_are_last ? columns : 1;
    term_stride = terms_are_last ? 1 : columns;
  }

  [[nodiscard]] int count() const { return graph::element_count(batch_shape); }

  // Which of these goes into the output's matrix `batch`.
  [[nodiscard]] int used_for(int batch, const Shape& output_batch_shape) const {
    const std::vector<int> strides = broadcast({}, batch_shape, output_batch_shape).strides;
    int matrix = 0;
    for (size_t axis = strides.size(); axis-- > 0; batch /= output_batch_shape[axis]) {
      matrix += batch % output_batch_shape[axis] * strides[axis];
    }
    return matrix;
  }

  Shape batch_shape;
  int lines = 0;
  int terms = 0;
  int line_stride = 0;
  int term_stride = 0;
};

// Short sums of two variable sides, such as attention's queries and keys, as one map.
void multiply_by_triangles(Lowering& lowering, const Operator& op, const Matrices& left,
                           const Matrices& right);

}  // namespace nnc64::lower

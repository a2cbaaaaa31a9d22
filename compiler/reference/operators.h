#pragma once

// The reference's operators, and what they share.

#include <algorithm>
#include <cstdint>
#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::reference {

using graph::Opcode;
using graph::Shape;
using graph::Tensor;
using graph::Type;

using Index = std::vector<int>;

// A tensor with its elements widened. A float32 is held as its bits.
struct Array {
  const Tensor* tensor = nullptr;  // null for an absent operand
  std::vector<int64_t> values;

  [[nodiscard]] const Shape& shape() const { return tensor->shape; }
  [[nodiscard]] Type type() const { return tensor->type; }
  [[nodiscard]] float scale(int channel = 0) const { return tensor->scale(channel); }
  [[nodiscard]] int zero_point() const { return tensor->zero_point(); }
  [[nodiscard]] int size() const { return static_cast<int>(values.size()); }
  [[nodiscard]] int64_t saturate(int64_t value) const {
    return std::clamp(value, lowest(type()), highest(type()));
  }

  // Broadcasts: `index` may have extra leading axes, and is ignored along axes of size 1.
  [[nodiscard]] int offset(std::span<const int> index) const {
    int offset = 0;
    index = index.last(shape().size());
    for (size_t axis = 0; axis < index.size(); ++axis) {
      offset = offset * shape()[axis] + (shape()[axis] == 1 ? 0 : index[axis]);
    }
    return offset;
  }
  [[nodiscard]] int64_t at(std::span<const int> index) const { return values[offset(index)]; }
  [[nodiscard]] int64_t at(int batch, int y, int x, int channel) const {
    return values[((batch * shape()[1] + y) * shape()[2] + x) * shape()[3] + channel];
  }
};

// One run of one operator. It fills `outputs`, and updates the inputs that are state.
struct Call {
  const graph::Graph& graph;
  const graph::Operator& op;
  const graph::Options& options;
  std::vector<Array> inputs;
  std::vector<Array> outputs;
};

// Visits the indices of `shape` in the order of its elements.
template <typename Visit>
void for_each_index(const Shape& shape, Visit visit) {
  Index index(shape.size());
  for (int left = graph::element_count(shape); left > 0; --left) {
    visit(index);
    for (size_t axis = shape.size(); axis-- > 0 && ++index[axis] == shape[axis];) index[axis] = 0;
  }
}

// Sets each element to `element(its index)`.
template <typename Element>
void generate(Array& array, Element element) {
  size_t next = 0;
  for_each_index(array.shape(), [&](const Index& index) { array.values[next++] = element(index); });
}

// windows.cpp
void convolution(Call& call);
void transpose_convolution(Call& call);
void fully_connected(Call& call);
void batch_matmul(Call& call);
void pool(Call& call);
void resize_bilinear(Call& call);
void resize_nearest_neighbor(Call& call);

// elementwise.cpp
void unary(Call& call);
void binary(Call& call);

// reductions.cpp
void reduce(Call& call);
void arg_extreme(Call& call);
void softmax(Call& call);
void log_softmax(Call& call);
void l2_normalization(Call& call);

// copies.cpp
void concatenate(Call& call);
void split(Call& call);
void slice(Call& call);
void pad(Call& call);
void transpose(Call& call);
void tile(Call& call);
void gather(Call& call);
void broadcast_to(Call& call);
void mirror_pad(Call& call);
void select(Call& call);
void update_slice(Call& call);
void depth_to_space(Call& call);
void space_to_depth(Call& call);

// recurrent.cpp
void svdf(Call& call);
void lstm(Call& call);

}  // namespace nnc64::reference

#pragma once

#include "compiler/lower/lowering.h"

namespace nnc64::lower {

// An operator's input and output as [row][element].
class Rows {
 public:
  Rows(Lowering& lowering, const Operator& op)
      : length(lowering.graph.input(op).shape.back()),
        count(lowering.graph.input(op).elements() / length),
        element(load(strided(lowering.input(op), {length, 1}))),
        output(strided(lowering.output(op), {length, 1})),
        lowering_(lowering) {}

  // Computes `value` once a row, where it may reduce over the row's elements, and returns it as a load.
  [[nodiscard]] Value keep(const char* name, Element type, const Value& value) const {
    const Access kept = lowering_.temporary(name, type, {count});
    lowering_.map({count}, kept, value, {length});
    return load(kept);
  }

  void store(const Value& value) const { lowering_.map({count, length}, output, value); }

  const int length;
  const int count;
  const Value element;
  const Access output;

 private:
  Lowering& lowering_;
};

}  // namespace nnc64::lower

#include "compiler/quantize/scores.h"

#include <algorithm>

#include "compiler/quantize/editing.h"

namespace nnc64::quantize {

Scores::Scores(const Graph& graph) : logits_(graph.outputs[0].tensor) {
  for (const Operator* op = graph.producer(logits_); op != nullptr; op = graph.producer(logits_)) {
    const graph::Shape& shape = graph.input(*op).shape;
    const bool is_one_row = shape.empty() || std::ranges::max(shape) == graph::element_count(shape);
    const bool is_view = op->opcode == Opcode::reshape || op->opcode == Opcode::squeeze ||
                         op->opcode == Opcode::expand_dims || op->opcode == Opcode::quantize ||
                         op->opcode == Opcode::dequantize;
    const bool picks_best = op->opcode == Opcode::arg_max && graph.output(*op).elements() == 1;
    const bool keeps_order =
        op->opcode == Opcode::softmax || op->opcode == Opcode::log_softmax || op->opcode == Opcode::logistic;
    if (!is_view && !(is_one_row && (keeps_order || picks_best))) break;
    surely_classifies_ |= !is_view;
    is_logarithmic_ |= op->opcode == Opcode::log_softmax && !is_index_;
    is_index_ |= picks_best;
    if (op->opcode == Opcode::logistic) threshold_ = 0.5F;
    logits_ = op->inputs[0];
  }
}

size_t Scores::top_class(const Values& output) const {
  if (is_index_) return static_cast<size_t>(output[0]);
  if (output.size() == 1) return output[0] >= threshold_ ? 1 : 0;
  return std::ranges::max_element(output) - output.begin();
}

}  // namespace nnc64::quantize

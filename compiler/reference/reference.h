#pragma once

// Runs a graph on the host, in plain loops that give the bytes of TFLM's reference kernels.
// Needs: a graph that import accepted.
// The 6502 can't report an error, so the inputs that TFLM rejects as it runs get an answer: an index into a
// table is clamped, RSQRT treats a negative number as zero, and an int32 divisor of 0 counts as 1.

#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::reference {

// The outputs of an operator whose inputs are all constant.
std::vector<Bytes> fold(const graph::Graph& graph, const graph::Operator& op);

class Runner {
 public:
  // Starts reset. `graph` must outlive the runner.
  explicit Runner(const graph::Graph& graph);

  void reset();

  // One inference. Both samples are the bytes of each port in turn, in the model's own types.
  Bytes run(ByteView sample);

  // One inference on the tensors that the 6502 sees, one for each of input_edges() and output_edges().
  std::vector<Bytes> run_edges(const std::vector<Bytes>& inputs);

  // A tensor's bytes after the last inference. A float input or output has none.
  [[nodiscard]] const Bytes& tensor(int index) const { return tensors_[index]; }

 private:
  void run_operator(const graph::Operator& op);

  const graph::Graph& graph_;
  std::vector<Bytes> tensors_;
  std::vector<Bytes> variables_;  // as the next inference finds them
};

}  // namespace nnc64::reference

#pragma once

// Runs a graph on the host, in plain loops that give the bytes of TFLM's reference kernels.
// Needs: a graph that import accepted.

#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::reference {

class Runner {
 public:
  // Starts reset. `graph` must outlive the runner.
  explicit Runner(const graph::Graph& graph);

  void reset();

  // One inference. Both samples are the bytes of each port in turn, in the model's own types. Throws for
  // an input that TFLM rejects too, such as a GATHER index out of range.
  Bytes run(ByteView sample);

  // One inference on the tensors that the 6502 sees, one for each of input_edges() and output_edges().
  std::vector<Bytes> run_edges(const std::vector<Bytes>& inputs);

  // Any tensor's bytes after the last inference.
  [[nodiscard]] const Bytes& tensor(int index) const { return tensors_[index]; }

 private:
  const graph::Graph& graph_;
  std::vector<Bytes> tensors_;
};

}  // namespace nnc64::reference

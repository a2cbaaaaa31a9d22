#pragma once

// Compares a linked program with the host reference, and finds where they part.

#include <optional>
#include <string>
#include <vector>

#include "tools/runner/runner.h"

namespace nnc64::runner {

struct Difference {
  size_t sample = 0;
  std::optional<int> operator_index;  // in the model file
  std::string tensor;                 // such as `op 2 (CONV_2D "conv")`, or `output 0`
  int element = 0;
  double value = 0;
  double expected = 0;
  std::string note;

  [[nodiscard]] std::string text() const;
};

// The first output element that is not as expected.
std::optional<Difference> first_difference(const graph::Graph& graph, const std::vector<Bytes>& outputs,
                                           const std::vector<Bytes>& expected);

// Compares a harness's outputs with the host reference's. If they differ, runs it again in the simulator to
// name the first layer that does.
std::optional<Difference> check(const Target& target, const std::vector<Bytes>& samples,
                                const std::vector<Bytes>& outputs);

// What a user can try when a program goes wrong.
std::string advice_on_fault(const link::Program& program);

// Starts any application in the simulator and compares an inference with the host reference. A harness is
// given `samples`, and the others must also quit. Returns the cycles of one inference, and throws if anything
// is amiss.
double self_check(const Target& target, const std::vector<Bytes>& samples);

}  // namespace nnc64::runner

#pragma once

// What to tell the user about nodes that can't be converted.

#include <string>
#include <vector>

#include "compiler/onnx/source.h"
#include "compiler/support/error.h"

namespace nnc64::onnx {

// The blocker for a type of node that has no conversion, or none but for constants.
Error unconverted(const Node& node, bool takes_constants);

// How messages refer to a node: node 2 (Conv "/conv1/Conv")
std::string label(const Node& node);

class Blockers {
 public:
  // The error's message goes on from `subject`.
  void add(std::string subject, const Error& error);
  [[nodiscard]] bool empty() const { return entries_.empty(); }
  // Lists them all. Those with the same way round share its line.
  [[nodiscard]] Error error() const;

 private:
  struct Entry {
    std::string line;
    std::string help;
  };
  std::vector<Entry> entries_;
};

}  // namespace nnc64::onnx

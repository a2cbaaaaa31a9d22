#pragma once

// From the bytes of a file to a graph that is not yet checked against its operators' definitions.
// Leaves: indices in range, sizes within the limits, and constants as long as their shapes say.

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/support/error.h"

namespace nnc64::import {

// Its container, and its name there.
using VariableName = std::pair<std::string, std::string>;

// What the file says about a tensor that only import needs.
struct TensorFacts {
  graph::Shape signature;  // the shape with -1 for open sizes; empty if none is open
  int channel_axis = 0;
  std::string_view unread;               // a way of storing it that we don't read, such as "sparse"
  std::optional<VariableName> variable;  // that it is the handle of
};

// One subgraph.
struct Source {
  graph::Graph graph;
  std::vector<TensorFacts> facts;  // for each tensor
  std::optional<int> setup;        // the subgraph that CALL_ONCE runs
};

bool is_flatbuffer(ByteView file);
Source read_flatbuffer(ByteView file, int subgraph = 0);

// The flatbuffer that a C source file holds as an array, or nothing.
Bytes read_c_array(ByteView text);

// Its size, after checking that against the limit.
int64_t checked_bytes(const graph::Tensor& tensor);

template <typename... Args>
Error damaged(fmt::format_string<Args...> format, Args&&... args) {
  return Error("the model is damaged: {}\n  help: copy or export it again",
               fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace nnc64::import

#pragma once

// The largest models that are read, and the errors for those that make no sense.

#include <cstdint>
#include <string_view>

#include "compiler/graph/graph.h"
#include "compiler/support/error.h"

namespace nnc64::onnx {

// Reading stops at one of these, where after any other Error it goes on to the next node.
class LimitError : public Error {
 public:
  using Error::Error;
};

struct Limit {
  int64_t most;
  std::string_view what;

  void check(int64_t count) const {
    if (count > most) throw LimitError("the model is past the limit of {} {}", most, what);
  }
};

namespace limit {
inline constexpr Limit parsed_bytes{1 << 28, "bytes of memory for its nodes and numbers"};
inline constexpr Limit nodes{1 << 16, "nodes"};
inline constexpr Limit ports{64, "inputs, or outputs"};
inline constexpr Limit axes{8, "axes in one tensor"};
inline constexpr Limit elements{1 << 22, "elements in one tensor"};
inline constexpr Limit all_elements{1 << 25, "elements in all tensors together"};
inline constexpr Limit work{1 << 28, "elements that its nodes read, and products of constants"};
inline constexpr Limit inference{1 << 30, "multiply-accumulates and pooled elements in one inference"};
inline constexpr Limit operators{4096, "operators, with each step of a recurrent layer written out"};
}  // namespace limit

// A running total that must keep within its limit.
class Tally {
 public:
  explicit Tally(Limit limit) : limit_(limit) {}
  void add(int64_t count) { limit_.check(total_ += count); }

 private:
  Limit limit_;
  int64_t total_ = 0;
};

// For what ONNX itself forbids. `fault` completes "is damaged: ".
inline void require(bool holds, std::string_view fault) {
  if (!holds) throw Error("is damaged: {}\n  help: export the model again", fault);
}

// For what is valid, but can't be converted.
inline Error blocker(std::string_view what, std::string_view help) {
  return Error("{}\n  help: {}", what, help);
}

// The elements of a shape that is within the limits.
inline int checked_count(const graph::Shape& shape) {
  limit::axes.check(std::ssize(shape));
  int64_t extent = 1;
  for (const int size : shape) {
    require(size >= 0, "a size is negative");
    limit::elements.check(extent *= size == 0 ? 1 : size);
  }
  return graph::element_count(shape);
}

}  // namespace nnc64::onnx

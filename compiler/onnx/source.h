#pragma once

// An ONNX file as plain data, so that only source.cpp needs protobuf.

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "compiler/graph/graph.h"
#include "compiler/support/files.h"

namespace nnc64::onnx {

using graph::Shape;

// ONNX's codes for the types that are told apart.
enum class DataType { float32 = 1, text = 8, boolean = 9, float16 = 10, float64 = 11, bfloat16 = 16 };
bool is_real(DataType type);

struct Array {
  Shape shape;
  std::vector<double> numbers;  // zeros stand in for strings
  bool is_integer = false;
};

struct Body;

struct Attribute {
  Array array;  // of a number, a list of numbers or a tensor
  std::vector<std::string> texts;
  std::vector<Body> bodies;
};

struct Node {
  std::string type;  // with its domain in front, unless that is one of ONNX's own
  std::string name;
  int index = 0;                    // in the file
  std::vector<std::string> inputs;  // empty for one left out; last come the names that its bodies read
  std::vector<std::string> outputs;
  std::map<std::string, Attribute, std::less<>> attributes;

  [[nodiscard]] bool has(std::string_view attribute) const;
  // Empty if it isn't there.
  [[nodiscard]] const Attribute& attribute(std::string_view attribute) const;
  [[nodiscard]] double number(std::string_view attribute, double fallback) const;
  [[nodiscard]] int integer(std::string_view attribute, int fallback) const;
  [[nodiscard]] std::vector<int> integers(std::string_view attribute, std::vector<int> fallback = {}) const;
  [[nodiscard]] std::string text(std::string_view attribute, std::string_view fallback) const;
};

// The model's graph, or a branch of an If.
struct Body {
  std::vector<Node> nodes;
  std::map<std::string, Array> constants;  // initializers and Constant nodes
  std::vector<std::string> outputs;
};

struct Input {
  std::string name;
  std::optional<Shape> shape;          // none unless it is a tensor of numbers with known axes
  std::vector<std::string> open_axes;  // by axis, the name of one that has no fixed size; its size is then -1
};

struct Source {
  int opset = 0;
  std::vector<Input> inputs;
  Body body;
  std::map<std::string, Shape> declared_shapes;
};

// Throws if the file is no model or a damaged one.
Source read_source(ByteView file, const Path& folder);

// Far enough to stand for "to the end", and near enough to add two.
int clamped_to_int(double number);

}  // namespace nnc64::onnx

#pragma once

#include <tflite_generated.h>

#include <memory>
#include <string>
#include <vector>

#include "compiler/import/import.h"
#include "compiler/support/error.h"
#include "tests/fuzz/fuzzing.h"
#include "tests/support/cases.h"

namespace nnc64::testing {

using graph::Opcode;
using graph::Shape;
using graph::Type;

inline Path corpus(const std::string& name) { return source_folder() / "tests/corpus" / name; }
inline Bytes model_file(const std::string& name, const std::string& folder = "ops") {
  return read_file(corpus(folder) / name / "model.tflite");
}

inline std::string refusal(ByteView file, const import::Options& options = {}) {
  try {
    import::load(file, options);
  } catch (const Error& error) {
    return error.what();
  }
  return "accepted";
}

// A corpus model that a test changes.
class Draft {
 public:
  explicit Draft(const std::string& name, const std::string& folder = "ops")
      : model_(unpack(model_file(name, folder))) {}

  tflite::ModelT& model() { return *model_; }
  tflite::SubgraphT& graph() { return *model_->subgraphs[0]; }
  tflite::OperatorT& op(int index = 0) { return *graph().operators[index]; }
  tflite::TensorT& input(int position = 0) { return *graph().tensors[op().inputs[position]]; }
  tflite::TensorT& output() { return *graph().tensors[op().outputs[0]]; }
  Bytes& data(const tflite::TensorT& tensor) { return model_->buffers[tensor.buffer]->data; }
  Bytes file() { return pack(*model_); }

  int add_tensor(Type type, const Shape& shape, const Bytes& contents = {}) {
    tflite::TensorT& tensor = *graph().tensors.emplace_back(std::make_unique<tflite::TensorT>());
    tensor.type = static_cast<int8_t>(type);
    tensor.shape = shape;
    tensor.buffer = model_->buffers.size();
    model_->buffers.emplace_back(std::make_unique<tflite::BufferT>())->data = contents;
    return static_cast<int>(graph().tensors.size()) - 1;
  }

  void prepend(Opcode opcode, const std::vector<int>& inputs, int output) {
    tflite::OperatorT& added =
        **graph().operators.insert(graph().operators.begin(), std::make_unique<tflite::OperatorT>());
    added.code_index = model_->operator_codes.size();
    added.inputs = inputs;
    added.outputs = {output};
    model_->operator_codes.emplace_back(std::make_unique<tflite::OperatorCodeT>())->code =
        static_cast<int>(opcode);
  }

 private:
  std::unique_ptr<tflite::ModelT> model_;
};

}  // namespace nnc64::testing

#include <tflite_generated.h>

#include <algorithm>
#include <cmath>

#include "compiler/import/definition.h"
#include "compiler/import/reader.h"
#include "tests/fuzz/fuzzing.h"

namespace nnc64::testing {
namespace {

using graph::Type;

class Mutator {
 public:
  Mutator(tflite::ModelT& model, std::mt19937& random)
      : model_(model), graph_(*model.subgraphs[0]), random_(random) {}

  void mutate() {
    tflite::TensorT& tensor = *pick(graph_.tensors);
    const int index = below(graph_.tensors.size());
    switch (below(12)) {
      case 0:
      case 1: return change_scale(tensor);
      case 2: return change_zero_point(tensor);
      case 3:
      case 4: return change_size(tensor);
      case 5: return change_type();
      case 6: return make_input_constant();
      case 7: return open_shapes();
      case 8: return graph_.outputs.push_back(index);
      case 9: return rewire(index);
      case 10: return change_number(tensor);
      default: return change_opcode();
    }
  }

 private:
  int below(size_t count) { return static_cast<int>(random_() % count); }

  template <typename List>
  auto pick(List& list) -> decltype(list[0]) {
    return list[below(list.size())];
  }

  static Type type_of(const tflite::TensorT& tensor) { return static_cast<Type>(tensor.type); }

  Bytes& data_of(const tflite::TensorT& tensor) { return model_.buffers[tensor.buffer]->data; }

  void fill_randomly(const tflite::TensorT& tensor) {
    double bytes = size_of(type_of(tensor));
    for (const int size : tensor.shape) bytes *= size;
    Bytes& data = data_of(tensor);
    // Biases stay small, so that not every sum saturates.
    while (static_cast<double>(data.size()) < std::min(bytes, 1e5))
      data.push_back(data.size() % size_of(type_of(tensor)) < 2 ? random_() : 0);
    data.resize(static_cast<size_t>(std::clamp(bytes, 0.0, 1e5)));
  }

  void change_scale(const tflite::TensorT& tensor) {
    if (!tensor.quantization || tensor.quantization->scales.empty()) return;
    float& scale = pick(tensor.quantization->scales);
    const int reach = 2 << below(6);
    scale = std::ldexp(below(2) == 0 ? scale : 1, below(2 * reach + 1) - reach);
  }

  void change_zero_point(const tflite::TensorT& tensor) {
    if (!tensor.quantization || tensor.quantization->zero_points.empty()) return;
    pick(tensor.quantization->zero_points) = std::clamp(below(400) - 200, INT8_MIN, INT8_MAX);
  }

  void change_size(tflite::TensorT& chosen) {
    if (chosen.shape.empty()) return;
    const int from = pick(chosen.shape);
    const int to = 1 + below(2 << below(10));
    for (const auto& tensor : graph_.tensors) {
      std::ranges::replace(tensor->shape, from, to);
      if (!data_of(*tensor).empty()) fill_randomly(*tensor);
      if (tensor->quantization && from > 1 && std::ssize(tensor->quantization->scales) == from) {
        tensor->quantization->scales.resize(to, float{tensor->quantization->scales[0]});
        tensor->quantization->zero_points.clear();
      }
    }
  }

  void change_opcode() {
    tflite::OperatorCodeT& code = *pick(model_.operator_codes);
    code.old_code = 0;
    code.code = static_cast<int>(pick(import::definitions()).opcode);
  }

  void change_type() {
    for (const auto& tensor : graph_.tensors) {
      if (type_of(*tensor) != Type::int8 || !data_of(*tensor).empty()) continue;
      tensor->type = static_cast<int8_t>(Type::int16);
      if (tensor->quantization) tensor->quantization->zero_points.clear();
    }
  }

  void make_input_constant() {
    if (graph_.inputs.size() < 2) return;
    const auto input = graph_.inputs.begin() + below(graph_.inputs.size());
    graph_.tensors[*input]->buffer = model_.buffers.size();
    model_.buffers.push_back(std::make_unique<tflite::BufferT>());
    fill_randomly(*graph_.tensors[*input]);
    graph_.inputs.erase(input);
  }

  // Import then works out the shapes, so that later changes to options and sizes stay consistent.
  void open_shapes() {
    for (const auto& tensor : graph_.tensors) tensor->shape_signature = {-1};
  }

  void rewire(int index) {
    std::vector<int>& inputs = pick(graph_.operators)->inputs;
    if (!inputs.empty()) pick(inputs) = below(4) == 0 ? graph::absent : index;
  }

  void change_number(const tflite::TensorT& tensor) {
    Bytes& data = data_of(tensor);
    const size_t count = data.size() / size_of(type_of(tensor));
    if (count > 0) store_integer(type_of(tensor), data, below(count), below(12) - 3);
  }

  tflite::ModelT& model_;
  tflite::SubgraphT& graph_;
  std::mt19937& random_;
};

}  // namespace

std::unique_ptr<tflite::ModelT> unpack(ByteView file) { return tflite::UnPackModel(file.data()); }

Bytes pack(const tflite::ModelT& model) {
  flatbuffers::FlatBufferBuilder builder;
  FinishModelBuffer(builder, tflite::Model::Pack(builder, &model));
  return {builder.GetBufferPointer(), builder.GetBufferPointer() + builder.GetSize()};
}

Bytes mutate_model(ByteView file, std::mt19937& random) {
  try {
    if (import::read_flatbuffer(file).graph.operators.empty()) return {};
  } catch (const Error&) {
    return {};
  }
  const std::unique_ptr<tflite::ModelT> model = unpack(file);
  if (model->buffers.empty() || model->subgraphs[0]->tensors.empty()) return {};
  // Options that have a type and no table are sound in a file, but can't be packed.
  model->subgraphs.resize(1);
  for (const auto& op : model->subgraphs[0]->operators) {
    if (op->options.value == nullptr) op->options.type = tflite::Options::NONE;
  }
  Mutator(*model, random).mutate();
  return pack(*model);
}

}  // namespace nnc64::testing

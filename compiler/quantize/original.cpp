#include "compiler/quantize/original.h"

#include <set>

#include "compiler/import/rewrites.h"
#include "compiler/import/rules.h"
#include "compiler/onnx/onnx.h"
#include "compiler/quantize/layer.h"
#include "compiler/real/interpreter.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::quantize {
namespace {

// The kind of model that a blocker shows, if quantizing cures it.
std::optional<Kind> kind_shown_by(const import::Finding& blocker) {
  namespace rule = import::rule;
  const std::pair<const import::Rule*, Kind> cured[] = {{&rule::no_float32, Kind::float32},
                                                        {&rule::no_float16, Kind::float16},
                                                        {&rule::no_dynamic_range, Kind::dynamic_range},
                                                        {&rule::no_float_layers, Kind::partly_float},
                                                        {&rule::float_edges, Kind::partly_float},
                                                        {&rule::inner_floats, Kind::partly_float},
                                                        {&rule::no_legacy_uint8, Kind::legacy_uint8}};
  for (const auto& [broken, kind] : cured) {
    if (blocker.note == broken->statement) return kind;
  }
  return {};
}

Kind kind_of(const import::Model& model) {
  Kind kind = Kind::integers;
  for (const import::Finding& blocker : model.blockers)
    kind = std::min(kind, kind_shown_by(blocker).value_or(kind));
  return kind;
}

bool has_weights(const Operator& op) {
  return is_layer(op) || op.opcode == Opcode::transpose_conv ||
         op.opcode == Opcode::unidirectional_sequence_lstm;
}

size_t data_position(const Operator& op) { return op.opcode == Opcode::transpose_conv ? 2 : 0; }

// For each tensor, whether it depends on the model's inputs.
std::vector<bool> find_computed(const Graph& graph) {
  std::vector<bool> is_computed;
  for (const Tensor& tensor : graph.tensors) is_computed.push_back(!tensor.is_constant() && !tensor.is_state);
  for (const Operator& op : graph.operators) {
    const bool computes = has_weights(op) || std::ranges::any_of(op.inputs, [&](int input) {
                            return input != graph::absent && is_computed[input];
                          });
    for (const int output : op.outputs) is_computed[output] = computes;
  }
  return is_computed;
}

// Some exporters write attention's products so.
bool is_matrix_product(const Graph& graph, const Operator& op) {
  return op.opcode == Opcode::fully_connected && !op.has_input(2) &&
         op.options.activation == Activation::none && graph.input(op).rank() == 2 &&
         graph.output(op).rank() == 2 && graph.input(op).shape[1] == graph.input(op, 1).shape[1] &&
         graph.input(op).shape[0] == graph.output(op).shape[0];
}

// Adds what import lets through, but the quantizer can't take.
void check_operators(Graph& graph, std::vector<import::Finding>& blockers) {
  const std::vector<bool> is_computed = find_computed(graph);
  std::set<int> blocked;
  for (const import::Finding& blocker : blockers) blocked.insert(blocker.operator_index);
  for (Operator& op : graph.operators) {
    bool computes_weights = false;
    for (size_t i = 0; i < op.inputs.size() && has_weights(op); ++i)
      computes_weights |= op.has_input(i) && is_computed[op.inputs[i]] && i != data_position(op);
    if (blocked.contains(op.index)) continue;
    if (!real::can_run(op.opcode)) {
      blockers.push_back({op.index, label(graph, op) + " can't be run in floats",
                          "nnc64 compiles this operator only in a model that is int8 already.",
                          "quantize the model with TensorFlow's converter, as docs/exporting.md shows"});
    } else if (computes_weights && blocked.empty() && is_matrix_product(graph, op)) {
      op = {Opcode::batch_matmul, op.index, {op.inputs[0], op.inputs[1]}, op.outputs, {.adjoint_y = true}};
    } else if (computes_weights) {
      blockers.push_back({op.index, label(graph, op) + " computes its weights at run time",
                          "The quantizer needs a layer's weights and biases to be constant.",
                          "multiply two computed tensors with BATCH_MATMUL"});
    }
  }
}

Range representable(const Tensor& tensor) {
  if (tensor.scales.empty()) return {};
  return {graph::dequantize(lowest(tensor.type), tensor.scale(), tensor.zero_point()),
          graph::dequantize(highest(tensor.type), tensor.scale(), tensor.zero_point())};
}

// A quantized tensor saturates, and TensorFlow 1 left the activation to that.
void restore_activation(const Graph& graph, Operator& op) {
  if (!is_layer(op) || op.options.activation != Activation::none) return;
  const Range range = representable(graph.output(op));
  if (range.low == 0)
    op.options.activation = std::abs(range.high - 6) < 0.01F ? Activation::relu6 : Activation::relu;
}

// TFLM never reads a bias's scale, so it needn't be right.
void restore_bias_scales(Graph& graph, const Operator& op) {
  if (!is_layer(op) || !op.has_input(2) || graph.input(op).scales.empty()) return;
  Tensor& bias = graph.tensors[op.inputs[2]];
  const Tensor& weights = graph.input(op, 1);
  if (weights.scales.size() != 1 && std::ssize(weights.scales) != bias.elements()) return;
  bias.scales = weights.scales;
  for (float& scale : bias.scales) scale *= graph.input(op).scale();
  bias.zero_points.assign(bias.scales.size(), 0);
}

bool holds_reals(const Tensor& tensor) {
  return tensor.type != Type::boolean &&
         (size_of(tensor.type) < 4 || tensor.type == Type::float32 || !tensor.scales.empty());
}

void make_real(Tensor& tensor) {
  if (!holds_reals(tensor)) return;
  if (tensor.is_constant()) set_values(tensor, real::values_of(tensor));
  tensor.type = Type::float32;
  tensor.scales.clear();
  tensor.zero_points.clear();
}

bool only_converts(const Graph& graph, const Operator& op) {
  return (op.opcode == Opcode::quantize || op.opcode == Opcode::dequantize || op.opcode == Opcode::cast) &&
         graph.input(op).type == graph.output(op).type;
}

void fold_constants(Graph& graph) {
  for (Operator& op : graph.operators) {
    const auto is_known = [&](int input) {
      return input == graph::absent || graph.tensors[input].is_constant();
    };
    if (only_converts(graph, op)) {
      replace_uses(graph, op.outputs[0], op.inputs[0]);
    } else if (std::ranges::all_of(op.inputs, is_known) && graph.output(op).type == Type::float32) {
      const std::vector<Values> outputs = real::fold(graph, op);
      for (size_t i = 0; i < outputs.size(); ++i) set_values(graph.tensors[op.outputs[i]], outputs[i]);
    } else {
      continue;
    }
    op = {};
  }
  drop_unused_operators(graph);
}

Original from_tflite(import::Model model) {
  const Kind kind = kind_of(model);
  std::erase_if(model.blockers, kind_shown_by);
  check_operators(model.graph, model.blockers);
  if (!model.blockers.empty()) throw Error("{}", to_string(model.blockers, "\nerror: "));

  Original original{real::model_of(std::move(model.graph)), kind};
  Graph& graph = original.graph;
  for (Operator& op : graph.operators) {
    restore_activation(graph, op);
    restore_bias_scales(graph, op);
  }
  for (graph::Variable& variable : graph.variables) {
    Tensor initial = graph.tensors[variable.before];
    initial.data = variable.initial;
    make_real(initial);
    variable.initial = initial.data;
  }
  for (Tensor& tensor : graph.tensors) {
    original.ranges.push_back(tensor.is_constant() ? Range() : representable(tensor));
    make_real(tensor);
  }
  fold_constants(graph);
  return original;
}

void check_constants(const Graph& graph) {
  for (const Operator& op : graph.operators) {
    for (const int input : op.inputs) {
      if (input == graph::absent) continue;
      // Padding and limits may be infinite, since they saturate.
      const auto is_bad = [&](float x) { return has_weights(op) ? !std::isfinite(x) : std::isnan(x); };
      if (std::ranges::none_of(real::values_of(graph.tensors[input]), is_bad)) continue;
      throw Error(
          "{} has a weight in \"{}\" that is not a finite number\n  help: training has diverged: train it "
          "again",
          label(graph, op), harmless(graph.tensors[input].name));
    }
  }
}

// Of `edges`, which go with the ports `before`, those that go with `after`.
std::vector<graph::Edge> edges_left(const std::vector<graph::Edge>& edges,
                                    const std::vector<graph::Port>& before,
                                    const std::vector<graph::Port>& after) {
  std::vector<graph::Edge> left;
  for (size_t at = 0; at < before.size() && left.size() < after.size(); ++at) {
    const graph::Port& next = after[left.size()];
    if (before[at].tensor == next.tensor && before[at].name == next.name) left.push_back(edges[at]);
  }
  return left;
}

}  // namespace

std::string_view name_of(Kind kind) {
  constexpr std::string_view names[] = {"an ONNX model in floats",
                                        "a float32 model",
                                        "a float16 model",
                                        "a dynamic-range (hybrid) model, whose activations are floats",
                                        "a model with some float layers",
                                        "a legacy uint8 model",
                                        "an integer model"};
  return names[static_cast<size_t>(kind)];
}

Kind kind_of(const Path& path, ByteView file) {
  return onnx::is_model(path, file) ? Kind::onnx : kind_of(import::examine(file));
}

Original load_original(const Path& path, ByteView file) {
  if (onnx::is_model(path, file)) return {real::model_of(onnx::load(file, path.parent_path())), Kind::onnx};
  Original original = from_tflite(import::examine(file));
  check_constants(original.graph);
  return original;
}

Original load_original(const Path& path) { return load_original(path, read_file(path)); }

real::Model with_state(real::Model model, const std::vector<import::Feedback>& pairs) {
  const std::vector<graph::Port> inputs = model.graph.inputs;
  const std::vector<graph::Port> outputs = model.graph.outputs;
  import::feed_back(model.graph, pairs);
  model.inputs = edges_left(model.inputs, inputs, model.graph.inputs);
  model.outputs = edges_left(model.outputs, outputs, model.graph.outputs);
  return model;
}

}  // namespace nnc64::quantize

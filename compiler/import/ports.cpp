// What --state and --head do to a model's inputs and outputs.

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <set>

#include "compiler/import/rewrites.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

using graph::Graph;
using graph::Opcode;
using graph::Operator;
using graph::Port;
using graph::Tensor;
using graph::Type;

// Takes a port's name or its number.
size_t find_port(const std::vector<Port>& ports, const std::string& wanted, std::string_view kind) {
  const auto named = std::ranges::find(ports, wanted, &Port::name);
  if (named != ports.end()) return named - ports.begin();
  std::vector<std::string> known;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (std::to_string(i) == wanted) return i;
    known.push_back(fmt::format("{} \"{}\"", i, harmless(ports[i].name)));
  }
  throw Error(
      "--state names the {} \"{}\", which the model lacks\n  help: write OUTPUT=INPUT, with a number or a "
      "name for each; the {}s are {}",
      kind, harmless(wanted), kind, fmt::join(known, ", "));
}

void erase_ports(std::vector<Port>& ports, const std::set<size_t, std::greater<>>& positions) {
  for (const size_t position : positions) ports.erase(ports.begin() + static_cast<ptrdiff_t>(position));
}

// A converter gives the two ends different scales, and it is the real value that must come back.
int on_scale_of(Graph& graph, int from, Tensor wanted) {
  const Tensor& source = graph.tensors[from];
  if (source.scales.empty() || wanted.scales.empty()) return from;
  if (source.scales == wanted.scales && source.zero_points == wanted.zero_points) return from;
  const Operator* producer = graph.producer(from);
  const int index = producer != nullptr ? producer->index : 0;
  const auto append = [&](Opcode opcode, Tensor output) {
    graph.operators.push_back({opcode, index, {from}, {add_tensor(graph, std::move(output))}});
    from = graph.operators.back().outputs[0];
  };
  wanted.shape = source.shape;
  if (size_of(wanted.type) == 1) append(Opcode::dequantize, {wanted.name, Type::float32, wanted.shape});
  append(Opcode::quantize, wanted);
  return from;
}

bool is_squashing(Opcode opcode) {
  return opcode == Opcode::softmax || opcode == Opcode::log_softmax || opcode == Opcode::logistic;
}

bool keeps_meaning(Opcode opcode) {
  return opcode == Opcode::quantize || opcode == Opcode::dequantize || opcode == Opcode::reshape ||
         opcode == Opcode::squeeze || opcode == Opcode::expand_dims;
}

// The operator that writes `tensor`, if it has the input that these passes follow.
const Operator* step_before(const Graph& graph, int tensor) {
  const Operator* op = graph.producer(tensor);
  return op != nullptr && op->has_input(0) ? op : nullptr;
}

int before_dequantize(const Graph& graph, int tensor) {
  const Operator* op = step_before(graph, tensor);
  return op != nullptr && op->opcode == Opcode::dequantize ? op->inputs[0] : tensor;
}

}  // namespace

void feed_back(Graph& graph, const std::vector<Feedback>& pairs) {
  std::set<size_t, std::greater<>> outputs;
  std::set<size_t, std::greater<>> inputs;
  for (const Feedback& pair : pairs) {
    const size_t from = find_port(graph.outputs, pair.output, "output");
    const size_t to = find_port(graph.inputs, pair.input, "input");
    const Port& output = graph.outputs[from];
    const Port& input = graph.inputs[to];
    outputs.insert(from);
    if (!inputs.insert(to).second) throw Error("--state feeds the input \"{}\" twice", harmless(input.name));
    const Tensor given = graph.tensors[output.tensor];
    const Tensor taken = graph.tensors[input.tensor];
    if (given.type != taken.type || given.elements() != taken.elements()) {
      throw Error("--state can't feed the output \"{}\", which is {} {}, to the input \"{}\", which is {} {}",
                  harmless(output.name), name_of(given.type), graph::to_string(given.shape),
                  harmless(input.name), name_of(taken.type), graph::to_string(taken.shape));
    }
    Bytes zero(taken.bytes());
    for (int i = 0; i < taken.elements(); ++i) store_integer(taken.type, zero, i, taken.zero_point());
    graph.variables.push_back({input.name, input.tensor, on_scale_of(graph, output.tensor, taken), zero});
  }
  erase_ports(graph.outputs, outputs);
  erase_ports(graph.inputs, inputs);
  if (!pairs.empty() && (graph.inputs.empty() || graph.outputs.empty()))
    throw Error("--state leaves the model no {}", graph.inputs.empty() ? "input" : "output");
}

std::vector<size_t> cut_to_logits(Graph& graph) {
  std::vector<size_t> cut;
  for (size_t position = 0; position < graph.outputs.size(); ++position) {
    int& tensor = graph.outputs[position].tensor;
    const Operator* op = step_before(graph, tensor);
    while (op != nullptr && keeps_meaning(op->opcode)) op = step_before(graph, op->inputs[0]);
    if (op == nullptr || !is_squashing(op->opcode)) continue;
    tensor = before_dequantize(graph, op->inputs[0]);
    cut.push_back(position);
  }
  if (cut.empty() && !graph.outputs.empty()) cut.push_back(0);
  return cut;
}

void append_arg_max(Graph& graph, size_t position, int operator_index) {
  Port& port = graph.outputs[position];
  const int scores = before_dequantize(graph, port.tensor);
  graph::Shape shape = graph.tensors[scores].shape;
  if (graph.tensors[scores].scales.empty()) return;  // already an index
  const auto last = std::ranges::find_if(shape.rbegin(), shape.rend(), [](int size) { return size > 1; });
  if (last == shape.rend()) {
    throw Error(
        "--head argmax needs several scores, but the output \"{}\" has one\n  help: use --head logits, and "
        "compare that score with its zero point",
        harmless(port.name));
  }
  const auto axis = static_cast<uint8_t>(shape.rend() - last - 1);
  shape.erase(shape.begin() + axis);
  const int parameter = add_tensor(graph, {.name = "axis", .type = Type::int32, .data = {axis, 0, 0, 0}});
  port.tensor = add_tensor(graph, {port.name, Type::int32, shape});
  graph.operators.push_back(
      {Opcode::arg_max, operator_index, {scores, parameter}, {port.tensor}, {.axis = axis}});
}

}  // namespace nnc64::import

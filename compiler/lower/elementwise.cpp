#include "compiler/lower/elementwise.h"

#include <algorithm>
#include <numeric>

#include "compiler/graph/edges.h"
#include "compiler/graph/floats.h"
#include "compiler/lower/float_pairs.h"
#include "compiler/lower/plain_formulas.h"
#include "compiler/lower/sum_tables.h"

namespace nnc64::lower {
namespace {

constexpr int byte_values = 256;

// Below this many elements, tables for the two inputs of a sum cost more memory than their speed is worth.
constexpr int least_elements_for_sum_tables(Goal goal) { return goal == Goal::speed ? 32 : 1024; }

bool is_scalar_constant(const Tensor& tensor) { return tensor.is_constant() && tensor.elements() == 1; }

// Tables are in the order of the raw byte, which is an index as it stands.
Value load_byte(Access access) {
  access.element = Element::uint8;
  return load(access);
}

// `outputs` as clamp(input + offset), if that is all they are.
std::optional<Value> as_clamped_sum(const Numbers& inputs, const Numbers& outputs, const Value& input) {
  const auto [low, high] = std::ranges::minmax(outputs);
  const auto [lowest_input, highest_input] = std::ranges::minmax(inputs);
  int64_t offset = 0;
  for (size_t at = 0; at < outputs.size(); ++at) {
    if (outputs[at] > low && outputs[at] < high) offset = outputs[at] - inputs[at];
  }
  for (size_t at = 0; at < outputs.size(); ++at) {
    if (outputs[at] != std::clamp(inputs[at] + offset, low, high)) return std::nullopt;
  }
  if (low == high) return low;
  Value result = input;
  if (low - offset > lowest_input) result = maximum(result, low - offset);
  if (high - offset < highest_input) result = minimum(result, high - offset);
  return result + offset;
}

}  // namespace

Elementwise::Elementwise(Lowering& lowering)
    : lowering_(lowering),
      graph_(lowering.graph),
      sources_(graph_.tensors.size()),
      is_read_(graph_.tensors.size()) {
  std::iota(sources_.begin(), sources_.end(), 0);
  for (const graph::Edge& edge : output_edges(graph_)) is_read_[edge.tensor] = true;
  for (const Operator& op : graph_.operators) {
    if (is_edge_conversion(graph_, op)) continue;
    if (const int source = common_source(op); source != graph::absent) {
      sources_[op.outputs[0]] = source;
      continue;
    }
    if (makes_floats(graph_, op)) continue;
    for (const int tensor : takes_floats(graph_, op) ? float_sources(graph_, op) : op.inputs) {
      if (tensor != graph::absent) is_read_[tensor] = true;
    }
  }
  for (const graph::Variable& variable : graph_.variables) is_read_[variable.after] = true;
}

bool Elementwise::takes(const Operator& op) const {
  return has_plain_formula(graph_, op) || is_elementwise(op.opcode);
}

Formula Elementwise::formula(const Operator& op) const {
  return has_plain_formula(graph_, op) ? plain_formula_of(lowering_, op) : formula_of(lowering_, op);
}

// The 8-bit tensor that alone decides the operator's output, if there is one.
int Elementwise::common_source(const Operator& op) const {
  if (!takes(op)) return graph::absent;
  const int first = op.inputs[0];
  const int second = op.has_input(1) ? op.inputs[1] : first;
  const int source = sources_[is_scalar_constant(graph_.tensors[first]) ? second : first];
  const bool is_alone = sources_[second] == source || is_scalar_constant(graph_.tensors[second]);
  return is_alone && size_of(graph_.tensors[source].type) == 1 ? source : graph::absent;
}

void Elementwise::lower(const Operator& op) {
  const int output = op.outputs[0];
  if (sources_[output] != output) {
    tabulate(op);
    if (is_read_[output]) store(output);
  } else if (makes_floats(graph_, op)) {
    return;  // the operator that ends the floats does it all
  } else if (!takes_floats(graph_, op)) {
    compute(op);
  } else if (const Operator* before = graph_.producer(op.inputs[0]);
             before == nullptr || before->opcode != Opcode::log_softmax) {
    lower_float_pair(lowering_, op);
  }
}

// The tensor's element for each byte of its source.
Numbers Elementwise::values_of(int tensor) const {
  if (sources_[tensor] != tensor) return tables_.at(tensor);
  const Tensor& source = graph_.tensors[tensor];
  Numbers values;
  for (int byte = 0; byte < byte_values; ++byte) {
    values.push_back(load_integer(source.type, is_scalar_constant(source) ? source.data : Bytes(1, byte), 0));
  }
  return values;
}

const Numbers& Elementwise::tabulate(const Operator& op) {
  const Formula result = formula(op);
  const Numbers first = values_of(op.inputs[0]);
  const Numbers second = op.has_input(1) ? values_of(op.inputs[1]) : first;
  Numbers& table = tables_[op.outputs[0]];
  for (int byte = 0; byte < byte_values; ++byte)
    table.push_back(result(first[byte], second[byte]).constant());
  return table;
}

void Elementwise::store(int tensor) {
  const int source = sources_[tensor];
  const Numbers inputs = values_of(source);
  const Numbers& outputs = tables_.at(tensor);
  const Access from = strided(lowering_.place(source), {1});
  if (outputs == inputs && graph_.tensors[tensor].type == graph_.tensors[source].type) {
    return lowering_.view(tensor, from);
  }
  const std::optional<Value> simple = as_clamped_sum(inputs, outputs, load(from));
  lowering_.map({graph_.tensors[tensor].elements()}, strided(lowering_.place(tensor), {1}),
                simple ? *simple : lowering_.look_up("byte table", outputs, load_byte(from)));
}

void Elementwise::compute(const Operator& op) {
  const Tensor& output = graph_.output(op);
  const auto walk = [&](size_t position) {
    return broadcast(lowering_.input(op, position), graph_.input(op, position).shape, output.shape);
  };
  const auto element = [&](size_t position) -> Value {
    return op.has_input(position) ? lowering_.broadcast_element(op, position) : 0;
  };
  const bool by_tables =
      has_sum_tables(graph_, op) && output.elements() >= least_elements_for_sum_tables(lowering_.goal);
  const Value result = by_tables ? sum_by_tables(lowering_, op, load_byte(walk(0)), load_byte(walk(1)))
                                 : formula(op)(element(0), element(1));
  lowering_.map(output.shape, lowering_.output(op), result);
}

}  // namespace nnc64::lower

#include "compiler/lower/lowering.h"

#include <algorithm>
#include <utility>

#include "compiler/fixed/arithmetic.h"
#include "compiler/graph/edges.h"
#include "compiler/lower/state.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

using Role = fixed::Buffer::Role;

Element narrowest_element(const Numbers& values) {
  const auto [low, high] = std::ranges::minmax(values);
  if (low >= 0 && high <= UINT8_MAX) return Element::uint8;
  if (low >= INT8_MIN && high <= INT8_MAX) return Element::int8;
  if (low >= 0 && high <= UINT16_MAX) return Element::uint16;
  if (low >= INT16_MIN && high <= INT16_MAX) return Element::int16;
  return low >= INT32_MIN && high <= INT32_MAX ? Element::int32 : Element::int64;
}

Bytes bytes_of(const Numbers& values, Element element) {
  const size_t size = size_of(element);
  Bytes bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) write_element(&bytes[i * size], element, values[i]);
  return bytes;
}

bool all_equal(const Numbers& values) { return std::ranges::count(values, values[0]) == std::ssize(values); }

}  // namespace

Element element_of(Type type) {
  switch (type) {
    case Type::int8: return Element::int8;
    case Type::boolean:
    case Type::uint8: return Element::uint8;
    case Type::int16: return Element::int16;
    case Type::int32: return Element::int32;
    case Type::int64: return Element::int64;
    default: throw Error("the 6502 can't hold a {} tensor", name_of(type));
  }
}

void Lowering::begin_layer(const Operator& op, int runs) {
  // Import may make several operators of one in the file.
  layer_ = static_cast<int>(std::ranges::find(program_.layers, op.index, &fixed::Layer::operator_index) -
                            program_.layers.begin());
  if (layer_ == std::ssize(program_.layers)) program_.layers.push_back({op.index, name_of(op)});
  program_.layers[layer_].macs += runs * macs(graph, op);
}

Access Lowering::place(int tensor) {
  const Tensor& source = graph.tensors[tensor];
  std::optional<Access>& found = places_[tensor];
  if (!found) {
    fixed::Buffer buffer{source.name, source.bytes()};
    if (source.is_state || source.is_constant()) {
      buffer.role = source.is_state ? Role::state : Role::constant;
      buffer.contents = source.is_state ? initial_state(source) : source.data;
    }
    found = Access{add_buffer(std::move(buffer)), element_of(source.type)};
  }
  return strided(*found, dense_strides(source.shape));
}

Value Lowering::broadcast_element(const Operator& op, size_t position) {
  const Tensor& source = graph.input(op, position);
  if (source.is_constant() && source.elements() == 1) return source.integers()[0];
  return load(broadcast(input(op, position), source.shape, graph.output(op).shape));
}

void Lowering::view(int tensor, const Access& source) {
  if (has_role(source, Role::temporary)) {
    places_[tensor] = source;
    places_[tensor]->element = element_of(graph.tensors[tensor].type);
  } else {  // state may change under a view, and an edge may not be constant
    copy(place(tensor), source, graph.tensors[tensor].elements());
  }
}

Access Lowering::temporary(const std::string& name, Element element, const Shape& shape) {
  int64_t bytes = size_of(element);
  for (const int count : shape) {
    bytes *= count;
    if (bytes > largest_buffer_bytes) {
      throw Error("its {} would take more than {} MB\n  help: make the layer smaller", name,
                  largest_buffer_bytes >> 20);
    }
  }
  return {add_buffer({name, static_cast<int>(bytes)}), element, 0, dense_strides(shape, size_of(element))};
}

Access Lowering::state(const std::string& name, Element element, const Numbers& values) {
  const Bytes bytes = bytes_of(values, element);
  return {add_buffer({name, static_cast<int>(bytes.size()), Role::state, bytes}), element};
}

Access Lowering::table(const std::string& name, const Numbers& values) {
  const Element element = narrowest_element(values);
  const Bytes bytes = bytes_of(values, element);
  const auto [entry, is_new] = tables_.emplace(bytes, 0);
  if (is_new) entry->second = add_buffer({name, static_cast<int>(bytes.size()), Role::constant, bytes});
  return {entry->second, element};
}

Value Lowering::look_up(const std::string& name, const Numbers& values, const Value& index) {
  if (index.is_constant()) return values.at(index.constant());
  return all_equal(values) ? values[0] : load(table(name, values), index);
}

Value Lowering::look_up_bytes(const std::string& name, const Numbers& values, const Value& index) {
  return by_planes(values, [&](const Numbers& plane) { return look_up(name, plane, index); });
}

Value Lowering::each(const std::string& name, const Numbers& values, const std::vector<int>& strides) {
  return all_equal(values) ? values[0] : load(strided(table(name, values), strides));
}

void Lowering::map(std::vector<int> loops, const Access& output, const Value& result,
                   std::vector<int> reduction) {
  if (std::ranges::count(loops, 0) > 0) return;
  add_step(make_map(std::move(loops), output, result, std::move(reduction)));
}

void Lowering::add(fixed::Dot dot) {
  dot.output.strides.resize(dot.positions.size());
  fixed::merge_loops(dot.positions, {&dot.input.strides, &dot.output.strides});
  fixed::merge_loops(dot.window, {&dot.input.strides}, dot.positions.size());
  if (dot.window.empty()) {
    dot.window = {1};
    dot.input.strides.push_back(1);
  }
  count_constants(dot.weights.size() + sizeof(int32_t) * dot.bias.size());
  add_step(std::move(dot));
}

void Lowering::add(fixed::Depthwise depthwise) {
  depthwise.input.strides.clear();
  depthwise.output.strides.clear();
  count_constants(depthwise.weights.size() + sizeof(int32_t) * depthwise.bias.size());
  add_step(std::move(depthwise));
}

void Lowering::add(fixed::Copy copy) {
  if (graph::element_count(copy.loops) == 1) {
    copy.loops.clear();
    copy.input.strides.clear();
    copy.output.strides.clear();
    if (copy.input_displacement) copy.input_displacement->strides.clear();
    if (copy.output_displacement) copy.output_displacement->strides.clear();
  }
  add_step(std::move(copy));
}

void Lowering::copy(const Access& to, const Access& from, int elements) {
  map({elements}, strided(to, {1}), load(strided(from, {1})));
}

fixed::Program Lowering::finish() {
  std::vector<bool> is_edge(places_.size());
  for (const graph::Edge& input : input_edges(graph)) {
    program_.inputs.push_back(edge(input.tensor));
    is_edge[input.tensor] = true;
  }
  for (const graph::Edge& output : output_edges(graph)) {
    program_.outputs.push_back(edge(output.tensor));
    is_edge[output.tensor] = true;
  }
  std::vector<Carried> variables;
  for (const graph::Variable& variable : graph.variables)
    variables.push_back(
        {place(variable.before).buffer, apart_from_variables(variable.after), variable.initial});
  for (int tensor = 0; tensor < std::ssize(places_); ++tensor) {
    const std::optional<Access>& found = places_[tensor];
    if (found && !is_edge[tensor] && has_role(*found, Role::temporary))
      program_.intermediates.push_back({tensor, found->buffer, found->offset, graph.tensors[tensor].bytes()});
  }
  for (const Carried& variable : update_in_place(program_, std::move(variables))) {
    begin_final_copies();
    const Element element = variable.after.element;
    copy({variable.before, element}, variable.after,
         static_cast<int>(variable.initial.size()) / size_of(element));
  }
  return std::move(program_);
}

fixed::TensorPlace Lowering::edge(int tensor) {
  const Access at = apart_from_variables(tensor);
  return {tensor, at.buffer, at.offset, graph.tensors[tensor].bytes()};
}

// The tensor in a temporary buffer that stays as it is when variables get their next values.
Access Lowering::apart_from_variables(int tensor) {
  const Tensor& source = graph.tensors[tensor];
  Access at = place(tensor);
  const bool is_in_variable = std::ranges::any_of(graph.variables, [&](const graph::Variable& variable) {
    return place(variable.before).buffer == at.buffer;
  });
  if (has_role(at, Role::temporary) && !is_in_variable) return at;
  begin_final_copies();
  Access apart = temporary(source.name, at.element, source.shape);
  copy(apart, at, source.elements());
  return apart;
}

void Lowering::begin_final_copies() {
  if (std::exchange(are_copies_final_, true)) return;
  layer_ = static_cast<int>(program_.layers.size());
  program_.layers.push_back({program_.layers.empty() ? 0 : program_.layers.back().operator_index, "COPY"});
}

bool Lowering::has_role(const Access& access, Role role) const {
  return program_.buffers[access.buffer].role == role;
}

int Lowering::add_buffer(fixed::Buffer buffer) {
  count_constants(buffer.contents.size());
  program_.buffers.push_back(std::move(buffer));
  return static_cast<int>(program_.buffers.size()) - 1;
}

void Lowering::add_step(fixed::Primitive primitive) {
  if (step_count() == most_steps) {
    throw Error("the model needs more than {} routines\n  help: use fewer layers, groups or batches",
                most_steps);
  }
  program_.steps.push_back({std::move(primitive), layer_});
}

void Lowering::count_constants(size_t bytes) {
  constant_bytes_ += static_cast<int64_t>(bytes);
  if (constant_bytes_ > most_constant_bytes) {
    throw Error("weights and tables pass {} MB here\n  help: make the model smaller",
                most_constant_bytes >> 20);
  }
}

Value by_planes(const Numbers& values, const std::function<Value(const Numbers&)>& pick) {
  const auto [low, high] = std::ranges::minmax(values);
  const int64_t base = std::min<int64_t>(low, 0);
  Value entry = 0;
  for (int bits = 0; (high - base) >> bits != 0; bits += 8) {
    Numbers plane;
    for (const int64_t value : values) plane.push_back((value - base) >> bits & 255);
    entry = entry + (pick(plane) << bits);
  }
  return within(entry, low - base, high - base) + base;
}

Access moved(Access access, int elements) {
  access.offset += elements * size_of(access.element);
  return access;
}

Access strided(Access access, std::vector<int> strides) {
  for (int& stride : strides) stride *= size_of(access.element);
  access.strides = std::move(strides);
  return access;
}

Access broadcast(const Access& access, const Shape& shape, const Shape& wider) {
  std::vector<int> strides = dense_strides(shape);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] == 1) strides[axis] = 0;
  }
  std::ranges::reverse(strides);
  strides.resize(wider.size());
  std::ranges::reverse(strides);
  return strided(access, strides);
}

int outer_count(const Shape& shape, int axis) { return graph::element_count(std::span(shape).first(axis)); }

int inner_count(const Shape& shape, int axis) {
  return graph::element_count(std::span(shape).subspan(axis + 1));
}

}  // namespace nnc64::lower

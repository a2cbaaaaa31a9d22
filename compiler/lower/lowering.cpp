#include "compiler/lower/lowering.h"

#include <algorithm>
#include <utility>

#include "compiler/fixed/arithmetic.h"
#include "compiler/graph/edges.h"
#include "compiler/support/error.h"

namespace nnc64::lower {
namespace {

using Role = fixed::Buffer::Role;

Element element_of(Type type) {
  switch (type) {
    case Type::int8: return Element::int8;
    case Type::uint8: return Element::uint8;
    case Type::int16: return Element::int16;
    case Type::int32: return Element::int32;
    case Type::int64: return Element::int64;
    default: throw Error("the 6502 can't hold a {} tensor", name_of(type));
  }
}

Element narrowest_element(const Numbers& values) {
  const auto [low, high] = std::ranges::minmax(values);
  if (low >= 0 && high <= UINT8_MAX) return Element::uint8;
  if (low >= INT8_MIN && high <= INT8_MAX) return Element::int8;
  if (low >= 0 && high <= UINT16_MAX) return Element::uint16;
  if (low >= INT16_MIN && high <= INT16_MAX) return Element::int16;
  return low >= INT32_MIN && high <= INT32_MAX ? Element::int32 : Element::int64;
}

bool all_equal(const Numbers& values) { return std::ranges::count(values, values[0]) == std::ssize(values); }

}  // namespace

void Lowering::begin_layer(const Operator& op) {
  program_.layers.push_back({op.index, name_of(op), macs(graph, op)});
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

void Lowering::view(int tensor, const Access& source) {
  if (has_role(source, Role::temporary)) {
    places_[tensor] = source;
  } else {  // state may change under a view, and an edge may not be constant
    map({graph.tensors[tensor].elements()}, strided(place(tensor), {1}), load(strided(source, {1})));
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

Access Lowering::table(const std::string& name, const Numbers& values) {
  const Element element = narrowest_element(values);
  const size_t size = size_of(element);
  Bytes bytes(values.size() * size);
  for (size_t i = 0; i < values.size(); ++i) write_element(&bytes[i * size], element, values[i]);
  const auto [entry, is_new] = tables_.emplace(bytes, 0);
  if (is_new) entry->second = add_buffer({name, static_cast<int>(bytes.size()), Role::constant, bytes});
  return {entry->second, element};
}

Value Lowering::look_up(const std::string& name, const Numbers& values, const Value& index) {
  if (index.is_constant()) return values.at(index.constant());
  return all_equal(values) ? values[0] : load(table(name, values), index);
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
  for (int tensor = 0; tensor < std::ssize(places_); ++tensor) {
    const std::optional<Access>& found = places_[tensor];
    if (found && !is_edge[tensor] && has_role(*found, Role::temporary)) {
      program_.intermediates.push_back(edge(tensor));
    }
  }
  return std::move(program_);
}

fixed::TensorPlace Lowering::edge(int tensor) {
  const Tensor& source = graph.tensors[tensor];
  Access at = place(tensor);
  if (!has_role(at, Role::temporary)) {
    if (program_.layers.empty()) program_.layers.push_back({0, "COPY"});
    const Value element = load(at);
    at = temporary(source.name, at.element, source.shape);
    map(source.shape, at, element);
  }
  return {tensor, at.buffer, at.offset, source.bytes()};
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
  program_.steps.push_back({std::move(primitive), static_cast<int>(program_.layers.size()) - 1});
}

void Lowering::count_constants(size_t bytes) {
  constant_bytes_ += static_cast<int64_t>(bytes);
  if (constant_bytes_ > most_constant_bytes) {
    throw Error("weights and tables pass {} MB here\n  help: make the model smaller",
                most_constant_bytes >> 20);
  }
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

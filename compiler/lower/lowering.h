#pragma once

// The program under construction, and what every operator's lowering needs to add to it.

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "compiler/fixed/builder.h"
#include "compiler/fixed/program.h"
#include "compiler/graph/graph.h"
#include "compiler/lower/lower.h"

namespace nnc64::lower {

using fixed::Access;
using fixed::dense_strides;
using fixed::Element;
using fixed::Multiplier;
using fixed::Value;
using graph::Opcode;
using graph::Operator;
using graph::Shape;
using graph::Tensor;
using graph::Type;

using Numbers = std::vector<int64_t>;

// Past these, lowering refuses. The largest expansion memory holds 16 MB.
inline constexpr int64_t largest_buffer_bytes = int64_t{16} << 20;
inline constexpr int64_t most_constant_bytes = int64_t{32} << 20;
inline constexpr int most_steps = 50'000;

class Lowering {
 public:
  Lowering(const graph::Graph& model, Goal wanted)
      : graph(model), goal(wanted), places_(model.tensors.size()) {}

  const graph::Graph& graph;
  const Goal goal;

  // Steps added from now on belong to `op`, and to as many like it as they do `runs`.
  void begin_layer(const Operator& op, int runs = 1);
  // Says that an operator needs no steps of its own, since those of another do its work.
  void absorb(const Operator& op) { absorbed_.insert(&op); }
  [[nodiscard]] bool is_absorbed(const Operator& op) const { return absorbed_.contains(&op); }

  // Where a tensor lies, with a stride for each of its axes. It gets its buffer at the first call.
  Access place(int tensor);
  Access input(const Operator& op, size_t position = 0) { return place(op.inputs[position]); }
  Access output(const Operator& op, size_t position = 0) { return place(op.outputs[position]); }
  // An input's element, for loops over the shape of the operator's output.
  Value broadcast_element(const Operator& op, size_t position);
  [[nodiscard]] bool has_place(int tensor) const { return places_[tensor].has_value(); }
  std::optional<Access> exchange_place(int tensor, std::optional<Access> place) {
    return std::exchange(places_[tensor], std::move(place));
  }
  // Makes `tensor` the elements that lie side by side from `source` on, at no cost.
  void view(int tensor, const Access& source);

  Access temporary(const std::string& name, Element element, const Shape& shape);
  // A buffer that survives between inferences, and holds `values` after a reset.
  Access state(const std::string& name, Element element, const Numbers& values);
  // A constant buffer in the narrowest element that holds `values`. Equal tables are one buffer.
  Access table(const std::string& name, const Numbers& values);
  Value look_up(const std::string& name, const Numbers& values, const Value& index);
  // The same by a table for each byte, which kernels can use as it is.
  Value look_up_bytes(const std::string& name, const Numbers& values, const Value& index);
  // The element of `values` that the loops select, by `strides` that count elements.
  Value each(const std::string& name, const Numbers& values, const std::vector<int>& strides);

  void map(std::vector<int> loops, const Access& output, const Value& result,
           std::vector<int> reduction = {});
  void add(fixed::Dot dot);
  void add(fixed::Depthwise depthwise);
  void add(fixed::Copy copy);
  // Copies elements that lie side by side.
  void copy(const Access& to, const Access& from, int elements);

  // Runs the steps that `body` adds `count` times.
  template <typename Body>
  void repeat(int count, const Body& body) {
    const int first = step_count();
    body();
    if (count > 1) program_.repeats.push_back({first, step_count() - 1, count});
  }

  // Names the model's edges, carries its variables over, and hands the program over.
  fixed::Program finish();

 private:
  [[nodiscard]] int step_count() const { return static_cast<int>(program_.steps.size()); }
  [[nodiscard]] bool has_role(const Access& access, fixed::Buffer::Role role) const;
  int add_buffer(fixed::Buffer buffer);
  void add_step(fixed::Primitive primitive);
  void count_constants(size_t bytes);
  fixed::TensorPlace edge(int tensor);
  Access apart_from_variables(int tensor);
  void begin_final_copies();

  fixed::Program program_;
  std::vector<std::optional<Access>> places_;
  std::map<Bytes, int> tables_;
  std::set<const Operator*> absorbed_;
  int64_t constant_bytes_ = 0;
  int layer_ = 0;
  bool are_copies_final_ = false;
};

Element element_of(Type type);

// One of `values`, put together from what `pick` takes from a table of each of their bytes.
Value by_planes(const Numbers& values, const std::function<Value(const Numbers&)>& pick);

// `access` moved on by `elements`, or walked by other strides. These strides count elements, not bytes.
Access moved(Access access, int elements);
Access strided(Access access, std::vector<int> strides);

// `access` to a tensor of `shape`, as loops over the `wider` shape walk it.
Access broadcast(const Access& access, const Shape& shape, const Shape& wider);

// The elements before and after an axis: a tensor is [outer][shape[axis]][inner].
int outer_count(const Shape& shape, int axis);
int inner_count(const Shape& shape, int axis);

}  // namespace nnc64::lower

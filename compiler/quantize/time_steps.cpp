#include "compiler/quantize/time_steps.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "compiler/quantize/layer.h"

namespace nnc64::quantize {
namespace {

// What a tensor is within its step: the way to it from the nearest layer whose weights all steps share.
struct Role {
  int number = graph::absent;
  int distance = 0;
};

class Roles {
 public:
  explicit Roles(const Graph& graph) : graph_(graph), roles_(graph.tensors.size()) {
    for (const Operator& op : graph.operators) {
      if (is_layer(op)) ++uses_[op.inputs[1]];
    }
    for (const Operator& op : graph.operators) follow(op);
  }

  [[nodiscard]] int of(size_t tensor) const { return roles_[tensor].number; }
  [[nodiscard]] size_t count() const { return numbers_.size(); }

 private:
  // The role before, or the shared weights; the operator, and which output; its shape; its parameters.
  using Way = std::tuple<int, Opcode, size_t, graph::Shape, std::vector<int>>;

  int number_of(Way way) { return numbers_.emplace(std::move(way), numbers_.size()).first->second; }

  void follow(const Operator& op) {
    constexpr int fewest_steps = 3;
    if (is_layer(op)) {
      if (uses_[op.inputs[1]] < fewest_steps) return;
      roles_[op.outputs[0]] = {number_of({-op.inputs[1] - 1, op.opcode, 0, {}, {}})};
      return;
    }
    const Role* nearest = nullptr;
    std::vector<int> parameters;
    for (const int input : op.inputs) {
      if (input == graph::absent) continue;
      const Tensor& tensor = graph_.tensors[input];
      if (tensor.is_constant() && tensor.type == Type::int32) {
        std::ranges::copy(tensor.ints(), std::back_inserter(parameters));
      }
      const Role& role = roles_[input];
      if (role.number != graph::absent && (nearest == nullptr || role.distance < nearest->distance))
        nearest = &role;
    }
    for (size_t at = 0; at < op.outputs.size() && nearest != nullptr; ++at) {
      const Way way{nearest->number, op.opcode, at, graph_.output(op, at).shape, parameters};
      roles_[op.outputs[at]] = {number_of(way), nearest->distance + 1};
    }
  }

  const Graph& graph_;
  std::vector<Role> roles_;
  std::map<int, int> uses_;
  std::map<Way, int> numbers_;
};

// An LSTM's cell may count up to the length of the sequence, but TANH shows only the first few units of that.
// Steps that spanned it all would be too coarse for those.
void clip_cells(const Graph& graph, const Roles& roles, Ranges& hulls) {
  constexpr float widest_cell = 8;
  for (const Operator& op : graph.operators) {
    if (op.opcode != Opcode::tanh || roles.of(op.inputs[0]) == graph::absent) continue;
    const Operator& sum = *graph.producer(op.inputs[0]);
    const auto is_gated = [&](int term) {
      return graph.producer(term) && graph.producer(term)->opcode == Opcode::mul;
    };
    if (sum.opcode != Opcode::add || !std::ranges::all_of(sum.inputs, is_gated)) continue;
    for (const int tensor : {sum.inputs[0], sum.inputs[1], sum.outputs[0]}) {
      if (roles.of(tensor) == graph::absent) continue;
      Range& hull = hulls[roles.of(tensor)];
      hull = {std::max(hull.low, -widest_cell), std::min(hull.high, widest_cell)};
    }
  }
}

}  // namespace

void share_ranges_across_time(const Graph& graph, Ranges& ranges) {
  const Roles roles(graph);
  Ranges hulls(roles.count());
  for (size_t tensor = 0; tensor < ranges.size(); ++tensor) {
    if (roles.of(tensor) != graph::absent) hulls[roles.of(tensor)].add(ranges[tensor]);
  }
  clip_cells(graph, roles, hulls);
  for (size_t tensor = 0; tensor < ranges.size(); ++tensor) {
    if (roles.of(tensor) != graph::absent) ranges[tensor] = hulls[roles.of(tensor)];
  }
}

}  // namespace nnc64::quantize

// Follows resource variables through one inference, so that only their first and last values are left.

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/import/operator_check.h"
#include "compiler/import/rewrites.h"
#include "compiler/import/rules.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

using graph::absent;
using graph::Operator;

// What the main subgraph does with a variable, as tensors.
struct Uses {
  int first_read = absent;  // if that comes before any assignment
  int first_assigned = absent;
  int latest = absent;
};

// The variable that a READ_VARIABLE or an ASSIGN_VARIABLE works on.
const VariableName& variable_of(const Source& source, const Operator& op) {
  const bool reads = op.opcode == Opcode::read_variable;
  const bool is_whole = op.inputs.size() == (reads ? 1 : 2) && op.outputs.size() == (reads ? 1 : 0) &&
                        std::ranges::count(op.inputs, absent) == 0;
  if (is_whole) {
    if (const std::optional<VariableName>& name = source.facts[op.inputs[0]].variable) return *name;
  }
  throw damaged("{} lacks its VAR_HANDLE or its value", label(source.graph, op));
}

class Resolver {
 public:
  Resolver(Source& source, const Source& setup) : source_(source), graph_(source.graph), setup_(setup) {}

  std::vector<Finding> run() && {
    for (Operator& op : graph_.operators) {
      if (op.opcode == Opcode::call_once) call_once(op);
      if (op.opcode == Opcode::assign_variable) assign(op);
      if (op.opcode == Opcode::read_variable) read(op);
    }
    std::erase_if(graph_.operators, [](const Operator& op) { return is_variable_operator(op.opcode); });
    for (const auto& [name, uses] : uses_) {
      if (uses.first_read != absent) add_variable(name, uses);
    }
    return std::move(blockers_);
  }

 private:
  void block(std::string message, int operator_index = absent) {
    blockers_.push_back(breach_of(rule::plain_variables, std::move(message), operator_index));
  }

  void call_once(const Operator& call) {
    const auto refuse = [&](std::string_view found) {
      block(fmt::format("{} {}", label(graph_, call), found), call.index);
    };
    if (!uses_.empty() || std::exchange(is_set_up_, true)) return refuse("comes after variables are used");
    for (const Operator& op : setup_.graph.operators) {
      if (op.opcode == Opcode::var_handle) continue;
      if (op.opcode != Opcode::assign_variable) return refuse("runs a " + name_of(op));
      const VariableName& name = variable_of(setup_, op);
      initial_values_[name] = setup_.graph.input(op, 1).data;
    }
  }

  void assign(const Operator& op) {
    Uses& uses = uses_[variable_of(source_, op)];
    uses.latest = op.inputs[1];
    if (uses.first_assigned == absent) uses.first_assigned = uses.latest;
  }

  void read(Operator& op) {
    Uses& uses = uses_[variable_of(source_, op)];
    if (uses.latest == absent) {
      uses.latest = uses.first_read = op.outputs[0];
    } else {
      op.opcode = Opcode::reshape;
      op.inputs = {uses.latest};
    }
  }

  void add_variable(const VariableName& name, const Uses& uses) {
    Tensor& before = graph_.tensors[uses.first_read];
    const Tensor& after = graph_.tensors[uses.latest];
    const std::string subject = fmt::format("variable \"{}\"", harmless(name.second));
    const auto set_up = initial_values_.find(name);
    const bool changes = uses.first_assigned != absent;
    if (!changes && set_up == initial_values_.end()) return block(subject + " never gets a value");
    // TFLM fills every byte with the zero point of what is first assigned.
    Bytes initial = set_up != initial_values_.end()
                        ? Bytes(set_up->second.begin(), set_up->second.end())
                        : Bytes(before.bytes(), graph_.tensors[uses.first_assigned].zero_point());
    if (std::ssize(initial) != before.bytes() || after.type != before.type ||
        after.bytes() != before.bytes() || after.is_state) {
      return block(subject + " changes its type or size");
    }
    if (changes) {
      graph_.variables.push_back({name.second, uses.first_read, uses.latest, std::move(initial)});
    } else {
      before.data = std::move(initial);
    }
  }

  Source& source_;
  graph::Graph& graph_;
  const Source& setup_;
  std::map<VariableName, Uses> uses_;
  std::map<VariableName, ByteView> initial_values_;
  bool is_set_up_ = false;
  std::vector<Finding> blockers_;
};

}  // namespace

bool is_variable_operator(Opcode opcode) {
  return opcode == Opcode::call_once || opcode == Opcode::var_handle || opcode == Opcode::read_variable ||
         opcode == Opcode::assign_variable;
}

std::vector<Finding> resolve_variables(Source& source, const Source& setup) {
  return Resolver(source, setup).run();
}

}  // namespace nnc64::import

#pragma once

// What import knows about each operator. The checks, their messages and docs/operators.md all come from here.

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/graph/graph.h"

namespace nnc64::import {

using graph::Opcode;
using graph::Shape;
using graph::Tensor;
using graph::Type;

// An operator in its graph.
struct Site {
  const graph::Graph& graph;
  graph::Operator& op;

  [[nodiscard]] const Tensor& input(size_t position = 0) const { return graph.input(op, position); }
  [[nodiscard]] const Tensor& output(size_t position = 0) const { return graph.output(op, position); }
  [[nodiscard]] graph::Options& options() const { return op.options; }
};

// What broke a rule, worded to follow the operator's name; nothing if the rule holds.
using Breach = std::optional<std::string>;

struct Rule {
  enum class Stage {
    options,  // may look only at options and at which operands there are
    tensors,  // may trust shapes, types and scales
    warning,  // the same, and doesn't stop the model
  };

  std::string_view statement;
  std::string_view fix;
  Breach (*check)(const Site&) = nullptr;  // null where the checker itself applies the rule
  Stage stage = Stage::tensors;
};

struct Operand {
  enum class Role {
    data,       // computed or constant, with one scale
    weights,    // constant and symmetric, with one scale, or one for each index along `channel_axis`
    constant,   // its scale is not read
    state,      // kept between inferences
    parameter,  // constant int32 or int64, such as an axis
    indices,    // int32, computed or constant
    condition,  // bool, computed or constant
    unread,     // left to the operator's own rules
  };

  std::string_view name;
  Role role = Role::data;
  std::optional<int> channel_axis = {};
  bool is_optional = false;

  [[nodiscard]] bool is_typed() const { return role <= Role::state; }
};

// A type for each distinct name among the typed operands, and then the outputs' type.
using Form = std::vector<Type>;

struct Definition {
  enum class Kind {
    layer,       // never folded
    function,    // folded if its inputs are constant
    arithmetic,  // the same, and then also on plain int32
    copy,        // the same, and then also on any type; it moves bools and floats as it does int8
  };

  Opcode opcode;
  Kind kind;
  std::vector<Operand> operands;
  std::vector<Form> forms;  // none if it can only be folded
  // The outputs' shapes. Throws if the operands don't fit together, and fills in the derived options.
  std::vector<Shape> (*shapes)(const Site&);
  std::vector<const Rule*> rules = {};
  bool repeats_operand = false;

  [[nodiscard]] const Operand& operand(size_t position) const {
    return operands[repeats_operand ? 0 : position];
  }
  // The names that a form's types belong to.
  [[nodiscard]] std::vector<std::string_view> typed_names() const;
  // int8 input, int8 weights -> int8
  [[nodiscard]] std::string describe(const Form& form) const;
};

const std::vector<Definition>& definitions();
const Definition* find_definition(Opcode opcode);

}  // namespace nnc64::import

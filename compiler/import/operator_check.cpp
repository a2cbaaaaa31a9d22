#include "compiler/import/operator_check.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cfloat>

#include "compiler/import/limits.h"
#include "compiler/import/rules.h"

namespace nnc64::import {
namespace {

using Role = Operand::Role;
using Kind = Definition::Kind;

bool is_byte(Type type) { return type == Type::int8 || type == Type::uint8; }
bool is_float(Type type) { return type == Type::float32 || type == Type::float16; }

const Rule& explain_unsupported(const graph::Operator& op) {
  const auto is_among = [name = name_of(op)](std::initializer_list<std::string_view> names) {
    return std::ranges::count(names, name) > 0;
  };
  if (is_among({"ethos-u", "edgetpu-custom-op"})) return rule::no_accelerator;
  if (op.opcode == Opcode::custom) return rule::no_custom;
  if (is_among({"WHILE", "IF", "CALL"})) return rule::no_control_flow;
  if (is_among({"SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"})) return rule::no_space_to_batch;
  return rule::listed_operator;
}

// Whether it makes floats with the help of quantized constants.
bool is_hybrid(const graph::Graph& graph, const graph::Operator& op) {
  return op.opcode != Opcode::embedding_lookup && !op.outputs.empty() &&
         graph.output(op).type == Type::float32 && std::ranges::any_of(op.inputs, [&](int index) {
           return index != graph::absent && graph.tensors[index].is_constant() &&
                  is_byte(graph.tensors[index].type);
         });
}

class Check {
 public:
  Check(Source& source, graph::Operator& op, const Definition& definition)
      : source_(source), op_(op), site_{source.graph, op}, definition_(definition) {}

  // Each step runs only where those before it have made it safe.
  Verdict run(Floats floats, bool shapes_are_open) && {
    if (!passes([&] { check_counts(); })) return std::move(verdict_);
    const bool is_readable = passes([&] { check_storage(); });
    verdict_.folds = can_fold();
    const bool has_parameters = passes([&] {
      check_operands();
      apply(Rule::Stage::options);
    });
    if (is_readable && has_parameters) check_shapes(shapes_are_open);
    const bool is_plain = folds_as_plain_numbers();
    if (!is_plain && passes([&] { check_types(floats); })) check_quantization();
    if (verdict_.has_sound_shapes && verdict_.blockers.empty() &&
        (!is_plain || definition_.kind == Kind::copy)) {
      apply(Rule::Stage::tensors);
      apply(Rule::Stage::warning);
    }
    verdict_.folds &= verdict_.has_sound_shapes && verdict_.blockers.empty();
    return std::move(verdict_);
  }

 private:
  template <typename Step>
  bool passes(Step step) {
    const size_t before = verdict_.blockers.size();
    step();
    return verdict_.blockers.size() == before;
  }

  // Reports each rule once, however many operands break it.
  void report(const Rule& rule, std::string_view found) {
    std::vector<Finding>& list = rule.stage == Rule::Stage::warning ? verdict_.warnings : verdict_.blockers;
    if (std::ranges::count(list, rule.statement, &Finding::note) > 0) return;
    list.push_back(breach_of(rule, fmt::format("{} {}", label(source_.graph, op_), found), op_.index));
  }

  void apply(Rule::Stage stage) {
    for (const Rule* rule : definition_.rules) {
      if (rule->stage != stage) continue;
      if (const Breach breach = rule->check(site_)) report(*rule, *breach);
    }
  }

  // Computed weights make a FULLY_CONNECTED a product of two activations.
  [[nodiscard]] Operand operand_at(size_t position) const {
    Operand operand = definition_.operand(position);
    if (op_.opcode == Opcode::fully_connected && position == 1 && site_.input().type == Type::int8 &&
        !site_.input(1).is_constant() && source_.facts[op_.inputs[1]].unread.empty()) {
      return {operand.name};
    }
    return operand;
  }

  // Calls visit(operand, tensor index) for the inputs that are there.
  template <typename Visit>
  void for_each_input(Visit visit) const {
    for (size_t i = 0; i < op_.inputs.size(); ++i) {
      if (op_.has_input(i)) visit(operand_at(i), op_.inputs[i]);
    }
  }

  template <typename Visit>
  void for_each_tensor(Visit visit) const {
    for_each_input(visit);
    for (const int index : op_.outputs) visit(Operand{"output"}, index);
  }

  [[nodiscard]] Tensor& tensor(int index) const { return source_.graph.tensors[index]; }

  void check_counts() {
    const size_t expected =
        definition_.repeats_operand ? std::max<size_t>(op_.inputs.size(), 1) : definition_.operands.size();
    if (op_.inputs.size() > expected)
      report(rule::consistent, fmt::format("has {} inputs", op_.inputs.size()));
    if (op_.outputs.empty()) report(rule::consistent, "has no output");
    for (size_t i = 0; i < expected; ++i) {
      if (!op_.has_input(i) && !definition_.operand(i).is_optional)
        report(rule::consistent, fmt::format("lacks its {}", definition_.operand(i).name));
    }
  }

  void check_storage() {
    for_each_tensor([&](const Operand& operand, int index) {
      const Tensor& found = tensor(index);
      const std::string_view unread = source_.facts[index].unread;
      if (!unread.empty())
        report(rule::dense_tensors,
               fmt::format("has {} {} stored as {}", name_of(found.type), operand.name, unread));
      if (found.rank() > rule::most_axes)
        report(rule::small_rank, fmt::format("has {} axes in its {}", found.rank(), operand.name));
      const bool may_be_empty = operand.role == Role::parameter || operand.role == Role::unread;
      if (found.elements() == 0 && !may_be_empty)
        report(rule::consistent, fmt::format("has no elements in its {}", operand.name));
    });
  }

  void check_operands() {
    for_each_input([&](const Operand& operand, int index) {
      const Tensor& found = tensor(index);
      const bool is_known =
          found.is_constant() || found.elements() == 0 || !source_.facts[index].unread.empty();
      // Float weights that a DEQUANTIZE makes are refused for their type.
      const bool must_be_constant =
          operand.role == Role::parameter ||
          (!is_float(found.type) && (operand.role == Role::weights || operand.role == Role::constant));
      if (must_be_constant && !is_known)
        report(rule::constant_operands, fmt::format("computes its {} at run time", operand.name));
      if (found.is_state != (operand.role == Role::state)) {
        report(rule::own_state,
               fmt::format("has {} as its {}", found.is_state ? "a variable" : "no variable", operand.name));
      }
      const bool is_whole = found.type == Type::int32 || (found.type == Type::int64 && found.is_constant());
      if ((operand.role == Role::parameter || operand.role == Role::indices) && !is_whole) {
        report(rule::listed_types, fmt::format("has {} {}, not int32", name_of(found.type), operand.name));
      }
      if (operand.role == Role::condition && found.type != Type::boolean)
        report(rule::listed_types, fmt::format("has {} {}, not bool", name_of(found.type), operand.name));
    });
  }

  void check_shapes(bool quietly) {
    try {
      const std::vector<Shape> shapes = definition_.shapes(site_);
      if (shapes.size() != op_.outputs.size()) throw Error("has {} outputs", op_.outputs.size());
      for (size_t i = 0; i < shapes.size(); ++i) set_shape(op_.outputs[i], shapes[i]);
      verdict_.has_sound_shapes = true;
    } catch (const Error& misfit) {
      if (!quietly) report(rule::consistent, misfit.what());
    }
  }

  // An open shape in the file is a placeholder.
  void set_shape(int index, const Shape& shape) {
    Tensor& output = tensor(index);
    if (shape == output.shape) return;
    if (source_.facts[index].signature.empty() || std::ssize(shape) != output.rank()) {
      throw Error("has an output of shape {}, but its inputs make {}", graph::to_string(output.shape),
                  graph::to_string(shape));
    }
    checked_bytes({.type = output.type, .shape = shape});
    output.shape = shape;
  }

  [[nodiscard]] bool can_fold() const {
    bool all_constant = true;
    for_each_input([&](const Operand& operand, int index) {
      all_constant &=
          tensor(index).is_constant() || tensor(index).elements() == 0 || operand.role == Role::unread;
    });
    return all_constant && definition_.kind != Kind::layer;
  }

  // Whether the operator is folded without a look at scales.
  [[nodiscard]] bool folds_as_plain_numbers() const {
    const Type type = site_.output().type;
    bool is_plain = verdict_.folds && definition_.kind != Kind::function &&
                    (size_of(type) > 1 || is_byte(type) || type == Type::boolean);
    for_each_tensor([&](const Operand& operand, int index) {
      if (!operand.is_typed()) return;
      is_plain &= tensor(index).type == type;
      if (definition_.kind == Kind::arithmetic)
        is_plain &= type == Type::int32 && tensor(index).scales.empty() &&
                    op_.options.activation == graph::Activation::none;
    });
    return is_plain;
  }

  [[nodiscard]] bool matches(const Form& form) const {
    const std::vector<std::string_view> names = definition_.typed_names();
    // A copy is the same for every type of one size, and floats are quantized before they are moved.
    const Type moved = site_.output().type;
    const bool moves_as_int8 =
        definition_.kind == Kind::copy && (moved == Type::float32 || moved == Type::boolean);
    bool all_match = true;
    for_each_tensor([&](const Operand& operand, int index) {
      // "output" is not among the names, and so finds the form's last type.
      if (!operand.is_typed()) return;
      const Type type = form[std::ranges::find(names, operand.name) - names.begin()];
      all_match &= tensor(index).type ==
                   (moves_as_int8 && form.front() == form.back() && type == Type::int8 ? moved : type);
    });
    return all_match;
  }

  void check_types(Floats floats) {
    std::vector<std::string> types;
    bool has_float = false;
    bool has_uint8 = false;
    for_each_tensor([&](const Operand& operand, int index) {
      const std::string type = fmt::format("{} {}", name_of(tensor(index).type), operand.name);
      if (operand.is_typed() && std::ranges::count(types, type) == 0) types.push_back(type);
      has_float |= is_float(tensor(index).type);
      has_uint8 |= tensor(index).type == Type::uint8;
    });
    const bool converts = op_.opcode == Opcode::quantize || op_.opcode == Opcode::dequantize;
    if ((!has_float || converts || floats.lie_inside) &&
        std::ranges::any_of(definition_.forms, [&](const Form& form) { return matches(form); })) {
      return;
    }
    const std::string found = fmt::format("has {}", fmt::join(types, ", "));
    if (has_float || has_uint8) return report(has_float ? *floats.rule : rule::no_legacy_uint8, found);
    if (definition_.forms.empty())
      return report(rule::constant_operands, "works on more than constants and shapes");
    std::vector<std::string> forms;
    for (const Form& form : definition_.forms) forms.push_back(definition_.describe(form));
    report(rule::listed_types, fmt::format("{}, but takes {}", found, fmt::join(forms, "; or ")));
  }

  [[nodiscard]] bool takes_int16_offset() const {
    return op_.opcode == Opcode::quantize || op_.opcode == Opcode::dequantize ||
           op_.opcode == Opcode::reshape ||
           (op_.opcode == Opcode::softmax && site_.input().type == Type::int8);
  }

  // Whether the operator takes integers that stand for themselves.
  [[nodiscard]] bool needs_no_scale(Type type) const {
    return type == Type::boolean || op_.opcode == Opcode::cast ||
           (definition_.kind == Kind::copy && site_.output().type != Type::float32) ||
           (size_of(type) >= 4 && op_.opcode != Opcode::quantize);
  }

  // Keras masks attention with nearly the lowest float, which the scores' scale then has to cover.
  [[nodiscard]] bool may_hold_mask(const Operand& operand) const {
    const Opcode opcode = op_.opcode;
    return definition_.kind == Kind::copy || opcode == Opcode::add || opcode == Opcode::softmax ||
           (operand.name == "output" &&
            (opcode == Opcode::mul || opcode == Opcode::batch_matmul || opcode == Opcode::quantize));
  }

  void check_quantization() {
    for_each_tensor([&](const Operand& operand, int index) {
      const Tensor& found = tensor(index);
      if (!operand.is_typed() || operand.role == Role::constant || found.type == Type::float32) return;
      if (found.scales.empty() && needs_no_scale(found.type)) return;
      const int axis = operand.channel_axis.value_or(rule::most_axes);
      const bool has_channels = axis < found.rank() && axis == source_.facts[index].channel_axis;
      if (const Breach breach = check_scales(found, has_channels ? found.shape[axis] : 1,
                                             may_hold_mask(operand) ? FLT_MAX : 0x1p30F)) {
        report(rule::one_scale, fmt::format("has {} in its {}", *breach, operand.name));
      }
      if (operand.role != Role::weights && (found.type != Type::int16 || takes_int16_offset())) return;
      const auto offset =
          std::ranges::find_if(found.zero_points, [](int zero_point) { return zero_point != 0; });
      if (offset != found.zero_points.end())
        report(rule::symmetric, fmt::format("has the zero point {} in its {}", *offset, operand.name));
    });
  }

  Source& source_;
  graph::Operator& op_;
  Site site_;
  const Definition& definition_;
  Verdict verdict_;
};

}  // namespace

Finding breach_of(const Rule& rule, std::string message, int operator_index) {
  return {operator_index, std::move(message), std::string(rule.statement), std::string(rule.fix)};
}

Breach check_scales(const Tensor& tensor, int channels, float largest) {
  const auto count = std::ssize(tensor.scales);
  if (count != 1 && (count != channels || count == 0)) return fmt::format("{} scales", count);
  for (int i = 0; i < count; ++i) {
    const bool is_usable = tensor.scales[i] >= FLT_MIN && tensor.scales[i] <= largest;  // and so no NaN
    if (!is_usable) return fmt::format("the scale {:g}", tensor.scales[i]);
    if (tensor.zero_points[i] < lowest(tensor.type) || tensor.zero_points[i] > highest(tensor.type))
      return fmt::format("the zero point {}", tensor.zero_points[i]);
  }
  return {};
}

Floats explain_floats(const graph::Graph& graph) {
  const bool lie_inside = std::ranges::any_of(graph.tensors, [](const Tensor& tensor) {
    return !tensor.is_constant() && (!tensor.scales.empty() || tensor.type == Type::int8);
  });
  if (std::ranges::count(graph.tensors, Type::float16, &Tensor::type) > 0) return {&rule::no_float16, false};
  const bool has_hybrid =
      std::ranges::any_of(graph.operators, [&](const graph::Operator& op) { return is_hybrid(graph, op); });
  if (has_hybrid) return {&rule::no_dynamic_range, lie_inside};
  const bool has_quantized_layer = std::ranges::any_of(graph.operators, [&](const graph::Operator& op) {
    return !op.outputs.empty() && op.opcode != Opcode::quantize && !graph.output(op).scales.empty();
  });
  return {has_quantized_layer ? &rule::no_float_layers : &rule::no_float32, lie_inside};
}

Verdict check_operator(Source& source, graph::Operator& op, Floats floats, bool shapes_are_open) {
  if (const Definition* definition = find_definition(op.opcode))
    return Check(source, op, *definition).run(floats, shapes_are_open);
  const std::string_view found = op.opcode == Opcode::custom ? "is a custom operator" : "is not supported";
  return {.blockers = {breach_of(explain_unsupported(op),
                                 fmt::format("{} {}", label(source.graph, op), found), op.index)}};
}

}  // namespace nnc64::import

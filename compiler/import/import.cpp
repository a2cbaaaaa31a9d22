#include "compiler/import/import.h"

#include <algorithm>

#include "compiler/graph/edges.h"
#include "compiler/import/limits.h"
#include "compiler/import/operator_check.h"
#include "compiler/import/rules.h"
#include "compiler/reference/reference.h"
#include "compiler/support/text.h"

namespace nnc64::import {
namespace {

using graph::Graph;
using graph::Operator;
using graph::Port;

Error not_a_model(ByteView file) {
  const std::string_view start(reinterpret_cast<const char*>(file.data()), file.size());
  const std::string_view what = "this is not a TensorFlow Lite model";
  if (file.empty()) return Error("{}: the file is empty", what);
  if (start.starts_with("version https://git-lfs"))
    return Error("{}, but a Git LFS pointer\n  help: run git lfs pull", what);
  if (start.starts_with("\x89HDF") || start.starts_with("PK\x03\x04")) {
    return Error(
        "{}, but looks like a saved Keras or PyTorch one\n  help: convert it first, as docs/exporting.md "
        "shows",
        what);
  }
  return Error("{}\n  note: nnc64 reads a .tflite file, or the C array that xxd -i makes of one", what);
}

Source read_source(ByteView file) {
  if (is_flatbuffer(file)) return read_flatbuffer(file);
  const Bytes array = read_c_array(file);
  if (array.empty()) throw not_a_model(file);
  return read_flatbuffer(array);
}

// Each tensor gets its value once, before it is read. That also rules out cycles.
void check_order(const Source& source) {
  const Graph& graph = source.graph;
  std::vector<bool> has_value;
  for (size_t i = 0; i < graph.tensors.size(); ++i) {
    has_value.push_back(graph.tensors[i].is_constant() || graph.tensors[i].is_state ||
                        !source.facts[i].unread.empty());
  }
  const auto write = [&](int index) {
    if (has_value[index])
      throw damaged("tensor {} (\"{}\") gets its value twice", index, harmless(graph.tensors[index].name));
    has_value[index] = true;
  };
  const auto is_missing = [&](int index) {
    return index != graph::absent && !has_value[index] && graph.tensors[index].elements() > 0;
  };
  for (const Port& port : graph.inputs) write(port.tensor);
  for (const Operator& op : graph.operators) {
    if (const auto found = std::ranges::find_if(op.inputs, is_missing); found != op.inputs.end()) {
      throw damaged(
          "{} reads tensor {} before it has a value: the operators are out of order or form a cycle",
          label(graph, op), *found);
    }
    std::ranges::for_each(op.outputs, write);
  }
  for (const Port& port : graph.outputs) {
    if (is_missing(port.tensor)) throw damaged("nothing computes its output \"{}\"", harmless(port.name));
  }
}

class Importer {
 public:
  explicit Importer(Source source)
      : source_(std::move(source)), graph_(source_.graph), float_rule_(explain_floats(graph_)) {}

  Model run() && {
    check_open_sizes();
    check_and_fold_operators();
    check_shared_state();
    drop_unused_operators();
    check_ports();
    check_totals();
    model_.graph = std::move(graph_);
    return std::move(model_);
  }

 private:
  void block(const Rule& rule, std::string message) {
    model_.blockers.push_back(breach_of(rule, std::move(message)));
  }

  static std::string name(std::string_view kind, const Port& port) {
    return fmt::format("{} \"{}\"", kind, harmless(port.name));
  }

  void check_open_sizes() {
    for (const Port& port : graph_.inputs) {
      const Shape& signature = source_.facts[port.tensor].signature;
      if (signature.empty() || std::count(signature.begin() + 1, signature.end(), -1) == 0) continue;
      block(rule::fixed_sizes,
            fmt::format("{} has open dimensions: {}", name("input", port), graph::to_string(signature)));
    }
  }

  void check_and_fold_operators() {
    const bool shapes_are_open = !model_.blockers.empty();
    for (Operator& op : graph_.operators) {
      const Verdict verdict = check_operator(source_, op, float_rule_, shapes_are_open);
      std::ranges::copy(verdict.blockers, std::back_inserter(model_.blockers));
      std::ranges::copy(verdict.warnings, std::back_inserter(model_.warnings));
      if (verdict.folds) fold(op);
      const int64_t count = verdict.has_sound_shapes ? macs(graph_, op) : 0;
      model_.listed_operators.push_back({op, verdict.folds, count});
      const bool is_pool = op.opcode == Opcode::average_pool_2d || op.opcode == Opcode::max_pool_2d;
      const bool pools = is_pool && verdict.has_sound_shapes;
      limit::work.check(work_ += pools ? int64_t{graph_.output(op).elements()} * op.options.filter_h *
                                             op.options.filter_w
                                       : count);
    }
  }

  void fold(const Operator& op) {
    for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
      for (const int index : *indices) {
        if (index != graph::absent && (indices == &op.outputs || graph_.tensors[index].is_constant()))
          folded_elements_ += graph_.tensors[index].elements();
      }
    }
    limit::folded_elements.check(folded_elements_);
    std::vector<Bytes> outputs = reference::fold(graph_, op);
    for (size_t i = 0; i < outputs.size(); ++i) graph_.tensors[op.outputs[i]].data = std::move(outputs[i]);
  }

  void check_shared_state() {
    std::vector<bool> is_taken(graph_.tensors.size());
    for (const Operator& op : graph_.operators) {
      bool shares = false;
      for (const int index : op.inputs) {
        if (index == graph::absent || !graph_.tensors[index].is_state) continue;
        shares |= is_taken[index];
        is_taken[index] = true;
      }
      if (shares)
        model_.blockers.push_back(
            breach_of(rule::own_state, label(graph_, op) + " shares a variable", op.index));
    }
  }

  // The QUANTIZE after a float input stays in any case, since it defines that input.
  void drop_unused_operators() {
    std::vector<bool> is_used(graph_.tensors.size());
    for (const Port& port : graph_.outputs) is_used[port.tensor] = true;
    for (auto listed = model_.listed_operators.rbegin(); listed != model_.listed_operators.rend(); ++listed) {
      const Operator& op = listed->op;
      const bool must_stay =
          !model_.blockers.empty() || (op.opcode == Opcode::quantize && is_edge_conversion(graph_, op));
      listed->is_dropped |=
          !must_stay && std::ranges::none_of(op.outputs, [&](int index) { return is_used[index]; });
      for (const int index : op.inputs) {
        if (index != graph::absent && !listed->is_dropped) is_used[index] = true;
      }
    }
    std::erase_if(graph_.operators,
                  [&](const Operator& op) { return model_.listed_operators[op.index].is_dropped; });
  }

  void check_ports() {
    // Once an operator is refused, the types around it are no news.
    const bool checks_types = model_.blockers.empty();
    if (graph_.inputs.empty() || graph_.outputs.empty())
      block(rule::live_edges, "the model lacks an input or an output");
    for (const Port& port : graph_.inputs) {
      if (checks_types) check_port(port, true);
    }
    for (const Port& port : graph_.outputs) {
      const Tensor& tensor = graph_.tensors[port.tensor];
      if (tensor.is_constant() || !source_.facts[port.tensor].unread.empty()) {
        block(rule::live_edges, name("output", port) + " is a constant");
      } else if (tensor.is_state) {
        block(rule::own_state, name("output", port) + " is a variable");
      } else if (checks_types) {
        check_port(port, false);
      }
    }
  }

  void check_port(const Port& port, bool is_input) {
    const Tensor& tensor = graph_.tensors[port.tensor];
    const std::string subject = name(is_input ? "input" : "output", port);
    if (tensor.elements() == 0) block(rule::consistent, subject + " has no elements");
    const Type type = tensor.type;
    if (type == Type::float32) {
      const std::vector<const Operator*> users =
          is_input ? graph_.consumers(port.tensor) : std::vector{graph_.producer(port.tensor)};
      const bool is_converted = users.size() == 1 && users[0] != nullptr &&
                                users[0]->opcode == (is_input ? Opcode::quantize : Opcode::dequantize);
      if (!is_converted)
        block(rule::float_edges, subject + " is float32, with no single conversion beside it");
    } else if (type != Type::int8 && type != Type::uint8 && type != Type::int16 && type != Type::int32 &&
               (type != Type::int64 || is_input)) {
      block(rule::edge_types, fmt::format("{} is {}", subject, name_of(type)));
    } else if (const Breach breach = tensor.scales.empty() ? Breach() : check_scales(tensor)) {
      block(rule::one_scale, fmt::format("{} has {}", subject, *breach));
    }
  }

  // Open shapes may have grown since the file was read.
  void check_totals() const {
    int64_t total = 0;
    for (const Tensor& tensor : graph_.tensors) limit::total_bytes.check(total += tensor.bytes());
  }

  Source source_;
  Graph& graph_;
  const Rule& float_rule_;
  Model model_;
  int64_t folded_elements_ = 0;
  int64_t work_ = 0;
};

}  // namespace

std::string to_string(const Finding& finding) {
  return fmt::format("{}\n  note: {}\n  help: {}", finding.message, finding.note, finding.help);
}

std::string to_string(const std::vector<Finding>& findings, std::string_view separator) {
  std::vector<Finding> groups;
  for (const Finding& finding : findings) {
    const auto group = std::ranges::find(groups, finding.note, &Finding::note);
    if (group == groups.end()) {
      groups.push_back(finding);
    } else {
      group->message.append(separator).append(finding.message);
    }
  }
  std::string text;
  for (const Finding& group : groups) text.append(text.empty() ? "" : separator).append(to_string(group));
  return text;
}

Model examine(ByteView file) {
  Source source = read_source(file);
  check_order(source);
  return Importer(std::move(source)).run();
}

Model load(ByteView file) {
  Model model = examine(file);
  if (!model.blockers.empty()) throw Error("{}", to_string(model.blockers, "\nerror: "));
  return model;
}

Model load(const Path& path) { return load(read_file(path)); }

}  // namespace nnc64::import

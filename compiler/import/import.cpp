#include "compiler/import/import.h"

#include <algorithm>

#include "compiler/graph/edges.h"
#include "compiler/import/limits.h"
#include "compiler/import/operator_check.h"
#include "compiler/import/rewrites.h"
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
  for (const graph::Variable& variable : graph.variables) write(variable.before);
  for (const Operator& op : graph.operators) {
    // A custom operator may take its scratch memory as an input.
    const auto found = std::ranges::find_if(op.inputs, is_missing);
    if (found != op.inputs.end() && op.opcode != Opcode::custom) {
      throw damaged(
          "{} reads tensor {} before it has a value: the operators are out of order or form a cycle",
          label(graph, op), *found);
    }
    std::ranges::for_each(op.outputs, write);
  }
  for (const Port& port : graph.outputs) {
    if (is_missing(port.tensor)) throw damaged("nothing computes its output \"{}\"", harmless(port.name));
  }
  for (const graph::Variable& variable : graph.variables) {
    if (is_missing(variable.after))
      throw damaged("nothing computes its variable \"{}\"", harmless(variable.name));
  }
}

class Importer {
 public:
  Importer(ByteView file, const Options& options)
      : file_(file), options_(options), source_(read_flatbuffer(file)), graph_(source_.graph) {}

  Model run() && {
    check_order(source_);
    for (const Operator& op : graph_.operators) model_.listed_operators.push_back({op, true});
    const bool shapes_are_open = check_open_sizes();
    block(decode_constants(source_));
    block(resolve_variables(source_, read_setup()));
    if (model_.blockers.empty()) check_order(source_);  // handles have no values any more
    feed_back(graph_, options_.states);
    source_.facts.resize(graph_.tensors.size());
    const std::vector<size_t> scores = cut_head();
    check_and_fold_operators(shapes_are_open);
    check_shared_state();
    check_variables();
    if (model_.blockers.empty()) {
      quantize_early(graph_);
      if (options_.head == Head::argmax) add_arg_max(scores);
      drop_unused(graph_);
    }
    source_.facts.resize(graph_.tensors.size());
    check_ports();
    if (model_.blockers.empty()) block(check_floats(graph_));
    check_totals();
    for (const Operator& op : graph_.operators) model_.listed_operators[op.index].is_dropped = false;
    model_.graph = std::move(graph_);
    return std::move(model_);
  }

 private:
  void block(const std::vector<Finding>& blockers) {
    std::ranges::copy(blockers, std::back_inserter(model_.blockers));
  }

  void block(const Rule& rule, std::string message) {
    model_.blockers.push_back(breach_of(rule, std::move(message)));
  }

  static std::string name(std::string_view kind, const Port& port) {
    return fmt::format("{} \"{}\"", kind, harmless(port.name));
  }

  // Returns whether any are open.
  bool check_open_sizes() {
    for (const Port& port : graph_.inputs) {
      const Shape& signature = source_.facts[port.tensor].signature;
      if (signature.empty() || std::count(signature.begin() + 1, signature.end(), -1) == 0) continue;
      block(rule::fixed_sizes,
            fmt::format("{} has open dimensions: {}", name("input", port), graph::to_string(signature)));
    }
    return !model_.blockers.empty();
  }

  // The subgraph that gives variables their first values, less the operators that could be folded.
  Source read_setup() {
    if (!source_.setup) return {};
    Source setup = read_flatbuffer(file_, *source_.setup);
    check_order(setup);
    block(decode_constants(setup));
    std::vector<Operator> left;
    for (Operator& op : setup.graph.operators) {
      if (check_operator(setup, op, {&rule::no_float_layers, true}, false).folds) {
        fold(setup.graph, op);
      } else {
        left.push_back(op);
      }
    }
    setup.graph.operators = std::move(left);
    return setup;
  }

  // What is cut off need not be supported.
  std::vector<size_t> cut_head() {
    if (options_.head == Head::model) return {};
    std::vector<size_t> scores = cut_to_logits(graph_);
    drop_unused(graph_);
    return scores;
  }

  void add_arg_max(const std::vector<size_t>& scores) {
    for (const size_t position : scores) {
      const size_t count = graph_.operators.size();
      append_arg_max(graph_, position, static_cast<int>(model_.listed_operators.size()));
      if (graph_.operators.size() > count) model_.listed_operators.push_back({graph_.operators.back()});
    }
  }

  void check_and_fold_operators(bool shapes_are_open) {
    const Floats floats = explain_floats(graph_);
    std::vector<Operator> left;
    for (Operator& op : graph_.operators) {
      const Verdict verdict = check_operator(source_, op, floats, shapes_are_open);
      block(verdict.blockers);
      std::ranges::copy(verdict.warnings, std::back_inserter(model_.warnings));
      if (verdict.folds) {
        fold(graph_, op);
      } else {
        left.push_back(op);
      }
      const int64_t count = verdict.has_sound_shapes ? macs(graph_, op) : 0;
      ListedOperator& listed = model_.listed_operators.at(op.index);
      if (listed.op.outputs == op.outputs && listed.op.opcode == op.opcode) listed = {op, true, count};
      const bool is_pool = op.opcode == Opcode::average_pool_2d || op.opcode == Opcode::max_pool_2d;
      const bool pools = is_pool && verdict.has_sound_shapes;
      limit::work.check(work_ += pools ? int64_t{graph_.output(op).elements()} * op.options.filter_h *
                                             op.options.filter_w
                                       : count);
    }
    graph_.operators = std::move(left);
  }

  void fold(Graph& graph, const Operator& op) {
    for (const std::vector<int>* indices : {&op.inputs, &op.outputs}) {
      for (const int index : *indices) {
        if (index != graph::absent && (indices == &op.outputs || graph.tensors[index].is_constant()))
          folded_elements_ += graph.tensors[index].elements();
      }
    }
    limit::folded_elements.check(folded_elements_);
    std::vector<Bytes> outputs = reference::fold(graph, op);
    for (size_t i = 0; i < outputs.size(); ++i) graph.tensors[op.outputs[i]].data = std::move(outputs[i]);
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

  // Open shapes may have grown since the variables were read.
  void check_variables() {
    for (const graph::Variable& variable : graph_.variables) {
      const Tensor& before = graph_.tensors[variable.before];
      const bool is_held = before.type == Type::float32 || is_edge_type(before.type);
      if (!is_held || !source_.facts[variable.after].unread.empty() || before.elements() == 0 ||
          before.bytes() != graph_.tensors[variable.after].bytes()) {
        block(rule::plain_variables, fmt::format("variable \"{}\" is {} {}", harmless(variable.name),
                                                 name_of(before.type), graph::to_string(before.shape)));
      }
    }
  }

  static bool is_edge_type(Type type) {
    return type == Type::int8 || type == Type::uint8 || type == Type::int16 || type == Type::int32 ||
           type == Type::boolean;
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
      const Operator* producer = graph_.producer(port.tensor);
      const bool is_converted = is_input ? !input_conversion(graph_, port.tensor).empty()
                                         : producer != nullptr && producer->opcode == Opcode::dequantize;
      if (!is_converted)
        block(rule::float_edges, subject + " is float32, with no single conversion beside it");
    } else if (type == Type::boolean) {
      graph_.tensors[port.tensor].type = Type::uint8;  // which sample files and C both have
    } else if (!is_edge_type(type) && (type != Type::int64 || is_input)) {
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

  ByteView file_;
  const Options& options_;
  Source source_;
  Graph& graph_;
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

Model examine(ByteView file, const Options& options) {
  if (is_flatbuffer(file)) return Importer(file, options).run();
  const Bytes array = read_c_array(file);
  if (array.empty()) throw not_a_model(file);
  return Importer(array, options).run();
}

Model load(ByteView file, const Options& options) {
  Model model = examine(file, options);
  if (!model.blockers.empty()) throw Error("{}", to_string(model.blockers, "\nerror: "));
  return model;
}

Model load(const Path& path, const Options& options) { return load(read_file(path), options); }

}  // namespace nnc64::import

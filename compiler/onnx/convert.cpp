#include "compiler/onnx/convert.h"

#include <algorithm>
#include <set>

#include "compiler/onnx/advice.h"
#include "compiler/onnx/idioms.h"
#include "compiler/onnx/site.h"
#include "compiler/support/text.h"

namespace nnc64::onnx {
namespace {

constexpr int most_port_axes = 5;

const Conversion* conversion_of(const Node& node) {
  static const Conversions all = [] {
    Conversions merged;
    for (const auto part :
         {constant_conversions, elementwise_conversions, layer_conversions, move_conversions,
          recurrent_conversions, resize_conversions, scikit_conversions, window_conversions}) {
      merged.merge(part());
    }
    return merged;
  }();
  const auto found = all.find(node.type);
  return found == all.end() ? nullptr : &found->second;
}

bool reads_only_shape(const Node& node) { return node.type == "Shape" || node.type == "Size"; }

bool takes_scales(const Node& node) {
  return node.type == "Gemm" || node.type == "MatMul" || node.type == "Conv";
}

// The names whose elements end up, perhaps moved, as the indices of a Gather.
std::set<std::string> index_names(const Body& body) {
  const std::set<std::string_view> moves{"Cast",    "Identity",  "Reshape",      "Flatten",
                                         "Squeeze", "Unsqueeze", "Transpose",    "Slice",
                                         "Split",   "Gather",    "nnc64.SplitAt"};
  std::set<std::string> names;
  const auto is_index = [&](const std::string& name) { return names.contains(name); };
  for (auto node = body.nodes.rbegin(); node != body.nodes.rend(); ++node) {
    if (node->inputs.empty()) continue;
    if (moves.contains(node->type) && std::ranges::any_of(node->outputs, is_index))
      names.insert(node->inputs[0]);
    if (node->type == "Gather") names.insert(node->inputs.back());
  }
  return names;
}

// The batch is the axis that says so, or else the first, if its size is open. It becomes 1.
Shape fixed_shape(const Input& input) {
  if (!input.shape || input.shape->size() > most_port_axes) {
    throw blocker("is not a tensor of numbers with up to five axes",
                  "export with one float32 array as the example");
  }
  Shape shape = *input.shape;
  const auto names_batch = [](const std::string& name) { return lower_case(name).starts_with("batch"); };
  const auto named = std::ranges::find_if(input.open_axes, names_batch);
  const size_t batch = named == input.open_axes.end() ? 0 : named - input.open_axes.begin();
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (shape[axis] > 0) continue;
    if (axis != batch) {
      throw blocker(fmt::format("has no fixed size along axis {}", axis),
                    "export without dynamic_axes or dynamic_shapes; only the batch may be open");
    }
    shape[axis] = 1;
  }
  return shape;
}

// As the user's own code has it where that shows: fc1 from the weights fc1.weight, or from /fc1/Gemm.
std::string layer_name(const Node& node) {
  constexpr std::string_view suffix = ".weight";
  constexpr size_t longest = 60;
  std::string name = node.name.empty() ? node.type : node.name;
  if (name.starts_with("node_")) name.erase(0, name.find('_') + 1);
  if (name.starts_with('/')) name.erase(0, 1);
  for (const std::string& input : node.inputs) {
    if (input.ends_with(suffix)) name = input.substr(0, input.size() - suffix.size());
  }
  std::ranges::replace(name, '/', '.');
  return name.substr(name.size() - std::min(name.size(), longest));
}

class Converter {
 public:
  explicit Converter(const Source& source) : source_(source) {}

  graph::Graph run() && {
    const std::set<std::string> indices = index_names(source_.body);
    for (const Input& input : source_.inputs) {
      slots_[input.name].is_computed = true;
      attempt(fmt::format("input \"{}\"", harmless(input.name)), [&] {
        const auto type = indices.contains(input.name) ? graph::Type::int32 : graph::Type::float32;
        store(input.name, builder_.add_input(input.name, fixed_shape(input), type));
      });
    }
    convert_body(source_.body);
    for (const std::string& output : source_.body.outputs) {
      attempt(fmt::format("output \"{}\"", harmless(output)), [&] { add_output(output); });
    }
    if (!blockers_.empty()) throw blockers_.error();
    if (builder_.graph().outputs.empty()) {
      throw blocker("no output of the model depends on an input", "export a model that returns its scores");
    }
    return std::move(builder_).finish();
  }

 private:
  struct Slot {
    std::optional<Value> value;  // none behind a blocker
    bool is_computed = false;    // from the model's inputs
  };

  template <typename Action>
  void attempt(const std::string& subject, const Action& action) {
    try {
      action();
    } catch (const LimitError& error) {
      throw Error("{}, at {}", error.what(), subject);
    } catch (const Error& error) {
      blockers_.add(subject, error);
    }
  }

  const Slot& slot(const std::string& name) {
    const auto found = slots_.find(name);
    require(found != slots_.end(), fmt::format("nothing before it makes \"{}\"", harmless(name)));
    return found->second;
  }

  void store(const std::string& name, Value value) {
    elements_.add(value.size());
    Slot& stored = slots_[name];
    stored.is_computed = !value.is_constant();
    stored.value = std::move(value);
  }

  void convert_body(const Body& body) {
    for (const auto& [name, array] : body.constants)
      attempt("a constant", [&, &name = name, &array = array] { store(name, constant(array)); });
    for (const Node& node : body.nodes) {
      for (const std::string& input : node.inputs) {
        readers_[input] += reads_only_shape(node) ? 0 : 1;
        plain_readers_[input] += reads_only_shape(node) || takes_scales(node) ? 0 : 1;
      }
    }
    for (const Node& node : body.nodes) {
      Values outputs;
      bool is_computed = false;
      attempt(label(node), [&] { outputs = convert_node(node, is_computed); });
      for (size_t at = 0; at < node.outputs.size(); ++at) {
        const std::string& name = node.outputs[at];
        attempt(label(node), [&] {
          slots_[name] = {.is_computed = is_computed};
          if (at < outputs.size()) return store(name, std::move(outputs[at]));
          if (is_computed) stand_in_for(name);
          if (!outputs.empty() && !name.empty() &&
              (readers_[name] > 0 || std::ranges::count(body.outputs, name) > 0)) {
            throw blocker("has a second output that is used", "do without it, as with return_indices=False");
          }
        });
      }
    }
  }

  // Where the file states the shape of what a blocked node makes, the nodes after it can still be tried.
  void stand_in_for(const std::string& name) {
    const auto declared = source_.declared_shapes.find(name);
    if (blockers_.empty() || declared == source_.declared_shapes.end() ||
        std::ranges::count(declared->second, -1) > 0)
      return;
    store(name, builder_.add_input(name, declared->second, graph::Type::float32));
  }

  // Gives nothing if an earlier blocker hides an input.
  Values convert_node(const Node& node, bool& is_computed) {
    Site site{node, source_.opset, builder_};
    bool is_hidden = false;
    for (const std::string& name : node.inputs) {
      const Slot* input = name.empty() ? nullptr : &slot(name);
      site.inputs.push_back(input && input->value ? &*input->value : nullptr);
      is_hidden |= input && !input->value;
      is_computed |= input && input->is_computed && !reads_only_shape(node);
      if (site.inputs.back() && !reads_only_shape(node)) builder_.count_work(site.inputs.back()->size());
    }
    if (node.type == "If") return is_hidden ? Values() : chosen_branch(site);
    const Conversion* conversion = conversion_of(node);
    if (!conversion || (conversion->needs_constants && is_computed))
      throw unconverted(node, conversion != nullptr);
    if (conversion->check) conversion->check(node);
    if (is_hidden) return {};
    builder_.set_layer(layer_name(node));
    Values outputs = conversion->convert(site);
    // A layer whose output has no other reader can take a batch norm or a bias into its weights.
    const auto is_shared = [&](const std::string& name) {
      return !name.empty() && slot(name).is_computed && readers_[name] > 1;
    };
    if (std::ranges::none_of(node.inputs, is_shared)) outputs[0] = builder_.settled(outputs[0]);
    if (plain_readers_[node.outputs[0]] > 1) outputs[0] = computed(builder_, outputs[0]);
    return outputs;
  }

  // Exporters write an If to ask about a shape.
  Values chosen_branch(const Site& site) {
    if (!site.input().is_constant()) {
      throw blocker("branches on what the model computes", "export a model that always runs the same layers");
    }
    const auto& branch =
        site.node.attribute(site.input().number() != 0 ? "then_branch" : "else_branch").bodies;
    require(!branch.empty(), "a branch is missing");
    Body body = branch[0];
    drop_unused_nodes(body);
    convert_body(body);
    Values outputs;
    for (const std::string& name : branch[0].outputs) {
      const std::optional<Value>& value = slot(name).value;
      if (!value) return {};
      builder_.count_work(value->size());
      outputs.push_back(*value);
    }
    return outputs;
  }

  // A constant output, such as skl2onnx's list of the classes, is left out.
  void add_output(const std::string& name) {
    const std::optional<Value>& value = slot(name).value;
    if (!value || value->is_constant()) return;
    if (value->rank() > most_port_axes) throw blocker("has more than five axes", "flatten it");
    builder_.add_output(name, value->rank() == 0 ? reshaped(*value, {1}) : *value);
  }

  const Source& source_;
  Builder builder_;
  Blockers blockers_;
  std::map<std::string, Slot> slots_;
  std::map<std::string, int> readers_;
  std::map<std::string, int> plain_readers_;  // those that would each have to scale it first
  Tally elements_{limit::all_elements};
};

}  // namespace

graph::Graph convert(const Source& source) { return Converter(source).run(); }

}  // namespace nnc64::onnx

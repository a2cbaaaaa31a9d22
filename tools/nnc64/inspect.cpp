#include "tools/nnc64/inspect.h"

#include <cstdlib>
#include <set>

#include "compiler/import/definition.h"
#include "compiler/import/import.h"
#include "compiler/llama/checkpoint.h"
#include "tools/nnc64/commands.h"

namespace nnc64::command {
namespace {

using graph::Graph;

// With the fewest digits that give the float back, not the many of its double.
Json real(float value) { return std::strtod(fmt::format("{}", value).c_str(), nullptr); }

Json describe_tensor(const Graph& graph, int index, std::string_view role) {
  const graph::Tensor& tensor = graph.tensors[index];
  Json scales = Json::array();
  for (const float scale : tensor.scales) scales.push_back(real(scale));
  return {{"tensor", index},
          {"name", tensor.name},
          {"role", role},
          {"shape", tensor.shape},
          {"type", name_of(tensor.type)},
          {"scales", scales},
          {"zero_points", tensor.zero_points},
          {"constant", tensor.is_constant()},
          {"state", tensor.is_state}};
}

Json describe_ports(const Graph& graph, const std::vector<graph::Port>& ports, std::string_view role) {
  Json list = Json::array();
  for (const graph::Port& port : ports) {
    list.push_back(describe_tensor(graph, port.tensor, role));
    list.back()["name"] = port.name;
  }
  return list;
}

Json describe_options(const graph::Operator& op) {
  using enum graph::Opcode;
  const auto is = [&](auto... opcodes) { return ((op.opcode == opcodes) || ...); };
  const bool has_window = is(conv_2d, depthwise_conv_2d, transpose_conv, average_pool_2d, max_pool_2d);
  const graph::Options& options = op.options;
  Json json = Json::object();
  if (has_window) {
    json = {{"filter_w", options.filter_w},
            {"filter_h", options.filter_h},
            {"stride_w", options.stride_w},
            {"stride_h", options.stride_h}};
    if (is(conv_2d, depthwise_conv_2d))
      json.update({{"dilation_w", options.dilation_w}, {"dilation_h", options.dilation_h}});
    json["padding"] = name_of(options.padding);
  }
  if (is(depthwise_conv_2d)) json["depthmultiplier"] = options.depth_multiplier;
  if (has_window || is(add, sub, mul, concatenation, fully_connected, l2_normalization, svdf,
                       unidirectional_sequence_lstm)) {
    json["fused_act"] = name_of(options.activation);
  }
  return json;
}

Json describe_operator(const Graph& graph, const import::ListedOperator& listed) {
  const graph::Operator& op = listed.op;
  const import::Definition* definition = import::find_definition(op.opcode);
  Json inputs = Json::array();
  Json outputs = Json::array();
  for (size_t i = 0; i < op.inputs.size(); ++i) {
    const bool is_named = definition != nullptr && i < definition->operands.size();
    if (op.has_input(i))
      inputs.push_back(
          describe_tensor(graph, op.inputs[i], is_named ? definition->operand(i).name : "input"));
  }
  for (const int index : op.outputs) outputs.push_back(describe_tensor(graph, index, "output"));
  return {{"index", op.index},   {"operator", name_of(op)},     {"layer", layer_name(graph, op)},
          {"inputs", inputs},    {"outputs", outputs},          {"options", describe_options(op)},
          {"macs", listed.macs}, {"dropped", listed.is_dropped}};
}

Json describe_totals(const import::Model& model) {
  std::set<int> operands;
  for (const graph::Operator& op : model.graph.operators) operands.insert(op.inputs.begin(), op.inputs.end());
  operands.erase(graph::absent);
  int64_t macs = 0;
  size_t weight_bytes = 0;
  int state_bytes = 0;
  for (const import::ListedOperator& listed : model.listed_operators)
    macs += listed.is_dropped ? 0 : listed.macs;
  for (const int index : operands) {
    const graph::Tensor& tensor = model.graph.tensors[index];
    weight_bytes += tensor.data.size();
    state_bytes += tensor.is_state ? tensor.bytes() : 0;
  }
  for (const graph::Variable& variable : model.graph.variables)
    state_bytes += model.graph.tensors[variable.before].bytes();
  return {{"macs", macs}, {"weight_bytes", weight_bytes}, {"state_bytes", state_bytes}};
}

Json describe_findings(const std::vector<import::Finding>& findings) {
  Json list = Json::array();
  for (const import::Finding& finding : findings) {
    list.push_back(
        {{"index", finding.operator_index == graph::absent ? Json() : Json(finding.operator_index)},
         {"message", finding.message},
         {"note", finding.note},
         {"help", finding.help}});
  }
  return list;
}

Json describe_map(const plan::Plan& plan) {
  Json regions = Json::array();
  for (const plan::Region& region : plan.map) {
    regions.push_back(
        {{"name", region.name},
         {"space", name_of(region.space)},
         {"address", region.space == plan::Region::Space::linked ? Json() : Json(region.address)},
         {"bytes", region.bytes}});
  }
  return regions;
}

void add_program(Json& json, const link::Program& program) {
  const plan::Plan& plan = program.plan;
  const std::optional<int64_t> worst = emit::worst_cycles(plan, {});
  json.update({{"fits", true},
               {"toolchain", name_of(program.toolchain)},
               {"memory", name_of(plan.target.memory)},
               {"bytes_used", program.bytes_used()},
               {"bytes_free", program.bytes_free()},
               {"memory_map", describe_map(plan)},
               {"estimated_cycles", plan.cycles},
               {"worst_cycles", worst ? Json(*worst) : Json()},
               {"estimated_seconds_pal", pal_seconds(static_cast<double>(plan.cycles))}});
  for (size_t i = 0; i < plan.layers.size(); ++i) {
    const plan::PlannedLayer& layer = plan.layers[i];
    // An operator may have several layers.
    Json& op = json["operators"][plan.program.layers[i].operator_index];
    const int64_t cycles = op.value("estimated_cycles", int64_t{0});
    if (layer.cycles >= cycles) op["kernel"] = layer.kernel;
    op.update({{"estimated_cycles", cycles + layer.cycles}, {"bytes", op.value("bytes", 0) + layer.bytes}});
  }
}

// Links the harness, the smallest whole program, since only a link settles whether a model fits.
void add_fit(Json& json, const Graph& graph, const link::Options& options) {
  try {
    add_program(json, link::link_program(graph, options, {.kind = apps::Kind::harness}));
  } catch (const link::DoesNotFit& refusal) {
    json.update({{"fits", false},
                 {"shortfall_bytes", refusal.shortfall_bytes},
                 {"would_fit", refusal.would_fit ? Json(name_of(*refusal.would_fit)) : Json()},
                 {"reason", refusal.what()}});
  } catch (const Error& error) {
    json["reason"] = error.what();
  }
}

// A .tflite file in floats can be described as it is, with its blockers.
auto examine(const InspectArguments& arguments) {
  const Path& path = arguments.model;
  Bytes file = read_file(path);
  if (!arguments.options.calibration_files.empty() || lower_case_extension(path) == ".onnx" ||
      llama::is_checkpoint(path, file))
    file = quantized_file(path, arguments.options);
  return about_file(path, [&] { return import::examine(file, arguments.options.edges); });
}

}  // namespace

int inspect(const InspectArguments& arguments) {
  const import::Model model = examine(arguments);
  const Graph& graph = model.graph;
  Json json{{"model", arguments.model.string()},
            {"inputs", describe_ports(graph, graph.inputs, "input")},
            {"outputs", describe_ports(graph, graph.outputs, "output")},
            {"operators", Json::array()}};
  for (const import::ListedOperator& listed : model.listed_operators)
    json["operators"].push_back(describe_operator(graph, listed));
  json.update(describe_totals(model));
  json.update({{"blockers", describe_findings(model.blockers)},
               {"warnings", describe_findings(model.warnings)},
               {"fits", nullptr}});
  if (arguments.format == Format::config) {
    fmt::print("{}", inspect_config(json));
    return 0;
  }
  if (model.blockers.empty()) add_fit(json, graph, calibrated(arguments.options, graph));
  if (arguments.format == Format::json) {
    print_json(json);
    return 0;
  }
  fmt::print("{}", inspect_text(json));
  if (!model.warnings.empty()) fmt::print("\nwarning: {}\n", to_string(model.warnings, "\nwarning: "));
  if (!model.blockers.empty()) fmt::print("\nblocker: {}\n", to_string(model.blockers, "\nblocker: "));
  return 0;
}

}  // namespace nnc64::command

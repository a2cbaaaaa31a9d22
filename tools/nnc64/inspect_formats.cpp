#include <algorithm>
#include <cctype>

#include "compiler/support/text.h"
#include "tools/nnc64/inspect.h"
#include "tools/runner/profile.h"

namespace nnc64::command {
namespace {

std::string text_of(const Json& value) { return value.is_string() ? value.get<std::string>() : value.dump(); }
std::string count_of(const Json& value) { return runner::grouped(value.get<double>()); }
std::string shape_of(const Json& tensor) { return graph::to_string(tensor["shape"].get<graph::Shape>()); }

// One value, or the range of several. A scale that is no number is held as a NaN.
std::string range_of(const Json& values) {
  const auto numbers = values.get<std::vector<double>>();
  const auto [low, high] = std::ranges::minmax(numbers);
  return low < high ? fmt::format("{:g} to {:g}", low, high) : fmt::format("{:g}", low);
}

void add_tensor(Text& text, std::string_view heading, const Json& tensor) {
  const Json& scales = tensor["scales"];
  std::string line = fmt::format("{:<19} {:<18} {:<7}", heading, shape_of(tensor), text_of(tensor["type"]));
  if (!scales.empty()) {
    line += fmt::format(" {} {}, zero point {}",
                        scales.size() == 1 ? "scale" : fmt::format("{} scales", scales.size()),
                        range_of(scales), range_of(tensor["zero_points"]));
  }
  if (tensor["constant"] == true && tensor["role"] == "input") line += " (constant)";
  text("{}", line.substr(0, line.find_last_not_of(' ') + 1));
}

std::string options_line(const Json& options) {
  std::string line;
  for (const std::string name : {"filter", "stride", "dilation"}) {
    if (options.contains(name + "_h"))
      line += fmt::format(", {} {}x{}", name, text_of(options[name + "_h"]), text_of(options[name + "_w"]));
  }
  for (const auto& [key, name] : {std::pair{"padding", "padding"},
                                  {"depthmultiplier", "depth multiplier"},
                                  {"fused_act", "activation"}}) {
    if (options.contains(key)) line += fmt::format(", {} {}", name, text_of(options[key]));
  }
  return line.substr(2);
}

void add_operator(Text& text, const Json& op) {
  const std::string layer = text_of(op["layer"]);
  text("\nop {} {}{}{}", text_of(op["index"]), text_of(op["operator"]),
       layer.empty() ? "" : " \"" + layer + "\"", op["dropped"] == true ? " (gone at compile time)" : "");
  for (const char* side : {"inputs", "outputs"}) {
    for (const Json& tensor : op[side]) add_tensor(text, "  " + text_of(tensor["role"]), tensor);
  }
  if (!op["options"].empty()) text("{:<19} {}", "  options", options_line(op["options"]));
  if (op["macs"] != 0) text("{:<19} {}", "  MACs", count_of(op["macs"]));
  if (op.value("estimated_cycles", int64_t{0}) != 0) {
    text("{:<19} about {} cycles, {} bytes, kernel {}", "  on the C64", count_of(op["estimated_cycles"]),
         count_of(op["bytes"]), text_of(op["kernel"]));
  }
}

void add_memory_map(Text& text, const Json& regions) {
  text("\nmemory map (the toolchain places what is linked)");
  for (const Json& region : regions) {
    const Json& address = region["address"];
    text("  {:<9} {:>7} {:>10}  {}", text_of(region["space"]),
         address.is_null() ? "" : fmt::format("${:04x}", address.get<int>()), count_of(region["bytes"]),
         harmless(text_of(region["name"])));
  }
}

void add_totals(Text& text, const Json& model) {
  text("\ntotal      {} operators, {} MACs, {} bytes of weights, {} bytes of state",
       model["operators"].size(), count_of(model["macs"]), count_of(model["weight_bytes"]),
       count_of(model["state_bytes"]));
  if (!model["blockers"].empty()) {
    text("compiles   no");
  } else if (model["fits"] != true) {
    text("fits       {}: {}", model["fits"].is_null() ? "not known" : "no", text_of(model["reason"]));
  } else {
    text("fits       yes, with --memory {}: {} bytes used, {} free", text_of(model["memory"]),
         count_of(model["bytes_used"]), count_of(model["bytes_free"]));
    text("inference  about {} cycles, {} on a PAL C64 with the screen off",
         count_of(model["estimated_cycles"]), pal_time(model["estimated_cycles"]));
    if (!model["worst_cycles"].is_null())
      text("worst case {} cycles, for any input", count_of(model["worst_cycles"]));
  }
}

void add_config_tensor(Text& text, const std::string& key, const Json& tensor) {
  text("{0}: {1}\n{0}_type: {2}", key, shape_of(tensor), upper_case(text_of(tensor["type"])));
}

void add_config_tensors(Text& text, const std::string& key, const Json& tensors) {
  text("{}_counts: {}", key, tensors.size());
  for (size_t i = 0; i < tensors.size(); ++i) add_config_tensor(text, key + std::to_string(i), tensors[i]);
}

}  // namespace

std::string inspect_text(const Json& model) {
  Text text;
  for (const char* side : {"inputs", "outputs"}) {
    for (const Json& port : model[side]) {
      text("{} \"{}\"", text_of(port["role"]), harmless(text_of(port["name"])));
      add_tensor(text, "  tensor", port);
    }
  }
  for (const Json& op : model["operators"]) add_operator(text, op);
  if (model.contains("memory_map")) add_memory_map(text, model["memory_map"]);
  add_totals(text, model);
  return text.str();
}

std::string inspect_config(const Json& model) {
  Text text;
  for (const Json& op : model["operators"]) {
    text("[{}]\n# {}", text_of(op["index"]), text_of(op["operator"]));
    if (op["operator"] == "CONV_2D") {
      for (const Json& tensor : op["inputs"]) add_config_tensor(text, text_of(tensor["role"]), tensor);
    } else {
      add_config_tensors(text, "input", op["inputs"]);
    }
    add_config_tensors(text, "output", op["outputs"]);
    for (const auto& option : op["options"].items()) text("{}: {}", option.key(), text_of(option.value()));
    text("");
  }
  return text.str();
}

}  // namespace nnc64::command

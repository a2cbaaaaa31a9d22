#include "compiler/emit/emit.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "compiler/emit/calls.h"
#include "compiler/emit/parts.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

using assembler::Export;
using assembler::Input;

void check_name(const std::string& name) {
  const auto is_word = [](unsigned char c) { return std::isalnum(c) || c == '_'; };
  if (name.empty() || !std::isalpha(static_cast<unsigned char>(name.front())) ||
      !std::ranges::all_of(name, is_word)) {
    throw UsageError("\"{}\" cannot start a C name\n  help: use letters, digits and _, with a letter first",
                     harmless(name));
  }
}

template <typename T>
void append(std::vector<T>& to, const std::vector<T>& more) {
  to.insert(to.end(), more.begin(), more.end());
}

// Gives C its names for the model's memory and routines.
Input names_for_c(const plan::Plan& plan, const Settings& settings, const Locator& locate) {
  Text text;
  Input input;
  const auto add = [&](const std::string& name, const std::string& address) {
    text("model_{} = {}", name, address);
    input.exports.push_back({"model_" + name, settings.name + "_" + name});
  };
  add("arena", locate("arena"));
  for (const auto& [side, places] :
       {std::pair("input", &plan.program.inputs), {"output", &plan.program.outputs}}) {
    for (size_t index = 0; index < places->size(); ++index) {
      const fixed::TensorPlace& place = (*places)[index];
      if (plan.program.buffers[place.buffer].is_in_reu) continue;
      add(fmt::format("{}{}", side, index),
          fmt::format("{} + {}", locate(kernels::buffer_label(place.buffer)), place.offset));
    }
  }
  for (const std::string& label : labels_for_c(plan)) add(label, locate(label));
  input.sources.push_back({"names for C", text.str()});
  return input;
}

// The planner sized each piece on its own, and left exactly that much room.
void expect_room(size_t bytes, int planned) {
  if (bytes > static_cast<size_t>(planned))
    throw std::logic_error("assembled code outgrew its planned place");
}

assembler::Object fixed_object(const plan::Plan& plan) {
  Input code = model_code(plan);
  // This links in the routines that only C kernels call.
  for (const std::string& label : labels_for_c(plan)) code.exports.push_back({label, label});
  return assembler::Object(std::move(code));
}

assembler::Image link_in_place(const plan::Plan& plan) {
  const plan::Layout& layout = plan.layout;
  const assembler::Object object = fixed_object(plan);
  expect_room(object.initialised_bytes(), layout.code_bytes);
  expect_room(object.uninitialised_bytes(), layout.variables_bytes);
  assembler::Image linked = object.link({layout.code_address.value_or(0), layout.variables_address});
  for (size_t index = 0; index < layout.overlays.size(); ++index) {
    expect_room(linked.overlays[index].bytes.size(), layout.overlays[index].bytes);
    expect_room(linked.overlays[index].rodata.size(), layout.overlays[index].rodata_bytes);
  }
  return linked;
}

Bytes image_of(const plan::Plan& plan, const assembler::Image& linked, const Bytes& cargo) {
  const plan::Layout& layout = plan.layout;
  Bytes image(layout.image_bytes);
  const auto put = [&](int offset, const Bytes& bytes) { std::ranges::copy(bytes, image.begin() + offset); };
  std::map<std::string, int> unwritten = layout.table_offsets;
  for (const plan::PlannedStep& step : plan.steps) {
    for (const kernels::ReuTable& table : step.kernel->reu_tables) {
      if (const auto place = unwritten.extract(table.label)) put(place.mapped(), table.contents());
    }
  }
  put(layout.code_offset, linked.initialised);
  for (size_t index = 0; index < layout.overlays.size(); ++index) {
    put(layout.overlays[index].image_offset, linked.overlays[index].bytes);
    put(layout.overlays[index].rodata_image_offset, linked.overlays[index].rodata);
  }
  for (const auto& [index, address] : layout.reu_addresses) {
    const fixed::Buffer& buffer = plan.program.buffers[index];
    if (buffer.role == fixed::Buffer::Role::constant) put(address, buffer.contents);
  }
  put(layout.cargo_offset, cargo);
  return image;
}

std::vector<Part> parts_of(const plan::Layout& layout, const assembler::Image& linked) {
  std::vector<Part> parts{{layout.code_address.value_or(0), linked.initialised}};
  for (size_t index = 0; index < layout.overlays.size(); ++index)
    parts.push_back({layout.overlays[index].address, linked.overlays[index].bytes});
  std::erase_if(parts, [](const Part& part) { return part.bytes.empty(); });
  std::ranges::sort(parts, {}, &Part::address);
  return parts;
}

// Adds to `input` all that is linked with any target.
Model with_texts(const plan::Plan& plan, const Settings& settings, Input input, Bytes image,
                 const Locator& locate, std::optional<int64_t> worst) {
  check_name(settings.name);
  if (input.sources.empty()) input.sources.push_back({"settings", plan.runtime.equates()});
  for (const Input& more : {names_for_c(plan, settings, locate), gateways(plan, settings, image, locate),
                            Input{.sources = settings.sources, .exports = settings.exports}}) {
    append(input.sources, more.sources);
    append(input.exports, more.exports);
  }
  input.name = settings.name;
  input.shares_runtime = settings.is_guest_source && !plan.layout.code_address;
  return {.header = header(plan, settings, worst),
          .c_source = c_source(plan, settings),
          .object = assembler::Object(std::move(input)),
          .image = std::move(image),
          .worst_cycles = worst};
}

}  // namespace

Model emit(const plan::Plan& plan, const Settings& settings) {
  const auto worst = settings.is_guest_source ? worst_cycles(plan, settings) : std::nullopt;
  if (!plan.layout.code_address)
    return with_texts(plan, settings, model_code(plan), {}, std::identity{}, worst);
  assembler::Image linked = link_in_place(plan);
  const auto locate = [&](const std::string& label) {
    return fmt::format("${:04x}", linked.symbols.at(label));
  };
  Model model =
      with_texts(plan, settings, {}, plan.target.expansion ? image_of(plan, linked, settings.cargo) : Bytes(),
                 locate, worst);
  if (!plan.target.expansion) model.parts = parts_of(plan.layout, linked);
  model.fixed_symbols = std::move(linked.symbols);
  return model;
}

Model emit_skeleton(const plan::Plan& skeleton, const Settings& settings) {
  return with_texts(skeleton, settings, {}, {}, [](const std::string&) { return "$1000"; }, {});
}

std::string listing(const plan::Plan& plan, const Model& model) {
  return plan.layout.code_address ? fixed_object(plan).listing() : model.object.listing();
}

std::vector<std::string> step_symbols(const plan::Plan& plan, const std::string& name) {
  std::vector<std::string> symbols;
  for (const Call& call : calls_of(plan)) {
    for (int step = call.first; step <= call.last; ++step)
      symbols.push_back(plan.steps[step].kernel->c ? name + "_" + call.name
                                                   : fmt::format("{}_step{}", name, step));
  }
  return symbols;
}

std::string arena_symbol(const std::string& name) { return name + "_arena"; }

}  // namespace nnc64::emit

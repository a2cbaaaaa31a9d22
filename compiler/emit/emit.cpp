#include "compiler/emit/emit.h"

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include "compiler/emit/parts.h"
#include "compiler/plan/sources.h"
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

// The model's code, with everything that C sees of it exported.
Input exported_code(const plan::Plan& plan, const Settings& settings) {
  Input code = plan::model_code(plan);
  code.exports = {{"arena", arena_symbol(settings.name)}};
  Text edges;
  for (const auto& [side, places] :
       {std::pair("input", &plan.program.inputs), {"output", &plan.program.outputs}}) {
    for (size_t index = 0; index < places->size(); ++index) {
      const fixed::TensorPlace& place = (*places)[index];
      edges("model_{}{} = {} + {}", side, index, plan::buffer_label(place.buffer), place.offset);
      code.exports.push_back(
          {fmt::format("model_{}{}", side, index), fmt::format("{}_{}{}", settings.name, side, index)});
    }
  }
  code.sources.insert(code.sources.begin() + 1, {"edges", edges.str()});
  for (const std::string& label : labels_for_c(plan))
    code.exports.push_back({label, settings.name + "_" + label});
  for (int index = 0; index < std::ssize(plan.steps); ++index) {
    const plan::PlannedStep& step = plan.steps[index];
    if (step.kernel->c == std::nullopt && !step.overlay)
      code.exports.push_back({step.label, step_symbol(settings.name, index)});
  }
  return code;
}

// The planner sized each piece on its own, and left exactly that much room.
void expect_room(size_t bytes, int planned) {
  if (bytes > static_cast<size_t>(planned))
    throw std::logic_error("assembled code outgrew its planned place");
}

assembler::Image link_in_place(const plan::Layout& layout, Input code) {
  const assembler::Object object(std::move(code));
  expect_room(object.initialised_bytes(), layout.code_bytes);
  expect_room(object.uninitialised_bytes(), layout.variables_bytes);
  return object.link({layout.code_address.value_or(0), layout.variables_address});
}

// `image` with each overlay at its planned offset.
Bytes with_overlays(Bytes image, int bytes, const plan::Plan& plan, const assembler::Image& linked) {
  image.resize(bytes);
  auto overlay = linked.overlays.begin();
  for (const plan::PlannedStep& step : plan.steps) {
    if (!step.overlay) continue;
    expect_room(overlay->bytes.size(), step.overlay->bytes);
    expect_room(overlay->rodata.size(), step.overlay->rodata_bytes);
    std::ranges::copy(overlay->bytes, image.begin() + step.overlay->image_offset);
    std::ranges::copy(overlay->rodata, image.begin() + step.overlay->rodata_image_offset);
    ++overlay;
  }
  return image;
}

// Stands in the link for code that lies at fixed addresses.
Input addresses_of(const plan::Plan& plan, const std::vector<Export>& exports,
                   const assembler::Image& linked) {
  Text text;
  text.append(plan::setting_equates(plan.zero_page_first, plan.compact_runtime));
  Input input;
  for (const Export& exported : exports) {
    const std::string label = "fixed_" + exported.label;
    text("{} = ${:04x}", label, linked.symbols.at(exported.label));
    input.exports.push_back({label, exported.c_name});
  }
  input.sources.push_back({"addresses", text.str()});
  return input;
}

}  // namespace

Model emit(const plan::Plan& plan, const Settings& settings) {
  check_name(settings.name);
  Input input = exported_code(plan, settings);
  assembler::Image fixed;
  Bytes image;
  std::vector<Part> parts;
  if (plan.layout.code_address) {
    const std::vector<Export> exports = input.exports;
    fixed = link_in_place(plan.layout, std::move(input));
    input = addresses_of(plan, exports, fixed);
    if (is_streamed(plan.memory)) {
      image = with_overlays(fixed.initialised, plan.layout.image_bytes, plan, fixed);
      std::ranges::copy(settings.cargo, image.begin() + plan.layout.cargo_offset);
    } else {
      parts.push_back({*plan.layout.code_address, fixed.initialised});
      if (const int bytes = plan.layout.screen_code_bytes; bytes > 0) {
        parts.push_back({plan.layout.arena_address.value_or(0), with_overlays({}, bytes, plan, fixed)});
      }
    }
  }
  const Input more = gateways(plan, settings, image, fixed.symbols);
  append(input.sources, more.sources);
  append(input.sources, settings.sources);
  append(input.exports, more.exports);
  append(input.exports, settings.exports);
  input.name = settings.name;
  return {header(plan, settings), c_source(plan, settings), assembler::Object(std::move(input)),
          std::move(image),       std::move(parts),         std::move(fixed.symbols)};
}

std::string step_symbol(const std::string& name, int step) { return fmt::format("{}_step{}", name, step); }

std::string arena_symbol(const std::string& name) { return name + "_arena"; }

}  // namespace nnc64::emit

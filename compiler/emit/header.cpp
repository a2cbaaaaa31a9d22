#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "compiler/emit/parts.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

// cc65's preprocessor would take a bare -128 apart.
std::string literal(int value) { return value < 0 ? fmt::format("({})", value) : std::to_string(value); }

// A count that may not fit a 16-bit int.
std::string count(int value) {
  return fmt::format("{}{}", value, value > 0xffff ? "UL" : value > 0x7fff ? "U" : "");
}

class HeaderWriter {
 public:
  HeaderWriter(const plan::Plan& plan, const Settings& settings)
      : plan_(plan), settings_(settings), name_(settings.name), prefix_(upper_case(settings.name)) {}

  std::string write() {
    text_(R"(/* {0}: a neural network for the Commodore 64, compiled by nnc64.
 *
 *   {0}_init();      once
 *   ...              write the inputs
 *   {0}_invoke();
 *   ...              read the outputs, before writing the next inputs
 *
 * Tensors hold quantized values, with the last dimension running fastest:
 *   real value = (element - ZERO_POINT) * SCALE,   SCALE = SCALE_MANTISSA * 2^SCALE_EXPONENT
 */
#ifndef {1}_MODEL_H
#define {1}_MODEL_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {{
#endif)",
          name_, prefix_);
    functions();
    edges("input", settings_.inputs, plan_.program.inputs);
    edges("output", settings_.outputs, plan_.program.outputs);
    resources();
    text_("\n#ifdef __cplusplus\n}}\n#endif\n\n#endif");
    return text_.str();
  }

 private:
  template <typename Value>
  void define(const std::string& macro, const Value& value, std::string_view comment = {}) {
    text_("#define {}_{} {}{}", prefix_, macro, value,
          comment.empty() ? "" : fmt::format(" /* {} */", comment));
  }

  void functions() {
    const bool is_stateful =
        std::ranges::count(plan_.program.buffers, fixed::Buffer::Role::state, &fixed::Buffer::role) > 0;
    text_("\n/* Prepares the model and resets it. Returns one of these; only an REU can make it fail. */");
    text_("uint8_t {}_init(void);", name_);
    define("OK", 0);
    define("NO_REU", 1);
    define("WRONG_REU", 2, "it is too small, or holds something else");
    text_("\n/* Runs one inference. It must not be entered again while it runs. */\nvoid {}_invoke(void);",
          name_);
    define("ESTIMATED_CYCLES", fmt::format("{}UL", std::min<int64_t>(plan_.cycles, 0xffffffff)));
    define("INPUTS_SURVIVE", int{plan_.inputs_survive},
           plan_.inputs_survive ? "an inference leaves the inputs as they were"
                                : "an inference overwrites the inputs");
    text_("\n/* Forgets all earlier inferences. */\nvoid {}_reset(void);", name_);
    define("STATEFUL", int{is_stateful}, is_stateful ? "" : "there is nothing to forget");
    text_(
        "\n/* For interrupt handlers: 0 when an inference starts, then rising with time, and 255 once it is "
        "done. */");
    text_("extern volatile uint8_t {}_progress;", name_);
  }

  void edges(const std::string& side, const std::vector<graph::Edge>& list,
             const std::vector<fixed::TensorPlace>& places) {
    text_("");
    define(upper_case(side) + "_COUNT", list.size());
    for (size_t index = 0; index < list.size(); ++index)
      edge(fmt::format("{}{}", side, index), list[index], places[index]);
  }

  void edge(const std::string& id, const graph::Edge& edge, const fixed::TensorPlace& place) {
    const std::string macro = upper_case(id);
    const bool is_wide = edge.type == graph::Type::int64;
    const char* remark = edge.is_float ? ", quantized from the model's floats"
                         : is_wide     ? ", each as two int32_t with the low half first"
                                       : "";
    text_("\n/* \"{}\": {} {}{} */", harmless(edge.name), name_of(edge.type), graph::to_string(edge.shape),
          remark);
    text_("typedef {}_t {}_{}_t;", is_wide ? "int32" : name_of(edge.type), name_, id);
    if (const std::optional<int> address = plan_.reu_address(place)) {
      define(macro + "_REU_ADDRESS", fmt::format("0x{:06x}UL", *address),
             "it lies in the REU, and not in RAM");
    } else {
      // cc65 takes no array of more than 32,767 elements.
      text_("extern {0}_{1}_t {0}_{1}[{2}];", name_, id,
            edge.bytes > 0x7fff ? "" : std::to_string(edge.elements() * (is_wide ? 2 : 1)));
    }
    define(macro + "_ELEMENTS", count(edge.elements()));
    define(macro + "_BYTES", count(edge.bytes));
    define(macro + "_RANK", edge.shape.size());
    for (size_t axis = 0; axis < edge.shape.size(); ++axis)
      define(fmt::format("{}_DIM{}", macro, axis), count(edge.shape[axis]));
    scales(macro, edge);
  }

  // Where each element has its own, the macros are lists, and their names plural.
  void scales(const std::string& macro, const graph::Edge& edge) {
    constexpr int mantissa_bits = 24;
    constexpr std::array names{"_ZERO_POINT", "_SCALE", "_SCALE_MANTISSA", "_SCALE_EXPONENT"};
    const bool are_lists = !edge.gains.empty();
    std::array<std::vector<std::string>, names.size()> values;
    for (int i = 0; i < (are_lists ? edge.elements() : 1); ++i) {
      const graph::Edge element = edge.element(i);
      const float scale = element.scale == 0 ? 1 : element.scale;
      int exponent = 0;
      const auto mantissa = static_cast<int32_t>(std::ldexp(std::frexp(scale, &exponent), mantissa_bits));
      values[0].push_back(literal(element.zero_point));
      values[1].push_back(fmt::format("{:.8e}f", scale));
      values[2].push_back(fmt::format("{}L", mantissa));
      values[3].push_back(literal(exponent - mantissa_bits));
    }
    if (are_lists) text_("/* Each element has its own zero point and scale. These initialize arrays. */");
    for (size_t i = 0; i < names.size(); ++i) {
      define(macro + names[i] + (are_lists ? "S" : ""),
             are_lists ? fmt::format("{{{}}}", fmt::join(values[i], ", ")) : values[i][0]);
    }
  }

  void resources() {
    text_(
        "\n/* What the model takes. Its zero page is scratch: it is used only while its functions run{}. */",
        settings_.save_zero_page ? ",\n * and they restore it" : "");
    define("RAM_BYTES", count(plan_.ram_bytes()),
           "code, weights and tensors, with the C and its start-up code");
    define("ZERO_PAGE_FIRST", fmt::format("0x{:02x}", plan_.runtime.zero_page_first));
    define("ZERO_PAGE_BYTES", plan_.zero_page_bytes);
    define("STACK_BYTES", hardware_stack_bytes, "of the hardware stack, at most");
    define("REU_KILOBYTES", plan_.reu_bytes / 1024);
    define("CEILING", fmt::format("0x{:04x}U", plan_.ceiling),
           "the program and its C stack must end here or below");
    text_("\n/* {}", plan_.target.port == place::port::unchanged
                         ? "It never disables interrupts, switches banks or calls the KERNAL."
                         : "It switches banks while it runs, and passes interrupts on.");
    if (plan_.target.memory != place::Memory::ram) text_(" * Call it with I/O visible.");
    if (plan_.fixed_bytes > 0) text_(" * It also takes this RAM at fixed addresses:");
    for (const plan::Region& region : plan_.map) {
      if (region.space != plan::Region::Space::fixed) continue;
      text_(" *   ${:04X}-${:04X}  {}", region.address, region.address + region.bytes - 1, region.name);
    }
    if (plan_.target.memory == place::Memory::easyflash)
      text_(" * Handlers must be reached through the KERNAL's vectors at $0314 and $0318.");
    text_(" */");
  }

  const plan::Plan& plan_;
  const Settings& settings_;
  const std::string& name_;
  std::string prefix_;
  Text text_;
};

}  // namespace

std::string header(const plan::Plan& plan, const Settings& settings) {
  return HeaderWriter(plan, settings).write();
}

}  // namespace nnc64::emit

#include <fmt/ranges.h>

#include <algorithm>
#include <map>
#include <utility>

#include "compiler/emit/edge_symbols.h"
#include "compiler/emit/parts.h"
#include "compiler/support/text.h"

namespace nnc64::emit {
namespace {

// cc65's preprocessor would take a bare -128 apart.
std::string literal(int value) {
  return fmt::format(fmt::runtime(value < 0 ? "({}{})" : "{}{}"), value,
                     value < -0x8000 || value > 0x7fff ? "L" : "");
}

// A count that may not fit a 16-bit int.
std::string count(int value) {
  return fmt::format("{}{}", value, value > 0xffff ? "UL" : value > 0x7fff ? "U" : "");
}

class HeaderWriter {
 public:
  HeaderWriter(const plan::Plan& plan, const Settings& settings, std::optional<int64_t> worst_cycles)
      : plan_(plan),
        worst_cycles_(worst_cycles),
        settings_(settings),
        name_(settings.name),
        prefix_(upper_case(settings.name)) {}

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
    defined_.push_back(macro);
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
    if (worst_cycles_ && *worst_cycles_ <= UINT32_MAX)
      define("WORST_CYCLES", fmt::format("{}UL", *worst_cycles_), "no input takes longer");
    define("INPUTS_SURVIVE", int{plan_.inputs_survive},
           plan_.inputs_survive ? "an inference leaves the inputs as they were"
                                : "an inference overwrites the inputs");
    if (settings_.slice) slices(*settings_.slice);
    text_("\n/* Forgets all earlier inferences. */\nvoid {}_reset(void);", name_);
    define("STATEFUL", int{is_stateful}, is_stateful ? "" : "there is nothing to forget");
    text_(
        "\n/* For interrupt handlers: 0 when an inference starts, then rising with time, and 255 once it is "
        "done. */");
    text_("extern volatile uint8_t {}_progress;", name_);
  }

  void slices(int cycles) {
    text_(R"(
/* The same in slices: write the inputs, call {0}_begin(), and then call {0}_resume() until it returns 0.
 * Nothing is kept in the zero page or on the stack between the calls. */
void {0}_begin(void);
uint8_t {0}_resume(void);)",
          name_);
    define("SLICE_CYCLES", fmt::format("{}UL", cycles), "no call takes longer");
  }

  void edges(const std::string& side, const std::vector<graph::Edge>& list,
             const std::vector<fixed::TensorPlace>& places) {
    text_("");
    define(upper_case(side) + "_COUNT", list.size());
    const std::vector<std::string> aliases = edge_aliases(name_, side, list);
    for (size_t index = 0; index < list.size(); ++index) {
      const std::string id = fmt::format("{}{}", side, index);
      defined_.clear();
      edge(id, list[index], places[index]);
      alias(aliases[index], id, !plan_.reu_address(places[index]));
    }
  }

  // Repeats what has been defined for the edge under its own name.
  void alias(const std::string& alias, const std::string& id, bool is_in_ram) {
    if (is_in_ram) text_("#define {0}_{1} {0}_{2}", name_, alias, id);
    text_("#define {0}_{1}_t {0}_{2}_t", name_, alias, id);
    for (const std::string& macro : std::exchange(defined_, {}))
      text_("#define {0}_{1}{2} {0}_{3}", prefix_, upper_case(alias), macro.substr(id.size()), macro);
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
    const bool are_lists = !edge.gains.empty();
    std::map<std::string, std::vector<std::string>> values;
    for (int i = 0; i < (are_lists ? edge.elements() : 1); ++i) {
      for (const auto& [suffix, value] : scale_symbols(edge.element(i))) {
        const auto* integer = std::get_if<int32_t>(&value);
        values[suffix].push_back(integer ? literal(*integer)
                                         : fmt::format("{:.8e}f", std::get<float>(value)));
      }
    }
    if (are_lists) text_("/* Each element has its own zero point and scale. These initialize arrays. */");
    for (const auto& [suffix, list] : values) {
      define(fmt::format("{}_{}{}", macro, suffix, are_lists ? "S" : ""),
             are_lists ? fmt::format("{{{}}}", fmt::join(list, ", ")) : list.front());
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
    define("STACK_BYTES", stack_bytes_of(plan_), "of the hardware stack, at most");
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
  std::optional<int64_t> worst_cycles_;
  const Settings& settings_;
  const std::string& name_;
  std::string prefix_;
  std::vector<std::string> defined_;
  Text text_;
};

}  // namespace

std::string header(const plan::Plan& plan, const Settings& settings, std::optional<int64_t> worst_cycles) {
  return HeaderWriter(plan, settings, worst_cycles).write();
}

}  // namespace nnc64::emit

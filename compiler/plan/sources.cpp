#include "compiler/plan/sources.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
#include <sstream>

#include "compiler/fixed/steps.h"
#include "compiler/kernels/writer.h"
#include "compiler/select/rig.h"
#include "compiler/support/text.h"

namespace nnc64::plan {
namespace {

bool is_word_character(char c) { return std::isalnum(static_cast<unsigned char>(c)) || c == '_'; }

bool has_word(const std::string& text, const std::string& word) {
  for (size_t at = text.find(word); at != std::string::npos; at = text.find(word, at + 1)) {
    if ((at == 0 || !is_word_character(text[at - 1])) && !is_word_character(text[at + word.size()]))
      return true;
  }
  return false;
}

void reserve(Text& text, std::string_view label, std::optional<int> address, int bytes, bool on_page) {
  if (address) return text("{} = ${:04x}", label, *address);
  text(".segment \"BSS\"");
  if (on_page && bytes > 0) text(".align 256");
  text("{}: .res {}", label, bytes);
}

std::string memory_source(const Plan& plan) {
  const Layout& layout = plan.layout;
  Text text;
  text.append(setting_equates(plan.zero_page_first, plan.compact_runtime));
  text("\n; The running kernel's own memory, and the arena that tensors share by their lifetimes.");
  reserve(text, "workspace", layout.workspace_address, layout.workspace_bytes, true);
  reserve(text, "arena", layout.arena_address, layout.arena_bytes, false);
  for (int buffer = 0; buffer < std::ssize(layout.offsets); ++buffer) {
    if (!layout.offsets[buffer]) continue;
    const fixed::Buffer& contents = plan.program.buffers[buffer];
    text("{} = arena + {} ; {} bytes: {}", buffer_label(buffer), *layout.offsets[buffer], contents.bytes,
         harmless(contents.name));
  }
  for (const int buffer : layout.constants) text.append(constant_source(plan.program, buffer));
  return text.str();
}

assembler::Overlay overlay_source(const Plan& plan, const Overlay& overlay, assembler::Source source) {
  assembler::Overlay result{std::move(source), fmt::format("${:04x}", overlay.address)};
  if (plan.layout.cartridge_stays_visible) {
    result.rodata_origin =
        fmt::format("${:04x}", cartridge_window + overlay.rodata_image_offset % cartridge_bank_bytes);
  }
  return result;
}

}  // namespace

assembler::Input model_code(const Plan& plan) {
  assembler::Input input{.sources = {{"memory", memory_source(plan)}}};
  std::set<std::string> used_by_c;
  for (const PlannedStep& step : plan.steps) {
    for (const std::string& label : runtime_labels(*step.kernel)) used_by_c.insert(label);
    if (step.kernel->c) continue;
    assembler::Source source = source_of(step.label, *step.kernel);
    if (step.overlay) {
      input.overlays.push_back(overlay_source(plan, *step.overlay, std::move(source)));
    } else {
      input.sources.push_back(std::move(source));
    }
  }
  for (const std::string& label : used_by_c) input.exports.push_back({label, label});
  return input;
}

std::string setting_equates(int zero_page_first, bool compact_runtime) {
  return select::Runtime{zero_page_first, compact_runtime}.equates();
}

std::string constant_source(const fixed::Program& program, int buffer) {
  const fixed::Buffer& constant = program.buffers[buffer];
  return fmt::format("\n.segment \"RODATA\"\n; {}\n{}", harmless(constant.name),
                     byte_table(buffer_label(buffer), constant.contents));
}

bool mentions(const kernels::Kernel& kernel, const std::string& identifier) {
  return kernel.c ? has_word(kernel.c->source, identifier)
                  : std::ranges::any_of(kernel.chunks, [&](const kernels::Chunk& chunk) {
                      return has_word(chunk.lines, identifier);
                    });
}

std::vector<std::string> runtime_labels(const kernels::Kernel& kernel) {
  if (!kernel.c) return {};
  return {kernel.c->runtime_labels.begin(), kernel.c->runtime_labels.end()};
}

}  // namespace nnc64::plan

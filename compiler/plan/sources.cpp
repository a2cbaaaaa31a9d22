#include "compiler/plan/sources.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <set>
#include <sstream>

#include "compiler/plan/steps.h"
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

// The words of the file-level declarations in C source.
std::set<std::string> declared_words(const std::string& source) {
  std::set<std::string> words;
  std::istringstream lines(source);
  for (std::string line; std::getline(lines, line);) {
    if (!line.starts_with("extern ") && !(line.starts_with("void ") && line.ends_with(';'))) continue;
    std::ranges::replace_if(line, std::not_fn(is_word_character), ' ');
    std::istringstream stream(line);
    for (std::string word; stream >> word;) words.insert(word);
  }
  return words;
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
    if (step.kernel->assembly.empty()) continue;
    assembler::Source source{step.label, step.kernel->assembly};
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
  return fmt::format("zero_page = ${:02x}\ncompact_runtime = {:d}\n", zero_page_first, compact_runtime);
}

std::string buffer_label(int buffer) { return fmt::format("buffer{}", buffer); }

std::string constant_source(const fixed::Program& program, int buffer) {
  const fixed::Buffer& constant = program.buffers[buffer];
  return fmt::format("\n.segment \"RODATA\"\n; {}\n{}", harmless(constant.name),
                     byte_table(buffer_label(buffer), constant.contents));
}

bool mentions(const kernels::Kernel& kernel, const std::string& identifier) {
  return has_word(kernel.assembly, identifier) || has_word(kernel.c_source, identifier);
}

std::vector<std::string> runtime_labels(const kernels::Kernel& kernel) {
  std::vector<std::string> labels;
  assembler::Ruler ruler(setting_equates(0, false));
  for (const std::string& word : declared_words(kernel.c_source)) {
    if (!ruler.measure(".word " + word).runtime_files.empty()) labels.push_back(word);
  }
  return labels;
}

}  // namespace nnc64::plan

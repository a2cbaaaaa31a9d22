#include "compiler/kernels/writer.h"

#include <algorithm>

#include "compiler/support/text.h"

namespace nnc64::kernels {

void Writer::add(std::string_view lines) {
  constexpr std::string_view separator = " / ";
  std::string& text = kernel_.chunks[open_].lines;
  for (size_t end = 0; (end = lines.find(separator)) != std::string_view::npos;) {
    text.append(lines.substr(0, end)).push_back('\n');
    lines.remove_prefix(end + separator.size());
  }
  text.append(lines).push_back('\n');
}

void Writer::commented(std::string_view line, std::string_view comment) {
  kernel_.chunks[open_].lines += fmt::format("{} ; {}\n", line, comment);
}

void Writer::start_code(Alignment alignment) {
  open_ = kernel_.chunks.size();
  kernel_.chunks.push_back({Chunk::Kind::code, alignment});
}

void Writer::start_table(Alignment alignment) {
  open_ = kernel_.chunks.size();
  kernel_.chunks.push_back({Chunk::Kind::table, alignment});
}

void Writer::table(std::string_view label, Bytes bytes, Alignment alignment) {
  kernel_.chunks.push_back({Chunk::Kind::table, alignment, fmt::format("{}:\n", label), std::move(bytes)});
}

void Writer::weights(std::string_view label, Bytes bytes, Alignment alignment) {
  table(label, std::move(bytes), alignment);
  kernel_.chunks.back().kind = Chunk::Kind::weights;
}

void Writer::include(Kernel part) {
  std::ranges::move(part.chunks, std::back_inserter(kernel_.chunks));
  std::ranges::move(part.reu_tables, std::back_inserter(kernel_.reu_tables));
  kernel_.workspace_bytes = std::max(kernel_.workspace_bytes, part.workspace_bytes);
  kernel_.zero_page_bytes = std::max(kernel_.zero_page_bytes, part.zero_page_bytes);
}

Kernel Writer::finish(int workspace_bytes, int zero_page_bytes) {
  include({.workspace_bytes = workspace_bytes, .zero_page_bytes = zero_page_bytes});
  return std::move(kernel_);
}

void set_word(Writer& code, std::string_view place, std::string_view value) {
  code("lda #<({1}) / sta {0} / lda #>({1}) / sta {0}+1", place, value);
}

Chunk constant_chunk(const fixed::Program& program, int buffer) {
  const fixed::Buffer& constant = program.buffers[buffer];
  return {.kind = Chunk::Kind::weights,
          .lines = fmt::format("; {}\n{}:\n", harmless(constant.name), buffer_label(buffer)),
          .data = constant.contents};
}

assembler::Source source_of(std::string name, const Kernel& kernel) {
  assembler::Source source{std::move(name)};
  for (const Chunk& chunk : kernel.chunks) {
    const bool is_code = chunk.kind == Chunk::Kind::code;
    source.text += fmt::format(".segment \"{}{}\"\n{}{}", is_code ? "CODE" : "RODATA",
                               chunk.alignment == Alignment::in_page ? "_INPAGE" : "",
                               chunk.alignment == Alignment::on_page ? ".align 256\n" : "", chunk.lines);
    if (chunk.data.empty()) continue;
    source.text += fmt::format(".incbin {}\n", source.binaries.size());
    source.binaries.push_back(chunk.data);
  }
  return source;
}

}  // namespace nnc64::kernels

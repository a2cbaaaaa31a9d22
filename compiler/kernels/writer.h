#pragma once

#include <fmt/core.h>

#include <string>
#include <string_view>
#include <utility>

#include "compiler/assembler/assembler.h"
#include "compiler/kernels/kernel.h"

namespace nnc64::kernels {

// Assembly being written, chunk by chunk. It starts in a chunk of code.
class Writer {
 public:
  // Adds lines to the open chunk. " / " separates them, so that a short idiom stays on one line of C++.
  template <typename... Args>
  void operator()(fmt::format_string<Args...> format, Args&&... args) {
    add(fmt::format(format, std::forward<Args>(args)...));
  }

  // One line, whose comment may hold a user's harmless text.
  void commented(std::string_view line, std::string_view comment);

  void start_code(Alignment alignment = Alignment::anywhere);
  // For a table of `.byte` and `.word` expressions.
  void start_table(Alignment alignment = Alignment::anywhere);

  // These are chunks of their own, and leave the open one open.
  void table(std::string_view label, Bytes bytes, Alignment alignment = Alignment::anywhere);
  void weights(std::string_view label, Bytes bytes, Alignment alignment = Alignment::anywhere);
  void reu_table(ReuTable table) { kernel_.reu_tables.push_back(std::move(table)); }

  // Takes in a kernel that this one calls.
  void include(Kernel part);

  Kernel finish(int workspace_bytes = 0, int zero_page_bytes = least_zero_page_bytes);

 private:
  void add(std::string_view lines);

  Kernel kernel_{.chunks = {Chunk{}}};
  size_t open_ = 0;
};

// Stores the low two bytes of the expression `value` at `place`. Changes A.
void set_word(Writer& code, std::string_view place, std::string_view value);

Chunk constant_chunk(const fixed::Program& program, int buffer);

// The kernel as the assembler reads it.
assembler::Source source_of(std::string name, const Kernel& kernel);

}  // namespace nnc64::kernels

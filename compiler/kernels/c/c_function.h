#pragma once

// A C89 function being written, for compilers with a 16-bit int and no long long.

#include <set>
#include <string>
#include <vector>

#include "compiler/kernels/kernel.h"
#include "compiler/support/text.h"

namespace nnc64::kernels::c {

std::string literal(int64_t value);  // of an int32
const char* type_of(fixed::Element element);

class Function {
 public:
  explicit Function(std::string name) : name_(std::move(name)) {}

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    body_("{:{}}{}", "", 2 * depth_, fmt::format(format, std::forward<Args>(args)...));
  }
  void open(std::string_view head);
  void otherwise();
  void close(size_t blocks = 1);
  // Opens a loop for each count. Returns their counters: `stem` and a number.
  std::vector<std::string> open_loops(std::string_view stem, const std::vector<int>& counts);

  // Variables are static: quicker on a 6502, and the C stack is small.
  void declare(std::string_view type, std::string_view name);
  // Returns the table's name.
  std::string table(std::string_view type, std::string_view role, const std::vector<int64_t>& values);

  // An operand of the routines in runtime6502/math, or a later element of the same type.
  std::string cell(std::string_view name, std::string_view type = "int32_t", int element = 0);
  void call(std::string_view routine);

  [[nodiscard]] CFunction finish(int64_t rough_cycles) const;

 private:
  std::string name_;
  std::set<std::string> imports_;
  std::set<std::string> runtime_labels_;
  std::set<std::string> variables_;
  Text tables_;
  int table_entries_ = 0;
  Text body_;
  int depth_ = 1;
};

// The access's byte offset for these loop counters, plus `more` if given, from the start of its buffer.
std::string address(const fixed::Access& access, const std::vector<std::string>& counters,
                    std::string_view more = {});
// The element there, or for an int64 one of its halves.
std::string element(fixed::Element type, std::string_view address, int half = 0);

}  // namespace nnc64::kernels::c

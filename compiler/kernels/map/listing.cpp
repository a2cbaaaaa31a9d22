// Turns finished code into assembly text.

#include <algorithm>
#include <map>
#include <set>

#include "compiler/kernels/map/allocate.h"
#include "compiler/kernels/map/code.h"
#include "compiler/support/text.h"

namespace nnc64::kernels::map {
namespace {

using Kind = Operand::Kind;

std::string displaced(std::string_view symbol, int offset) {
  return offset == 0 ? std::string(symbol) : fmt::format("{}{:+}", symbol, offset);
}

class Printer {
 public:
  Printer(const Code& code, int zero_page_bytes) : code_(code), zero_page_bytes_(zero_page_bytes) {
    for (const int pointer : code.pointers) uses_[pointer] = 0;
    for (const Instruction& instruction : code.instructions) {
      const Operand& operand = instruction.operand;
      if (instruction.jumps()) targets_.insert(operand.number);
      if (!operand.is_variable() && uses_.contains(operand.variable)) ++uses_[operand.variable];
    }
  }

  Listing print() {
    for (const Instruction& instruction : code_.instructions) print(instruction);
    print({"rts"}, "");
    listing_.assembly = text_.str();
    return listing_;
  }

 private:
  // The operand of one of the instructions that hold a pointer.
  static std::string use_label(int pointer, int use) { return fmt::format("@pointer{}_{}", pointer, use); }

  void print(const Instruction& instruction, std::string_view operand) {
    text_("        {}{}{}", instruction.mnemonic, operand.empty() ? "" : " ", operand);
  }

  std::string zero_page_name(int place) {
    const int byte = place - first_cell;
    listing_.zero_page_bytes = std::max(listing_.zero_page_bytes, byte + 1);
    if (place < math_b) return displaced("math_a", place - math_a);
    if (place < math_work) return displaced("math_b", place - math_b);
    if (place < first_variable) return displaced("math_work", place - math_work);
    return displaced("kernel_work", place - first_variable);
  }

  void print_with_variable(const Instruction& instruction) {
    const int place = instruction.operand.variable;
    const int past_zero_page = place - first_cell - zero_page_bytes_;
    if (past_zero_page < 0) return print(instruction, zero_page_name(place));
    for (const auto& [pointer, uses] : uses_) {
      if (place != pointer && place != pointer + 1) continue;
      const std::vector<int> writes = effects_of(instruction).writes;
      const int copies = std::find(writes.begin(), writes.end(), place) != writes.end() ? uses : 1;
      for (int use = 0; use < copies; ++use) {
        print(instruction, displaced(use_label(pointer, use), 1 + place - pointer));
      }
      return;
    }
    listing_.workspace_bytes = std::max(listing_.workspace_bytes, past_zero_page + 1);
    print(instruction, displaced("workspace", past_zero_page));
  }

  void print_with_pointer(const Instruction& instruction) {
    const int pointer = instruction.operand.variable;
    if (!uses_.contains(pointer)) {
      return print(instruction, fmt::format("({}),y", zero_page_name(pointer)));
    }
    text_("{}:", use_label(pointer, printed_uses_[pointer]++));
    const bool by_x = instruction.operand.kind == Kind::pointer_x;
    print(instruction,
          (instruction.operand.symbol.empty() ? "$ffff" : instruction.operand.symbol) + (by_x ? ",x" : ",y"));
  }

  void print(const Instruction& instruction) {
    const Operand& operand = instruction.operand;
    const std::string address = displaced(operand.symbol, operand.number);
    switch (operand.kind) {
      case Kind::none: return print(instruction, "");
      case Kind::immediate: return print(instruction, fmt::format("#${:02x}", operand.number));
      case Kind::address_low: return print(instruction, "#<(" + address + ")");
      case Kind::address_high: return print(instruction, "#>(" + address + ")");
      case Kind::variable: return print_with_variable(instruction);
      case Kind::pointer:
      case Kind::pointer_x: return print_with_pointer(instruction);
      case Kind::routine:
      case Kind::memory:
        if (!instruction.bound.empty()) text_("        {}", instruction.bound);
        return print(instruction, address);
      case Kind::memory_x: return print(instruction, address + ",x");
      case Kind::memory_y: return print(instruction, address + ",y");
      case Kind::label: break;
    }
    const std::string label = fmt::format("@to{}", operand.number);
    if (instruction.jumps()) {
      print(instruction, label);
    } else if (targets_.contains(operand.number)) {
      text_("{}:", label);
      if (!instruction.bound.empty()) text_("        {}", instruction.bound);
    }
  }

  const Code& code_;
  int zero_page_bytes_;
  std::map<int, int> uses_;  // of each pointer that lives in code
  std::map<int, int> printed_uses_;
  std::set<int> targets_;
  Text text_;
  Listing listing_;
};

}  // namespace

Listing finish(Code code, int zero_page_bytes) {
  optimize(code);
  allocate(code, zero_page_bytes);
  optimize(code);
  return Printer(code, zero_page_bytes).print();
}

}  // namespace nnc64::kernels::map

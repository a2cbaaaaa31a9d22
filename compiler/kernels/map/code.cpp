#include "compiler/kernels/map/code.h"

#include <algorithm>
#include <cstddef>
#include <map>

namespace nnc64::kernels::map {
namespace {

using Kind = Operand::Kind;

// What a mnemonic reads and writes: A X Y, the flags C V N (with Z), and M for its operand.
struct Habits {
  std::string_view reads;
  std::string_view writes;
};

const std::map<std::string_view, Habits> habits = {
    {"lda", {"M", "AN"}},     {"ldx", {"M", "XN"}},     {"ldy", {"M", "YN"}},    {"sta", {"A", "M"}},
    {"stx", {"X", "M"}},      {"sty", {"Y", "M"}},      {"tax", {"A", "XN"}},    {"tay", {"A", "YN"}},
    {"txa", {"X", "AN"}},     {"tya", {"Y", "AN"}},     {"and", {"AM", "AN"}},   {"ora", {"AM", "AN"}},
    {"eor", {"AM", "AN"}},    {"cmp", {"AM", "CN"}},    {"cpy", {"YM", "CN"}},   {"asl", {"M", "MCN"}},
    {"adc", {"AMC", "ACVN"}}, {"sbc", {"AMC", "ACVN"}}, {"lsr", {"M", "MCN"}},   {"rol", {"MC", "MCN"}},
    {"ror", {"MC", "MCN"}},   {"inc", {"M", "MN"}},     {"dec", {"M", "MN"}},    {"dex", {"X", "XN"}},
    {"iny", {"Y", "YN"}},     {"inx", {"X", "XN"}},     {"cpx", {"XM", "CN"}},   {"dey", {"Y", "YN"}},
    {"clc", {"", "C"}},       {"sec", {"", "C"}},       {"bcc", {"C", ""}},      {"bcs", {"C", ""}},
    {"beq", {"N", ""}},       {"bne", {"N", ""}},       {"bmi", {"N", ""}},      {"bpl", {"N", ""}},
    {"bvc", {"V", ""}},       {"jmp", {"", ""}},        {"jsr", {"", "AXYCVN"}}, {"", {"", ""}},
};

void add_places(std::vector<int>& places, std::string_view letters, const Operand& operand) {
  constexpr std::string_view in_order_of_places = "AXYCVN";
  for (const char letter : letters) {
    if (letter != 'M') {
      places.push_back(static_cast<int>(in_order_of_places.find(letter)));
    } else if (operand.kind == Kind::none) {
      places.push_back(register_a);
    } else if (operand.is_variable()) {
      places.push_back(operand.variable);
    }
  }
}

}  // namespace

Effects effects_of(const Instruction& instruction) {
  const Operand& operand = instruction.operand;
  const Habits& habit = habits.at(instruction.mnemonic);
  Effects effects{.reads = instruction.inputs};
  add_places(effects.reads, habit.reads, operand);
  add_places(effects.writes, habit.writes, operand);
  effects.writes.insert(effects.writes.end(), instruction.outputs.begin(), instruction.outputs.end());
  switch (operand.kind) {
    case Kind::pointer:
    case Kind::pointer_x:
      effects.reads.insert(effects.reads.end(), {operand.variable, operand.variable + 1,
                                                 operand.kind == Kind::pointer ? register_y : register_x});
      break;
    case Kind::memory_y: effects.reads.push_back(register_y); break;
    case Kind::memory_x: effects.reads.push_back(register_x); break;
    case Kind::routine:
      for (int cell = first_cell; cell < first_variable; ++cell) effects.writes.push_back(cell);
      break;
    default: break;
  }
  effects.is_visible = operand.kind == Kind::label || (habit.writes == "M" && !operand.is_variable());
  return effects;
}

int Code::new_pointer() {
  pointers.push_back(places);
  places += 2;
  return pointers.back();
}

void Code::operator()(std::string_view mnemonic, const Operand& operand) {
  if (operand.kind == Kind::memory_x || operand.kind == Kind::pointer_x)
    (*this)("ldx", variable(operand.index));
  if (operand.kind == Kind::memory_y) load_y(operand.index, 0);
  if (operand.kind == Kind::pointer) load_y(operand.index, operand.number);
  instructions.push_back({mnemonic, operand, runs});
}

void Code::load_y(int index, int plus) {
  (*this)("ldy", index == nowhere ? immediate(plus) : Operand{Kind::variable, plus, index});
}

void Code::place_loop(const Operand& label, int64_t passes) {
  place(label);
  instructions.back().bound = ".passes " + std::to_string(passes);
}

void Code::call(std::string routine, std::vector<int> inputs, std::string givens) {
  instructions.push_back({"jsr",
                          {.kind = Kind::routine, .symbol = std::move(routine)},
                          runs,
                          std::move(inputs),
                          std::move(givens)});
}

void Code::move(const Operand& from, const Operand& to) {
  if (from == to && from.is_variable()) return;
  (*this)("lda", from);
  (*this)("sta", to);
}

Operand Code::stored() {
  Operand result = new_variable();
  (*this)("sta", result);
  return result;
}

Operand Code::in_variable(const Operand& byte) {
  if (byte.is_variable()) return byte;
  (*this)("lda", byte);
  return stored();
}

void Code::move_tail(size_t first, size_t position) {
  const auto at = [&](size_t i) { return instructions.begin() + static_cast<ptrdiff_t>(i); };
  std::rotate(at(position), at(first), instructions.end());
}

}  // namespace nnc64::kernels::map

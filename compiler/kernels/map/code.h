#pragma once

// 6502 code whose values live in any number of one-byte variables, until `allocate` gives them places.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace nnc64::kernels::map {

// Whatever an instruction can read or write has a number: registers and flags, the cells of the
// arithmetic routines (runtime6502/zero_page.s), and then the kernel's other variables.
enum Place : int {
  nowhere = -1,
  register_a,
  register_x,
  register_y,
  carry_flag,
  overflow_flag,
  result_flags,  // N and Z
  first_cell,
  math_a = first_cell,
  math_b = math_a + 4,
  math_work = math_a + 8,
  math_product = math_work,
  math_shift = math_work + 9,
  first_variable = first_cell + 20,
};

// One byte, or the target of a jump. An indexed operand knows what its register must hold.
struct Operand {
  enum class Kind {
    none,
    immediate,     // number
    address_low,   // of symbol + number
    address_high,  // of symbol + number
    variable,
    memory,     // at symbol + number
    memory_x,   // at symbol + number + index
    memory_y,   // at symbol + number + index
    pointer,    // at the address in variable and variable + 1, + number + index (if any)
    pointer_x,  // the same by X, and always in code; with a symbol, its high byte stays that of the symbol
    label,      // number
    routine,    // symbol
  };

  Kind kind = Kind::none;
  int number = 0;
  int variable = nowhere;
  int index = nowhere;  // a variable
  std::string symbol;

  [[nodiscard]] bool is(int byte) const { return kind == Kind::immediate && number == byte; }
  [[nodiscard]] bool is_immediate() const { return kind == Kind::immediate; }
  [[nodiscard]] bool is_variable() const { return kind == Kind::variable; }
  bool operator==(const Operand&) const = default;
};

inline Operand immediate(int64_t byte) { return {Operand::Kind::immediate, static_cast<int>(byte & 0xff)}; }
inline Operand variable(int place) { return {Operand::Kind::variable, 0, place}; }

struct Instruction {
  std::string_view mnemonic;  // empty for a label
  Operand operand;            // `ldy variable` adds its `number`, until `optimize` spells that out
  double runs = 1;            // roughly, in one run of the kernel; the busiest variables get the zero page
  std::vector<int> inputs;    // the places that a routine reads
  std::string bound;          // directives of assembler/timing.h, for a loop's label, a call or a transfer
  std::vector<int> outputs;   // the places that a transfer fills

  [[nodiscard]] bool is_label() const { return mnemonic.empty(); }
  [[nodiscard]] bool jumps() const { return !is_label() && operand.kind == Operand::Kind::label; }
};

struct Effects {
  std::vector<int> reads;
  std::vector<int> writes;
  bool is_visible = false;  // it stores to a buffer or jumps, so it matters whatever is read later
};

Effects effects_of(const Instruction& instruction);

struct Code {
  std::vector<Instruction> instructions;
  std::vector<int> pointers;  // the low byte of each pair of variables that is used as one
  int places = first_variable;
  int labels = 0;
  bool is_allocated = false;  // then `pointers` are those that live in code
  double runs = 1;            // of the instructions to come

  Operand new_variable() { return variable(places++); }
  int new_pointer();
  Operand new_label() { return {Operand::Kind::label, labels++}; }

  // Adds an instruction, after loading the index register that its operand needs. That keeps the carry.
  void operator()(std::string_view mnemonic, const Operand& operand = {});
  void place(const Operand& label) { (*this)({}, label); }
  // The label of a loop that goes round at most `passes` times.
  void place_loop(const Operand& label, int64_t passes);
  void call(std::string routine, std::vector<int> inputs, std::string givens);
  void move(const Operand& from, const Operand& to);
  // A new variable that holds A.
  Operand stored();
  Operand in_variable(const Operand& byte);
  void load_y(int index, int plus);

  // Adds what `body` adds, expecting it to run in this share of the cases.
  template <typename Body>
  void sometimes(double share, Body body) {
    const double before = runs;
    runs *= share;
    body();
    runs = before;
  }

  // Puts what `body` adds at an earlier position.
  template <typename Body>
  void insert(size_t position, Body body) {
    const size_t end = instructions.size();
    body();
    move_tail(end, position);
  }

 private:
  void move_tail(size_t first, size_t position);
};

// For each instruction, the places whose values may still be needed after it, sorted.
std::vector<std::vector<int>> live_after(const Code& code);

// Drops loads of what a register already holds, and instructions whose results nobody needs.
void optimize(Code& code);

struct Listing {
  std::string assembly;
  int zero_page_bytes = 0;
  int workspace_bytes = 0;
};

// Optimizes the code and gives each variable a place: zero page for the busiest, else the workspace.
// A pointer lives in zero page or in the instructions that use it, whichever is quicker and has room.
Listing finish(Code code, int zero_page_bytes);

}  // namespace nnc64::kernels::map

// Two analyses that clean up after a naive generator: forwards, what each register holds; backwards,
// which values are still needed. Between them they keep loop indices in registers and results in A.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <functional>
#include <map>
#include <optional>

#include "compiler/kernels/map/code.h"

namespace nnc64::kernels::map {
namespace {

using Places = std::vector<int>;

const std::map<std::string_view, std::string_view> opposite_branches = {
    {"bcc", "bcs"}, {"bcs", "bcc"}, {"bmi", "bpl"}, {"bpl", "bmi"}, {"beq", "bne"}, {"bne", "beq"}};

bool has(const Places& places, int place) { return std::binary_search(places.begin(), places.end(), place); }

bool include(Places& places, const Places& more) {
  const size_t before = places.size();
  for (const int place : more) {
    const auto at = std::lower_bound(places.begin(), places.end(), place);
    if (at == places.end() || *at != place) places.insert(at, place);
  }
  return places.size() != before;
}

bool is_needed(const Effects& effects, const Places& live) {
  return effects.is_visible || std::any_of(effects.writes.begin(), effects.writes.end(),
                                           [&](int place) { return has(live, place); });
}

// A register, or the carry, equals variable + plus, or just `plus` where there is no variable.
struct Fact {
  int variable;
  int plus;

  bool operator==(const Fact&) const = default;
};

using Facts = std::vector<Fact>;
using Registers = std::array<Facts, carry_flag + 1>;

Facts carry_of(bool is_set) { return {{nowhere, is_set ? 1 : 0}}; }

std::optional<Fact> fact_of(const Operand& operand) {
  if (operand.is_immediate()) return Fact{nowhere, operand.number};
  if (operand.is_variable()) return Fact{operand.variable, operand.number};
  return std::nullopt;
}

bool knows(const Facts& facts, const std::optional<Fact>& fact) {
  return fact && std::find(facts.begin(), facts.end(), *fact) != facts.end();
}

int register_named(char letter) {
  return letter == 'a' ? register_a : letter == 'x' ? register_x : register_y;
}
bool loads(const Instruction& instruction) { return instruction.mnemonic.starts_with("ld"); }
bool stores(const Instruction& instruction) { return instruction.mnemonic.starts_with("st"); }

void step(Registers& registers, const Instruction& instruction) {
  const std::string_view mnemonic = instruction.mnemonic;
  const std::optional<Fact> fact = fact_of(instruction.operand);
  if (loads(instruction)) {
    Facts& facts = registers[register_named(mnemonic[2])];
    if (!knows(facts, fact)) facts = fact ? Facts{*fact} : Facts{};
  } else if (mnemonic.starts_with('t')) {
    registers[register_named(mnemonic[2])] = registers[register_named(mnemonic[1])];
  } else if (mnemonic == "clc" || mnemonic == "sec") {
    registers[carry_flag] = carry_of(mnemonic == "sec");
  } else if (mnemonic == "iny" || mnemonic == "dey") {
    for (Fact& known : registers[register_y]) known.plus += mnemonic == "iny" ? 1 : -1;
  } else {
    for (const int place : effects_of(instruction).writes) {
      if (place <= carry_flag) registers[place].clear();
      for (Facts& facts : registers)
        std::erase_if(facts, [&](Fact known) { return known.variable == place; });
    }
    if (stores(instruction) && fact) registers[register_named(mnemonic[2])].push_back(*fact);
  }
}

// Keeps what holds on a further path to a label. True if that changed anything.
bool meet(std::optional<Registers>& known, const Registers& arriving) {
  if (!known) {
    known = arriving;
    return true;
  }
  size_t dropped = 0;
  for (size_t i = 0; i < arriving.size(); ++i) {
    dropped += std::erase_if((*known)[i], [&](Fact fact) { return !knows(arriving[i], fact); });
  }
  return dropped > 0;
}

std::vector<Registers> registers_before(const Code& code) {
  std::vector<Registers> before(code.instructions.size());
  std::vector<std::optional<Registers>> at_label(code.labels);
  for (bool changed = true; changed;) {
    changed = false;
    Registers now;
    bool falls_through = true;
    for (size_t i = 0; i < before.size(); ++i) {
      const Instruction& instruction = code.instructions[i];
      if (instruction.is_label()) {
        auto& known = at_label[instruction.operand.number];
        if (falls_through) meet(known, now);
        now = known.value_or(Registers{});
      }
      before[i] = now;
      step(now, instruction);
      const bool tests_carry = instruction.mnemonic == "bcc" || instruction.mnemonic == "bcs";
      if (tests_carry) now[carry_flag] = carry_of(instruction.mnemonic == "bcs");
      if (instruction.jumps()) changed |= meet(at_label[instruction.operand.number], now);
      if (tests_carry) now[carry_flag] = carry_of(instruction.mnemonic == "bcc");
      falls_through = instruction.mnemonic != "jmp";
    }
  }
  return before;
}

// Whether N and Z, at the end of `code`, still come from what was last put in the register.
bool flags_describe(int target, const std::vector<Instruction>& code) {
  const auto last = std::find_if_not(code.rbegin(), code.rend(), [](const Instruction& it) {
    return stores(it) || opposite_branches.contains(it.mnemonic);
  });
  if (last == code.rend() || last->mnemonic == "jsr") return false;
  const Places written = effects_of(*last).writes;
  return std::find(written.begin(), written.end(), target) != written.end();
}

bool changes_nothing(const Instruction& instruction, const Registers& registers) {
  const std::string_view mnemonic = instruction.mnemonic;
  if (stores(instruction)) return knows(registers[register_named(mnemonic[2])], fact_of(instruction.operand));
  return (mnemonic == "clc" || mnemonic == "sec") && registers[carry_flag] == carry_of(mnemonic == "sec");
}

// Whether `code` ends in the same load from memory, but for branches that were not taken.
bool repeats(const Instruction& load, const std::vector<Instruction>& code, bool needs_flags) {
  const auto last = std::find_if_not(code.rbegin(), code.rend(), [&](const Instruction& it) {
    return opposite_branches.contains(it.mnemonic) || (it.mnemonic == "cmp" && !needs_flags);
  });
  return last != code.rend() && last->mnemonic == load.mnemonic && last->operand == load.operand;
}

// The quickest instructions with the effect of `load`, which are none if its register is already right.
void add_load(std::vector<Instruction>& out, Instruction load, const Registers& registers, bool needs_flags) {
  const int target = register_named(load.mnemonic[2]);
  const std::optional<Fact> fact = fact_of(load.operand);
  const auto add = [&](std::string_view mnemonic) { out.push_back({mnemonic, {}, load.runs}); };
  const auto step_y = [&](int distance) {
    for (int i = 0; i < std::abs(distance); ++i) add(distance > 0 ? "iny" : "dey");
  };
  if (!fact) {
    if (!repeats(load, out, needs_flags)) out.push_back(std::move(load));
    return;
  }
  if (knows(registers[target], fact) && (!needs_flags || flags_describe(target, out))) return;

  const int plus = load.operand.is_variable() ? load.operand.number : 0;
  if (target == register_y) {
    for (const Fact known : registers[register_y]) {
      const int distance = fact->plus - known.plus;
      if (known.variable == fact->variable && distance != 0 && std::abs(distance) <= std::abs(plus) + 1) {
        return step_y(distance);
      }
    }
  }
  load.operand.number -= plus;
  const std::optional<Fact> base = fact_of(load.operand);
  if (target != register_a && knows(registers[register_a], base)) {
    add(target == register_x ? "tax" : "tay");
  } else if (target == register_a && knows(registers[register_x], base)) {
    add("txa");
  } else if (target == register_a && knows(registers[register_y], base)) {
    add("tya");
  } else {
    out.push_back(load);
  }
  step_y(plus);
}

void reuse_registers(Code& code) {
  const std::vector<Registers> before = registers_before(code);
  const std::vector<Places> live = live_after(code);
  std::vector<Instruction> out;
  for (size_t i = 0; i < before.size(); ++i) {
    Instruction& instruction = code.instructions[i];
    if (loads(instruction)) {
      add_load(out, std::move(instruction), before[i], has(live[i], result_flags));
    } else if (!changes_nothing(instruction, before[i])) {
      out.push_back(std::move(instruction));
    }
  }
  code.instructions = std::move(out);
}

// Whether the byte is at an address that the instruction itself holds, plus Y.
bool is_absolute_y(const Code& code, const Operand& byte) {
  return byte.kind == Operand::Kind::memory_y || (byte.kind == Operand::Kind::pointer && code.is_allocated &&
                                                  std::ranges::count(code.pointers, byte.variable) > 0);
}

// The instructions after `store` that read its variable, if they could read `source` instead, and are all.
std::vector<size_t> readers_of_copy(const Code& code, const std::vector<Places>& live, const Operand& source,
                                    size_t store) {
  const int copy = code.instructions[store].operand.variable;
  std::vector<size_t> readers;
  for (size_t i = store + 1; has(live[i - 1], copy); ++i) {
    const Instruction& instruction = code.instructions[i];
    const Effects effects = effects_of(instruction);
    const auto writes = [&](int place) { return std::ranges::count(effects.writes, place) > 0; };
    if (std::ranges::count(effects.reads, copy) > 0) {
      const bool has_the_mode =
          writes(register_a) || instruction.mnemonic == "ldx" || instruction.mnemonic == "cmp";
      if (instruction.operand != variable(copy) || !has_the_mode) return {};
      readers.push_back(i);
    }
    const bool moves_pointer =
        source.kind == Operand::Kind::pointer && (writes(source.variable) || writes(source.variable + 1));
    if (effects.is_visible || writes(register_y) || writes(copy) || moves_pointer) return {};
  }
  return readers;
}

// Reads memory where its byte is wanted, in place of a copy that is made beforehand.
void read_in_place(Code& code) {
  const std::vector<Places> live = live_after(code);
  for (size_t i = 1; i < code.instructions.size(); ++i) {
    const Instruction& load = code.instructions[i - 1];
    const Instruction& store = code.instructions[i];
    if (load.mnemonic != "lda" || !is_absolute_y(code, load.operand) || store.mnemonic != "sta" ||
        !store.operand.is_variable())
      continue;
    const std::vector<size_t> readers = readers_of_copy(code, live, load.operand, i);
    if (readers.size() > (load.operand.kind == Operand::Kind::pointer ? 1 : 3)) continue;
    for (const size_t reader : readers) code.instructions[reader].operand = load.operand;
  }
}

// Whether a store to `target` may move to before `instruction`. Buffers may overlap each other.
bool lets_store_pass(const Instruction& instruction, const Operand& target) {
  const Operand& operand = instruction.operand;
  if (operand.kind == Operand::Kind::label || operand.kind == Operand::Kind::routine) return false;
  const Effects effects = effects_of(instruction);
  if (target.is_variable()) {
    return std::ranges::count(effects.reads, target.variable) +
               std::ranges::count(effects.writes, target.variable) ==
           0;
  }
  if (std::ranges::count(effects.writes, register_y) > 0) return false;
  const bool is_in_memory = operand.kind >= Operand::Kind::memory;
  return !is_in_memory ||
         (operand.kind == target.kind && operand.symbol == target.symbol && operand.number != target.number);
}

// A result that is only copied goes to its place as soon as it is made.
void store_early(Code& code) {
  std::vector<Instruction> out;
  for (Instruction& store : code.instructions) {
    const Operand& target = store.operand;
    const bool is_copy = store.mnemonic == "sta" && !out.empty() && out.back().mnemonic == "lda" &&
                         out.back().operand.is_variable();
    const bool is_direct = target.kind == Operand::Kind::memory || target.kind == Operand::Kind::memory_y ||
                           (target.is_variable() && std::ranges::any_of(code.pointers, [&](int it) {
                              return target.variable == it || target.variable == it + 1;
                            }));
    auto place = out.end();
    if (is_copy && is_direct && store.outputs.empty()) {
      const Operand source = out.back().operand;
      const auto made = std::find_if(std::next(out.rbegin()), out.rend(), [&](const Instruction& it) {
        return it.operand == source || !lets_store_pass(it, target);
      });
      if (made != out.rend() && made->mnemonic == "sta" && made->operand == source) place = made.base();
    }
    out.insert(place, std::move(store));
  }
  code.instructions = std::move(out);
}

// An index that is stored now and loaded soon goes into its register at once, if that is free.
void transfer_indices_early(Code& code) {
  const std::vector<Places> live = live_after(code);
  std::vector<Instruction> out;
  for (size_t i = 0; i < live.size(); ++i) {
    const Instruction& store = code.instructions[i];
    out.push_back(store);
    if (store.mnemonic != "sta" || !store.operand.is_variable() || has(live[i], result_flags)) continue;
    for (const int index : {register_x, register_y}) {
      for (size_t later = i + 1; later < live.size() && !has(live[i], index); ++later) {
        const Instruction& next = code.instructions[later];
        const Places writes = effects_of(next).writes;
        if (loads(next) && writes[0] == index && next.operand == store.operand &&
            !has(live[later], result_flags))
          out.push_back({index == register_x ? "tax" : "tay", {}, store.runs});
        if (next.operand.kind == Operand::Kind::label || std::ranges::count(writes, index) > 0 ||
            std::ranges::count(writes, store.operand.variable) > 0) {
          break;
        }
      }
    }
  }
  code.instructions = std::move(out);
}

// Makes `last` do the work of `next` too, if one instruction can.
bool absorb(const Code& code, Instruction& last, const Instruction& next, const Places& live) {
  if (last.mnemonic == "eor" && next.mnemonic == "eor" && last.operand.is_immediate() &&
      next.operand.is_immediate()) {
    last.operand.number ^= next.operand.number;
    return true;
  }
  if (has(live, register_a)) return false;
  if ((last.mnemonic == "txa" || last.mnemonic == "tya") && next.mnemonic == "cmp" &&
      next.operand.is_immediate()) {
    last = {last.mnemonic == "txa" ? "cpx" : "cpy", next.operand, next.runs};
    return true;
  }
  if (last.mnemonic != "lda") return false;
  const Operand& source = last.operand;
  if (next.mnemonic == "tax" && is_absolute_y(code, source)) last.mnemonic = "ldx";
  if (next.mnemonic == "tay" && source.kind == Operand::Kind::memory_x) last.mnemonic = "ldy";
  return last.mnemonic != "lda";
}

// `label` is about to follow `code`.
void shorten_jumps(std::vector<Instruction>& code, const Operand& label) {
  auto last = std::find_if_not(code.rbegin(), code.rend(), std::mem_fn(&Instruction::is_label));
  if (last == code.rend() || !last->jumps()) return;
  if (last->operand == label) {
    code.erase(std::next(last).base());
  } else if (last == code.rbegin() && last->mnemonic == "jmp" && code.size() > 1) {
    Instruction& branch = code[code.size() - 2];
    const auto opposite = opposite_branches.find(branch.mnemonic);
    if (opposite == opposite_branches.end() || branch.operand != label) return;
    branch = {opposite->second, last->operand, branch.runs};
    code.pop_back();
  }
}

// A JMP to a JMP goes straight on.
void thread_jumps(Code& code) {
  std::map<int, Operand> onwards;
  const Instruction* next = nullptr;
  for (size_t i = code.instructions.size(); i-- > 0;) {
    Instruction& instruction = code.instructions[i];
    if (!instruction.is_label()) {
      next = &instruction;
      const auto further = onwards.find(instruction.operand.number);
      if (instruction.mnemonic == "jmp" && further != onwards.end()) instruction.operand = further->second;
    } else if (next != nullptr && next->mnemonic == "jmp" && instruction.bound.empty()) {
      onwards[instruction.operand.number] = next->operand;
    }
  }
}

void drop_unneeded(Code& code) {
  const std::vector<Places> live = live_after(code);
  std::vector<Instruction> out;
  for (size_t i = 0; i < live.size(); ++i) {
    Instruction& instruction = code.instructions[i];
    if (!is_needed(effects_of(instruction), live[i])) continue;
    if (instruction.mnemonic == "eor" && instruction.operand.is(0) && !has(live[i], result_flags)) continue;
    // A transfer goes before a change of the carry, where the load may absorb it.
    const bool follows_carry =
        out.size() > 1 && (out.back().mnemonic == "clc" || out.back().mnemonic == "sec");
    if (follows_carry && instruction.mnemonic.starts_with("ta") &&
        absorb(code, out[out.size() - 2], instruction, live[i]))
      continue;
    if (!out.empty() && absorb(code, out.back(), instruction, live[i])) continue;
    if (instruction.is_label()) shorten_jumps(out, instruction.operand);
    out.push_back(std::move(instruction));
  }
  code.instructions = std::move(out);
}

}  // namespace

std::vector<std::vector<int>> live_after(const Code& code) {
  std::vector<Effects> effects;
  effects.reserve(code.instructions.size());
  for (const Instruction& instruction : code.instructions) effects.push_back(effects_of(instruction));

  std::vector<Places> after(effects.size());
  std::vector<Places> at_label(code.labels);
  for (bool changed = true; changed;) {
    changed = false;
    Places live;
    for (size_t i = effects.size(); i-- > 0;) {
      const Instruction& instruction = code.instructions[i];
      if (instruction.mnemonic == "jmp") live.clear();
      if (instruction.jumps()) include(live, at_label[instruction.operand.number]);
      after[i] = live;
      if (is_needed(effects[i], live)) {
        for (const int place : effects[i].writes) std::erase(live, place);
        include(live, effects[i].reads);
      }
      if (instruction.is_label()) changed |= include(at_label[instruction.operand.number], live);
    }
  }
  return after;
}

void optimize(Code& code) {
  const auto settle = [&] {
    reuse_registers(code);  // which may at first lengthen the code, by spelling out the steps of Y
    for (size_t before = 0; before != code.instructions.size();) {
      before = code.instructions.size();
      drop_unneeded(code);
      thread_jumps(code);
      reuse_registers(code);
    }
  };
  settle();
  read_in_place(code);
  store_early(code);
  transfer_indices_early(code);
  settle();
}

}  // namespace nnc64::kernels::map

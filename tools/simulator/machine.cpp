#include "tools/simulator/machine.h"

#include <algorithm>
#include <random>

#include "compiler/support/prg.h"
#include "tools/simulator/kernal.h"

namespace nnc64::simulator {
namespace {

// `call` makes its subroutine return to the processor port, where no code can be.
constexpr uint16_t call_return = 0;

// An interrupt is taken only if it was raised this long before the end of an instruction.
constexpr uint64_t interrupt_latency = 2;

void check_range(uint16_t address, size_t size) {
  if (address + size > Bus::size)
    throw Error("{} bytes at ${:04X} run past the end of memory", size, address);
}

void check_reu_range(const Bytes& reu, int address, size_t size) {
  if (address + size > reu.size())
    throw Error("{} bytes at ${:06X} run past the end of the REU", size, address);
}

}  // namespace

struct Machine::State {
  explicit State(Video video) : bus(video), kernal(bus, cpu, video) {
    bus.marks[call_return] |= Bus::breakpoint;
  }

  Bus bus;
  Cpu cpu;
  Kernal kernal;
  uint64_t stopped_at = never;  // the time of the last stop at a breakpoint
  uint64_t served_nmi = never;  // the NMI input reacts to an edge, so each is served once
  bool restore_pressed = false;
  int stack_bytes_used = 0;

  Stop run_until(uint64_t end) {
    while (true) {
      const uint64_t next_event = serve_devices();
      if ((bus.marks[cpu.registers.pc] & Bus::breakpoint) &&
          std::exchange(stopped_at, cpu.cycles) != cpu.cycles) {
        return Stop::breakpoint;
      }
      if (cpu.cycles >= end) return Stop::time_up;
      bus.deadline = std::min(end, next_event);
      const bool known = cpu.run(bus);
      report_stray_write();
      if (known) continue;
      if (!in_rom())
        throw Fault("unknown opcode ${:02X} at ${:04X}", bus.fetch(cpu.registers.pc), cpu.registers.pc);
      if (const auto stop = kernal.serve()) return *stop;
    }
  }

  Stop run(uint64_t cycle_limit) {
    const Stop stop = run_until(cpu.cycles + std::min(cycle_limit, never - cpu.cycles));
    if (stop == Stop::time_up) {
      throw Fault("the program is still running after {} cycles, at ${:04X}", cycle_limit, cpu.registers.pc);
    }
    return stop;
  }

  void run_to(uint16_t address, uint64_t cycle_limit) {
    const uint64_t start = cpu.cycles;
    do {
      const Stop stop = run(cycle_limit - std::min(cycle_limit, cpu.cycles - start));
      if (stop != Stop::breakpoint) {
        throw Fault("the program {} before it reached ${:04X}; its screen shows:\n{}",
                    stop == Stop::waiting_for_key ? "asked for a key" : "ended", address, screen().text());
      }
      if (address != call_return) refuse_call_return();
    } while (cpu.registers.pc != address);
  }

  void refuse_call_return() const {
    if (cpu.registers.pc == call_return)
      throw Fault("the instruction at ${:04X} jumped to $0000", cpu.last_instruction);
  }

  [[nodiscard]] bool in_rom() const {
    const uint16_t pc = cpu.registers.pc;
    return pc >= 0xe000 ? bus.kernal_visible() : pc >= 0xa000 && pc < 0xc000 && bus.basic_visible();
  }

  void report_stray_write() {
    if (bus.stray_address < 0) return;
    throw Fault("the {} at ${:04X} wrote to ${:04X}, outside the planned memory",
                std::exchange(bus.stray_by_dma, false) ? "REU transfer started" : "instruction",
                cpu.last_instruction, std::exchange(bus.stray_address, -1));
  }

  // Brings the chips up to date and takes an interrupt that is due. Returns when to look again.
  uint64_t serve_devices() {
    const bool mask_just_changed = cpu.late_mask_change == cpu.cycles;
    cpu.cycles += bus.vic.advance(cpu.cycles);
    for (Cia& cia : bus.cias) cia.advance(cpu.cycles);
    const uint64_t irq = std::min(bus.vic.interrupting_since(), bus.cias[0].interrupting_since());
    const uint64_t nmi =
        bus.cias[1].interrupting_since() == served_nmi ? never : bus.cias[1].interrupting_since();
    const auto due = [&](uint64_t since) {
      return since != never && since + interrupt_latency <= cpu.cycles;
    };
    const bool masked = cpu.registers.status & flag::no_interrupts;

    if (std::exchange(restore_pressed, false) || due(nmi)) {
      if (due(nmi)) served_nmi = nmi;
      cpu.interrupt(bus, nmi_vector);
    } else if (due(irq) && masked == mask_just_changed) {
      cpu.interrupt(bus, irq_vector);
    } else if (nmi == never && (irq == never || masked)) {
      return std::min({bus.vic.next_event(), bus.cias[0].next_event(), bus.cias[1].next_event()});
    }
    return 0;
  }

  [[nodiscard]] Screen screen() const {
    const uint8_t layout = bus.vic.setting(0x18);
    return read_screen(bus.ram, bus.colour_ram, bus.cias[1].port(0), layout, bus.vic.setting(0x21));
  }
};

Machine::Machine(Video video) : state_(std::make_unique<State>(video)) {}
Machine::~Machine() = default;
Machine::Machine(Machine&&) noexcept = default;
Machine& Machine::operator=(Machine&&) noexcept = default;

void Machine::fill_ram(uint32_t seed) {
  std::mt19937_64 random(seed);
  uint64_t bits = 0;
  for (size_t address = 2; address < Bus::size; ++address) {
    bits = address % 8 == 2 ? random() : bits >> 8;
    state_->bus.ram[address] = bits;
  }
}

void Machine::write(uint16_t address, ByteView bytes) {
  check_range(address, bytes.size());
  for (const uint8_t byte : bytes) poke(address++, byte);
}

void Machine::poke(uint16_t address, uint8_t value) { state_->bus.poke(address, value); }

Bytes Machine::read(uint16_t address, size_t size) const {
  check_range(address, size);
  const uint8_t* first = state_->bus.ram.data() + address;
  return {first, first + size};
}

uint8_t Machine::peek(uint16_t address) const { return state_->bus.ram[address]; }

void Machine::restrict_writes(const std::vector<Range>& writable) {
  auto& marks = state_->bus.marks;
  const auto allow = [&](Range range) {
    check_range(range.start, range.size);
    for (size_t offset = 0; offset < range.size; ++offset) marks[range.start + offset] &= ~Bus::forbidden;
  };
  for (uint8_t& mark : marks) mark |= Bus::forbidden;
  allow({0, 2});
  allow({stack_page, 0x100});
  for (const Range range : writable) allow(range);
}

void Machine::attach_reu(Bytes contents) {
  check_reu_size(contents.size());
  state_->bus.reu.memory = std::move(contents);
}

void Machine::attach_easyflash(Bytes flash) { state_->bus.insert_easyflash(std::move(flash), false); }

const Bytes& Machine::reu() const { return state_->bus.reu.memory; }

void Machine::write_reu(int address, ByteView bytes) {
  check_reu_range(reu(), address, bytes.size());
  std::ranges::copy(bytes, state_->bus.reu.memory.begin() + address);
}

Bytes Machine::read_reu(int address, size_t size) const {
  check_reu_range(reu(), address, size);
  const ByteView bytes = ByteView(reu()).subspan(address, size);
  return {bytes.begin(), bytes.end()};
}

void Machine::start(const Media& media) {
  Bus& bus = state_->bus;
  Cpu& cpu = state_->cpu;
  Kernal& kernal = state_->kernal;
  if (!media.reu.empty()) attach_reu(media.reu);
  if (!media.cartridge.empty()) {
    bus.poke(0, 0);
    bus.insert_easyflash(read_cartridge(media.cartridge), true);
    cpu.registers = {.pc = static_cast<uint16_t>(bus.fetch(reset_vector) | bus.fetch(reset_vector + 1) << 8)};
    return;
  }
  if (!media.disk.empty()) kernal.disk = read_disk(media.disk);
  const Bytes& program = media.disk.empty() ? media.program : kernal.disk.front().contents;
  cpu.registers = {.pc = entry_point(program), .stack = 0xf8, .status = flag::always};
  kernal.boot();
  kernal.load_basic(program);
  bus.stray_address = -1;
  cpu.push_return_address(bus, Kernal::sys_return);
}

uint64_t Machine::call(uint16_t address, uint64_t cycle_limit) {
  Cpu& cpu = state_->cpu;
  const Registers before = cpu.registers;
  cpu.lowest_stack = before.stack;
  cpu.push_return_address(state_->bus, call_return);
  cpu.registers.pc = address;
  const uint64_t start = cpu.cycles;
  state_->run_to(call_return, cycle_limit);
  if (cpu.registers.stack != before.stack) {
    throw Fault("the instruction at ${:04X} jumped to $0000", cpu.last_instruction);
  }
  cpu.registers.pc = before.pc;
  state_->stack_bytes_used = before.stack - cpu.lowest_stack;
  return cpu.cycles - start;
}

void Machine::add_breakpoint(uint16_t address) { state_->bus.marks[address] |= Bus::breakpoint; }

void Machine::remove_breakpoint(uint16_t address) {
  if (address != call_return) state_->bus.marks[address] &= ~Bus::breakpoint;
}

Stop Machine::run(uint64_t cycle_limit) {
  const Stop stop = state_->run(cycle_limit);
  state_->refuse_call_return();
  return stop;
}

Stop Machine::run_for(uint64_t cycles) {
  const Stop stop = state_->run_until(state_->cpu.cycles + cycles);
  state_->refuse_call_return();
  return stop;
}

uint64_t Machine::run_to(uint16_t address, uint64_t cycle_limit) {
  const uint64_t start = cycles();
  const bool was_breakpoint = state_->bus.marks[address] & Bus::breakpoint;
  add_breakpoint(address);
  state_->run_to(address, cycle_limit);
  if (!was_breakpoint) remove_breakpoint(address);
  return cycles() - start;
}

Registers& Machine::registers() { return state_->cpu.registers; }

uint64_t Machine::cycles() const { return state_->cpu.cycles; }

int Machine::stack_bytes_used() const { return state_->stack_bytes_used; }

void Machine::type(ByteView keys) {
  state_->kernal.keys.insert(state_->kernal.keys.end(), keys.begin(), keys.end());
}

void Machine::set_joystick(int port, uint8_t pressed) {
  state_->bus.cias[0].grounded[port == 1 ? 1 : 0] = pressed;
}

void Machine::hold_run_stop() { state_->bus.cias[0].grounded[1] |= 0x80; }

void Machine::press_restore() { state_->restore_pressed = true; }

Screen Machine::screen() const { return state_->screen(); }

}  // namespace nnc64::simulator

#include "tools/simulator/cpu.h"

namespace nnc64::simulator {
namespace {

// The CPU's state while it runs. It is a local copy, so that the compiler can keep it in registers.
// Cycles are counted as they are spent: two for every instruction, and the rest by the steps it is made of.
class Core {
 public:
  Core(Cpu& cpu, Bus& memory)
      : home(cpu),
        bus(memory),
        cycles(cpu.cycles),
        pc(cpu.registers.pc),
        a(cpu.registers.a),
        x(cpu.registers.x),
        y(cpu.registers.y),
        stack(cpu.registers.stack) {
    set_status(cpu.registers.status);
  }

  ~Core() {
    home.registers = {pc, a, x, y, stack, status()};
    home.cycles = cycles;
  }

  Core(const Core&) = delete;
  Core& operator=(const Core&) = delete;

  [[gnu::always_inline]] bool run() {
    do {
      home.last_instruction = pc;
      cycles += 2;
      if (!execute(immediate())) [[unlikely]] {
        --pc;
        cycles -= 2;
        return false;
      }
    } while (cycles < bus.deadline && !(bus.marks[pc] & Bus::breakpoint));
    return true;
  }

  void hardware_interrupt(uint16_t vector) {
    cycles += 2;
    interrupt(vector, pc, 0);
  }

  [[gnu::always_inline]] void push_word(uint16_t word) {
    push(word >> 8);
    push(word);
  }

  [[gnu::always_inline]] void return_from_subroutine() {
    const uint8_t low = first_pull();
    pc = (low | pull() << 8) + 1;
    ++cycles;
  }

 private:
  [[nodiscard]] uint8_t status() const {
    return flag::always | modes | carry | (nonzero ? 0 : flag::zero) | (sign & 0x80) | (overflow & 0x80) >> 1;
  }

  void set_status(uint8_t value) {
    modes = value & (flag::no_interrupts | flag::decimal);
    carry = value & flag::carry;
    nonzero = ~value & flag::zero;
    sign = value;
    overflow = value << 1;
  }

  [[gnu::always_inline]] void set_status_late(uint8_t value) {
    if ((value ^ modes) & flag::no_interrupts) {
      home.late_mask_change = cycles;
      bus.deadline = 0;
    }
    set_status(value);
  }

  uint8_t result(uint8_t value) { return sign = nonzero = value; }

  // Addressing. Each returns with `cycles` at the end of the first access to the operand.

  uint8_t immediate() { return bus.fetch(pc++); }

  uint8_t zero_page() {
    ++cycles;
    return immediate();
  }

  uint8_t zero_page(uint8_t index) {
    ++cycles;
    return zero_page() + index;
  }

  [[gnu::always_inline]] uint16_t absolute() {
    cycles += 2;
    const uint8_t low = immediate();
    return low | immediate() << 8;
  }

  uint16_t pointer(uint8_t address) {
    cycles += 2;
    return read_zero(address) | read_zero(address + 1) << 8;
  }

  [[gnu::always_inline]] uint16_t indirect() { return pointer(zero_page()); }
  [[gnu::always_inline]] uint16_t indexed_indirect() { return pointer(zero_page(x)); }

  // A write always spends the cycle that a read spends only when it crosses a page.
  uint16_t indexed(uint16_t base, uint8_t index) {
    ++cycles;
    return base + index;
  }

  [[nodiscard]] uint8_t read_zero(uint8_t address) const { return bus.ram[address]; }
  [[gnu::always_inline]] uint8_t read(uint16_t address) { return bus.read(address, cycles); }

  [[gnu::always_inline]] uint8_t read(uint16_t base, uint8_t index) {
    cycles += ((base & 0xff) + index) >> 8;
    return read(base + index);
  }

  [[gnu::always_inline]] void write(uint16_t address, uint8_t value) {
    if (bus.marks[address] & Bus::careful_write) [[unlikely]] {
      cycles += bus.write(address, value, cycles);
    } else {
      bus.ram[address] = value;
    }
  }

  // The old value is written back first, which programs use to acknowledge a raster interrupt.
  template <uint8_t (Core::*operation)(uint8_t)>
  [[gnu::always_inline]] void modify(uint16_t address) {
    const uint8_t value = read(address);
    ++cycles;
    if (bus.is_io(address)) [[unlikely]]
      write(address, value);
    ++cycles;
    write(address, (this->*operation)(value));
  }

  [[gnu::always_inline]] void push(uint8_t value) {
    ++cycles;
    bus.ram[stack_page + stack--] = value;
    if (stack < home.lowest_stack) home.lowest_stack = stack;
  }

  uint8_t pull() {
    ++cycles;
    return bus.ram[stack_page + ++stack];
  }

  uint8_t first_pull() {
    ++cycles;
    return pull();
  }

  // Arithmetic.

  void bitwise_or(uint8_t value) { a = result(a | value); }
  void bitwise_and(uint8_t value) { a = result(a & value); }
  void exclusive_or(uint8_t value) { a = result(a ^ value); }
  uint8_t increment(uint8_t value) { return result(value + 1); }
  uint8_t decrement(uint8_t value) { return result(value - 1); }
  uint8_t rotate_left(uint8_t value) { return result(value << 1 | std::exchange(carry, value >> 7)); }
  uint8_t rotate_right(uint8_t value) { return result(value >> 1 | std::exchange(carry, value & 1) << 7); }

  uint8_t shift_left(uint8_t value) {
    carry = 0;
    return rotate_left(value);
  }

  uint8_t shift_right(uint8_t value) {
    carry = 0;
    return rotate_right(value);
  }

  void compare(uint8_t left, uint8_t right) {
    carry = left >= right;
    result(left - right);
  }

  void test_bits(uint8_t value) {
    nonzero = a & value;
    sign = value;
    overflow = value << 1;
  }

  [[gnu::always_inline]] uint8_t binary_sum(uint8_t value) {
    const int sum = a + value + carry;
    overflow = (a ^ sum) & (value ^ sum);
    carry = sum >> 8;
    return result(sum);
  }

  // In decimal mode Z comes from the binary sum, and N and V from the sum before its last correction.
  [[gnu::always_inline]] void add(uint8_t value) {
    if (!(modes & flag::decimal)) [[likely]] {
      a = binary_sum(value);
      return;
    }
    nonzero = a + value + carry;
    int low = (a & 15) + (value & 15) + carry;
    if (low > 9) low = ((low + 6) & 15) + 16;
    int sum = (a & 0xf0) + (value & 0xf0) + low;
    sign = sum;
    overflow = (a ^ sum) & (value ^ sum);
    if (sum >= 0xa0) sum += 0x60;
    carry = sum > 0xff;
    a = sum;
  }

  // In decimal mode every flag comes from the binary difference.
  [[gnu::always_inline]] void subtract(uint8_t value) {
    if (!(modes & flag::decimal)) [[likely]] {
      a = binary_sum(~value);
      return;
    }
    int low = (a & 15) - (value & 15) + carry - 1;
    if (low < 0) low = ((low - 6) & 15) - 16;
    const int difference = (a & 0xf0) - (value & 0xf0) + low;
    binary_sum(~value);
    a = difference < 0 ? difference - 0x60 : difference;
  }

  // Control.

  [[gnu::always_inline]] void branch(bool taken) {
    const auto offset = static_cast<int8_t>(immediate());
    if (!taken) return;
    const uint16_t target = pc + offset;
    cycles += (target ^ pc) > 0xff ? 2 : 1;
    pc = target;
  }

  [[gnu::always_inline]] void jump() {
    pc = absolute();
    --cycles;  // there is no operand to access
  }

  // The pointer's second byte comes from the same page as its first.
  [[gnu::always_inline]] void jump_indirect() {
    const uint16_t address = absolute();
    const uint8_t low = read(address);
    ++cycles;
    pc = low | read((address & 0xff00) | ((address + 1) & 0xff)) << 8;
  }

  [[gnu::always_inline]] void call() {
    const uint16_t target = absolute();
    push_word(pc - 1);
    pc = target;
  }

  [[gnu::always_inline]] void interrupt(uint16_t vector, uint16_t return_address, uint8_t brk) {
    push_word(return_address);
    push(status() | brk);
    modes |= flag::no_interrupts;
    cycles += 2;
    pc = bus.fetch(vector) | bus.fetch(vector + 1) << 8;
  }

  [[gnu::always_inline]] void return_from_interrupt() {
    set_status(first_pull());
    const uint8_t low = pull();
    pc = low | pull() << 8;
    bus.deadline = 0;
  }

  [[gnu::always_inline]] bool execute(uint8_t opcode) {
    switch (opcode) {
      case 0x09: bitwise_or(immediate()); break;
      case 0x05: bitwise_or(read_zero(zero_page())); break;
      case 0x15: bitwise_or(read_zero(zero_page(x))); break;
      case 0x0d: bitwise_or(read(absolute())); break;
      case 0x1d: bitwise_or(read(absolute(), x)); break;
      case 0x19: bitwise_or(read(absolute(), y)); break;
      case 0x01: bitwise_or(read(indexed_indirect())); break;
      case 0x11: bitwise_or(read(indirect(), y)); break;

      case 0x29: bitwise_and(immediate()); break;
      case 0x25: bitwise_and(read_zero(zero_page())); break;
      case 0x35: bitwise_and(read_zero(zero_page(x))); break;
      case 0x2d: bitwise_and(read(absolute())); break;
      case 0x3d: bitwise_and(read(absolute(), x)); break;
      case 0x39: bitwise_and(read(absolute(), y)); break;
      case 0x21: bitwise_and(read(indexed_indirect())); break;
      case 0x31: bitwise_and(read(indirect(), y)); break;

      case 0x49: exclusive_or(immediate()); break;
      case 0x45: exclusive_or(read_zero(zero_page())); break;
      case 0x55: exclusive_or(read_zero(zero_page(x))); break;
      case 0x4d: exclusive_or(read(absolute())); break;
      case 0x5d: exclusive_or(read(absolute(), x)); break;
      case 0x59: exclusive_or(read(absolute(), y)); break;
      case 0x41: exclusive_or(read(indexed_indirect())); break;
      case 0x51: exclusive_or(read(indirect(), y)); break;

      case 0x69: add(immediate()); break;
      case 0x65: add(read_zero(zero_page())); break;
      case 0x75: add(read_zero(zero_page(x))); break;
      case 0x6d: add(read(absolute())); break;
      case 0x7d: add(read(absolute(), x)); break;
      case 0x79: add(read(absolute(), y)); break;
      case 0x61: add(read(indexed_indirect())); break;
      case 0x71: add(read(indirect(), y)); break;

      case 0xa9: a = result(immediate()); break;
      case 0xa5: a = result(read_zero(zero_page())); break;
      case 0xb5: a = result(read_zero(zero_page(x))); break;
      case 0xad: a = result(read(absolute())); break;
      case 0xbd: a = result(read(absolute(), x)); break;
      case 0xb9: a = result(read(absolute(), y)); break;
      case 0xa1: a = result(read(indexed_indirect())); break;
      case 0xb1: a = result(read(indirect(), y)); break;

      case 0xc9: compare(a, immediate()); break;
      case 0xc5: compare(a, read_zero(zero_page())); break;
      case 0xd5: compare(a, read_zero(zero_page(x))); break;
      case 0xcd: compare(a, read(absolute())); break;
      case 0xdd: compare(a, read(absolute(), x)); break;
      case 0xd9: compare(a, read(absolute(), y)); break;
      case 0xc1: compare(a, read(indexed_indirect())); break;
      case 0xd1: compare(a, read(indirect(), y)); break;

      case 0xe9: subtract(immediate()); break;
      case 0xe5: subtract(read_zero(zero_page())); break;
      case 0xf5: subtract(read_zero(zero_page(x))); break;
      case 0xed: subtract(read(absolute())); break;
      case 0xfd: subtract(read(absolute(), x)); break;
      case 0xf9: subtract(read(absolute(), y)); break;
      case 0xe1: subtract(read(indexed_indirect())); break;
      case 0xf1: subtract(read(indirect(), y)); break;

      case 0xa2: x = result(immediate()); break;
      case 0xa6: x = result(read_zero(zero_page())); break;
      case 0xb6: x = result(read_zero(zero_page(y))); break;
      case 0xae: x = result(read(absolute())); break;
      case 0xbe: x = result(read(absolute(), y)); break;
      case 0xa0: y = result(immediate()); break;
      case 0xa4: y = result(read_zero(zero_page())); break;
      case 0xb4: y = result(read_zero(zero_page(x))); break;
      case 0xac: y = result(read(absolute())); break;
      case 0xbc: y = result(read(absolute(), x)); break;
      case 0xe0: compare(x, immediate()); break;
      case 0xe4: compare(x, read_zero(zero_page())); break;
      case 0xec: compare(x, read(absolute())); break;
      case 0xc0: compare(y, immediate()); break;
      case 0xc4: compare(y, read_zero(zero_page())); break;
      case 0xcc: compare(y, read(absolute())); break;
      case 0x24: test_bits(read_zero(zero_page())); break;
      case 0x2c: test_bits(read(absolute())); break;

      case 0x85: write(zero_page(), a); break;
      case 0x95: write(zero_page(x), a); break;
      case 0x8d: write(absolute(), a); break;
      case 0x9d: write(indexed(absolute(), x), a); break;
      case 0x99: write(indexed(absolute(), y), a); break;
      case 0x81: write(indexed_indirect(), a); break;
      case 0x91: write(indexed(indirect(), y), a); break;
      case 0x86: write(zero_page(), x); break;
      case 0x96: write(zero_page(y), x); break;
      case 0x8e: write(absolute(), x); break;
      case 0x84: write(zero_page(), y); break;
      case 0x94: write(zero_page(x), y); break;
      case 0x8c: write(absolute(), y); break;

      case 0x0a: a = shift_left(a); break;
      case 0x06: modify<&Core::shift_left>(zero_page()); break;
      case 0x16: modify<&Core::shift_left>(zero_page(x)); break;
      case 0x0e: modify<&Core::shift_left>(absolute()); break;
      case 0x1e: modify<&Core::shift_left>(indexed(absolute(), x)); break;
      case 0x2a: a = rotate_left(a); break;
      case 0x26: modify<&Core::rotate_left>(zero_page()); break;
      case 0x36: modify<&Core::rotate_left>(zero_page(x)); break;
      case 0x2e: modify<&Core::rotate_left>(absolute()); break;
      case 0x3e: modify<&Core::rotate_left>(indexed(absolute(), x)); break;
      case 0x4a: a = shift_right(a); break;
      case 0x46: modify<&Core::shift_right>(zero_page()); break;
      case 0x56: modify<&Core::shift_right>(zero_page(x)); break;
      case 0x4e: modify<&Core::shift_right>(absolute()); break;
      case 0x5e: modify<&Core::shift_right>(indexed(absolute(), x)); break;
      case 0x6a: a = rotate_right(a); break;
      case 0x66: modify<&Core::rotate_right>(zero_page()); break;
      case 0x76: modify<&Core::rotate_right>(zero_page(x)); break;
      case 0x6e: modify<&Core::rotate_right>(absolute()); break;
      case 0x7e: modify<&Core::rotate_right>(indexed(absolute(), x)); break;
      case 0xc6: modify<&Core::decrement>(zero_page()); break;
      case 0xd6: modify<&Core::decrement>(zero_page(x)); break;
      case 0xce: modify<&Core::decrement>(absolute()); break;
      case 0xde: modify<&Core::decrement>(indexed(absolute(), x)); break;
      case 0xe6: modify<&Core::increment>(zero_page()); break;
      case 0xf6: modify<&Core::increment>(zero_page(x)); break;
      case 0xee: modify<&Core::increment>(absolute()); break;
      case 0xfe: modify<&Core::increment>(indexed(absolute(), x)); break;
      case 0xca: x = decrement(x); break;
      case 0x88: y = decrement(y); break;
      case 0xe8: x = increment(x); break;
      case 0xc8: y = increment(y); break;

      case 0xaa: x = result(a); break;
      case 0xa8: y = result(a); break;
      case 0x8a: a = result(x); break;
      case 0x98: a = result(y); break;
      case 0xba: x = result(stack); break;
      case 0x9a: stack = x; break;
      case 0x48: push(a); break;
      case 0x08: push(status() | flag::brk); break;
      case 0x68: a = result(first_pull()); break;
      case 0x28: set_status_late(first_pull()); break;

      case 0x18: carry = 0; break;
      case 0x38: carry = 1; break;
      case 0x58: set_status_late(status() & ~flag::no_interrupts); break;
      case 0x78: set_status_late(status() | flag::no_interrupts); break;
      case 0xb8: overflow = 0; break;
      case 0xd8: modes &= ~flag::decimal; break;
      case 0xf8: modes |= flag::decimal; break;

      case 0x10: branch(!(sign & 0x80)); break;
      case 0x30: branch(sign & 0x80); break;
      case 0x50: branch(!(overflow & 0x80)); break;
      case 0x70: branch(overflow & 0x80); break;
      case 0x90: branch(!carry); break;
      case 0xb0: branch(carry); break;
      case 0xd0: branch(nonzero); break;
      case 0xf0: branch(!nonzero); break;
      case 0x4c: jump(); break;
      case 0x6c: jump_indirect(); break;
      case 0x20: call(); break;
      case 0x60: return_from_subroutine(); break;
      case 0x40: return_from_interrupt(); break;
      case 0x00: interrupt(irq_vector, pc + 1, flag::brk); break;
      case 0xea: break;
      default: return false;
    }
    return true;
  }

  Cpu& home;
  Bus& bus;
  uint64_t cycles;
  uint16_t pc;
  uint8_t a, x, y, stack;
  // The flags, in the forms that are cheapest to produce. Only bit 7 of `sign` and `overflow` counts.
  uint8_t carry = 0, nonzero = 0, sign = 0, overflow = 0, modes = 0;
};

}  // namespace

[[gnu::flatten]] bool Cpu::run(Bus& bus) { return Core(*this, bus).run(); }

void Cpu::interrupt(Bus& bus, uint16_t vector) { Core(*this, bus).hardware_interrupt(vector); }

void Cpu::push_return_address(Bus& bus, uint16_t address) { Core(*this, bus).push_word(address - 1); }

void Cpu::return_from_subroutine(Bus& bus) { Core(*this, bus).return_from_subroutine(); }

}  // namespace nnc64::simulator

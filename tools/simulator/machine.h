#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "tools/simulator/screen.h"
#include "tools/simulator/types.h"

namespace nnc64::simulator {

enum class Stop : uint8_t {
  breakpoint,         // the instruction at registers().pc has not run yet
  waiting_for_key,    // every typed key is used up and the program keeps asking for another
  returned_to_basic,  // the program has ended
  time_up,            // only from run_for
};

enum Joystick : uint8_t { up = 1, down = 2, left = 4, right = 8, fire = 16 };

// A Commodore 64 without sound or picture: a cycle-exact NMOS 6510 with the C64's banking, the CIA timers,
// the raster counter, an REU, an EasyFlash cartridge, and a stand-in for the KERNAL's jump table.
//
// A new Machine is quiet, so that `call` counts the CPU's cycles alone: no interrupts, the screen off, and
// RAM everywhere except for I/O at $D000 ($01 = $35). `start` switches it on like a real one.
class Machine {
 public:
  static constexpr uint64_t default_cycle_limit = 2'000'000'000;

  explicit Machine(Video video = Video::pal);
  ~Machine();
  Machine(Machine&&) noexcept;
  Machine& operator=(Machine&&) noexcept;

  // These reach RAM, whatever is banked in over it, and ignore restrict_writes.
  void fill_ram(uint32_t seed);
  void write(uint16_t address, ByteView bytes);
  void poke(uint16_t address, uint8_t value);  // address 1 switches banks
  [[nodiscard]] Bytes read(uint16_t address, size_t size) const;
  [[nodiscard]] uint8_t peek(uint16_t address) const;

  // From now on, a write by the CPU or the REU to RAM outside `writable` is a Fault. The hardware stack,
  // the processor port and I/O registers are always writable, and the KERNAL may write its own variables.
  void restrict_writes(const std::vector<Range>& writable);

  void attach_reu(Bytes contents);     // a power of two from 128 KB to 16 MB
  void attach_easyflash(Bytes flash);  // 16 KB a bank, low half first; the cartridge starts switched off
  [[nodiscard]] const Bytes& reu() const;
  void write_reu(int address, ByteView bytes);
  [[nodiscard]] Bytes read_reu(int address, size_t size) const;

  // Powers on with `media` and stops at the first instruction: after LOAD and RUN for a program or a disk,
  // at the reset vector for a cartridge. RAM that neither the KERNAL nor the program sets is kept.
  void start(const Media& media);

  // Calls a subroutine with the current registers. Its cycles include its RTS, and no JSR.
  uint64_t call(uint16_t address, uint64_t cycle_limit = default_cycle_limit);

  // Breakpoints cost nothing until they are reached. `run` steps over the one it last stopped at.
  void add_breakpoint(uint16_t address);
  void remove_breakpoint(uint16_t address);

  // Runs on until a Stop. Needing more than `cycle_limit` further cycles is a Fault.
  Stop run(uint64_t cycle_limit = default_cycle_limit);
  Stop run_for(uint64_t cycles);
  // Runs until `address`; any other Stop but a breakpoint is a Fault. Returns the cycles that took.
  uint64_t run_to(uint16_t address, uint64_t cycle_limit = default_cycle_limit);

  Registers& registers();
  [[nodiscard]] uint64_t cycles() const;  // since the machine was made
  // The most hardware stack that the last `call` used, with its own return address.
  [[nodiscard]] int stack_bytes_used() const;

  void type(ByteView keys);                      // PETSCII; see parse_keys
  void set_joystick(int port, uint8_t pressed);  // port 1 or 2; Joystick bits
  void hold_run_stop();                          // as CIA 1 shows it
  void press_restore();                          // one non-maskable interrupt
  [[nodiscard]] Screen screen() const;

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace nnc64::simulator

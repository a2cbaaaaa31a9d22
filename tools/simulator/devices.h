#pragma once

#include <array>
#include <limits>

#include "tools/simulator/types.h"

// The chips are lazy: each catches up to `now`, a count of cycles, when it is touched or has an event due.
namespace nnc64::simulator {

inline constexpr uint64_t never = std::numeric_limits<uint64_t>::max();

// The two timers and the interrupt logic of a 6526. It has no serial port and no time of day.
class Cia {
 public:
  uint8_t read(int index, uint64_t now);
  void write(int index, uint8_t value, uint64_t now);
  void advance(uint64_t now);

  // No interrupt is raised before this time.
  [[nodiscard]] uint64_t next_event() const;
  [[nodiscard]] uint64_t interrupting_since() const { return interrupting_since_; }
  [[nodiscard]] uint8_t port(int index) const {
    return (ports_[index] | ~ports_[index + 2]) & ~grounded[index];
  }

  std::array<uint8_t, 2> grounded{};  // port lines that a joystick pulls low

 private:
  struct Timer {
    uint16_t counter = 0xffff;
    uint16_t latch = 0xffff;
    uint8_t control = 0;
    // Orders to count and to load take effect after a delay: each moves one bit to the left in a cycle.
    uint8_t count_orders = 0;
    uint8_t load_orders = 0;
    bool counts_cycles = false;

    bool tick();  // true on underflow
    [[nodiscard]] uint64_t uneventful_cycles() const;
  };

  void tick();
  [[nodiscard]] uint64_t uneventful_cycles() const;

  std::array<Timer, 2> timers_;
  std::array<uint8_t, 4> ports_{};  // two of data, two of direction
  uint8_t flags_ = 0;
  uint8_t enabled_ = 0;
  uint64_t time_ = 0;
  uint64_t interrupting_since_ = never;
};

// The VIC-II's registers, raster counter and raster interrupt, and the cycles it takes to fetch text.
class Vic {
 public:
  explicit Vic(Video video);

  uint8_t read(int index, uint64_t now);
  void write(int index, uint8_t value, uint64_t now);
  // Returns the cycles for which the CPU had to stand still.
  uint64_t advance(uint64_t now);

  [[nodiscard]] uint64_t next_event() const;
  [[nodiscard]] uint64_t interrupting_since() const { return interrupting_since_; }
  [[nodiscard]] uint8_t setting(int index) const { return registers_[index]; }

 private:
  [[nodiscard]] int line_at(uint64_t time) const;
  [[nodiscard]] int interrupt_line() const;
  [[nodiscard]] uint64_t next_time(int line, int cycle, uint64_t after) const;
  void match_raster(uint64_t now);
  void schedule_fetch(uint64_t after);

  int line_cycles_;
  int lines_;
  std::array<uint8_t, 64> registers_{};
  bool raster_flag_ = false;
  uint64_t next_match_ = 0;
  uint64_t next_fetch_ = never;
  uint64_t interrupting_since_ = never;
};

class Bus;

// A Commodore RAM Expansion Unit. It raises no interrupts.
class Reu {
 public:
  uint8_t read(int index);
  void write(int index, uint8_t value);

  // Whether a transfer is ordered, either for now or for the next write to $FF00.
  [[nodiscard]] bool ordered(bool by_ff00) const;
  // Returns the cycles taken.
  uint64_t transfer(Bus& bus, uint64_t now);

  Bytes memory;

 private:
  struct Counters {
    uint32_t c64_address = 0;
    uint32_t reu_address = 0;
    uint32_t length = 0xffff;
  };

  bool move_byte(Bus& bus, uint64_t now);

  Counters counters_;
  Counters written_;  // what autoload restores
  uint8_t status_ = 0;
  uint8_t command_ = 0x10;
  uint8_t interrupt_mask_ = 0;
  uint8_t address_control_ = 0;
};

}  // namespace nnc64::simulator

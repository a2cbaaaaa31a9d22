#pragma once

#include <array>

#include "tools/simulator/devices.h"

namespace nnc64::simulator {

// An opcode that would hang a real CPU. It fills the ROMs, so that entering them hands over to the host.
inline constexpr uint8_t trap_opcode = 0x02;

// The address space as the CPU sees it: RAM, banking, ROMs, the cartridge and the I/O registers.
class Bus {
 public:
  // Why an address needs more than a plain access.
  enum Mark : uint8_t {
    breakpoint = 1,
    forbidden = 2,
    special = 4,   // the processor port, the I/O area or the REU's trigger
    unmapped = 8,  // a cartridge in Ultimax mode hides this RAM from writes too
    careful_write = forbidden | special | unmapped,
  };

  static constexpr size_t size = 0x10000;
  static constexpr size_t window_bytes = 0x1000;
  static constexpr size_t rom_bytes = 0x2000;

  explicit Bus(Video video);
  Bus(const Bus&) = delete;
  Bus& operator=(const Bus&) = delete;

  [[nodiscard]] uint8_t fetch(uint16_t address) const {
    return windows_[address / window_bytes][address % window_bytes];
  }
  [[nodiscard]] bool is_io(uint16_t address) const { return address / window_bytes == io_window_; }
  uint8_t read(uint16_t address, uint64_t now) {
    return is_io(address) ? read_io(address, now) : fetch(address);
  }

  // Any write by the CPU. Returns the cycles of a DMA that it started.
  // This and read_io must stay out of the CPU's loop, which inlines everything else.
  [[gnu::noinline]] uint64_t write(uint16_t address, uint8_t value, uint64_t now);
  void write_by_dma(uint16_t address, uint8_t value, uint64_t now);
  void poke(uint16_t address, uint8_t value);

  void insert_easyflash(Bytes flash, bool boot);
  [[nodiscard]] bool kernal_visible() const { return windows_[0xe] == kernal.data(); }
  [[nodiscard]] bool basic_visible() const { return windows_[0xa] == basic.data(); }

  std::array<uint8_t, size> ram{};  // bytes 0 and 1 hold what the processor port reads as
  std::array<uint8_t, size> marks{};
  std::array<uint8_t, rom_bytes> basic{};
  std::array<uint8_t, rom_bytes> kernal{};
  std::array<uint8_t, 0x400> colour_ram{};
  Vic vic;
  std::array<Cia, 2> cias;
  Reu reu;

  uint64_t deadline = 0;   // the CPU pauses here; whatever needs attention sooner sets it to 0
  int stray_address = -1;  // of the first write to forbidden RAM
  bool stray_by_dma = false;

 private:
  [[gnu::noinline]] uint8_t read_io(uint16_t address, uint64_t now);
  void write_io(uint16_t address, uint8_t value, uint64_t now);
  void store(uint16_t address, uint8_t value, uint64_t now);
  void show(uint16_t address, const uint8_t* rom);
  void set_ultimax(bool ultimax);
  void switch_banks();

  std::array<const uint8_t*, size / window_bytes> windows_{};
  std::array<uint8_t, window_bytes> nothing_{};
  size_t io_window_ = 0;
  uint8_t port_ = 0x35;
  bool ultimax_ = false;

  Bytes flash_;
  uint8_t flash_bank_ = 0;
  uint8_t flash_control_ = 0;
  std::array<uint8_t, 0x100> flash_ram_{};
};

}  // namespace nnc64::simulator

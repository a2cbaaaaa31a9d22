#include "tools/simulator/bus.h"

namespace nnc64::simulator {
namespace {

constexpr uint16_t io_start = 0xd000, io_end = 0xe000, reu_trigger = 0xff00;
constexpr uint8_t loram = 1, hiram = 2, charen = 4, port_pull_ups = 0x17;

constexpr size_t flash_banks = 64;
constexpr uint8_t flash_game = 1, flash_exrom = 2, flash_sets_game = 4;

}  // namespace

Bus::Bus(Video video) : vic(video) {
  basic.fill(trap_opcode);
  kernal.fill(trap_opcode);
  nothing_.fill(trap_opcode);
  marks[0] = marks[1] = marks[reu_trigger] = special;
  for (size_t address = io_start; address < io_end; ++address) marks[address] = special;
  poke(0, 0x2f);
}

void Bus::insert_easyflash(Bytes flash, bool boot) {
  if (flash.size() > flash_banks * 2 * rom_bytes) throw Error("an EasyFlash cartridge holds at most 1 MB");
  flash_ = std::move(flash);
  flash_.resize(flash_banks * 2 * rom_bytes, 0xff);
  flash_bank_ = 0;
  flash_control_ = boot ? 0 : flash_sets_game;
  switch_banks();
}

void Bus::show(uint16_t address, const uint8_t* rom) {
  windows_[address / window_bytes] = rom;
  windows_[address / window_bytes + 1] = rom + window_bytes;
}

void Bus::set_ultimax(bool ultimax) {
  if (std::exchange(ultimax_, ultimax) == ultimax) return;
  for (size_t address = window_bytes; address < size; ++address) marks[address] ^= unmapped;
}

void Bus::switch_banks() {
  const uint8_t lines = ram[1];
  const bool plugged = !flash_.empty();
  const bool exrom = plugged && (flash_control_ & flash_exrom);
  const bool game = plugged && (!(flash_control_ & flash_sets_game) || (flash_control_ & flash_game));
  const uint8_t* bank = plugged ? &flash_[flash_bank_ * (2 * rom_bytes)] : nullptr;
  set_ultimax(game && !exrom);

  for (size_t window = 0; window < windows_.size(); ++window) {
    windows_[window] = ultimax_ && window > 0 ? nothing_.data() : &ram[window * window_bytes];
  }
  const bool both = (lines & loram) && (lines & hiram);
  const bool either = lines & (loram | hiram);
  io_window_ = ultimax_ || (either && (lines & charen)) ? io_start / window_bytes : windows_.size();
  if (ultimax_) {
    show(0x8000, bank);
    show(0xe000, bank + rom_bytes);
    return;
  }
  if (exrom && both) show(0x8000, bank);
  if (game && (lines & hiram)) show(0xa000, bank + rom_bytes);
  if (!game && both) show(0xa000, basic.data());
  if (lines & hiram) show(0xe000, kernal.data());
  // I/O or the character ROM, whose shapes the simulator does not have.
  if (game ? (lines & hiram) || is_io(io_start) : either) windows_[io_start / window_bytes] = nothing_.data();
}

// `now` is the end of the cycle of the access. The VIC is concerned with its start.
uint8_t Bus::read_io(uint16_t address, uint64_t now) {
  const int page = address >> 8;
  if (page < 0xd4) return vic.read(address & 0x3f, now - 1);
  if (page < 0xd8) return 0;
  if (page < 0xdc) return colour_ram[address % colour_ram.size()];
  if (page < 0xde) {
    if ((address & 15) == 13) deadline = 0;  // acknowledging an interrupt lets the next one come
    return cias[page - 0xdc].read(address & 15, now);
  }
  if (page == 0xdf && !reu.memory.empty()) return reu.read(address & 0x1f);
  if (page == 0xdf && !flash_.empty()) return flash_ram_[address & 0xff];
  return 0xff;
}

void Bus::write_io(uint16_t address, uint8_t value, uint64_t now) {
  const int page = address >> 8;
  if (page < 0xd4) {
    vic.write(address & 0x3f, value, now - 1);
    deadline = 0;
  } else if (page >= 0xd8 && page < 0xdc) {
    colour_ram[address % colour_ram.size()] = value & 15;
  } else if (page == 0xdc || page == 0xdd) {
    cias[page - 0xdc].write(address & 15, value, now);
    deadline = 0;
  } else if (page == 0xde) {
    if (address & 2) {
      flash_control_ = value;
    } else {
      flash_bank_ = value % flash_banks;
    }
    switch_banks();
  } else if (page == 0xdf) {
    if (!reu.memory.empty()) reu.write(address & 0x1f, value);
    flash_ram_[address & 0xff] = value;
  }
}

void Bus::poke(uint16_t address, uint8_t value) {
  (address == 1 ? port_ : ram[address]) = value;
  if (address > 1) return;
  ram[1] = (port_ & ram[0]) | (port_pull_ups & ~ram[0]);
  switch_banks();
}

void Bus::store(uint16_t address, uint8_t value, uint64_t now) {
  if (is_io(address)) return write_io(address, value, now);
  if (marks[address] & unmapped) return;
  if ((marks[address] & forbidden) && stray_address < 0) {
    stray_address = address;
    deadline = 0;
  }
  poke(address, value);
}

void Bus::write_by_dma(uint16_t address, uint8_t value, uint64_t now) {
  if (address <= 1) return;  // the port is inside the CPU
  const bool clean = stray_address < 0;
  store(address, value, now);
  if (clean) stray_by_dma = stray_address >= 0;
}

uint64_t Bus::write(uint16_t address, uint8_t value, uint64_t now) {
  store(address, value, now);
  return reu.ordered(address == reu_trigger) ? reu.transfer(*this, now) : 0;
}

}  // namespace nnc64::simulator

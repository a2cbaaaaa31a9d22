#include "tools/vice/reu_access.h"

#include <algorithm>

namespace nnc64::vice {
namespace {

constexpr uint16_t routine_address = 0x0f00;
constexpr uint16_t window_address = 0x1000;
constexpr int window_bytes = 0x4000;
constexpr uint8_t store_command = 0x90;
constexpr uint8_t fetch_command = 0x91;

// LDA #value, STA register for each of $DF0A down to $DF01.
void run_transfer(Emulator& emulator, uint8_t command, int address, int bytes) {
  const int registers[] = {command,       window_address, window_address >> 8, address, address >> 8,
                           address >> 16, bytes,          bytes >> 8,          0,       0};
  Bytes routine;
  for (int index = std::size(registers); index > 0; --index)
    routine.insert(routine.end(), {0xa9, static_cast<uint8_t>(registers[index - 1]), 0x8d,
                                   static_cast<uint8_t>(index), 0xdf});
  routine.push_back(0xea);  // a NOP, during which the transfer ends
  emulator.write(routine_address, routine);
  emulator.command(fmt::format("r pc = {:04x}", routine_address));
  emulator.run_to(routine_address + routine.size());
}

// Pieces end on multiples of the window's size, so that none crosses the REU's wrap.
template <typename Move>
void in_pieces(Emulator& emulator, int address, int size, Move move) {
  const uint16_t resume = emulator.status().registers.pc;
  const Bytes kept = emulator.read({routine_address, window_address + window_bytes - routine_address});
  for (int done = 0; done < size;) {
    const int bytes = std::min(size - done, window_bytes - (address + done) % window_bytes);
    move(done, bytes);
    done += bytes;
  }
  emulator.write(routine_address, kept);
  emulator.command(fmt::format("r pc = {:04x}", resume));
}

}  // namespace

void write_reu(Emulator& emulator, int address, ByteView bytes) {
  in_pieces(emulator, address, static_cast<int>(bytes.size()), [&](int first, int count) {
    emulator.write(window_address, bytes.subspan(first, count));
    run_transfer(emulator, store_command, address + first, count);
  });
}

Bytes read_reu(Emulator& emulator, int address, size_t size) {
  Bytes all;
  in_pieces(emulator, address, static_cast<int>(size), [&](int first, int count) {
    run_transfer(emulator, fetch_command, address + first, count);
    const Bytes piece = emulator.read({window_address, static_cast<uint32_t>(count)});
    all.insert(all.end(), piece.begin(), piece.end());
  });
  return all;
}

}  // namespace nnc64::vice

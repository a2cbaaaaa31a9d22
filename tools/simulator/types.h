#pragma once

#include <cstdint>

#include "compiler/support/bytes.h"
#include "compiler/support/error.h"

namespace nnc64::simulator {

enum class Video : uint8_t { pal, ntsc };

constexpr uint32_t cycles_per_second(Video video) { return video == Video::pal ? 985'248 : 1'022'727; }

// A program counts as waiting for a key once it has asked in vain for a second, with no long pause between.
inline constexpr uint64_t polling_that_means_waiting = 1'000'000;
inline constexpr uint64_t longest_pause_in_polling = 100'000;

struct Range {
  uint16_t start = 0;
  uint32_t size = 0;
};

struct Registers {
  uint16_t pc = 0;
  uint8_t a = 0;
  uint8_t x = 0;
  uint8_t y = 0;
  uint8_t stack = 0xf6;
  uint8_t status = 0x24;  // NV1-DIZC

  bool operator==(const Registers&) const = default;
};

// What is loaded or plugged in. Exactly one of the first three is given.
struct Media {
  Bytes program;    // a .prg
  Bytes disk;       // a .d64 or .d81 in drive 8; its first file is loaded
  Bytes cartridge;  // an EasyFlash .crt
  Bytes reu;        // the contents of a RAM Expansion Unit of exactly this size; empty for none
};

// The simulated program went wrong: an unknown opcode, a runaway, or a write outside its memory.
class Fault : public Error {
 public:
  using Error::Error;
};

}  // namespace nnc64::simulator

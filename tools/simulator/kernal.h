#pragma once

#include <deque>
#include <map>
#include <optional>

#include "tools/simulator/cpu.h"
#include "tools/simulator/editor.h"
#include "tools/simulator/images.h"
#include "tools/simulator/machine.h"

namespace nnc64::simulator {

// Stands in for the KERNAL ROM: its interrupt entry is 6502 code, and its jump table is served by the host.
// A call costs a nominal number of cycles, so a program's time inside the KERNAL is only roughly right.
class Kernal {
 public:
  // Where a program that SYS started returns to.
  static constexpr uint16_t sys_return = 0xe147;

  Kernal(Bus& bus, Cpu& cpu, Video video);

  // Leaves the machine as it is after power-on.
  void boot();
  void load_basic(ByteView program);  // as BASIC's LOAD does

  // Does the work of the ROM routine at the CPU's `pc`.
  std::optional<Stop> serve();

  std::deque<uint8_t> keys;
  std::vector<DiskFile> disk;

 private:
  struct Channel {
    uint8_t device = 0;
    ByteView unread;
  };

  void start_io();
  void start_screen();
  void clear_variables();
  void restore_vectors();
  void tick_clock();
  void print(uint8_t petscii);
  void plot();
  void finish(uint8_t error = 0);
  Stop end_program();

  bool get_key();
  bool get_line_character();
  void get_file_byte();
  void open();
  void select(uint16_t device_variable);
  void load(ByteView program, uint16_t address);
  void load_file();
  [[nodiscard]] const DiskFile* named_file() const;
  bool serve_files(uint16_t routine);

  Bus& bus_;
  Cpu& cpu_;
  Video video_;
  Editor editor_;

  std::map<uint8_t, Channel> channels_;
  uint8_t input_channel_ = 0;
  std::deque<uint8_t> line_;
  uint64_t polling_since_ = never;
  uint64_t last_poll_ = 0;
};

}  // namespace nnc64::simulator

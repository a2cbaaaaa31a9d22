#pragma once

#include <string>
#include <string_view>

#include "compiler/support/process.h"
#include "tools/simulator/types.h"

namespace nnc64::vice {

struct Setup {
  simulator::Video video = simulator::Video::pal;
  // x64sc times the video chip exactly. x64 is five times as fast, and the same with the screen off.
  bool exact_video = false;
  std::chrono::seconds time_limit{600};  // for each command
};

// The command that starts VICE for `media`. It copies them to `folder` under names of its own, so that no
// path of the user's reaches VICE's monitor.
Command start_command(const simulator::Media& media, const Setup& setup, const Path& folder);
// Which of those files VICE is to autostart.
const char* start_file(const simulator::Media& media);

struct Status {
  simulator::Registers registers;
  uint8_t port = 0;  // $01
  int raster_line = 0;
  int raster_cycle = 0;
  uint64_t cycles = 0;
};

// A VICE without a window, driven through its monitor. It starts out stopped at the first instruction of
// the program, or at the second of a cartridge.
class Emulator {
 public:
  explicit Emulator(const simulator::Media& media, const Setup& setup = {});

  // Returns the monitor's answer.
  std::string command(std::string_view line);
  Status status();

  // Returns its number.
  int add_breakpoint(uint16_t address);
  // Runs on to the next breakpoint, and throws unless that is `address`.
  Status continue_to(uint16_t address);
  Status run_to(uint16_t address);
  // Stops early at a breakpoint.
  Status step(int instructions);

  // `bank` is "ram" or "io".
  Bytes read(simulator::Range range, std::string_view bank = "ram");
  void write(uint16_t address, ByteView bytes);
  Bytes screenshot();

 private:
  std::string await_prompt();

  TemporaryFolder folder_;
  Dialogue monitor_;
};

}  // namespace nnc64::vice

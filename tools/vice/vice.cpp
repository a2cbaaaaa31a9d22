#include "tools/vice/vice.h"

#include <algorithm>

#include "tools/vice/emulator.h"
#include "tools/vice/reu_access.h"

namespace nnc64::vice {
namespace {

using simulator::Media;

// The KERNAL's keyboard and cursor.
constexpr uint16_t getin = 0xffe4, key_count = 0xc6, key_buffer = 0x277, cursor_off = 0xcc, cursor_lit = 0xcf,
                   cursor_row_address = 0xd1, cursor_column = 0xd3, input_device = 0x99;
constexpr size_t key_buffer_bytes = 10;

// An instruction takes about three cycles.
constexpr int instructions_in_a_pause = simulator::longest_pause_in_polling / 3;
constexpr int instructions_in_a_stride = 300'000;

// Types keys as the program uses them up, and notices when it wants more.
class Typist {
 public:
  Typist(Emulator& emulator, ByteView keys)
      : emulator_(emulator), keys_(keys), on_getin_(emulator.add_breakpoint(getin)) {}

  // Returns false if the program is still busy at the limit.
  bool run(uint64_t cycle_limit) {
    const uint64_t end = emulator_.status().cycles + cycle_limit;
    for (Status now; now.cycles < end;) {
      now = emulator_.step(instructions_in_a_stride);
      const Bytes zero_page = emulator_.read({0, 0x100});
      if (zero_page[key_count] != 0) continue;
      const bool polling = now.registers.pc == getin && zero_page[input_device] == 0;
      if (!polling && !cursor_waits(now, zero_page)) continue;
      if (!keys_.empty()) {
        type_some();
      } else if (polling ? keeps_polling(now) : cursor_waits(pause(), emulator_.read({0, 0x100}))) {
        return true;
      }
    }
    return false;
  }

  // Whether the screen editor is waiting for a line, for the program or for BASIC.
  static bool cursor_waits(const Status& now, ByteView zero_page) {
    const uint16_t pc = now.registers.pc;
    const bool in_rom = pc >= 0xe000 ? now.port & 2 : pc >= 0xa000 && pc < 0xc000 && (now.port & 3) == 3;
    return in_rom && zero_page[cursor_off] == 0;
  }

 private:
  void type_some() {
    const auto count = static_cast<uint8_t>(std::min(keys_.size(), key_buffer_bytes));
    emulator_.write(key_buffer, keys_.first(count));
    emulator_.write(key_count, {&count, 1});
    keys_ = keys_.subspan(count);
  }

  Status pause() {
    emulator_.command(fmt::format("disable {}", on_getin_));
    const Status now = emulator_.step(instructions_in_a_pause);
    emulator_.command(fmt::format("enable {}", on_getin_));
    return now;
  }

  // Stopping at every call would be slow, so this samples them.
  bool keeps_polling(Status now) {
    for (const uint64_t start = now.cycles; now.cycles - start < simulator::polling_that_means_waiting;) {
      pause();
      now = emulator_.step(instructions_in_a_pause);
      if (now.registers.pc != getin) return false;
    }
    return true;
  }

  Emulator& emulator_;
  ByteView keys_;
  int on_getin_;
};

simulator::Screen read_screen(Emulator& emulator, Bytes ram) {
  if (ram[cursor_off] == 0 && ram[cursor_lit] != 0) {
    ram[uint16_t((ram[cursor_row_address] | ram[cursor_row_address + 1] << 8) + ram[cursor_column])] ^= 0x80;
  }
  const Bytes vic = emulator.read({0xd000, 0x22}, "io");
  return simulator::read_screen(ram, emulator.read({0xd800, 0x400}, "io"),
                                emulator.read({0xdd00, 1}, "io")[0], vic[0x18], vic[0x21]);
}

}  // namespace

std::vector<simulator::Inference> run_harness(const simulator::Harness& harness,
                                              const std::vector<Bytes>& samples,
                                              const simulator::Progress& progress) {
  constexpr uint64_t slowest_cycles_per_second = 4'000'000;
  Emulator emulator(harness.media, {.time_limit = std::chrono::seconds(60 + harness.cycle_limit /
                                                                                slowest_cycles_per_second)});

  std::vector<simulator::Inference> inferences;
  for (const Bytes& sample : samples) {
    const std::vector<ByteView> parts = split_sample(harness, sample);
    emulator.run_to(harness.ready);
    for (size_t i = 0; i < parts.size(); ++i) {
      const simulator::EdgePlace& input = harness.inputs[i];
      input.is_in_reu ? write_reu(emulator, input.start, parts[i]) : emulator.write(input.start, parts[i]);
    }
    const uint64_t start = emulator.status().cycles;
    simulator::Inference& inference = inferences.emplace_back();
    inference.cycles = emulator.run_to(harness.done).cycles - start;
    for (const auto& [address, size, is_in_reu] : harness.outputs) {
      const Bytes bytes = is_in_reu ? read_reu(emulator, address, size)
                                    : emulator.read({static_cast<uint16_t>(address), size});
      inference.output.insert(inference.output.end(), bytes.begin(), bytes.end());
    }
    if (progress) progress(inferences.size());
  }
  return inferences;
}

Outcome run_headless(const Media& media, ByteView keys, simulator::Video video, uint64_t cycle_limit) {
  Emulator emulator(media, {.video = video});
  Outcome outcome{.finished = Typist(emulator, keys).run(cycle_limit)};
  outcome.screenshot = emulator.screenshot();
  outcome.ram = emulator.read({0, 0x10000});
  outcome.screen = read_screen(emulator, outcome.ram);
  return outcome;
}

void run_in_window(const Media& media, ByteView keys) {
  const TemporaryFolder folder;
  Command command =
      start_command(media, {.exact_video = true, .time_limit = std::chrono::years(1)}, folder.path());
  command.arguments.insert(command.arguments.end(), {"-autostart", start_file(media)});
  std::string escaped;
  for (const uint8_t key : keys) escaped += fmt::format("\\x{:02x}", key);
  if (!keys.empty()) command.arguments.insert(command.arguments.end(), {"-keybuf", escaped});
  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    throw Error("VICE failed with status {}\n  help: without a display, add --screenshot FILE.png",
                result.status);
  }
}

}  // namespace nnc64::vice

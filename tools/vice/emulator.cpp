#include "tools/vice/emulator.h"

#include <sstream>

#include "compiler/support/prg.h"
#include "tools/simulator/images.h"
#include "tools/vice/vice.h"

namespace nnc64::vice {
namespace {

using simulator::Media;
using Arguments = std::vector<std::string>;

void append(Arguments& arguments, const Arguments& more) {
  arguments.insert(arguments.end(), more.begin(), more.end());
}

std::optional<Arguments> find_roms() {
  if (!find_program("x64sc")) return std::nullopt;
  constexpr int cycle_limit_reached = 1;  // VICE gets that far only with ROMs
  const Command trial{"x64sc", {"-console", "-default", "+sound", "-limitcycles", "1"}};
  if (run_process(trial).status == cycle_limit_reached) return Arguments{};

  const Path open_roms = "/usr/share/open-roms/C64";
  if (!std::filesystem::exists(open_roms / "kernal")) return std::nullopt;
  return Arguments{"-kernal",           open_roms / "kernal", "-basic",
                   open_roms / "basic", "-chargen",           open_roms / "chargen"};
}

// What VICE must be told to find its ROMs; nothing at all if it cannot run.
const std::optional<Arguments>& rom_arguments() {
  static const std::optional<Arguments> arguments = find_roms();
  return arguments;
}

Arguments media_arguments(const Media& media, const Path& folder) {
  const auto copy = [&](const char* name, const Bytes& contents) {
    write_file(folder / name, contents);
    return name;
  };
  Arguments arguments;
  if (!media.reu.empty()) {
    simulator::check_reu_size(media.reu.size());
    arguments = {"-reu",        "-reusize",  std::to_string(media.reu.size() >> 10),
                 "+reuimagerw", "-reuimage", copy("memory.reu", media.reu)};
  }
  if (!media.cartridge.empty()) {
    simulator::read_cartridge(media.cartridge);
    copy(start_file(media), media.cartridge);
    arguments.emplace_back("+easyflashcrtwrite");
  } else if (!media.disk.empty()) {
    copy(start_file(media), media.disk);
    arguments.emplace_back("-iecdevice8");
  } else {
    copy(start_file(media), media.program);
    // Open ROMs are ready long before VICE's usual delay is over.
    if (!rom_arguments()->empty()) append(arguments, {"-autostart-delay", "1"});
    append(arguments, {"-autostartprgmode", "1"});
  }
  return arguments;
}

// The monitor on VICE's own terminal crashes in Debian's 3.9, and the remote one does not.
Command headless_command(const Media& media, const Setup& setup, const Path& folder, int port) {
  Command command = start_command(media, setup, folder);
  // With -jamaction 2 a crashed CPU enters the monitor, where we notice it.
  command.arguments.insert(
      command.arguments.begin(),
      {"-console", "-default", "+autostart-warp", "+sound", "-seed", "1", "-jamaction", "2", "-remotemonitor",
       "-remotemonitoraddress", fmt::format("ip4://127.0.0.1:{}", port)});
  return command;
}

// A breakpoint misses the first instruction after a reset.
std::string first_stop(const Media& media) {
  if (!media.cartridge.empty()) return "$0000 $ffff";
  const Bytes program =
      media.disk.empty() ? media.program : simulator::read_disk(media.disk).front().contents;
  return fmt::format("${:04x}", entry_point(program));
}

// The rest of `answer` after `label`.
std::istringstream after(const std::string& answer, std::string_view label) {
  const size_t found = answer.find(label);
  if (found == std::string::npos) throw Error("VICE's monitor gave an unexpected answer:\n{}", answer);
  return std::istringstream(answer.substr(found + label.size()));
}

}  // namespace

bool installed() { return rom_arguments().has_value(); }

const char* start_file(const Media& media) {
  if (!media.cartridge.empty()) return "cartridge.crt";
  if (media.disk.empty()) return "program.prg";
  return simulator::is_d81(media.disk) ? "disk.d81" : "disk.d64";
}

Command start_command(const Media& media, const Setup& setup, const Path& folder) {
  if (!installed()) {
    throw Error("{}\n  help: on Debian, enable the component contrib and apt-get install vice open-roms",
                find_program("x64sc") ? "VICE has no ROMs" : "VICE (x64sc) is not installed");
  }
  Command command{.program = !setup.exact_video && find_program("x64") ? "x64" : "x64sc",
                  .arguments = {setup.video == simulator::Video::pal ? "-pal" : "-ntsc", "-ciamodel", "0",
                                "-drive8type", "0", "+autostart-delay-random"},
                  .folder = folder,
                  .time_limit = setup.time_limit};
  append(command.arguments, *rom_arguments());
  append(command.arguments, media_arguments(media, folder));
  return command;
}

Emulator::Emulator(const Media& media, const Setup& setup)
    : monitor_([&](int port) { return headless_command(media, setup, folder_.path(), port); }) {
  // The first line also opens the monitor, which prompts once for that.
  command("warp on");
  await_prompt();
  command("break exec " + first_stop(media));
  command(fmt::format("autostart \"{}\"", start_file(media)));
  command("delete 1");
}

std::string Emulator::await_prompt() {
  std::string answer = monitor_.read_through("(C:$");
  monitor_.read_through(") ");
  return answer;
}

std::string Emulator::command(std::string_view line) {
  monitor_.send(fmt::format("{}\n", line));
  return await_prompt();
}

Status Emulator::status() {
  std::istringstream fields = after(command("r"), ".;");
  const auto number = [&](int base) {
    std::string digits;
    if (!(fields >> digits)) throw Error("VICE's monitor shows its registers in an unexpected way");
    return std::strtoull(digits.c_str(), nullptr, base);
  };
  constexpr uint8_t break_flag = 0x10;  // exists only on the stack
  Status now;
  simulator::Registers& registers = now.registers;
  registers.pc = number(16);
  for (uint8_t* byte : {&registers.a, &registers.x, &registers.y, &registers.stack}) *byte = number(16);
  number(16);  // $00
  now.port = number(16);
  registers.status = number(2) & ~break_flag;
  now.raster_line = static_cast<int>(number(10));
  now.raster_cycle = static_cast<int>(number(10));
  now.cycles = number(10);
  return now;
}

int Emulator::add_breakpoint(uint16_t address) {
  int number = 0;
  after(command(fmt::format("break exec ${:04x}", address)), "BREAK:") >> number;
  return number;
}

Status Emulator::continue_to(uint16_t address) {
  command("x");
  const Status now = status();
  if (now.registers.pc != address) {
    throw Error("in VICE the program stopped at ${:04X} on its way to ${:04X}", now.registers.pc, address);
  }
  return now;
}

Status Emulator::run_to(uint16_t address) {
  const int number = add_breakpoint(address);
  const Status now = continue_to(address);
  command(fmt::format("delete {}", number));
  return now;
}

Status Emulator::step(int instructions) {
  command(fmt::format("z ${:x}", instructions));
  const Status now = status();
  command("bank cpu");
  if (command(fmt::format("d ${0:04x} ${0:04x}", now.registers.pc)).find("JAM") != std::string::npos)
    throw Error("in VICE the CPU jammed at ${:04X}", now.registers.pc);
  return now;
}

Bytes Emulator::read(simulator::Range range, std::string_view bank) {
  if (range.size == 0) return {};
  std::filesystem::remove(folder_ / "out.bin");
  command(fmt::format("bank {}", bank));
  command(fmt::format("bsave \"out.bin\" 0 ${:04x} ${:04x}", range.start, range.start + range.size - 1));
  return read_file(folder_ / "out.bin");
}

void Emulator::write(uint16_t address, ByteView bytes) {
  if (bytes.empty()) return;
  write_file(folder_ / "in.bin", bytes);
  command("bank ram");
  command(fmt::format("bload \"in.bin\" 0 ${:04x}", address));
}

Bytes Emulator::screenshot() {
  constexpr int png = 2;
  command(fmt::format("screenshot \"screen.png\" {}", png));
  return read_file(folder_ / "screen.png");
}

}  // namespace nnc64::vice

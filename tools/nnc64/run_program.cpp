#include <unistd.h>

#include <cstdlib>

#include "tools/nnc64/commands.h"
#include "tools/nnc64/common.h"
#include "tools/simulator/machine.h"
#include "tools/vice/vice.h"

namespace nnc64::command {
namespace {

// More than an hour on a C64.
constexpr uint64_t program_cycle_limit = 4'000'000'000;

simulator::Media read_media(const Path& path) {
  simulator::Media media;
  const std::string extension = lower_case_extension(path);
  Bytes& contents = extension == ".prg" ? media.program : extension == ".crt" ? media.cartridge : media.disk;
  contents = read_file(path);
  if (contents.empty()) throw Error("{} is empty", path.string());
  const Path reu = Path(path).replace_extension(".reu");
  if (media.cartridge.empty() && std::filesystem::exists(reu)) {
    fmt::print(stderr, "note: using {} as an REU\n", reu.string());
    media.reu = read_file(reu);
  }
  return media;
}

void show_screen(const simulator::Screen& screen) {
  const bool coloured = isatty(STDOUT_FILENO) && !std::getenv("NO_COLOR");
  fmt::print("{}", coloured ? screen.coloured_text() : screen.text());
  std::fflush(stdout);
}

Error never_stops() {
  return Error(
      "the program neither ended nor asked for a key in {}\n"
      "  note: a program built with --app harness loops for ever",
      pal_time(program_cycle_limit));
}

void run_in_simulator(const simulator::Media& media, ByteView keys) {
  simulator::Machine machine;
  machine.start(media);
  machine.type(keys);
  try {
    if (machine.run_for(program_cycle_limit) == simulator::Stop::time_up) throw never_stops();
  } catch (const Error&) {
    show_screen(machine.screen());
    throw;
  }
  show_screen(machine.screen());
}

void run_in_vice(const simulator::Media& media, ByteView keys, const Path& screenshot) {
  const bool has_display = std::getenv("DISPLAY") || std::getenv("WAYLAND_DISPLAY");
  if (screenshot.empty() && has_display) return vice::run_in_window(media, keys);
  const vice::Outcome outcome = vice::run_headless(media, keys, simulator::Video::pal, program_cycle_limit);
  show_screen(outcome.screen);
  if (!outcome.finished) throw never_stops();
  if (!screenshot.empty()) write_file(screenshot, outcome.screenshot);
}

}  // namespace

int run_program(const RunArguments& arguments) {
  const Bytes keys = simulator::parse_keys(arguments.keys);
  if (!arguments.screenshot.empty() && lower_case_extension(arguments.screenshot) != ".png") {
    throw UsageError("--screenshot writes a .png file");
  }
  const simulator::Media media = read_media(arguments.file);
  try {
    // Only VICE draws a picture.
    if (arguments.engine == Engine::vice || !arguments.screenshot.empty()) {
      run_in_vice(media, keys, arguments.screenshot);
    } else {
      run_in_simulator(media, keys);
    }
  } catch (const Error& error) {
    throw FileError(arguments.file, error);
  }
  return 0;
}

}  // namespace nnc64::command

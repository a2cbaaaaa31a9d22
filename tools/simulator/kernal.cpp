#include "tools/simulator/kernal.h"

#include <algorithm>

#include "compiler/support/prg.h"

namespace nnc64::simulator {
namespace {

enum Routine : uint16_t {
  cint = 0xff81,
  ioinit = 0xff84,
  ramtas = 0xff87,
  restor = 0xff8a,
  setmsg = 0xff90,
  scnkey = 0xff9f,
  readst = 0xffb7,
  setlfs = 0xffba,
  setnam = 0xffbd,
  open_file = 0xffc0,
  close_file = 0xffc3,
  chkin = 0xffc6,
  chkout = 0xffc9,
  clrchn = 0xffcc,
  chrin = 0xffcf,
  chrout = 0xffd2,
  load_routine = 0xffd5,
  settim = 0xffdb,
  rdtim = 0xffde,
  stop_key = 0xffe1,
  getin = 0xffe4,
  clall = 0xffe7,
  udtim = 0xffea,
  screen_size = 0xffed,
  plot_routine = 0xfff0,

  irq_entry = 0xff48,
  irq_handler = 0xea31,
  irq_exit = 0xea7e,
  brk_handler = 0xfe66,
  nmi_entry = 0xfe43,
  nmi_handler = 0xfe47,
  basic_cold_start = 0xe394,
  basic_warm_start = 0xe37b,
  basic_ready = 0xa474,
  system_reset = 0xfce2,
};

// The KERNAL's variables.
constexpr uint16_t io_status = 0x90, input_device = 0x99, output_device = 0x9a, jiffies = 0xa0,
                   load_end = 0xae, name_length = 0xb7, file_number = 0xb8, secondary_address = 0xb9,
                   device_number = 0xba, name_address = 0xbb, pal_flag = 0x2a6, ram_vectors = 0x314;

// BASIC's: the start of its variables, which two more pointers follow, and the end of its memory.
constexpr uint16_t basic_variables = 0x2d, basic_top = 0x37;

constexpr uint8_t keyboard = 0, screen = 3, drive = 8;
constexpr uint8_t read_timeout = 0x02, end_of_file = 0x40;
constexpr uint8_t file_open = 2, file_not_open = 3, file_not_found = 4, device_not_present = 5;
constexpr uint8_t return_key = 0x0d, delete_key = 0x14;
constexpr int call_cycles = 40, print_cycles = 150;

void put_word(uint8_t* place, uint16_t word) {
  place[0] = word;
  place[1] = word >> 8;
}

// `*` matches the rest of a name and `?` one character; what follows a comma is the file's type and mode.
bool matches(ByteView pattern, ByteView name) {
  if (pattern.size() >= 2 && pattern[1] == ':') pattern = pattern.subspan(2);
  size_t at = 0;
  for (; at < pattern.size() && pattern[at] != ','; ++at) {
    if (pattern[at] == '*') return true;
    if (at == name.size() || (pattern[at] != '?' && pattern[at] != name[at])) return false;
  }
  return at == name.size();
}

}  // namespace

Kernal::Kernal(Bus& bus, Cpu& cpu, Video video) : bus_(bus), cpu_(cpu), video_(video), editor_(bus) {
  const auto rom = [&](uint16_t address) { return &bus.kernal[address % Bus::rom_bytes]; };
  const auto place = [&](uint16_t address, const Bytes& code) {
    std::copy(code.begin(), code.end(), rom(address));
  };
  place(irq_entry, {0x48, 0x8a, 0x48, 0x98, 0x48,                    // save A, X and Y
                    0xba, 0xbd, 0x04, 0x01, 0x29, 0x10, 0xf0, 0x03,  // was it BRK?
                    0x6c, 0x16, 0x03, 0x6c, 0x14, 0x03});            // jmp ($0316), or else jmp ($0314)
  place(irq_handler, {0x20, 0xea, 0xff, 0x4c, 0x7e, 0xea});          // jsr udtim, jmp irq_exit
  place(irq_exit, {0xad, 0x0d, 0xdc, 0x68, 0xa8, 0x68, 0xaa, 0x68, 0x40});  // acknowledge, restore, rti
  place(nmi_entry, {0x78, 0x6c, 0x18, 0x03});                               // sei, jmp ($0318)
  place(nmi_handler, {0x2c, 0x0d, 0xdd, 0x40});                             // acknowledge, rti
  put_word(rom(nmi_vector), nmi_entry);
  put_word(rom(reset_vector), system_reset);
  put_word(rom(irq_vector), irq_entry);
  put_word(&bus.basic[0], basic_cold_start);
  put_word(&bus.basic[2], basic_warm_start);
}

void Kernal::start_io() {
  bus_.poke(1, 0x37);
  bus_.poke(0, 0x2f);
  const uint16_t period = video_ == Video::pal ? 0x4025 : 0x4295;
  using Settings = std::initializer_list<std::pair<int, int>>;
  for (const auto& [index, value] : Settings{{13, 0x7f},
                                             {0, 0x7f},
                                             {2, 0xff},
                                             {3, 0},
                                             {4, period & 0xff},
                                             {5, period >> 8},
                                             {15, 0x08},
                                             {13, 0x81},
                                             {14, 0x11}}) {
    bus_.cias[0].write(index, value, cpu_.cycles);
  }
  for (const auto& [index, value] : Settings{{13, 0x7f}, {0, 0x07}, {2, 0x3f}, {14, 0x08}, {15, 0x08}}) {
    bus_.cias[1].write(index, value, cpu_.cycles);
  }
}

void Kernal::start_screen() {
  for (const auto& [index, value] : std::initializer_list<std::pair<int, int>>{
           {0x11, 0x9b}, {0x12, 0x37}, {0x16, 0x08}, {0x18, 0x14}, {0x1a, 0}, {0x20, 14}, {0x21, 6}}) {
    bus_.vic.write(index, value, cpu_.cycles);
  }
  bus_.ram[input_device] = keyboard;
  bus_.ram[output_device] = screen;
  bus_.ram[pal_flag] = video_ == Video::pal;
  editor_.reset();
}

void Kernal::clear_variables() {
  std::fill(&bus_.ram[2], &bus_.ram[0x100], 0);
  std::fill(&bus_.ram[0x200], &bus_.ram[0x400], 0);
}

void Kernal::restore_vectors() {
  put_word(&bus_.ram[ram_vectors], irq_handler);
  put_word(&bus_.ram[ram_vectors + 2], brk_handler);
  put_word(&bus_.ram[ram_vectors + 4], nmi_handler);
}

void Kernal::boot() {
  const Bytes basic_zero_page(&bus_.ram[2], &bus_.ram[io_status]);
  start_io();
  clear_variables();
  restore_vectors();
  start_screen();
  // BASIC leaves its part of the zero page full of values that no program should count on.
  std::copy(basic_zero_page.begin(), basic_zero_page.end(), &bus_.ram[2]);
  bus_.ram[device_number] = disk.empty() ? 0 : drive;
  put_word(&bus_.ram[basic_top], 0xa000);
  load_basic(Bytes{basic_start & 0xff, basic_start >> 8, 0, 0});
}

void Kernal::load_basic(ByteView program) {
  load(program, basic_start);
  for (const int pointer : {0, 2, 4})
    put_word(&bus_.ram[basic_variables + pointer], basic_start + program.size() - 2);
}

void Kernal::load(ByteView program, uint16_t address) {
  for (const uint8_t byte : program.subspan(2)) bus_.write(address++, byte, cpu_.cycles);
  put_word(&bus_.ram[load_end], address);
}

void Kernal::tick_clock() {
  for (int byte = 2; byte >= 0 && ++bus_.ram[jiffies + byte] == 0;) --byte;
}

void Kernal::print(uint8_t petscii) {
  editor_.print(petscii, cpu_.cycles);
  cpu_.cycles += print_cycles;
  cpu_.registers.status &= ~flag::no_interrupts;  // as the real editor does
}

void Kernal::plot() {
  Registers& registers = cpu_.registers;
  if (!(registers.status & flag::carry)) editor_.move_to(registers.x, registers.y);
  registers.x = editor_.row();
  registers.y = editor_.column();
}

// Returns from a routine, with carry set on an error and N and Z describing A.
void Kernal::finish(uint8_t error) {
  Registers& registers = cpu_.registers;
  if (error) registers.a = error;
  registers.status &= ~(flag::carry | flag::zero | flag::negative);
  registers.status |=
      (error ? flag::carry : 0) | (registers.a ? 0 : flag::zero) | (registers.a & flag::negative);
  cpu_.cycles += call_cycles;
  cpu_.return_from_subroutine(bus_);
}

Stop Kernal::end_program() {
  if (!bus_.basic_visible()) throw Fault("the program returned to BASIC with the BASIC ROM switched off");
  if (cpu_.registers.pc != basic_ready) {
    for (const char letter : std::string_view("\rREADY.\r")) editor_.print(letter, cpu_.cycles);
  }
  cpu_.registers.pc = basic_ready;
  return Stop::returned_to_basic;
}

// Returns false once the program has done little but ask for a key for a second.
bool Kernal::get_key() {
  if (!keys.empty()) {
    cpu_.registers.a = cpu_.registers.y = keys.front();
    cpu_.registers.x = 1;
    keys.pop_front();
    polling_since_ = never;
    return true;
  }
  const uint64_t now = cpu_.cycles;
  if (now - std::exchange(last_poll_, now) > longest_pause_in_polling) polling_since_ = never;
  polling_since_ = std::min(polling_since_, now);
  cpu_.registers.a = 0;
  if (now - polling_since_ < polling_that_means_waiting) return true;
  polling_since_ = never;
  return false;
}

// Returns false if the keys run out before RETURN.
bool Kernal::get_line_character() {
  for (; line_.empty() || line_.back() != return_key; keys.pop_front()) {
    if (keys.empty()) return false;
    const uint8_t key = keys.front();
    if (key == delete_key && !line_.empty()) {
      line_.pop_back();
      print(key);
    } else if (key == return_key) {
      line_.push_back(key);
    } else if ((key & 0x7f) >= ' ') {
      line_.push_back(key);
      print(key);
    }
  }
  cpu_.registers.a = line_.front();
  line_.pop_front();
  return true;
}

void Kernal::get_file_byte() {
  ByteView& unread = channels_[input_channel_].unread;
  cpu_.registers.a = unread.empty() ? return_key : unread.front();
  if (unread.size() <= 1) bus_.ram[io_status] |= end_of_file | (unread.empty() ? read_timeout : 0);
  if (!unread.empty()) unread = unread.subspan(1);
}

const DiskFile* Kernal::named_file() const {
  Bytes pattern;
  uint16_t address = bus_.ram[name_address] | bus_.ram[name_address + 1] << 8;
  while (pattern.size() < bus_.ram[name_length]) pattern.push_back(bus_.fetch(address++));
  const auto found = std::find_if(disk.begin(), disk.end(),
                                  [&](const DiskFile& file) { return matches(pattern, file.name); });
  return found == disk.end() ? nullptr : &*found;
}

void Kernal::open() {
  Channel channel{.device = bus_.ram[device_number]};
  if (channel.device > screen) {
    if (channel.device != drive || disk.empty()) return finish(device_not_present);
    if (const DiskFile* file = named_file()) channel.unread = file->contents;
  }
  bus_.ram[io_status] = 0;
  finish(channels_.emplace(bus_.ram[file_number], channel).second ? 0 : file_open);
}

void Kernal::select(uint16_t device_variable) {
  const auto found = channels_.find(cpu_.registers.x);
  if (found == channels_.end()) return finish(file_not_open);
  bus_.ram[device_variable] = found->second.device;
  bus_.ram[io_status] = 0;
  if (device_variable == input_device) input_channel_ = found->first;
  finish();
}

void Kernal::load_file() {
  if (bus_.ram[device_number] != drive || disk.empty()) return finish(device_not_present);
  const DiskFile* file = named_file();
  if (!file || file->contents.size() < 2) return finish(file_not_found);
  Registers& registers = cpu_.registers;
  const Bytes& bytes = file->contents;
  load(bytes, bus_.ram[secondary_address] ? bytes[0] | bytes[1] << 8 : registers.x | registers.y << 8);
  bus_.ram[io_status] = end_of_file;
  registers.x = bus_.ram[load_end];
  registers.y = bus_.ram[load_end + 1];
  finish();
}

bool Kernal::serve_files(uint16_t routine) {
  Registers& registers = cpu_.registers;
  switch (routine) {
    case open_file: open(); return true;
    case chkin: select(input_device); return true;
    case chkout: select(output_device); return true;
    case load_routine: load_file(); return true;
    case setlfs:
      bus_.ram[file_number] = registers.a;
      bus_.ram[device_number] = registers.x;
      bus_.ram[secondary_address] = registers.y;
      break;
    case setnam:
      bus_.ram[name_length] = registers.a;
      put_word(&bus_.ram[name_address], registers.x | registers.y << 8);
      break;
    case readst: registers.a = bus_.ram[io_status]; break;
    case close_file: channels_.erase(registers.a); break;
    case clall: channels_.clear(); [[fallthrough]];
    case clrchn:
      bus_.ram[input_device] = keyboard;
      bus_.ram[output_device] = screen;
      break;
    default: return false;
  }
  finish();
  return true;
}

std::optional<Stop> Kernal::serve() {
  Registers& registers = cpu_.registers;
  switch (registers.pc) {
    case sys_return:
    case basic_ready:
    case basic_cold_start:
    case basic_warm_start: return end_program();
    case system_reset: boot(); return end_program();
    case brk_handler: {
      const auto saved = [&](int depth) { return bus_.ram[stack_page + uint8_t(registers.stack + depth)]; };
      throw Fault("the program ran into a BRK at ${:04X}", uint16_t((saved(5) | saved(6) << 8) - 2));
    }
    case cint: start_screen(); break;
    case ioinit: start_io(); break;
    case ramtas: clear_variables(); break;
    case restor: restore_vectors(); break;
    case setmsg:
    case scnkey: break;
    case stop_key: registers.a = 0xff; break;
    case udtim: tick_clock(); break;
    case plot_routine: plot(); break;
    case screen_size:
      registers.x = Screen::columns;
      registers.y = Screen::rows;
      break;
    case rdtim:
      registers.y = bus_.ram[jiffies];
      registers.x = bus_.ram[jiffies + 1];
      registers.a = bus_.ram[jiffies + 2];
      break;
    case settim:
      bus_.ram[jiffies] = registers.y;
      bus_.ram[jiffies + 1] = registers.x;
      bus_.ram[jiffies + 2] = registers.a;
      break;
    case chrout:
      if (bus_.ram[output_device] == screen) print(registers.a);
      break;
    case chrin:
    case getin:
      if (bus_.ram[input_device] > screen) {
        get_file_byte();
      } else if (!(registers.pc == getin ? get_key() : get_line_character())) {
        return Stop::waiting_for_key;
      }
      break;
    default:
      if (serve_files(registers.pc)) return std::nullopt;
      throw Fault(
          "the program entered the ROM at ${:04X}, and the simulator has only the KERNAL's jump table\n"
          "  help: run it with --engine vice",
          registers.pc);
  }
  finish();
  return std::nullopt;
}

}  // namespace nnc64::simulator

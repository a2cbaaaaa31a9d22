#include "tools/simulator/devices.h"

#include <algorithm>

#include "tools/simulator/bus.h"

namespace nnc64::simulator {
namespace {

void set_byte(auto& number, int index, uint8_t value) {
  number = (number & ~(0xffU << (8 * index))) | (unsigned{value} << (8 * index));
}

namespace cia {
constexpr int first_timer = 4, interrupts = 13, first_control = 14;
constexpr uint8_t started = 0x01, one_shot = 0x08, force_load = 0x10, counts_pin = 0x20, chained = 0x40;
}  // namespace cia

namespace vic {
constexpr int control = 0x11, raster = 0x12, interrupts = 0x19, enabled = 0x1a, first_colour = 0x20;
constexpr uint8_t screen_on = 0x10;
constexpr int first_text_line = 0x30, last_text_line = 0xf7;
constexpr int fetch_start_cycle = 11, fetch_cycles = 43;
}  // namespace vic

namespace reu {
constexpr uint8_t execute = 0x80, autoload = 0x20, at_once = 0x10;
constexpr uint8_t fixed_c64_address = 0x80, fixed_reu_address = 0x40;
constexpr uint8_t finished = 0x40, differs = 0x20, large_chips = 0x10;
enum Direction : uint8_t { to_reu, to_c64, swap, compare };
constexpr size_t kb = 1024;
}  // namespace reu

}  // namespace

bool Cia::Timer::tick() {
  if (count_orders & 8) --counter;
  const bool underflow = counter == 0 && (count_orders & 4);
  if (underflow && (control & cia::one_shot)) {
    control &= ~cia::started;
    counts_cycles = false;
    count_orders = 0;
  }
  if (underflow || (load_orders & 2)) {
    counter = latch;
    count_orders &= ~4;
  }
  count_orders = ((count_orders << 1) & 15) | counts_cycles;
  load_orders = (load_orders << 1) & 3;
  return underflow;
}

uint64_t Cia::Timer::uneventful_cycles() const {
  if (load_orders != 0 || count_orders != (counts_cycles ? 15 : 0)) return 0;
  return counts_cycles ? std::max(counter - 1, 0) : never;
}

uint64_t Cia::uneventful_cycles() const {
  return std::min(timers_[0].uneventful_cycles(), timers_[1].uneventful_cycles());
}

void Cia::tick() {
  ++time_;
  if (timers_[0].tick()) {
    flags_ |= 1;
    if ((timers_[1].control & cia::started) && (timers_[1].control & cia::chained))
      timers_[1].count_orders |= 2;
  }
  if (timers_[1].tick()) flags_ |= 2;
  if (flags_ & enabled_) interrupting_since_ = std::min(interrupting_since_, time_);
}

void Cia::advance(uint64_t now) {
  while (time_ < now) {
    const uint64_t skipped = std::min(uneventful_cycles(), now - time_);
    for (Timer& timer : timers_) timer.counter -= timer.counts_cycles ? skipped : 0;
    time_ += skipped;
    if (time_ < now) tick();
  }
}

uint64_t Cia::next_event() const {
  if (enabled_ == 0 || interrupting_since_ != never || uneventful_cycles() == never) return never;
  return time_ + uneventful_cycles() + 1;
}

uint8_t Cia::read(int index, uint64_t now) {
  advance(now);
  switch (index) {
    case 0:
    case 1: return port(index);
    case 2:
    case 3: return ports_[index];
    case 4:
    case 5:
    case 6:
    case 7: return timers_[(index - cia::first_timer) / 2].counter >> (8 * (index % 2));
    case cia::interrupts:
      return std::exchange(flags_, 0) | (std::exchange(interrupting_since_, never) == never ? 0 : 0x80);
    case 14:
    case 15: return timers_[index - cia::first_control].control;
    default: return 0;
  }
}

void Cia::write(int index, uint8_t value, uint64_t now) {
  advance(now);
  if (index < cia::first_timer) {
    ports_[index] = value;
  } else if (index < cia::first_timer + 4) {
    Timer& timer = timers_[(index - cia::first_timer) / 2];
    set_byte(timer.latch, index % 2, value);
    if (index % 2 == 1 && !(timer.control & cia::started)) timer.load_orders |= 1;
  } else if (index == cia::interrupts) {
    enabled_ = (value & 0x80 ? enabled_ | value : enabled_ & ~value) & 0x1f;
    if (flags_ & enabled_) interrupting_since_ = std::min(interrupting_since_, now + 1);
  } else if (index >= cia::first_control) {
    Timer& timer = timers_[index - cia::first_control];
    const uint8_t other_sources = cia::counts_pin | (index == cia::first_control ? 0 : cia::chained);
    timer.control = value & ~cia::force_load;
    timer.counts_cycles = (value & cia::started) && !(value & other_sources);
    timer.count_orders = (timer.count_orders & ~3) | (timer.counts_cycles ? 3 : 0);
    if (value & cia::force_load) timer.load_orders |= 1;
  }
}

Vic::Vic(Video video) : line_cycles_(video == Video::pal ? 63 : 65), lines_(video == Video::pal ? 312 : 263) {
  registers_[0x18] = 0x14;
}

int Vic::line_at(uint64_t time) const { return static_cast<int>(time / line_cycles_ % lines_); }

int Vic::interrupt_line() const { return registers_[vic::raster] | (registers_[vic::control] & 0x80) << 1; }

uint64_t Vic::next_time(int line, int cycle, uint64_t after) const {
  if (line >= lines_) return never;
  const int frame = lines_ * line_cycles_;
  const uint64_t time = after - after % frame + (line * line_cycles_ + cycle);
  return time > after ? time : time + frame;
}

void Vic::match_raster(uint64_t now) {
  if (next_match_ <= now) {
    raster_flag_ = true;
    if (registers_[vic::enabled] & 1) interrupting_since_ = std::min(interrupting_since_, next_match_);
    next_match_ = next_time(interrupt_line(), 0, now);
  }
}

// The screen shows in a frame only if it is on at that frame's first text line.
void Vic::schedule_fetch(uint64_t after) {
  const bool on = registers_[vic::control] & vic::screen_on;
  const int first = vic::first_text_line + (registers_[vic::control] & 7);
  next_fetch_ = on ? next_time(first, vic::fetch_start_cycle, after) : never;
}

uint64_t Vic::advance(uint64_t now) {
  uint64_t stolen = 0;
  while (next_fetch_ <= now + stolen) {
    stolen += vic::fetch_cycles;
    if (line_at(next_fetch_) + 8 <= vic::last_text_line) {
      next_fetch_ += uint64_t{8} * line_cycles_;
    } else {
      schedule_fetch(next_fetch_);
    }
  }
  match_raster(now + stolen);
  return stolen;
}

uint64_t Vic::next_event() const { return std::min(next_fetch_, next_match_); }

uint8_t Vic::read(int index, uint64_t now) {
  match_raster(now);
  switch (index) {
    case vic::control: return (registers_[index] & 0x7f) | (line_at(now) >> 8) << 7;
    case vic::raster: return line_at(now);
    case 0x16: return registers_[index] | 0xc0;
    case 0x18: return registers_[index] | 0x01;
    case vic::interrupts: return 0x70 | raster_flag_ | (interrupting_since_ == never ? 0 : 0x80);
    case vic::enabled: return registers_[index] | 0xf0;
    default: return registers_[index] | (index > 0x2e ? 0xff : index >= vic::first_colour ? 0xf0 : 0);
  }
}

void Vic::write(int index, uint8_t value, uint64_t now) {
  match_raster(now);
  const int old_line = interrupt_line();
  registers_[index] = value;
  if (interrupt_line() != old_line) {
    next_match_ = interrupt_line() == line_at(now) ? now : next_time(interrupt_line(), 0, now);
  }
  if (index == vic::interrupts && (value & 1)) raster_flag_ = false;
  const bool interrupting = raster_flag_ && (registers_[vic::enabled] & 1);
  interrupting_since_ = interrupting ? std::min(interrupting_since_, now) : never;

  const bool in_text = next_fetch_ != never && line_at(next_fetch_) >= vic::first_text_line + 8;
  if (index == vic::control && !in_text) schedule_fetch(now);
}

uint8_t Reu::read(int index) {
  switch (index) {
    case 0: return std::exchange(status_, 0) | (memory.size() > 128 * reu::kb ? reu::large_chips : 0);
    case 1: return command_;
    case 2:
    case 3: return counters_.c64_address >> (8 * (index - 2));
    case 4:
    case 5: return counters_.reu_address >> (8 * (index - 4));
    case 6: return counters_.reu_address >> 16 | 0xf8;
    case 7:
    case 8: return counters_.length >> (8 * (index - 7));
    case 9: return interrupt_mask_ | 0x1f;
    case 10: return address_control_ | 0x3f;
    default: return 0xff;
  }
}

// Writing one byte of a 16-bit counter also restores its other byte to what was last written.
void Reu::write(int index, uint8_t value) {
  switch (index) {
    case 1: command_ = value; break;
    case 2:
    case 3:
      set_byte(written_.c64_address, index - 2, value);
      counters_.c64_address = written_.c64_address;
      break;
    case 4:
    case 5:
      set_byte(written_.reu_address, index - 4, value);
      counters_.reu_address = (counters_.reu_address & 0xff0000) | (written_.reu_address & 0xffff);
      break;
    case 6:
      set_byte(written_.reu_address, 2, value);
      set_byte(counters_.reu_address, 2, value);
      break;
    case 7:
    case 8:
      set_byte(written_.length, index - 7, value);
      counters_.length = written_.length;
      break;
    case 9: interrupt_mask_ = value; break;
    case 10: address_control_ = value; break;
    default: break;
  }
}

bool Reu::ordered(bool by_ff00) const {
  return (command_ & reu::execute) && by_ff00 == !(command_ & reu::at_once);
}

// Returns false if a comparison finds a difference.
bool Reu::move_byte(Bus& bus, uint64_t now) {
  // A 256 KB unit decodes 512 KB, and has nothing in the upper half.
  const size_t offset =
      counters_.reu_address & ((memory.size() == 256 * reu::kb ? 512 * reu::kb : memory.size()) - 1);
  uint8_t absent = 0xff;
  uint8_t& cell = offset < memory.size() ? memory[offset] : absent;
  const auto address = static_cast<uint16_t>(counters_.c64_address);
  switch (command_ & 3) {
    case reu::to_reu: cell = bus.read(address, now); return true;
    case reu::to_c64: bus.write_by_dma(address, cell, now); return true;
    case reu::swap: bus.write_by_dma(address, std::exchange(cell, bus.read(address, now)), now); return true;
    default: return cell == bus.read(address, now);
  }
}

uint64_t Reu::transfer(Bus& bus, uint64_t now) {
  // The controller counts 19 bits. Larger units latch the rest, so a transfer wraps within its 512 KB.
  constexpr uint32_t counted = 512 * reu::kb - 1;
  const size_t wrap = memory.size() == 128 * reu::kb ? memory.size() : counted + 1;
  const int byte_cycles = (command_ & 3) == reu::swap ? 2 : 1;
  command_ = (command_ & ~reu::execute) | reu::at_once;
  uint64_t cycles = 0;
  for (bool more = true; more;) {
    cycles += byte_cycles;
    const bool same = move_byte(bus, now + cycles);
    if (!(address_control_ & reu::fixed_c64_address)) ++counters_.c64_address;
    if (!(address_control_ & reu::fixed_reu_address)) {
      const uint32_t next = (counters_.reu_address & counted) + 1;
      counters_.reu_address = (counters_.reu_address & ~counted) | (next == wrap ? 0 : next & counted);
    }
    const bool last = counters_.length == 1;
    if (!last) counters_.length = (counters_.length - 1) & 0xffff;
    status_ |= (last ? reu::finished : 0) | (same ? 0 : reu::differs);
    if (!same && !last) ++cycles;
    more = same && !last;
  }
  if (command_ & reu::autoload) counters_ = written_;
  return cycles;
}

}  // namespace nnc64::simulator

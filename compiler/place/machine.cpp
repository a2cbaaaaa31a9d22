#include "compiler/place/machine.h"

#include <algorithm>

#include "compiler/support/pages.h"

namespace nnc64::place {

std::vector<Span> without(const std::vector<Span>& spans, Span hole) {
  std::vector<Span> rest;
  for (const Span& span : spans) {
    for (const Span side :
         {Span{span.start, std::min(span.end, hole.start)}, Span{std::max(span.start, hole.end), span.end}}) {
      if (side.bytes() > 0) rest.push_back(side);
    }
  }
  return rest;
}

std::string_view name_of(Memory memory) {
  switch (memory) {
    case Memory::ram: return "ram";
    case Memory::full: return "full";
    case Memory::reu: return "reu";
    case Memory::easyflash: break;
  }
  return "easyflash";
}

int Expansion::fetched_bytes(int wanted) const { return copies_whole_pages ? page_up(wanted) : wanted; }

int64_t Expansion::fetch_cycles(int wanted) const {
  return wanted == 0 ? 0 : setup_cycles + int64_t{fetched_bytes(wanted)} * cycles_per_page / page_bytes;
}

Target plain_ram() { return {}; }

Target fixed_ram(Memory memory, Loading loading, std::optional<Span> workspace) {
  if (memory == Memory::ram) return {.loading = loading, .ram = {{0, io.start}}};
  const bool is_on_top = workspace && workspace->end == cpu_vectors.start;
  return {.memory = memory,
          .loading = loading,
          .ram = {{0, is_on_top ? workspace->start : cpu_vectors.start}},
          .port = port::all_ram,
          .workspace = workspace};
}

// The cycles are those of runtime6502/memory/reu.s and dma.s.
Target with_reu(int reu_bytes, int longest_transfer, Loading loading, int running_port) {
  constexpr int setup_cycles = 390;
  constexpr int burst_cycles = 40;
  const int end = running_port == port::unchanged ? io.start : cpu_vectors.start;
  Target target{.memory = Memory::reu,
                .loading = loading,
                .ram = {{0, end}},
                .port = running_port,
                .expansion = Expansion{"REU", reu_bytes, setup_cycles,
                                       page_bytes + burst_cycles * page_bytes / longest_transfer}};
  if (running_port == port::ram_and_io) target.ram = without(target.ram, io);
  return target;
}

// The cycles are those of runtime6502/memory/easyflash.s.
Target with_cartridge(bool reads_in_place) {
  return {.memory = Memory::easyflash,
          .loading = Loading::by_step,
          .ram = {{0, reads_in_place ? cartridge_window.start : cpu_vectors.start}},
          .ceiling = cartridge_window.start,
          .port = reads_in_place ? port::cartridge : port::all_ram,
          .expansion = Expansion{.name = "cartridge",
                                 .bytes = (cartridge_banks - first_model_bank) * cartridge_window.bytes(),
                                 .setup_cycles = 110,
                                 .cycles_per_page = 2690,
                                 .copies_whole_pages = true,
                                 .reaches_under_io = false,
                                 .window_bytes = reads_in_place ? cartridge_window.bytes() : 0}};
}

bool Limits::reserves(Span span) const {
  return std::ranges::any_of(reserved, [&](Span range) { return range.overlaps(span); });
}

}  // namespace nnc64::place

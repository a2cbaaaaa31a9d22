#include "compiler/select/rig.h"

#include <algorithm>
#include <bit>

#include "compiler/fixed/steps.h"
#include "compiler/kernels/writer.h"
#include "compiler/support/pages.h"
#include "compiler/support/text.h"

namespace nnc64::select {
namespace {

constexpr int rig_code_address = 0x0200;
// The kernel returns to the bottom of the stack's page, where the machine stops.
constexpr int stop_address = 0x0100;

simulator::Range range_at(int address, int bytes) {
  return {static_cast<uint16_t>(address), static_cast<uint32_t>(bytes)};
}

}  // namespace

std::string Runtime::equates() const {
  return fmt::format(
      "zero_page = ${:02x}\ncompact_runtime = {:d}\nlongest_transfer = {}\nrunning_port = ${:02x}\n",
      zero_page_first, is_compact, longest_transfer, port);
}

std::optional<Rig> Rig::load(const kernels::Task& task, const kernels::Kernel& kernel, const Runtime& runtime,
                             std::optional<InPlace> in_place) {
  const std::vector<fixed::Buffer>& buffers = task.program.buffers;
  const std::vector<int> used = fixed::buffers_of(task.step);
  const int output = used.front();
  Runtime with_port = runtime;
  const int port = with_port.port =
      kernel.reu_tables.empty() ? place::port::all_ram : place::port::ram_and_io;
  Rig rig(task.program);
  Text equates;
  equates.append(with_port.equates());

  // RAM is handed out downwards. Odd gaps keep buffers from sharing an alignment.
  constexpr int gap = 37;
  int top = port == place::port::all_ram ? place::reu_trigger : place::io.start;
  int reu_end = 0;
  std::map<std::string, int> table_addresses;
  for (const kernels::ReuTable& table : kernel.reu_tables) {
    const int address = (reu_end + table.alignment - 1) & -table.alignment;
    if (!table_addresses.emplace(table.label, address).second) continue;
    equates("{} = {}", table.label, address);
    reu_end = address + table.bytes;
  }
  if (in_place) {
    const int low = std::min(in_place->distance, 0);
    top -= std::max(buffers[in_place->input].bytes, in_place->distance + buffers[output].bytes) - low + gap;
    rig.addresses_ = {{in_place->input, top - low}, {output, top - low + in_place->distance}};
  }
  for (const int buffer : used) {
    const fixed::Buffer& contents = buffers[buffer];
    if (contents.is_in_reu) {
      rig.addresses_[buffer] = std::exchange(reu_end, reu_end + contents.bytes);
      rig.writable_.push_back(range_at(place::reu_trigger, 1));  // a store there starts the DMA
    } else {
      if (!rig.addresses_.contains(buffer)) rig.addresses_[buffer] = top -= contents.bytes + gap;
      if (contents.role != fixed::Buffer::Role::constant)
        rig.writable_.push_back(range_at(rig.addresses_[buffer], contents.bytes));
    }
    equates("{} = {}", kernels::buffer_label(buffer), rig.addresses_[buffer]);
  }
  top = page_down(top - kernel.workspace_bytes);
  if (top < rig_code_address) return std::nullopt;
  equates("workspace = {}", top);

  std::optional<assembler::Slicing> slicing;
  if (runtime.slice_cycles > 0) {
    slicing = {runtime.slice_cycles, {{task.label, kernel.zero_page_bytes}}};
    equates("rig_entry = slice_begin\nslice_root: jsr {}\nlda #0\nrts", task.label);
  }
  const assembler::Object object(
      {.sources = {{"rig", equates.str()}, source_of(task.label, kernel)}, .slicing = slicing});
  rig.object_ = object;
  rig.label_ = task.label;
  rig.code_bytes_ = object.initialised_bytes();
  const int variables = page_down(top - object.uninitialised_bytes());
  if (rig_code_address + rig.code_bytes_ > variables) return std::nullopt;
  const assembler::Image image = object.link({rig_code_address, variables});
  rig.entry_ = image.symbols.at(slicing ? "rig_entry" : task.label);
  if (slicing) rig.resume_ = image.symbols.at("slice_resume");
  rig.writable_.push_back(range_at(top, kernel.workspace_bytes));
  rig.writable_.push_back(range_at(runtime.zero_page_first, kernel.zero_page_bytes));
  for (const assembler::Span& span : image.writable)
    rig.writable_.push_back(range_at(span.start, span.bytes));

  if (reu_end > 0) {
    Bytes reu(std::bit_ceil(static_cast<unsigned>(std::max(reu_end, place::smallest_reu_bytes))));
    for (const kernels::ReuTable& table : kernel.reu_tables)
      std::ranges::copy(table.contents(), reu.begin() + table_addresses.at(table.label));
    rig.machine_.attach_reu(std::move(reu));
  }
  rig.machine_.fill_ram(rig.code_bytes_);
  rig.machine_.poke(1, port);
  rig.machine_.write(rig_code_address, image.initialised);
  rig.machine_.add_breakpoint(stop_address);
  for (const int buffer : used) rig.write(buffer, buffers[buffer].contents);
  return rig;
}

void Rig::write(int buffer, ByteView bytes) {
  const int address = addresses_.at(buffer);
  if (!program_->buffers[buffer].is_in_reu) return machine_.write(address, bytes);
  machine_.write_reu(address, bytes);
}

Bytes Rig::read(int buffer) const {
  const int address = addresses_.at(buffer);
  const fixed::Buffer& wanted = program_->buffers[buffer];
  if (!wanted.is_in_reu) return machine_.read(address, wanted.bytes);
  return machine_.read_reu(address, wanted.bytes);
}

std::optional<int64_t> Rig::run(int64_t most_cycles) {
  const std::optional<int64_t> first = call(entry_, most_cycles);
  if (!resume_) return first;
  int64_t total = 0;
  do {
    machine_.write(2, Bytes(page_bytes - 2, static_cast<uint8_t>(total)));
    const std::optional<int64_t> slice = call(*resume_, most_cycles - total);
    if (!slice) return std::nullopt;
    total += *slice;
    longest_slice_ = std::max(longest_slice_, *slice);
  } while (machine_.registers().a != 0);
  return total;
}

std::optional<int64_t> Rig::call(int address, int64_t most_cycles) {
  if (most_cycles <= 0) return std::nullopt;
  machine_.write(0x01fe, Bytes{(stop_address - 1) & 0xff, (stop_address - 1) >> 8});
  machine_.registers().stack = 0xfd;
  machine_.registers().pc = address;
  const uint64_t start = machine_.cycles();
  if (machine_.run_for(most_cycles) == simulator::Stop::time_up) return std::nullopt;
  return machine_.cycles() - start;
}

}  // namespace nnc64::select

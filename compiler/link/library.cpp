#include "compiler/link/library.h"

#include <algorithm>

#include "compiler/link/blob_files.h"
#include "compiler/link/package.h"
#include "compiler/media/boot.h"
#include "compiler/support/runtime_files.h"
#include "compiler/support/text.h"

namespace nnc64::link {
namespace {

using toolchain::Kind;

// An interrupt of the user's program then waits no longer than about two raster lines.
constexpr int longest_transfer_for_a_guest = 64;
// Lack of room is worth a note if it costs this much.
constexpr double notable_slowdown = 1.25;

OutputFile text_file(const Path& path, std::string_view text) { return {path, {text.begin(), text.end()}}; }

emit::Settings emit_settings(const graph::Graph& graph, const LibraryRequest& request) {
  return {.name = request.name,
          .inputs = graph::input_edges(graph),
          .outputs = graph::output_edges(graph),
          .save_zero_page = request.save_zero_page,
          .slice = request.slice};
}

// A byte of zero page makes unrolled kernels quicker and smaller, but each of their pauses slower.
void ask_for_slices(Product& product, const LibraryRequest& request) {
  if (!request.slice) return;
  plan::ZeroPage& zero_page = product.code.zero_page;
  const int more_bytes = request.save_zero_page ? 0 : std::max(*request.slice - 3000, 0) / 140;
  zero_page.last =
      std::min(zero_page.last, zero_page.first + kernels::least_zero_page_bytes + more_bytes - 1);
  product.slice = {*request.slice,
                   emit::cycles_around_a_slice(product.code.memory != plan::Memory::ram,
                                               request.save_zero_page ? zero_page.bytes() : 0)};
}

std::string zero_page_summary(plan::ZeroPage used, const LibraryRequest& request) {
  Text text;
  text("zero page  ${:02x}-${:02x}", used.first, used.last);
  if (used.last >= toolchain::kernal_zero_page) {
    text("note       the KERNAL's zero page begins at ${:02x}: keep its interrupt from running during a call",
         toolchain::kernal_zero_page);
  } else if (!request.save_zero_page) {
    text("note       that zero page is BASIC's: to return to BASIC, restore it or use --save-zero-page");
  }
  return text.str();
}

// Adds the files that are loaded apart, and says which RAM the model takes at fixed addresses.
void add_fixed_memory(Library& library, const Options& options) {
  const Compiled& compiled = library.compiled;
  const plan::Plan& plan = compiled.plan;
  const std::string& name = library.name;
  Text summary;
  for (const plan::Region& region : plan.map) {
    if (region.space != plan::Region::Space::fixed) continue;
    summary("also uses  ${:04x}-${:04x} for {}", region.address, region.address + region.bytes - 1,
            region.name);
  }
  for (const emit::Part& part : compiled.model.parts) {
    const std::string file = fmt::format("{}_{:04x}.prg", name, part.address);
    library.files.push_back({file, media::with_load_address(part.address, part.bytes)});
    summary("load       {} too, before {}_init", file, name);
  }
  if (options.code.memory == plan::Memory::reu) {
    library.files.push_back({name + ".reu", reu_file(compiled)});
    if (!plan.target.has_reu())
      summary("note       the model does better without the REU, so {}.reu is blank", name);
  } else if (options.code.memory == plan::Memory::easyflash) {
    library.files.push_back({name + "_banks.bin", compiled.model.image});
    summary("cartridge  {}_banks.bin, from EasyFlash bank {} on", name, place::first_model_bank);
  }
  if (static_cast<double>(plan.cycles) > notable_slowdown * static_cast<double>(plan.roomiest_cycles)) {
    summary(
        "note       lack of room costs speed: with RAM enough it would take about {}% less time; see "
        "--max-ram{}",
        100 - 100 * plan.roomiest_cycles / plan.cycles, library.is_blob ? " and --origin" : "");
  }
  library.summary += summary.str();
}

std::string cc65_configuration(const plan::Plan& plan) {
  constexpr std::string_view hole = "{ceiling}";
  std::string text(runtime_files().at("toolchain/guest.cfg"));
  return text.replace(text.find(hole), hole.size(), fmt::format("{:04X}", plan.ceiling));
}

std::string llvm_mos_script(const plan::Plan& plan, const std::string& name) {
  constexpr int stack_bytes = 256;
  Text text;
  if (plan.ceiling < place::io.start) {
    text("/* The SDK's layout, with the stack below the memory of {}. Pass this file with -T. */", name);
    text("INCLUDE link.ld\n__stack = 0x{:04x};", plan.ceiling);
  } else {
    text("/* Checks for a program that holds {}. Pass this file to the linker like an object file. */", name);
  }
  text("ASSERT(__heap_start <= 0x{:04x} - {}, \"the program leaves no room for the C stack\");", plan.ceiling,
       stack_bytes);
  text(
      "ASSERT(ADDR(.zp) + SIZEOF(.zp) <= 0x{:02x}, \"C variables lie in the zero page of {}: link with "
      "{}\");",
      plan.runtime.zero_page_first, name, toolchain::reserve_zero_page_flag(plan.runtime.zero_page_first));
  return text.str();
}

std::string build_command(const plan::Plan& plan, Kind kind, const std::string& name) {
  if (kind == Kind::cc65)
    return fmt::format("cl65 -t c64 -O -C {0}.cfg -o main.prg main.c {0}.c {0}_kernels.s", name);
  return fmt::format("mos-c64-clang -Os {1} -o main.prg main.c {0}.c {0}_kernels.s {2}{0}.ld", name,
                     toolchain::reserve_zero_page_flag(plan.runtime.zero_page_first),
                     plan.ceiling < place::io.start ? "-T " : "");
}

Host guest_of(const graph::Graph& graph, const plan::Options& code, const LibraryRequest& request) {
  return {.limits = {.reserved = code.reserved, .max_ram = code.max_ram, .loadable_end = place::io.start},
          .settings = emit_settings(graph, request),
          .reaches_reu_edges = true};
}

// Given the whole machine, the planner would spend it on speed and leave nothing for the user's program. So
// source takes 22 KB of the 50, or 42 KB if that doubles its speed, or all if that doubles it again.
std::vector<Host> source_hosts(Host host, const plan::Options& code, Kind kind) {
  const std::string& name = host.settings.name;
  host.settings.is_guest_source = true;
  host.sizes_c_by_link = code.max_ram || code.kernels == plan::Kernels::c;
  if (code.max_ram || toolchain::is_installed(kind)) host.toolchain = toolchain::find(kind);
  // Through a pointer, so that the function keeps its symbol.
  host.application.c_files = {
      {name + "_main.c", fmt::format("#include \"{0}.h\"\nvoid (*volatile {0}_callee)(void) = {0}_invoke;\n"
                                     "int main(void) {{ {0}_init(); {0}_callee(); return 0; }}\n",
                                     name)}};
  // Parts are more files for the user's program to load, so they come last.
  if (!code.reserved.empty()) host.parts_gain = 100;
  if (code.max_ram) return {host};
  int linked_end = place::io.start;
  for (const place::Span& range : code.reserved) {
    if (range.end > place::program_start) linked_end = std::min(linked_end, range.start);
  }
  std::vector<Host> hosts;
  for (const int fiftieths : {28, 8, 0}) {
    host.limits.spare_bytes = (linked_end - place::program_start) * fiftieths / 50;
    hosts.push_back(host);
    host.gain *= 2;
  }
  return hosts;
}

// A blob that reaches under the BASIC ROM needs a caller that switches banks, so it does only if it must, or
// if --max-ram gives it the room.
std::vector<Host> blob_hosts(Host host, const plan::Options& code, int origin) {
  host.limits.program.start = origin;
  if (!code.reserved.empty()) host.parts_gain = 1.03;
  if (origin >= place::basic_rom.start || code.memory != plan::Memory::ram) return {host};
  Host below_basic = host;
  below_basic.limits.program.end = place::basic_rom.start;
  host.tier = code.max_ram ? 0 : 1;
  host.gain = 1.02;
  return {below_basic, host};
}

void add_labels(Blob& blob) {
  const std::string& name = blob.request.name;
  const auto add = [&](std::string_view suffix, int address) {
    blob.labels.emplace_back(fmt::format("{}_{}", name, suffix), address);
  };
  const auto add_variable = [&](const std::string& suffix) {
    add(suffix, blob.address_of(name + "_" + suffix));
  };
  add("start", blob.start);
  for (const std::string entry : {"init", "invoke", "reset"}) add(entry, blob.address_of("entry__" + entry));
  if (blob.request.slice) {
    for (const std::string entry : {"begin", "resume"}) add(entry, blob.address_of("entry__" + entry));
  }
  add_variable("progress");
  for (const auto& [side, places] :
       {std::pair("input", &blob.plan.program.inputs), {"output", &blob.plan.program.outputs}}) {
    for (size_t i = 0; i < places->size(); ++i) {
      if (!blob.plan.reu_address((*places)[i])) add_variable(fmt::format("{}{}", side, i));
    }
  }
  add("end", blob.linked.end);
}

}  // namespace

Library source_library(const graph::Graph& graph, const Options& options, const LibraryRequest& request) {
  const Kind kind = options.toolchain.value_or(toolchain::default_kind());
  plan::Options code = options.code;
  code.zero_page =
      zero_page_from(toolchain::first_zero_page + own_zero_page_bytes(kind), code.zero_page, kind);
  Product product{.code = code,
                  .hosts =
                      [&](const plan::Options& wanted) {
                        return source_hosts(guest_of(graph, wanted, request), wanted, kind);
                      },
                  .longest_transfer = longest_transfer_for_a_guest};
  ask_for_slices(product, request);
  const Compiled compiled = Driver(graph, options, product).compile();
  const plan::Plan& plan = compiled.plan;
  const emit::Model& model = compiled.model;

  const std::string& name = request.name;
  const std::string command = build_command(plan, kind, name);
  const bool cc65 = kind == Kind::cc65;
  Library library{
      .compiled = compiled,
      .name = name,
      .files = {text_file(name + ".h", fmt::format("/* Build with: {} */\n{}", command, model.header)),
                text_file(name + ".c", model.c_source),
                text_file(name + "_kernels.s",
                          cc65 ? model.object.ca65_source() : model.object.llvm_mos_source()),
                cc65 ? text_file(name + ".cfg", cc65_configuration(plan))
                     : text_file(name + ".ld", llvm_mos_script(plan, name))},
      .worst_cycles = model.worst_cycles,
      .slice = request.slice,
      .summary = fmt::format("build with {}\nRAM        about {} bytes\n{}", command, plan.ram_bytes(),
                             zero_page_summary(plan.zero_page(), request))};
  for (const assembler::Source& file : apps::print_library()) {
    library.files.push_back(text_file(Path("print") / file.name, file.text));
  }
  add_fixed_memory(library, options);
  return library;
}

int Blob::label(std::string_view suffix) const {
  const std::string name = fmt::format("{}_{}", request.name, suffix);
  return std::ranges::find(labels, name, &std::pair<std::string, int>::first)->second;
}

Blob link_blob(const graph::Graph& graph, const Options& options, const LibraryRequest& request, int origin) {
  constexpr int lowest_origin = 0x1000;
  const int first = options.code.zero_page.first;
  const auto hosts_at = [&](int start) {
    return [&, start](const plan::Options& code) {
      // The entry points for C save the zero page. NAME_resume() needs no C, and must save it itself.
      Host host =
          guest_of(graph, code, {request.name, request.save_zero_page && request.slice, request.slice});
      host.toolchain = toolchain::find(Kind::cc65);
      host.blob = {start, first};
      host.blob_saves_zero_page = request.save_zero_page;
      return blob_hosts(host, code, start);
    };
  };
  Product product{
      .code = options.code, .hosts = hosts_at(origin), .longest_transfer = longest_transfer_for_a_guest};
  product.code.zero_page =
      zero_page_from(first + own_zero_page_bytes(Kind::cc65), options.code.zero_page, Kind::cc65);
  if (origin > lowest_origin &&
      !place::Limits{.reserved = options.code.reserved}.reserves({lowest_origin, lowest_origin + 1}))
    product.remedies.push_back(
        {fmt::format("it fits with --origin 0x{:04x}", lowest_origin), hosts_at(lowest_origin)});
  ask_for_slices(product, request);
  Blob blob{Driver(graph, options, product).compile(), request, input_edges(graph), output_edges(graph)};
  blob.zero_page = {first, blob.plan.zero_page().last};
  blob.worst_cycles =
      emit::worst_cycles(blob.plan, {.save_zero_page = request.save_zero_page && request.slice});
  if (blob.worst_cycles && request.save_zero_page)
    *blob.worst_cycles += int64_t{blob.zero_page.bytes()} * emit::cycles_to_keep_a_zero_page_byte;
  add_labels(blob);
  return blob;
}

Library blob_library(const Blob& blob, const Options& options) {
  const std::string& name = blob.request.name;
  const int end = blob.linked.end;
  // A model that switches banks reaches its own RAM anyway, but its caller must see the inputs and outputs.
  const auto is_under_basic = [&](const plan::Region& region) {
    const bool matters =
        blob.plan.target.port == place::port::unchanged || region.address == blob.plan.layout.arena_address;
    return matters && region.space == plan::Region::Space::fixed &&
           place::basic_rom.overlaps({region.address, region.address + region.bytes});
  };
  Library library{.compiled = blob,
                  .name = name,
                  .is_blob = true,
                  .files = {{name + ".prg", blob.linked.prg},
                            text_file(name + ".lbl", vice_labels({blob.labels.begin(), blob.labels.end()})),
                            text_file(name + "_ca65.inc", assembler_include(blob, ";", "", false)),
                            text_file(name + "_acme.a", assembler_include(blob, ";", "")),
                            text_file(name + "_kickassembler.asm", assembler_include(blob, "//", ".label ")),
                            text_file(name + "_oscar64.h", c_include(blob))},
                  .worst_cycles = blob.worst_cycles,
                  .slice = blob.request.slice,
                  .summary = fmt::format("RAM        ${:04x}-${:04x}, {} bytes\n{}", blob.start, end - 1,
                                         end - blob.start, zero_page_summary(blob.zero_page, blob.request))};
  if (place::basic_rom.overlaps({blob.start, end}) || std::ranges::any_of(blob.plan.map, is_under_basic)) {
    library.summary +=
        "note       it lies under the BASIC ROM: clear bit 0 of $01 to call it and to read its outputs\n";
  } else if (blob.request.save_zero_page && leaves_room_for_basic(blob)) {
    library.files.push_back(text_file(name + ".bas", basic_listing(blob)));
  }
  add_fixed_memory(library, options);
  return library;
}

}  // namespace nnc64::link

#include "compiler/link/library.h"

#include <algorithm>

#include "compiler/link/blob_files.h"
#include "compiler/link/package.h"
#include "compiler/support/runtime_files.h"
#include "compiler/support/text.h"

namespace nnc64::link {
namespace {

using toolchain::Kind;

constexpr int basic_rom = 0xa000;
constexpr int basic_rom_end = 0xc000;

OutputFile text_file(const Path& path, std::string_view text) { return {path, {text.begin(), text.end()}}; }

emit::Settings emit_settings(const graph::Graph& graph, const LibraryRequest& request) {
  return {.name = request.name,
          .inputs = graph::input_edges(graph),
          .outputs = graph::output_edges(graph),
          .save_zero_page = request.save_zero_page};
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

// Adds what an REU or a cartridge must hold, and says which RAM the model takes at fixed addresses.
void add_fixed_memory(Library& library, const plan::Plan& plan, const emit::Model& model,
                      const std::string& name) {
  Text summary;
  for (const plan::Region& region : plan.map) {
    if (region.space != plan::Region::Space::fixed) continue;
    summary("also uses  ${:04x}-${:04x} for {}", region.address, region.address + region.bytes - 1,
            region.name);
  }
  if (plan.memory == plan::Memory::reu) {
    library.files.push_back({name + ".reu", reu_file(plan, model)});
  } else if (plan.memory == plan::Memory::easyflash) {
    library.files.push_back({name + "_banks.bin", model.image});
    summary("cartridge  {}_banks.bin, from EasyFlash bank {} on", name, plan::first_model_bank);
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
  if (plan.ceiling < plan::program_end) {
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
      plan.zero_page_first, name, toolchain::reserve_zero_page_flag(plan.zero_page_first));
  return text.str();
}

std::string build_command(const plan::Plan& plan, Kind kind, const std::string& name) {
  if (kind == Kind::cc65)
    return fmt::format("cl65 -t c64 -O -C {0}.cfg -o main.prg main.c {0}.c {0}_kernels.s", name);
  return fmt::format("mos-c64-clang -Os {1} -o main.prg main.c {0}.c {0}_kernels.s {2}{0}.ld", name,
                     toolchain::reserve_zero_page_flag(plan.zero_page_first),
                     plan.ceiling < plan::program_end ? "-T " : "");
}

// Given the whole machine, the planner would spend it on speed and leave nothing for the user's program.
plan::Plan plan_as_guest(plan::Planner& planner) {
  constexpr int room_for_two_models = 22 * 1024;
  constexpr int room_for_a_program = 42 * 1024;
  plan::Plan fastest = planner.plan();
  for (const int ram_bytes : {room_for_two_models, room_for_a_program}) {
    try {
      plan::Plan modest = planner.plan({.ram_bytes = ram_bytes});
      if (modest.cycles <= 2 * fastest.cycles) return modest;
    } catch (const plan::DoesNotFit&) {
      continue;
    }
  }
  return fastest;
}

// Only a link tells the size of the C, so --max-ram is checked on the smallest program that holds the model.
plan::Plan plan_source(plan::Planner& planner, const Options& options, Kind kind,
                       const emit::Settings& settings) {
  if (!options.code.max_ram) return plan_as_guest(planner);
  const auto add_main = [&](const plan::Plan&, toolchain::Job& job) {
    job.c_files.push_back(
        {fmt::format("{}_main.c", settings.name),
         fmt::format("#include \"{0}.h\"\nint main(void) {{ {0}_init(); {0}_invoke(); return 0; }}\n",
                     settings.name)});
  };
  return fit(planner, {.toolchain = toolchain::find(kind),
                       .emit = settings,
                       .max_ram = options.code.max_ram,
                       .complete = add_main})
      .plan;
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
  add_variable("progress");
  for (size_t i = 0; i < blob.inputs.size(); ++i) add_variable(fmt::format("input{}", i));
  for (size_t i = 0; i < blob.outputs.size(); ++i) add_variable(fmt::format("output{}", i));
  add("end", blob.linked.end);
}

Blob fit_blob(const graph::Graph& graph, const Options& options, const LibraryRequest& request, int origin) {
  const int first = options.code.zero_page.first;
  plan::Options code = options.code;
  code.zero_page = zero_page_from(first + own_zero_page_bytes(Kind::cc65), code.zero_page, Kind::cc65);

  const auto used = [&](const plan::Plan& plan) {
    return plan::ZeroPage{first, plan.zero_page_first + plan.zero_page_bytes - 1};
  };
  // The entry points save the model's zero page together with cc65's.
  Setting setting{.toolchain = toolchain::find(Kind::cc65),
                  .emit = emit_settings(graph, {.name = request.name}),
                  .budget = {.ram_bytes = plan::program_end - origin},
                  .start = origin,
                  .max_ram = options.code.max_ram};
  setting.complete = [&](const plan::Plan& plan, toolchain::Job& job) {
    job.blob = {origin, first, request.save_zero_page ? used(plan).bytes() : 0};
  };
  const auto link_with = [&](plan::Planner& planner) { return fit(planner, setting); };
  Blob blob{with_planner(graph, code, link_with), request, setting.emit.inputs, setting.emit.outputs};
  blob.zero_page = used(blob.plan);
  add_labels(blob);
  return blob;
}

}  // namespace

Library source_library(const graph::Graph& graph, const Options& options, const LibraryRequest& request) {
  const Kind kind = options.toolchain.value_or(toolchain::default_kind());
  plan::Options code = options.code;
  code.zero_page =
      zero_page_from(toolchain::first_zero_page + own_zero_page_bytes(kind), code.zero_page, kind);
  const emit::Settings settings = emit_settings(graph, request);
  const plan::Plan plan = with_planner(
      graph, code, [&](plan::Planner& planner) { return plan_source(planner, options, kind, settings); });
  const emit::Model model = emit::emit(plan, settings);

  const std::string& name = request.name;
  const std::string command = build_command(plan, kind, name);
  const bool cc65 = kind == Kind::cc65;
  Library library{
      .files = {text_file(name + ".h", fmt::format("/* Build with: {} */\n{}", command, model.header)),
                text_file(name + ".c", model.c_source),
                text_file(name + "_kernels.s",
                          cc65 ? model.object.ca65_source() : model.object.llvm_mos_source()),
                cc65 ? text_file(name + ".cfg", cc65_configuration(plan))
                     : text_file(name + ".ld", llvm_mos_script(plan, name))},
      .summary =
          fmt::format("build with {}\nRAM        about {} bytes\n{}", command, plan.ram_bytes(),
                      zero_page_summary(
                          {plan.zero_page_first, plan.zero_page_first + plan.zero_page_bytes - 1}, request))};
  for (const assembler::Source& file : apps::print_library()) {
    library.files.push_back(text_file(Path("print") / file.name, file.text));
  }
  add_fixed_memory(library, plan, model, name);
  return library;
}

int Blob::label(std::string_view suffix) const {
  const std::string name = fmt::format("{}_{}", request.name, suffix);
  return std::ranges::find(labels, name, &std::pair<std::string, int>::first)->second;
}

// A blob that reaches under the BASIC ROM needs a caller that switches banks, so it does only if it must.
Blob link_blob(const graph::Graph& graph, const Options& options, const LibraryRequest& request, int origin) {
  std::vector<Options> tries{options};
  if (origin < basic_rom && options.code.memory == plan::Memory::ram) {
    tries.push_back(options);
    tries[0].code.max_ram = std::min(options.code.max_ram.value_or(basic_rom), basic_rom - origin);
  }
  for (size_t next = 0;; ++next) {
    try {
      return fit_blob(graph, tries[next], request, origin);
    } catch (const plan::DoesNotFit& refusal) {
      if (next + 1 < tries.size()) continue;
      // The planner's advice is for whole programs.
      const std::string_view message = refusal.what();
      throw Error(
          "{}\n  note: a blob at ${:04x} has {} bytes before the I/O area\n"
          "  help: use a lower --origin, a higher --max-ram or --memory reu",
          message.substr(0, message.find("\n  help: ")), origin, plan::program_end - origin);
    }
  }
}

Library blob_library(const Blob& blob) {
  const std::string& name = blob.request.name;
  const int end = blob.linked.end;
  Library library{.files = {{name + ".prg", blob.linked.prg},
                            text_file(name + ".lbl", vice_labels({blob.labels.begin(), blob.labels.end()})),
                            text_file(name + "_ca65.inc", assembler_include(blob, ";", "")),
                            text_file(name + "_acme.a", assembler_include(blob, ";", "")),
                            text_file(name + "_kickassembler.asm", assembler_include(blob, "//", ".label ")),
                            text_file(name + "_oscar64.h", c_include(blob))},
                  .summary = fmt::format("RAM        ${:04x}-${:04x}, {} bytes\n{}", blob.start, end - 1,
                                         end - blob.start, zero_page_summary(blob.zero_page, blob.request))};
  if (blob.start < basic_rom_end && end > basic_rom) {
    library.summary += "note       it lies under the BASIC ROM: clear bit 0 of $01 before calling it\n";
  } else if (blob.request.save_zero_page && leaves_room_for_basic(blob)) {
    library.files.push_back(text_file(name + ".bas", basic_listing(blob)));
  }
  add_fixed_memory(library, blob.plan, blob.model, name);
  return library;
}

}  // namespace nnc64::link

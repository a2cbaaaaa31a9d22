#include <sstream>

#include "compiler/support/error.h"
#include "compiler/support/runtime_files.h"
#include "compiler/support/text.h"
#include "compiler/toolchain/drivers.h"

namespace nnc64::toolchain {
namespace {

constexpr int end_of_layout = 0xffff;
// These lie below the C stack and are not writable, so that the simulator sees a stack that is too small.
constexpr int stack_guard_bytes = 8;

std::string start_up_source(const Job& job) {
  Text text;
  text("c_stack_bytes = {}", job.c_stack_bytes + stack_guard_bytes);
  // cc65 has called it both sp and c_sp, and it opens the zero page in either case.
  text(".importzp sreg\nc_stack_pointer = sreg - 2");
  text(
      ".import ZERO_PAGE_FIRST\n.assert c_stack_pointer = ZERO_PAGE_FIRST, lderror, \"cc65's zero page has "
      "changed\"");
  text("returns_to_basic = {}", job.returns_to_basic ? 1 : 0);
  if (job.blob) {
    text("saved_bytes = {}", job.blob->saved_zero_page_bytes);
    text("has_slices = {:d}", job.blob->has_slices);
    std::vector<std::string_view> functions{"init", "invoke", "reset"};
    if (job.blob->has_slices) functions.insert(functions.end(), {"begin", "resume"});
    for (const std::string_view function : functions) {
      text(".import _{0}_{1}\nc_{1} = _{0}_{1}", job.object.name(), function);
    }
  }
  text("\n{}", runtime_files().at(job.blob ? "toolchain/blob_start.s" : "toolchain/program_start.s"));
  return text.str();
}

// Lines such as `al 0014CA ._name`. C's names lose their underscore; the linker's keep both of theirs.
std::map<std::string, int> read_labels(const Path& path) {
  std::map<std::string, int> symbols;
  std::istringstream lines(read_text(path));
  std::string command;
  std::string name;
  for (int address = 0; lines >> command >> std::hex >> address >> name;) {
    const bool is_c = name.starts_with("._") && !name.ends_with("__");
    symbols.insert_or_assign(name.substr(is_c ? 2 : 1), address);
  }
  return symbols;
}

}  // namespace

Linked link_with_cc65(Command command, const Job& job) {
  const int zero_page = job.blob ? job.blob->zero_page_first : first_zero_page;
  write_text(command.folder / "layout.cfg", runtime_files().at("toolchain/layout.cfg"));
  write_text(command.folder / "start-up.s", start_up_source(job));
  write_text(command.folder / kernels_file, job.object.ca65_source());
  command.arguments.insert(
      command.arguments.begin(),
      {"-t", "c64", "-Or", "-C", "layout.cfg", "--start-addr",
       std::to_string(job.blob ? job.blob->origin : basic_start), "-Wl",
       fmt::format("-D,ZERO_PAGE_FIRST={}", zero_page), "-Ln", "program.lbl", "-m", "program.map", "-o",
       std::string(program_file), "start-up.s", std::string(kernels_file)});

  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    if (const int bytes = overflow_bytes(result.errors, "MAIN' by ")) return {.end = end_of_layout + bytes};
    throw Error("cc65 failed{}", notes_from(result));
  }
  Linked linked{.symbols = read_labels(command.folder / "program.lbl")};
  const int data = linked.symbols.at("__DATA_RUN__");
  const int stack = linked.symbols.at("__STACK_RUN__");
  linked.end = linked.symbols.at("__MAIN_LAST__");
  linked.writable = {{zero_page, own_zero_page_bytes(Kind::cc65)},
                     {data, stack - data},
                     {stack + stack_guard_bytes, job.c_stack_bytes}};
  return linked;
}

}  // namespace nnc64::toolchain

#include <algorithm>

#include "compiler/support/error.h"
#include "compiler/support/runtime_files.h"
#include "compiler/toolchain/drivers.h"
#include "compiler/toolchain/elf.h"

namespace nnc64::toolchain {
namespace {

// llvm-mos gives most frames fixed addresses, so its stack needs no more than cc65's. This is the margin.
constexpr int spare_stack_bytes = 128;

void add_arguments(Command& command, const Job& job) {
  std::vector<std::string>& arguments = command.arguments;
  arguments.insert(arguments.begin(), {"-Os", reserve_zero_page_flag(job.model_zero_page), "-o",
                                       std::string(program_file), std::string(kernels_file)});
  if (job.returns_to_basic) {
    write_text(command.folder / "basic-exit.s", runtime_files().at("toolchain/basic_exit.llvm"));
    arguments.emplace_back("basic-exit.s");
  }
  if (job.ceiling < io_area_start) {
    write_text(command.folder / "ceiling.ld",
               fmt::format("INCLUDE link.ld\n__stack = 0x{:04x};\n", job.ceiling));
    arguments.insert(arguments.end(), {"-T", "ceiling.ld"});
  }
}

Linked run(Command command, const Job& job) {
  write_text(command.folder / kernels_file, job.object.llvm_mos_source());
  add_arguments(command, job);
  const int stack_bytes = job.c_stack_bytes + spare_stack_bytes;
  const ProcessResult result = run_process(command);
  if (result.status != 0) {
    if (const int bytes = overflow_bytes(result.errors, "'ram': overflowed by ")) {
      return {.end = io_area_start + bytes + stack_bytes};
    }
    throw Error("llvm-mos failed{}", notes_from(result));
  }

  Elf elf = read_elf(read_file(command.folder / fmt::format("{}.elf", program_file)));
  Linked linked{.symbols = std::move(elf.symbols),
                .writable = {{first_zero_page, own_zero_page_bytes(Kind::llvm_mos)},
                             {job.ceiling - stack_bytes, stack_bytes}}};
  for (const Elf::Section& section : elf.sections) {
    const int end = section.address + section.bytes;
    if (section.address < 256 && end > job.model_zero_page) {
      throw Error("llvm-mos put variables in the model's zero page, up to ${:02x}", end - 1);
    }
    if (section.writable || section.address < 256)
      linked.writable.push_back({section.address, section.bytes});
    linked.end = std::max(linked.end, end + stack_bytes);
  }
  return linked;
}

}  // namespace

std::string reserve_zero_page_flag(int model_first) {
  return fmt::format("-mreserve-zp={}", std::max(0, kernal_zero_page - model_first));
}

Linked link_with_llvm_mos(Command command, const Job& job) {
  try {
    return run(std::move(command), job);
  } catch (const Error& error) {
    throw Error("{}\n  help: try --toolchain cc65", error.what());
  }
}

}  // namespace nnc64::toolchain

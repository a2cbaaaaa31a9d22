#include "compiler/toolchain/toolchain.h"

#include <algorithm>
#include <cstdlib>
#include <sstream>

#include "compiler/support/error.h"
#include "compiler/toolchain/drivers.h"

namespace nnc64::toolchain {
namespace {

std::optional<Path> find_llvm_mos() {
  constexpr std::string_view name = "mos-c64-clang";
  if (const char* root = std::getenv("LLVM_MOS"); root != nullptr && *root != 0) {
    for (const Path& path : {Path(root) / "bin" / name, Path(root) / name}) {
      if (std::filesystem::is_regular_file(path)) return std::filesystem::absolute(path);
    }
  }
  return find_program(name);
}

std::optional<Path> find_compiler(Kind kind) {
  return kind == Kind::cc65 ? find_program("cl65") : find_llvm_mos();
}

// Adds the object's labels, having checked that the toolchain made of it the bytes that we do.
void add_object(Linked& linked, const assembler::Object& object, Kind kind) {
  const auto address_of = [&](const std::string& name) {
    const auto found = linked.symbols.find(name);
    if (found == linked.symbols.end()) throw Error("{} linked a program without {}", name_of(kind), name);
    return found->second;
  };
  const int start = address_of(object.name() + "_initialised");
  // A linker may drop a block that is empty.
  const int variables = object.uninitialised_bytes() > 0 ? address_of(object.name() + "_uninitialised") : 0;
  assembler::Image image = object.link({start, variables});
  const int64_t at = linked.prg.size() < 2 ? -1 : 2 + start - (linked.prg[0] + 256 * linked.prg[1]);
  if (at < 2 || at + std::ssize(image.initialised) > std::ssize(linked.prg) ||
      !std::equal(image.initialised.begin(), image.initialised.end(), linked.prg.begin() + at)) {
    throw Error("{} did not give the kernels the bytes that nnc64 encoded{}", name_of(kind),
                kind == Kind::llvm_mos ? "\n  help: try --toolchain cc65" : "");
  }
  linked.symbols.merge(image.symbols);
  linked.writable.insert(linked.writable.end(), image.writable.begin(), image.writable.end());
}

}  // namespace

std::string_view name_of(Kind kind) { return kind == Kind::cc65 ? "cc65" : "llvm-mos"; }

Kind default_kind() { return find_llvm_mos() ? Kind::llvm_mos : Kind::cc65; }

bool is_installed(Kind kind) { return find_compiler(kind).has_value(); }

Toolchain find(std::optional<Kind> kind) {
  const Kind chosen = kind.value_or(default_kind());
  if (const auto program = find_compiler(chosen)) return {chosen, *program};
  if (chosen == Kind::llvm_mos) {
    throw Error(
        "the llvm-mos toolchain is missing: mos-c64-clang is neither on PATH nor under $LLVM_MOS\n"
        "  help: install the llvm-mos SDK, or use --toolchain cc65");
  }
  throw Error("{}\n  help: install cc65 (on Debian: apt install cc65)",
              kind ? "the cc65 toolchain is missing: cl65 is not on PATH"
                   : "no 6502 toolchain: neither llvm-mos (mos-c64-clang) nor cc65 (cl65) is on PATH");
}

Linked link(const Toolchain& toolchain, const Job& job) {
  const TemporaryFolder folder;
  Command command{.program = toolchain.program, .folder = folder.path()};
  for (const assembler::Source& file : job.c_files) {
    write_text(folder / file.name, file.text);
    if (file.name.ends_with(".c")) command.arguments.push_back(file.name);
  }
  Linked linked =
      toolchain.kind == Kind::cc65 ? link_with_cc65(command, job) : link_with_llvm_mos(command, job);
  if (linked.symbols.empty()) return linked;
  linked.prg = read_file(folder / program_file);
  add_object(linked, job.object, toolchain.kind);
  for (const auto& entry : std::filesystem::directory_iterator(folder.path())) {
    if (entry.path().extension() != ".o")
      linked.work_files.push_back({entry.path().filename(), read_file(entry)});
  }
  return linked;
}

int overflow_bytes(std::string_view messages, std::string_view phrase) {
  int most = 0;
  for (size_t at = messages.find(phrase); at != std::string_view::npos; at = messages.find(phrase, at + 1)) {
    int bytes = 0;
    std::istringstream(std::string(messages.substr(at + phrase.size(), 16))) >> bytes;
    most = std::max(most, bytes);
  }
  return most;
}

std::string notes_from(const ProcessResult& result) {
  constexpr int most_lines = 12;
  std::istringstream messages(result.errors + result.output);
  std::string notes;
  std::string line;
  for (int count = 0; count < most_lines && std::getline(messages, line); ++count)
    notes += "\n  note: " + line;
  return notes;
}

}  // namespace nnc64::toolchain

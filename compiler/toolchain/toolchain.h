#pragma once

// Compiles the C and links it with the assembler's object, by llvm-mos or cc65.
// Leaves: a .prg whose copy of the object has been compared with the assembler's own encoding.

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/support/files.h"
#include "compiler/support/prg.h"

namespace nnc64::toolchain {

enum class Kind : uint8_t { llvm_mos, cc65 };

// The value of --toolchain.
std::string_view name_of(Kind kind);

// A program's C keeps this much zero page to itself, from `first_zero_page` on.
inline constexpr int first_zero_page = 0x02;
constexpr int own_zero_page_bytes(Kind kind) { return kind == Kind::cc65 ? 26 : 32; }
// From here on the zero page is the KERNAL's.
inline constexpr int kernal_zero_page = 0x90;

struct Toolchain {
  Kind kind = Kind::cc65;
  Path program;
};

// llvm-mos if mos-c64-clang is under $LLVM_MOS or on PATH, and otherwise cc65.
Kind default_kind();
bool is_installed(Kind kind);
// Throws an Error that says how to install it.
Toolchain find(std::optional<Kind> kind = {});

// The flag that keeps llvm-mos's variables below a model's zero page.
std::string reserve_zero_page_flag(int model_first);

// In place of a program with `main`: three entry points at `origin`. Only cc65 links these.
struct Blob {
  int origin = 0;
  int zero_page_first = 0;        // where cc65's own goes
  int saved_zero_page_bytes = 0;  // from there on, given back as they were found
  bool has_slices = false;
};

struct Job {
  std::vector<assembler::Source> c_files;  // those named *.c are compiled
  assembler::Object object;
  int c_stack_bytes = 0;
  int ceiling = io_area_start;  // llvm-mos puts its stack below this
  int model_zero_page = kernal_zero_page;
  // The start-up code calls the object's basic_save first and its basic_restore last, and returns to BASIC.
  bool returns_to_basic = false;
  std::optional<Blob> blob;
};

struct Linked {
  // Past the last byte, variables and C stack included. If that is too far for the toolchain to finish,
  // this is a lower bound and all else is empty.
  int end = 0;
  Bytes prg;
  // Functions and variables under their C names, and the object's labels.
  std::map<std::string, int> symbols;
  std::vector<assembler::Span> writable;  // all but the model's zero page
  std::vector<OutputFile> work_files;     // what the toolchain read and wrote, under bare names
};

Linked link(const Toolchain& toolchain, const Job& job);

}  // namespace nnc64::toolchain

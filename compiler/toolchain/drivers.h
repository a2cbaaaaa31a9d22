#pragma once

// What toolchain::link leaves to each toolchain.

#include "compiler/support/process.h"
#include "compiler/toolchain/toolchain.h"

namespace nnc64::toolchain {

// `command` is to run in a folder that holds the job's C files, and names them already. A driver adds its
// own files and flags, and fills in all of the result that does not come from the object.
Linked link_with_cc65(Command command, const Job& job);
Linked link_with_llvm_mos(Command command, const Job& job);

inline constexpr std::string_view program_file = "program.prg";
// cl65 deletes NAME.s when it compiles NAME.c, so no assembly file has a name that a model could have.
inline constexpr std::string_view kernels_file = "model-kernels.s";

// The largest number that follows `phrase` in a linker's messages, or 0.
int overflow_bytes(std::string_view messages, std::string_view phrase);

// What a failed command said, as the "  note: " lines of an Error.
std::string notes_from(const ProcessResult& result);

}  // namespace nnc64::toolchain

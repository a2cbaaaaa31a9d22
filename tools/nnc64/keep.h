#pragma once

#include <vector>

#include "compiler/support/files.h"

namespace nnc64::command {

// For --keep: writes `files`, which have bare names, to `folder`. It replaces only what an earlier call left
// there, and throws if anything else is in the way. A file that is also among `outputs` is left out.
void keep_files(const Path& folder, const std::vector<OutputFile>& files, const std::vector<Path>& outputs);

}  // namespace nnc64::command

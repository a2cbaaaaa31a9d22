#pragma once

#include <vector>

#include "compiler/support/files.h"

namespace nnc64::testing {

Path source_folder();

// The corpus beside the checkout. It may not exist.
Path shared_corpus();

// Every folder with a model.tflite, inputs.bin and expected.bin: the project's own, and the public
// ones of the shared corpus where there is one.
std::vector<Path> case_folders();

}  // namespace nnc64::testing

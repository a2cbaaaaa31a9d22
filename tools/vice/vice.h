#pragma once

#include <vector>

#include "compiler/support/files.h"
#include "tools/simulator/harness.h"
#include "tools/simulator/screen.h"

// Runs programs in the VICE emulator: with the user's ROMs if VICE finds them, and otherwise Open ROMs.
namespace nnc64::vice {

// Whether VICE and a set of ROMs are there. Everything below throws an Error that says how to get them.
bool installed();

// Like simulator::run_harness.
std::vector<simulator::Inference> run_harness(const simulator::Harness& harness,
                                              const std::vector<Bytes>& samples,
                                              const simulator::Progress& progress = {});

struct Outcome {
  bool finished = false;  // or else it was still busy at the cycle limit
  simulator::Screen screen;
  Bytes screenshot;  // a PNG file
  Bytes ram;         // all 64 KB
};

// Runs without a window, typing `keys` (PETSCII), until the program waits for a further key or has ended.
Outcome run_headless(const simulator::Media& media, ByteView keys,
                     simulator::Video video = simulator::Video::pal, uint64_t cycle_limit = 4'000'000'000);

// Opens VICE's window, and returns when the user closes it.
void run_in_window(const simulator::Media& media, ByteView keys);

}  // namespace nnc64::vice

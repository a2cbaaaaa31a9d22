#pragma once

// What the driver is asked to make of a model.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "compiler/apps/apps.h"
#include "compiler/emit/emit.h"
#include "compiler/plan/options.h"
#include "compiler/toolchain/toolchain.h"

namespace nnc64::link {

enum class Stage : uint8_t { lower, transform, select, place, emit };

// The CODE OPTIONS of the command line.
struct Options {
  std::optional<toolchain::Kind> toolchain;
  plan::Options code;
  std::vector<Bytes> calibration;  // typical inputs, in the model's own types
  std::optional<Stage> dump;       // print the program after this stage, on standard error
};

enum class Medium : uint8_t { prg, d64, d81, crt };

// The program that a model becomes part of: an application, a blob's entry points, or a user's own.
struct Host {
  place::Limits limits;
  emit::Settings settings;
  apps::Application application;  // for its C, its stack and its use of the screen
  std::optional<toolchain::Toolchain> toolchain;
  bool sizes_c_by_link = true;
  std::optional<toolchain::Blob> blob;
  bool blob_saves_zero_page = false;

  bool may_take_full = false;  // unasked, if that is faster
  bool leaves_reu_unused = false;
  bool reaches_reu_edges = false;    // it can use inputs and outputs that lie in the REU
  std::optional<double> parts_gain;  // how many times faster loading in parts must be; none if it cannot

  // A host of a later tier is taken only if no earlier one fits. Within a tier, it must be this many
  // times faster than the first.
  int tier = 0;
  double gain = 1;
};

// In the order of preference, for these options.
using Hosts = std::function<std::vector<Host>(const plan::Options&)>;

// Another request that a refusal may suggest.
struct Remedy {
  std::string advice;
  Hosts hosts;
};

// Asks for NAME_begin() and NAME_resume().
struct Slice {
  int cycles = 0;
  int overhead_cycles = 0;  // those of them that go before and after the coroutine
};

struct Product {
  plan::Options code;  // with the zero page that is left to the model
  Hosts hosts;
  int longest_transfer = kernels::Options{}.longest_transfer;
  std::optional<Slice> slice;
  std::optional<Medium> medium;
  std::vector<Remedy> remedies;
};

// The part of `range` from `first` on. Throws if a model cannot work in that; `taken_by` names whose the
// rest is.
plan::ZeroPage zero_page_from(int first, plan::ZeroPage range, toolchain::Kind taken_by);

}  // namespace nnc64::link

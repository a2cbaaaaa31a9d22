#pragma once

// The commands of nnc64 and their arguments. Each returns its exit status, or throws.

#include <optional>
#include <string>
#include <vector>

#include "compiler/apps/apps.h"
#include "compiler/support/files.h"
#include "tools/nnc64/loading.h"
#include "tools/nnc64/text_options.h"
#include "tools/runner/runner.h"
#include "tools/samples/samples.h"

namespace nnc64::command {

using runner::Engine;

struct BuildArguments {
  Path model;
  Path output;
  apps::Kind application = apps::Kind::demo;
  std::vector<Path> samples;
  Path classes;
  Path symbols;
  Path keep;
  bool no_pack = false;
  TextOptions text;
  std::optional<samples::PixelRange> pixel_range;
  CodeOptions options;
};
int build(const BuildArguments& arguments);

struct RunArguments {
  Path file;
  Engine engine = Engine::sim;
  // For a model:
  Path input;
  Path output;
  Path classes;
  bool profile = false;
  bool json = false;
  std::optional<samples::PixelRange> pixel_range;
  CodeOptions options;
  // For a program:
  std::string keys;
  Path screenshot;
};
int run_model(const RunArguments& arguments);
int run_program(const RunArguments& arguments);

struct VerifyArguments {
  std::vector<Path> cases;
  Path input;
  Path expect;
  Engine engine = Engine::sim;
  bool json = false;
  std::optional<samples::PixelRange> pixel_range;
  CodeOptions options;
};
int verify(const VerifyArguments& arguments);

enum class Format : uint8_t { text, json, config };

struct InspectArguments {
  Path model;
  Format format = Format::text;
  CodeOptions options;
};
int inspect(const InspectArguments& arguments);

struct EmitArguments {
  Path model;
  Path folder;
  std::string name = "net";
  bool blob = false;
  std::optional<int> origin;
  bool save_zero_page = false;
  std::optional<int> slice;
  CodeOptions options;
};
int emit(const EmitArguments& arguments);

struct QuantizeArguments {
  Path model;
  Path output;
  Path labels;
  Path classes;
  std::optional<double> max_loss;  // in percentage points
  std::optional<int> context;
  bool json = false;
  std::optional<samples::PixelRange> pixel_range;
  CodeOptions options;
};
int quantize_model(const QuantizeArguments& arguments);

struct EvaluateArguments {
  Path model;
  Path input;
  Path labels;
  Path classes;
  Path against;
  Engine engine = Engine::sim;
  bool json = false;
  std::optional<samples::PixelRange> pixel_range;
  CodeOptions options;
};
int evaluate_model(const EvaluateArguments& arguments);

struct GenerateArguments {
  Path model;
  TextOptions text;
  Engine engine = Engine::sim;
  bool json = false;
  CodeOptions options;
};
int generate(const GenerateArguments& arguments);

}  // namespace nnc64::command

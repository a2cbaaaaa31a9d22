#pragma once

// The application around a model: what a person sees on the C64.
// Needs:  a graph that import accepted, and the model's generated header as "nnc64.h".
// Leaves: C files that hold `main`, and assembly to be assembled together with the model's.

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/graph/graph.h"
#include "compiler/text/writer.h"

namespace nnc64::apps {

enum class Kind : uint8_t { demo, draw, harness, text };

struct TextRequest {
  text::Vocabulary vocabulary;
  text::Settings settings;
  bool is_unattended = false;  // a harness whose every inference leaves the next token at `token_label`
};

struct Request {
  Kind kind = Kind::demo;
  std::string title;           // for the top of the screen, such as the model file's stem
  std::vector<Bytes> samples;  // in the model's own types; with none, the C64 generates one
  std::vector<std::string> class_names;
  std::vector<std::string> input_names;  // none, or one for each input value
  bool has_expansion = false;            // an REU or a cartridge
  TextRequest text;
};

struct Application {
  std::vector<assembler::Source> c_files;  // for one folder; those named *.c are compiled
  std::vector<assembler::Source> assembly;
  std::vector<assembler::Export> exports;
  int c_stack_bytes = 0;           // its own need, without the model's
  int sample_bytes = 0;            // how much of it is stored samples
  Bytes cargo;                     // the samples instead, where an REU or a cartridge holds them
  bool lends_screen = false;       // it switches the screen off for each inference, and redraws it afterwards
  bool returns_to_basic = false;   // it exports what toolchain::Job::returns_to_basic calls
  uint8_t quit_key = 'Q';          // in PETSCII
  std::vector<std::string> notes;  // for the user: what lack of room has cost

  // What the model's outputs hold, as the 6502 sees them, when the application first waits for a key. Empty
  // for the harness, which never does.
  std::vector<Bytes> self_test_outputs;
};

// Every application runs each inference from the first of these labels to the second. Only the harness
// stops interrupts and the screen for it.
inline constexpr std::string_view ready_label = "nnc64_ready";
inline constexpr std::string_view done_label = "nnc64_done";
inline constexpr std::string_view token_label = "next_token";

// All but the harness test themselves before they first wait for a key, and leave the verdict in this byte.
inline constexpr std::string_view self_test_label = "nnc64_self_test";
inline constexpr uint8_t self_test_passed = 1;

// The application in one or more variants, from the richest to the plainest: take the first that fits.
// Throws Error if the request doesn't suit the model.
std::vector<Application> applications(const graph::Graph& graph, const Request& request);

// The files of runtime6502/print, for users' own programs.
std::vector<assembler::Source> print_library();

}  // namespace nnc64::apps

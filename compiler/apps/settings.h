#pragma once

// settings.h and settings.c: what the C in runtime6502/apps knows about the model at hand.

#include <span>

#include "compiler/apps/apps.h"
#include "compiler/apps/edge_meaning.h"
#include "compiler/apps/self_test.h"
#include "compiler/support/text.h"

namespace nnc64::apps {

enum class Screen : uint8_t {
  prompt_with_plot,
  prompt,
  browser_with_pictures,
  browser,
  draw,
  story,
  plain,
  plainest,
};

// How the first output names a class.
enum class Classes : uint8_t { none, scores, one_score, index };

// The model, as far as it shapes the application.
struct Subject {
  Subject(const graph::Graph& graph, const Request& wanted);

  const Request& request;
  std::vector<graph::Edge> inputs;
  std::vector<graph::Edge> outputs;
  Classes classes = Classes::none;
  bool has_probabilities = false;
};

int value_count(const std::vector<graph::Edge>& edges);
int byte_count(const std::vector<graph::Edge>& edges);
bool is_plain(Screen screen);
bool tests_at_start(Screen screen);  // with every sample; the others test each as they show it
bool shows_scores(const Subject& subject, Screen screen);

std::vector<assembler::Source> settings_files(const Subject& subject, Screen screen,
                                              std::span<const Trial> trials);

// pictures.cpp: the tables that runtime6502/apps/picture.c draws from.
void write_picture(Text& source, std::string_view side, const graph::Edge& edge,
                   const std::vector<ByteView>& tensors);
void write_nearest_colours(Text& source);

}  // namespace nnc64::apps

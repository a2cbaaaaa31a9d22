#include "compiler/apps/settings.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <cmath>

namespace nnc64::apps {
namespace {

constexpr int short_width = 6;
constexpr int panel_width = 18;
constexpr int input_name_width = 24;
constexpr int most_unnamed_scores = 100;

Classes classes_of(const graph::Edge& edge, bool has_probabilities, bool has_names) {
  if (edge.elements() == 1)
    return !has_names ? Classes::none : edge.scale == 0 ? Classes::index : Classes::one_score;
  if (edge.type == graph::Type::int64) return Classes::none;
  if (has_names) return Classes::scores;
  const bool is_vector = std::ranges::max(edge.shape) == edge.elements();
  return is_vector && has_probabilities && edge.elements() <= most_unnamed_scores ? Classes::scores
                                                                                  : Classes::none;
}

// At least four, and enough to tell neighbouring values apart.
int places(const graph::Edge& edge) {
  if (edge.scale == 0) return 0;
  return std::clamp(static_cast<int>(std::ceil(-std::log10(edge.scale))), 4, 9);
}

size_t widest(const graph::Edge& edge, int decimals) {
  const auto width = [&](int64_t value) {
    return fmt::formatted_size("{:.{}f}", edge.dequantize(value), decimals);
  };
  return std::max(width(lowest(edge.type)), width(highest(edge.type)));
}

int short_places(const graph::Edge& edge) {
  int decimals = std::min(places(edge), 2);
  while (decimals > 0 && widest(edge, decimals) > short_width) --decimals;
  return decimals;
}

// The characters that both toolchains bring to the screen as they are. Letters lose their accents.
std::string screen_text(std::string_view text, size_t width) {
  constexpr std::string_view punctuation = " !#$%&'()*+,-./:;<=>?@[]";
  // From U+00C0 on.
  constexpr std::string_view latin_1 = "AAAAAAACEEEEIIIIDNOOOOOxOUUUUYPsaaaaaaaceeeeiiiidnooooo/ouuuuypy";
  std::string letters;
  for (size_t at = 0; at < text.size() && letters.size() < width; ++at) {
    const auto c = static_cast<unsigned char>(text[at]);
    if (c == 0xc3 && at + 1 < text.size()) {
      letters += latin_1[text[++at] & 0x3f];
    } else if (std::isalnum(c) != 0 || punctuation.find(text[at]) != std::string_view::npos) {
      letters += text[at];
    } else if ((c & 0xc0) != 0x80) {  // one stand-in for each UTF-8 character, not for each of its bytes
      letters += '_';
    }
  }
  return letters;
}

// For C's quotes. An escaped question mark starts no trigraph.
std::string escaped(std::string_view text) {
  std::string result;
  for (const char c : text) result.append(c == '\'' || c == '?' ? "\\" : "") += c;
  return result;
}

std::string quantization_of(const graph::Edge& edge) {
  int exponent = 0;
  const float fraction = std::frexp(edge.scale == 0 ? 1 : edge.scale, &exponent);
  return fmt::format("{{{}L, {}UL, {}}}", edge.zero_point, static_cast<int>(std::ldexp(fraction, 24)),
                     exponent - 24);
}

void write_element_scales(Text& source, const std::vector<graph::Edge>& inputs) {
  source("const nnc64_quantization element_scales[] = {{");
  for (const graph::Edge& edge : inputs) {
    for (int i = 0; i < edge.elements(); ++i) source("  {},", quantization_of(edge.element(i)));
  }
  source("}};");
}

void write_edges(Text& source, std::string_view side, const std::vector<graph::Edge>& edges) {
  source("const Edge {}s[] = {{", side);
  for (size_t i = 0; i < edges.size(); ++i) {
    const graph::Edge edge = edges[i].element(0);
    source("  {{(uint8_t*)nnc64_{}{}, {}U, {}U, {}, {}, {}, {}, {}}},", side, i, edge.bytes, edge.elements(),
           size_of(edge.type), sign_bit(edge), places(edge), short_places(edge), quantization_of(edge));
  }
  source("}};");
}

class Writer {
 public:
  Writer(const Subject& subject, Screen screen, std::span<const Trial> trials)
      : subject_(subject), screen_(screen), trials_(trials) {
    source_("#include \"{}\"\n", is_plain(screen) ? "app.h" : "page.h");
  }

  void write_model() {
    define("TITLE", fmt::format("\"{}\"", escaped(screen_text(subject_.request.title, 30))));
    define("INPUT_COUNT", subject_.inputs.size());
    define("OUTPUT_COUNT", subject_.outputs.size());
    define("INPUT_VALUES", value_count(subject_.inputs));
    define("OUTPUT_VALUES", value_count(subject_.outputs));
    flag("OUTPUT_IS_BYTES", size_of(subject_.outputs[0].type) == 1);
    write_edges(source_, "input", subject_.inputs);
    write_edges(source_, "output", subject_.outputs);
  }

  void write_samples() {
    define("SAMPLE_COUNT", trials_.size());
    flag("STORES_SAMPLES", !subject_.request.samples.empty());
    flag("FETCHES_SAMPLES", !subject_.request.samples.empty() && subject_.request.has_expansion);
    std::vector<std::string> checksums;
    for (const Trial& trial : trials_) checksums.push_back(fmt::format("{}U", trial.checksum()));
    source_("const uint16_t host_checksums[] = {{\n{}}};", fmt::join(checksums, ",\n"));
    define("SAMPLE_SEED", sample_seed);
    define("SAMPLE_ROW_BYTES", fmt::format("{}U", sample_row_bytes(subject_.inputs[0])));
    define("SAMPLE_BYTES", fmt::format("{}U", byte_count(subject_.inputs)));
  }

  void write_classes() {
    const graph::Edge& edge = subject_.outputs[0];
    const bool has_classes = subject_.classes != Classes::none && screen_ != Screen::plainest;
    const std::vector<std::string>& names = subject_.request.class_names;
    flag("HAS_CLASSES", has_classes);
    flag("SHOWS_SCORES", shows_scores(subject_, screen_));
    define("SCORE_BYTES", size_of(edge.type));
    flag("SCORES_ARE_SHORT", widest(edge, 0) <= short_width);
    flag("CLASS_IS_INDEX", subject_.classes == Classes::index);
    define("NAMED_CLASSES", names.size());
    if (subject_.classes == Classes::one_score) {
      define("SECOND_CLASS_THRESHOLD", fmt::format("({}L)", second_class_threshold(edge)));
    }
    if (subject_.has_probabilities) {
      define("CERTAINTY", fmt::format("{}UL", std::clamp(std::round(1.0 / edge.scale), 1.0, 1e9)));
    }
    if (!has_classes || names.empty()) return;
    write_names("class_names", names, panel_width - 1 - (subject_.has_probabilities ? 4 : short_width));
  }

  void write_screen() {
    const bool has_pictures = screen_ == Screen::browser_with_pictures;
    const bool draws = screen_ == Screen::draw;
    flag("PLOTS", screen_ == Screen::prompt_with_plot);
    flag("PRINTS_REAL_VALUES", screen_ != Screen::plainest);
    flag("TESTS_AT_START", tests_at_start(screen_));
    flag("USES_QUARTER_BLOCKS", has_pictures || screen_ == Screen::prompt_with_plot);
    define("FRAME_PAPER", draws ? "'.'" : "' '");
    const std::vector<std::string>& names = subject_.request.input_names;
    const bool prompts = screen_ == Screen::prompt || screen_ == Screen::prompt_with_plot;
    const bool has_element_scales =
        prompts &&
        std::ranges::any_of(subject_.inputs, [](const graph::Edge& edge) { return !edge.gains.empty(); });
    flag("ELEMENT_SCALES", has_element_scales);
    if (has_element_scales) write_element_scales(source_, subject_.inputs);
    const bool has_names = prompts && std::ssize(names) == value_count(subject_.inputs);
    flag("NAMED_INPUTS", has_names);
    if (has_names) write_names("input_names", names, input_name_width);
    write_pictures(has_pictures);
    if (!draws) return;
    const PictureShape shape = folded_shape(subject_.inputs[0]);
    define("DRAW_WIDTH", shape.width);
    define("DRAW_HEIGHT", shape.height);
    define("DRAW_SIDE", std::min(shape.width, shape.height));
    define("DRAW_SIGN_BIT", sign_bit(subject_.inputs[0]));
  }

  [[nodiscard]] std::vector<assembler::Source> files() const {
    return {{"settings.h", header_.str()}, {"settings.c", source_.str()}};
  }

 private:
  // As single characters, since C89 promises strings of only 509.
  void write_names(std::string_view array, const std::vector<std::string>& names, size_t width) {
    source_("const char {}[] = {{", array);
    for (const std::string& name : names) {
      for (const char c : screen_text(name, width)) source_.append(fmt::format("'{}',", escaped({&c, 1})));
      source_("0,");
    }
    source_("}};");
  }

  void write_pictures(bool wanted) {
    const graph::Edge& input = subject_.inputs[0];
    const graph::Edge& output = subject_.outputs[0];
    constexpr int most_listed_values = 16;
    const bool shows_output = wanted && subject_.classes == Classes::none && subject_.outputs.size() == 1 &&
                              output.elements() > 4 * most_listed_values;
    const bool has_colour =
        wanted && (folded_shape(input).is_colour() || (shows_output && folded_shape(output).is_colour()));
    flag("SHOWS_INPUT_PICTURE", wanted);
    flag("SHOWS_OUTPUT_PICTURE", shows_output);
    flag("HAS_COLOUR_PICTURE", has_colour);
    const auto first_of = [&](std::vector<Bytes> Trial::*side) {
      std::vector<ByteView> tensors;
      for (const Trial& trial : trials_) tensors.emplace_back((trial.*side)[0]);
      return tensors;
    };
    if (wanted) write_picture(source_, "input", input, first_of(&Trial::inputs));
    if (shows_output) write_picture(source_, "output", output, first_of(&Trial::outputs));
    if (has_colour) write_nearest_colours(source_);
  }

  template <typename Value>
  void define(std::string_view name, const Value& value) {
    header_("#define {} {}", name, value);
  }
  void flag(std::string_view name, bool value) { define(name, value ? 1 : 0); }

  const Subject& subject_;
  Screen screen_;
  std::span<const Trial> trials_;
  Text header_;
  Text source_;
};

}  // namespace

Subject::Subject(const graph::Graph& graph, const Request& wanted)
    : request(wanted),
      inputs(input_edges(graph)),
      outputs(output_edges(graph)),
      has_probabilities(holds_probabilities(graph, outputs[0])) {
  if (request.kind != Kind::text)
    classes = classes_of(outputs[0], has_probabilities, !request.class_names.empty());
  // Whatever answers a drawing is taken for a classifier.
  if (request.kind == Kind::draw && outputs[0].elements() > 1 && outputs[0].scale != 0)
    classes = Classes::scores;
}

int value_count(const std::vector<graph::Edge>& edges) {
  int count = 0;
  for (const graph::Edge& edge : edges) count += edge.elements();
  return count;
}

int byte_count(const std::vector<graph::Edge>& edges) {
  int bytes = 0;
  for (const graph::Edge& edge : edges) bytes += edge.bytes;
  return bytes;
}

bool is_plain(Screen screen) { return screen == Screen::plain || screen == Screen::plainest; }

bool tests_at_start(Screen screen) {
  return screen == Screen::prompt_with_plot || screen == Screen::prompt || screen == Screen::draw ||
         screen == Screen::story;
}

bool shows_scores(const Subject& subject, Screen screen) {
  return subject.classes == Classes::scores && !is_plain(screen);
}

std::vector<assembler::Source> settings_files(const Subject& subject, Screen screen,
                                              std::span<const Trial> trials) {
  Writer writer(subject, screen, trials);
  writer.write_model();
  writer.write_samples();
  writer.write_classes();
  writer.write_screen();
  return writer.files();
}

}  // namespace nnc64::apps

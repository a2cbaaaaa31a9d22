// Whole programs as a person meets them: keys in, screens out.

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/import/import.h"
#include "compiler/link/package.h"
#include "compiler/link/program.h"
#include "compiler/support/process.h"
#include "tests/support/cases.h"
#include "tests/support/vice.h"
#include "tools/runner/runner.h"
#include "tools/samples/samples.h"
#include "tools/samples/vocabulary.h"
#include "tools/simulator/machine.h"
#include "tools/vice/vice.h"

namespace nnc64 {
namespace {

using simulator::Stop;
using simulator::Video;
using ::testing::Contains;
using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::Value;

// A corpus-format folder.
struct Case {
  explicit Case(const Path& path)
      : folder(path.is_absolute() ? path : testing::source_folder() / path),
        graph(import::load(folder / "model.tflite").graph),
        inputs(input_edges(graph)),
        outputs(output_edges(graph)),
        samples(samples::read(folder / "inputs.bin", inputs)),
        expected(samples::read(folder / "expected.bin", outputs)) {}

  [[nodiscard]] link::Program program(const apps::Request& request = {},
                                      const plan::Options& code = {}) const {
    return link::link_program(graph, {.code = code}, request, link::Medium::prg);
  }

  // TFLM's answer to a number, for a case whose samples are all the inputs that there are.
  [[nodiscard]] std::string answer_to(float number) const {
    const Bytes sample{static_cast<uint8_t>(inputs[0].quantize(number))};
    const Bytes& answer = expected.at(std::ranges::find(samples, sample) - samples.begin());
    return fmt::format("Output {:.4f}", samples::real_values(outputs, answer)[0]);
  }

  [[nodiscard]] std::vector<std::string> class_names() const {
    return samples::read_class_names(folder / "classes.txt", outputs);
  }

  Path folder;
  graph::Graph graph;
  samples::Edges inputs;
  samples::Edges outputs;
  std::vector<Bytes> samples;
  std::vector<Bytes> expected;
};

// A simulated C64 whose program has started and is waiting for a key.
struct C64 {
  explicit C64(const link::Program& program, Video video = Video::pal, const Bytes& reu = {})
      : C64(simulator::Media{.program = program.linked.prg, .reu = reu}, video) {}

  explicit C64(const simulator::Media& media, Video video = Video::pal) : machine(video) {
    machine.fill_ram(7);
    machine.start(media);
    stop = machine.run();
  }

  std::string after(std::string_view keys = "") {
    machine.type(simulator::parse_keys(keys));
    if (!keys.empty()) stop = machine.run();
    return machine.screen().text();
  }

  simulator::Machine machine;
  Stop stop;
};

std::string in_vice(const simulator::Media& media, std::string_view keys, Video video = Video::pal) {
  return vice::run_headless(media, simulator::parse_keys(keys), video).screen.text();
}

// The name in the first row of the panel of results.
std::string first_class(const std::string& screen) {
  const std::string_view border = "│ ";
  const size_t start = screen.find(border, screen.find("│", screen.find("┐")) + 1);
  const size_t name = screen.find_first_of("abcdefghijklmnopqrstuvwxyzC", start);
  return screen.substr(name, screen.find("  ", name) - name);
}

TEST(Prompt, AnswersAsTflmDoesAndAsksAgain) {
  const Case sine("models/sine");
  C64 c64(sine.program());
  EXPECT_THAT(c64.after(), HasSubstr("Self-test passed"));
  EXPECT_THAT(c64.after("1.57\n"), HasSubstr("Input? 1.57\n " + sine.answer_to(1.57F)));
  EXPECT_THAT(c64.after("49{del}.2\n"), HasSubstr("Input? 4.2\n " + sine.answer_to(4.2F)));
  EXPECT_THAT(c64.after("1x\n"), HasSubstr("Input? 1x\n Type a number"));
  EXPECT_THAT(c64.after("-.5\n"), HasSubstr("Out of range: clamped to 0.0000\n " + sine.answer_to(0)));
  EXPECT_THAT(c64.after("1\n2\n3\n4\n5\n"), HasSubstr(sine.answer_to(5)));
  EXPECT_THAT(c64.after(), Not(HasSubstr("1.57")));
  EXPECT_THAT(c64.after(), HasSubstr("nnc64"));
}

TEST(Prompt, PlotsTheCurve) {
  C64 c64(Case("models/sine").program());
  c64.after("p");
  const simulator::Screen screen = c64.machine.screen();
  const auto curve_row = [&](int column) {
    constexpr int light_green = 13;
    int row = 0;
    while (row < 21 && screen.colours[40 * row + column] != light_green) ++row;
    return row;
  };
  // The axes span rows 2 to 19 and columns 7 to 38.
  EXPECT_EQ(curve_row(7 + 8), 2);
  EXPECT_NEAR(curve_row(7 + 16), 11, 1);
  EXPECT_EQ(curve_row(7 + 24), 19);
  EXPECT_THAT(c64.after(" "), HasSubstr("Input?"));
}

TEST(Prompt, TakesSeveralValuesAndNamesTheClasses) {
  const Case iris("tests/corpus/trained/iris");
  const std::vector<std::string> names = {"setosa", "versicolor", "virginica"};
  C64 c64(iris.program({.samples = iris.samples, .class_names = names}));
  for (size_t sample = 0; sample < 5; ++sample) {
    std::string keys;
    for (const double value : samples::real_values(iris.inputs, iris.samples[sample])) {
      keys += fmt::format("{:.8f}\n", value);
    }
    const std::string screen = c64.after(keys);
    const std::vector<double> scores = samples::real_values(iris.outputs, iris.expected[sample]);
    for (size_t i = 0; i < names.size(); ++i) {
      EXPECT_THAT(screen.substr(screen.rfind("Input 4")),
                  ContainsRegex(fmt::format("{} +{:.4f}", names[i], scores[i])));
    }
    EXPECT_THAT(screen, HasSubstr("Self-test passed"));
  }
}

TEST(Prompt, AsksForUpTo32ValuesByName) {
  Case model("tests/corpus/ops/softmax_10");
  for (graph::Tensor& tensor : model.graph.tensors) tensor.shape = {1, 32};
  std::vector<std::string> names{"a name that is too long to be shown"};
  while (names.size() < 32) names.push_back(fmt::format("Feature {} (cm)", names.size()));
  const link::Program program = model.program({.input_names = names});
  C64 c64(program);
  EXPECT_THAT(c64.after("0.0000000000000\n"), HasSubstr(" a name that is too long ? 0.000000000\n"));
  EXPECT_THAT(c64.after("x\n"), ContainsRegex("Feature 1 .cm.. x\n.*\n Feature 1 .cm.."));
  Bytes typed{static_cast<uint8_t>(model.inputs[0].zero_point)};
  while (typed.size() < 32) {
    const std::string number = fmt::format("{:.5f}", model.inputs[0].dequantize(std::ssize(typed)));
    EXPECT_THAT(c64.after(), HasSubstr(names[typed.size()] + "?"));
    c64.after(number + "\n");
    typed.push_back(typed.size());
  }
  EXPECT_EQ(c64.machine.read(program.address_of("nnc64_output0"), 32),
            runner::run_on_host(model.graph, {typed}).outputs[0]);

  for (graph::Tensor& tensor : model.graph.tensors) tensor.shape = {1, 33};
  EXPECT_THAT(C64(model.program()).after(), HasSubstr("SPACE"));
}

TEST(Browser, StepsThroughTheSamples) {
  const Case digits("models/digits");
  const std::vector<std::string> names = digits.class_names();
  C64 c64(digits.program({.samples = digits.samples, .class_names = names}));
  for (size_t sample = 0; sample < digits.samples.size(); ++sample) {
    EXPECT_THAT(c64.after(), HasSubstr(fmt::format("Sample {}/{}", sample + 1, digits.samples.size())));
    EXPECT_EQ(first_class(c64.after()), names[samples::top_class(digits.outputs, digits.expected[sample])]);
    EXPECT_THAT(c64.after(" "), HasSubstr("Self-test passed"));
  }
  EXPECT_THAT(c64.after("{del}"), HasSubstr("Sample 14/14"));
}

TEST(Browser, SelfTestNoticesAWrongAnswer) {
  const link::Program program = Case("models/digits").program();
  C64 c64(program);
  const int output = program.address_of("nnc64_output0");
  c64.machine.type(Bytes{' '});
  c64.machine.run_to(program.address_of("nnc64_done"));
  c64.machine.poke(output, c64.machine.peek(output) ^ 1);
  c64.machine.run();
  EXPECT_THAT(c64.after(), HasSubstr("Self-test FAILED"));
}

TEST(Browser, ShowsProgressAndTimeOnPalAndNtsc) {
  const link::Program program = Case("tests/corpus/trained/mnist_cnn").program();
  for (const Video video : {Video::pal, Video::ntsc}) {
    C64 c64(program, video);
    c64.machine.type(Bytes{' '});
    c64.machine.run_to(program.address_of("nnc64_ready"));
    c64.machine.run_for(program.plan.cycles / 2);
    const Bytes colours = c64.machine.screen().colours;
    constexpr int light_blue = 14;
    EXPECT_NEAR(std::count(&colours[22UL * 40 + 1], &colours[22UL * 40 + 39], light_blue), 19, 4);
    const uint64_t cycles = program.plan.cycles / 2 + c64.machine.run_to(program.address_of("nnc64_done"));
    c64.machine.run();
    const std::string screen = c64.after();
    EXPECT_NEAR(std::stod(screen.substr(screen.find("Time ") + 5)),
                static_cast<double>(cycles) / simulator::cycles_per_second(video), 0.001);
  }
}

TEST(Applications, ArePackedSmallAndUnpackInThreeSeconds) {
  const auto check = [](const link::Program& program, size_t most_bytes) {
    const Bytes packed = package(program, link::Medium::prg, "", media::Packing::packed);
    EXPECT_LE(packed.size(), most_bytes);
    simulator::Machine machine;
    machine.start({.program = packed});
    EXPECT_LE(machine.run_to(program.address_of("main")), 3.2 * simulator::cycles_per_second(Video::pal));
    EXPECT_THAT(C64({.program = packed}).after(), HasSubstr("Self-test passed"));
  };
  check(Case("models/sine").program(), 11'500);
  check(Case("models/draw").program({.kind = apps::Kind::draw}), 25'000);
}

TEST(Applications, SuitEveryKindOfEdge) {
  bool stores_samples = false;
  for (const char* name :
       {"add_two_inputs", "arg_max_int64", "conv_2d_16x8", "gather_embedding", "graph_two_outputs",
        "quantize_uint8_io", "softmax_int16_output", "svdf_int8_state", "fully_connected_in1"}) {
    const Case model(Path("tests/corpus/ops") / name);
    // Every other one runs the built-in sample.
    stores_samples = !stores_samples;
    C64 c64(model.program({.samples = stores_samples ? model.samples : std::vector<Bytes>()}));
    EXPECT_THAT(c64.after("  "), HasSubstr("Self-test passed")) << name;
  }
}

TEST(Applications, GetPlainerAsRoomRunsOut) {
  const Case digits("models/digits");
  const apps::Request request{.samples = {digits.samples[0], digits.samples[1]}};
  plan::Options code{.optimize = plan::Optimize::size};
  link::Program program = digits.program(request, code);
  EXPECT_THAT(program.application.notes, IsEmpty());
  for (const char* words : {"no picture", "plain text screen", "only raw results"}) {
    while (!Value(program.application.notes, Contains(HasSubstr(words)))) {
      code.max_ram = program.bytes_used() - 600;
      program = digits.program(request, code);
    }
    EXPECT_THAT(program.application.notes, Contains(HasSubstr("only the first 1 of the 2 samples")));
    C64 c64(program);
    EXPECT_THAT(c64.after(), HasSubstr("Self-test passed")) << words;
    EXPECT_THAT(c64.after("q"), Not(HasSubstr("PASSED"))) << words;
    EXPECT_EQ(c64.stop, Stop::returned_to_basic) << words;
  }
  const std::vector<int8_t> first(digits.expected[0].begin(), digits.expected[0].begin() + 4);
  EXPECT_THAT(C64(program).after(),
              ContainsRegex(fmt::format("Raw output {}\nTime [01] s", fmt::join(first, " "))));
}

TEST(Applications, CountTowardsTheShortfall) {
  const Case digits("models/digits");
  try {
    ADD_FAILURE() << "it fits in " << digits.program({}, {.max_ram = 6000}).bytes_used();
  } catch (const link::DoesNotFit& refusal) {
    EXPECT_EQ(refusal.would_fit, std::nullopt);
    // Padding to whole pages is known only after a link.
    const int enough = 6000 + refusal.shortfall_bytes + 512;
    EXPECT_LE(digits.program({}, {.max_ram = enough}).bytes_used(), enough);
  }
}

TEST(Applications, KeepTheirSamplesInAnExpansion) {
  const Case mnist("tests/corpus/trained/mnist_mlp");
  const std::vector<std::string> names{"a", "b", "c", "d", "e", "f", "g", "h", "i", "j"};
  for (const plan::Memory memory : {plan::Memory::reu, plan::Memory::easyflash}) {
    const link::Program program =
        mnist.program({.samples = mnist.samples, .class_names = names}, {.memory = memory});
    EXPECT_LT(program.linked.prg.size(), mnist.samples.size() * mnist.samples[0].size());
    C64 c64(runner::Target::plainest_media(program));
    for (const Bytes& expected : mnist.expected) {
      EXPECT_EQ(first_class(c64.after()), names[samples::top_class(mnist.outputs, expected)]);
      EXPECT_THAT(c64.after(" "), HasSubstr("Self-test passed"));
    }
  }
}

TEST(Applications, SayWhenSamplesSlowTheModel) {
  const Case digits("models/digits");
  const link::Program program =
      digits.program({.samples = std::vector(200, digits.samples[0])}, {.max_ram = 32000});
  EXPECT_THAT(program.application.notes, Contains(HasSubstr("% less time")));
}

TEST(Applications, ShowNamesWithPunctuationAndAccents) {
  const Case iris("tests/corpus/trained/iris");
  const apps::Request request{.title = "what?\?/ */",
                              .class_names = {"don't 50%!", "F\u00fcnf_R&B", "\"\\\u732b"}};
  const std::string screen = C64(iris.program(request)).after("1\n1\n1\n1\n");
  for (const char* text : {"what?\?/ */", "don't 50%!", "Funf_R&B", " ___ "})
    EXPECT_THAT(screen, HasSubstr(text));
}

// clang's AVR target stands in for llvm-mos, which also has a 16-bit int.
void expect_no_warnings(const apps::Application& application, const std::string& model_header) {
  const TemporaryFolder folder;
  write_text(folder / "nnc64.h", model_header);
  create_directory(folder / "library");
  write_text(
      folder / "library/string.h",
      "#include <stddef.h>\nvoid *memcpy(void*, const void*, size_t), *memmove(void*, const void*, size_t),\n"
      "*memset(void*, int, size_t);\nsize_t strlen(const char*);\n");
  Command cc65{.program = "cl65", .arguments = {"-t", "c64", "-Or", "-S"}, .folder = folder.path()};
  Command clang{
      .program = "clang",
      .arguments = {"--target=avr", "-Wno-avr-rtlib-linking-quirks", "-funsigned-char", "-ffreestanding",
                    "-Ilibrary", "-std=c89", "-Wall", "-Wextra", "-Wconversion", "-fsyntax-only"},
      .folder = folder.path()};
  for (const assembler::Source& file : application.c_files) {
    write_text(folder / file.name, file.text);
    if (!file.name.ends_with(".c")) continue;
    cc65.arguments.push_back(file.name);
    clang.arguments.push_back(file.name);
  }
  EXPECT_EQ(run_process(cc65).errors, "");
  if (find_program("clang")) {
    EXPECT_EQ(run_process(clang).errors, "");
  }
}

TEST(Applications, CompileWithoutWarnings) {
  const auto check = [](const Path& folder, const apps::Request& request, const plan::Options& code = {}) {
    const Case model(folder);
    const link::Program program = model.program(request, code);
    for (const apps::Application& variant : applications(model.graph, request)) {
      expect_no_warnings(variant, program.model.header);
    }
  };
  check("models/sine", {});
  check("models/sine", {.kind = apps::Kind::harness}, {.memory = plan::Memory::reu});
  check("models/draw", {.kind = apps::Kind::draw});
  check("tests/corpus/trained/iris_logits", {.class_names = {"*/ \"\\", "?\?/", "\u00e9'"}});
  check("tests/corpus/trained/digits_mlp", {.samples = {Bytes(64)}}, {.kernels = plan::Kernels::c});
  check("tests/corpus/ops/add_two_inputs", {});
  const Path text = testing::source_folder() / "models/text";
  const graph::Graph writer = import::load(text / "model.tflite").graph;
  const apps::Request request{.kind = apps::Kind::text,
                              .text = {samples::read_vocabulary(read_file(text / "pieces.txt"), 64)}};
  const link::Program program = link::link_program(writer, {}, request, link::Medium::prg);
  expect_no_warnings(program.application, program.model.header);
  expect_no_warnings({.c_files = apps::print_library()}, "");
}

TEST(Applications, SayWhatIsWrongWithTheReu) {
  for (const apps::Kind kind : {apps::Kind::demo, apps::Kind::harness}) {
    const link::Program program =
        Case("models/digits").program({.kind = kind}, {.memory = plan::Memory::reu});
    EXPECT_THAT(C64(program).after(), HasSubstr("NO REU FOUND"));
    EXPECT_THAT(C64(program, Video::pal, Bytes(128UL * 1024)).after(),
                HasSubstr("DOES NOT HOLD\nTHIS MODEL"));
  }
}

// A letter is a cursor key (up, down, left, right), a digit repeats the next one, and a space is the pen.
std::string strokes(std::string_view path) {
  const std::map<char, std::string> keys{
      {'u', "{up}"}, {'d', "{down}"}, {'l', "{left}"}, {'r', "{right}"}, {' ', " "}};
  std::string typed;
  int count = 1;
  for (const char c : path) {
    if (std::isdigit(c) != 0) count = c - '0';
    for (; std::isdigit(c) == 0 && count > 0; --count) typed += keys.at(c);
    count = std::max(count, 1);
  }
  return typed;
}

constexpr std::string_view drawn_digits[] = {
    " 7r9d2d7l9u2u ", "3r 9d2d ",         " 7r5d7l6d7r ",       " 7r5d5l5r6d7l ",     " 6d8r 2l5u 9dd ",
    "7r 7l5d7r6d7l ", "6r 6l9d2d7r6u7l ", " 8r2dl2dl2dl2dl3d ", " 7r9d2d7l9u2u5d7r ", "7r5d 7l5u7r9d2d "};

link::Program drawing_program(const Case& model) {
  return model.program({.kind = apps::Kind::draw, .class_names = model.class_names()});
}

TEST(Draw, RecognisesEveryDigitInHalfASecond) {
  const Case model("models/draw");
  C64 c64(drawing_program(model));
  for (size_t digit = 0; digit < 10; ++digit) {
    const std::string keys = strokes(drawn_digits[digit]);
    c64.after("c" + keys.substr(0, keys.size() - 1));
    c64.machine.type(Bytes{' '});
    c64.machine.run_for(simulator::cycles_per_second(Video::pal) / 2);
    const std::string screen = c64.after();
    EXPECT_EQ(first_class(screen), model.class_names()[digit]) << screen;
  }
}

TEST(Draw, FollowsTheJoystick) {
  using namespace simulator;
  C64 c64(drawing_program(Case("models/draw")));
  const auto hold = [&](int pressed, uint64_t frames) {
    c64.machine.set_joystick(2, pressed);
    const uint64_t end = c64.machine.cycles() + frames * 63 * 312;
    while (c64.machine.cycles() < end) c64.machine.run_for(1000);
  };
  hold(fire | right, 45);
  hold(fire | down, 15);
  hold(fire | down | left, 30);
  hold(fire | down, 15);
  hold(0, 80);
  EXPECT_EQ(first_class(c64.after()), "seven") << c64.after();
}

TEST(Draw, RefusesAModelThatTakesNoPicture) {
  EXPECT_THAT([] { return Case("models/sine").program({.kind = apps::Kind::draw}); },
              ::testing::ThrowsMessage<Error>(HasSubstr("int8 [1, 1]")));
}

TEST(InVice, SineAnswersFromItsProgramAndItsDisk) {
  NNC64_NEEDS_VICE();
  for (const Path& folder :
       {testing::source_folder() / "models/sine", testing::shared_corpus() / "public/sine_seed"}) {
    if (!exists(folder)) continue;
    const Case sine(folder);
    const link::Program program = sine.program();
    EXPECT_THAT(in_vice({.program = program.linked.prg}, "1.57\n", Video::ntsc),
                HasSubstr(sine.answer_to(1.57F)));
    EXPECT_THAT(in_vice({.disk = package(program, link::Medium::d64, "sine")}, "1.57\n"),
                HasSubstr(sine.answer_to(1.57F)));
    EXPECT_THAT(in_vice({.program = program.linked.prg}, "1\nq"), HasSubstr("READY."));
  }
}

TEST(InVice, DrawnDigitsAreRecognised) {
  NNC64_NEEDS_VICE();
  const Case model("models/draw");
  const link::Program program = drawing_program(model);
  for (const int digit : {2, 7}) {
    EXPECT_EQ(first_class(in_vice({.program = program.linked.prg}, strokes(drawn_digits[digit]))),
              model.class_names()[digit]);
  }
}

TEST(InVice, LargeModelsRunOnAStockMachine) {
  NNC64_NEEDS_VICE();
  for (const Path& folder :
       {testing::source_folder() / "tests/corpus/trained/mnist_cnn",
        testing::shared_corpus() / "public/micro_speech", testing::shared_corpus() / "public/mlperf_kws"}) {
    if (!exists(folder)) continue;
    EXPECT_THAT(in_vice({.program = Case(folder).program().linked.prg}, ""), HasSubstr("Self-test passed"))
        << folder;
  }
}

TEST(InputFiles, IrisIsTheSameFromEveryFormat) {
  const Case iris("tests/corpus/trained/iris");
  const TemporaryFolder folder;
  for (const char* name : {"iris.npy", "iris.csv"}) {
    samples::write(folder / name, iris.inputs, iris.samples);
    EXPECT_EQ(samples::read(folder / name, iris.inputs), iris.samples);
  }
  std::string rows = read_text(folder / "iris.csv");
  std::ranges::replace(rows, ',', ';');
  std::ranges::replace(rows, '.', ',');
  write_text(folder / "iris.csv", "\ufeffIris;;;\r\n;;;\r\na;b;c;d\r\n" + rows);
  EXPECT_EQ(samples::read(folder / "iris.csv", iris.inputs), iris.samples);
}

}  // namespace
}  // namespace nnc64

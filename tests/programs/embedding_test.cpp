// `nnc64 emit`, and the programs in examples/.

#include <gmock/gmock.h>

#include <cmath>

#include "tests/programs/command.h"
#include "tests/support/environment.h"
#include "tests/support/vice.h"
#include "tools/simulator/machine.h"
#include "tools/vice/emulator.h"

namespace nnc64 {
namespace {

using ::testing::HasSubstr;
using testing::source_folder;
using testing::trained;

constexpr int digit_bytes = 64;
constexpr int score_bytes = 10;

Bytes sample_of(const Path& file, int index, int bytes) {
  const Bytes all = read_file(file);
  const ByteView sample = ByteView(all).subspan(static_cast<size_t>(index) * bytes, bytes);
  return {sample.begin(), sample.end()};
}

class Embedding : public ::testing::Test {
 protected:
  ProcessResult run(const Path& program, const std::vector<std::string>& arguments, int status = 0) {
    ProcessResult result = run_process({program, arguments, folder.path()});
    EXPECT_EQ(result.status, status) << result.output << result.errors;
    return result;
  }

  void make(const std::string& example, std::vector<std::string> variables = {}) {
    variables.insert(variables.end(),
                     {"NNC64=" NNC64_PROGRAM, "-f", source_folder() / "examples" / example / "Makefile"});
    run("make", variables);
  }

  // Emits the digit classifier as a blob and loads it into random RAM.
  void load_blob(std::vector<std::string> options) {
    options.insert(options.begin(), {"emit", digits / "model.tflite", "-o", ".", "--format", "blob"});
    summary = run(NNC64_PROGRAM, options).output;
    labels = testing::read_labels(folder / "net.lbl");
    const Bytes prg = read_file(folder / "net.prg");
    EXPECT_EQ(prg[0] + 256 * prg[1], labels.at("net_start"));
    machine.fill_ram(5);
    machine.write(labels.at("net_start"), ByteView(prg).subspan(2));
  }

  void expect_blob_to_classify(simulator::Range zero_page) {
    const auto start = static_cast<uint16_t>(labels.at("net_start"));
    machine.restrict_writes({{start, static_cast<uint32_t>(labels.at("net_end") - start)}, zero_page});
    machine.call(labels.at("net_init"));
    EXPECT_EQ(machine.registers().a, 0);
    for (int sample = 0; sample < 2; ++sample) {
      machine.write(labels.at("net_input0"), sample_of(digits / "inputs.bin", sample, digit_bytes));
      machine.call(labels.at("net_invoke"));
      EXPECT_EQ(machine.read(labels.at("net_output0"), score_bytes),
                sample_of(digits / "expected.bin", sample, score_bytes));
      EXPECT_EQ(machine.peek(labels.at("net_progress")), 255);
      EXPECT_LE(machine.stack_bytes_used(), 34);
    }
  }

  TemporaryFolder folder;
  const Path digits = trained("digits_cnn_logits");
  simulator::Machine machine;
  std::map<std::string, int> labels;
  std::string summary;
};

TEST_F(Embedding, BlobKeepsToItsMemoryAtAnyOrigin) {
  load_blob({"--origin", "$1234", "--zero-page", "$c0-$ff", "--max-ram", "12000"});
  EXPECT_LE(labels.at("net_end") - labels.at("net_start"), 12000);
  EXPECT_THAT(summary, HasSubstr("the KERNAL's zero page"));
  expect_blob_to_classify({0xc0, 64});
}

TEST_F(Embedding, BlobForBasicRestoresTheZeroPage) {
  load_blob({"--origin", "20480", "--save-zero-page"});
  EXPECT_LE(labels.at("net_end"), 0xa000);
  const Bytes zero_page = machine.read(0, 256);
  expect_blob_to_classify({0x22, 0x90 - 0x22});
  EXPECT_EQ(machine.read(0, 256), zero_page);
  EXPECT_THAT(read_text(folder / "net.bas"), HasSubstr("sys " + std::to_string(labels.at("net_invoke"))));
}

TEST_F(Embedding, NoListingIsWrittenForAZeroPageThatBasicCannotSurvive) {
  load_blob({"--origin", "20480", "--save-zero-page", "--zero-page", "$60-$ff"});
  EXPECT_FALSE(exists(folder / "net.bas"));
}

// Where oscar64 is installed. Its loop keeps values in the blob's zero page across the calls.
TEST_F(Embedding, BlobRunsUnderOscar64) {
  if (!find_program("oscar64")) GTEST_SKIP() << "oscar64 is not installed";
  write_text(folder / "user.c", R"(#include "net_oscar64.h"
    int main(void) {
      *(volatile char*)0xc000 = net_init() + 7;
      for (char sample = 0; sample < 2; ++sample) {
        for (char i = 0; i < 64; ++i) net_input0[i] = ((char*)0xc100)[64 * sample + i];
        net_invoke();
        for (char i = 0; i < 10; ++i) ((volatile char*)0xc001)[10 * sample + i] = net_output0[i];
      }
      return 0;
    })");
  load_blob({"--origin", "0x4000", "--max-ram", "16000"});
  for (const char* level : {"-O0", "-O3"}) {
    run("oscar64", {level, "user.c"});
    load_blob({"--origin", "0x4000", "--max-ram", "16000"});
    machine.start({.program = read_file(folder / "user.prg")});
    machine.write(0xc100, sample_of(digits / "inputs.bin", 0, 2 * digit_bytes));
    EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
    EXPECT_EQ(machine.peek(0xc000), 7);
    EXPECT_EQ(machine.read(0xc001, 2UL * score_bytes),
              sample_of(digits / "expected.bin", 0, 2 * score_bytes));
  }
}

TEST_F(Embedding, ThePrintLibraryLinksWithCPlusPlus) {
  run(NNC64_PROGRAM, {"emit", testing::own_model("sine"), "-o", "."});
  write_text(folder / "user.cpp", "#include \"print/print.h\"\nvoid f() { nnc64_print_signed(1); }\n");
  EXPECT_THAT(run("clang", {"-S", "-o", "-", "user.cpp"}).output,
              ::testing::ContainsRegex("\\snnc64_print_signed"));
}

TEST_F(Embedding, IncludeFilesForCa65AndCGiveTheLabelsAddresses) {
  load_blob({"--origin", "0x4000"});
  EXPECT_THAT(summary, HasSubstr("--save-zero-page"));
  write_text(folder / "user.s",
             ".include \"net_ca65.inc\"\n.assert net_output0 = " + std::to_string(labels.at("net_output0")) +
                 " && NET_INPUT0_BYTES = 64, error");
  run("ca65", {"user.s"});
  write_text(folder / "user.c",
             "#include \"net_oscar64.h\"\nint f(void) { net_invoke(); return net_init() + "
             "net_output0[NET_OUTPUT0_BYTES - 1]; }");
  run("clang", {"-fsyntax-only", "-Wall", "-Werror", "user.c"});
}

TEST_F(Embedding, TensorsGoByTheirNamesAndHaveTheirScales) {
  const Path model = source_folder() / "examples/pong/opponent.tflite";
  run(NNC64_PROGRAM, {"emit", model, "-o", ".", "--format=blob", "--origin=0x4000"});
  write_text(folder / "user.a",
             "!source \"net_acme.a\"\n!if net_input_situation != net_input0 | NET_INPUT0_SCALE * 128 != 1 | "
             "NET_OUTPUT_MOVE_ZERO_POINT != -128 | NET_INPUT_SITUATION_SCALE_MANTISSA != 1 << 23 | "
             "NET_INPUT0_SCALE_EXPONENT != -30 { !error \"wrong\" }\n");
  run("acme", {"-o", "user.prg", "user.a"});
  run(NNC64_PROGRAM, {"emit", model, "-o", ".", "--toolchain=cc65"});
  write_text(folder / "user.c",
             "#include \"net.h\"\n_Static_assert(sizeof net_output_move == NET_OUTPUT_MOVE_BYTES && "
             "NET_INPUT_SITUATION_DIM1 == 5, \"wrong\");\n");
  run("clang", {"-fsyntax-only", "-Wall", "-Werror", "user.c"});
}

TEST_F(Embedding, TwoModelsShareOneProgram) {
  make("two_models");
  run("cl65", {"-t", "c64", "-O", "-C", "sine.cfg", "-o", "apart.prg", "main.o", "sine.c", "sine_kernels.s",
               "digits.c", "digits_kernels.s"});
  EXPECT_LE(file_size(folder / "two_models.prg") + 1024, file_size(folder / "apart.prg"));
  machine.fill_ram(1);
  machine.start({.program = read_file(folder / "two_models.prg")});
  const Bytes zero_page = machine.read(2, 0x90 - 2);
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  EXPECT_EQ(machine.read(2, 0x90 - 2), zero_page);
  const std::string screen = machine.screen().text();
  EXPECT_THAT(screen, HasSubstr("the picture shows a 7"));
  for (const int angle : {1, 3, 5}) {
    const std::string start = "sin(" + std::to_string(angle) + ") = ";
    ASSERT_THAT(screen, HasSubstr(start));
    EXPECT_NEAR(std::stoi(screen.substr(screen.find(start) + start.size())), 1000 * std::sin(angle), 60);
  }
}

TEST_F(Embedding, SourceWorksInAPlainCc65ProgramWithEveryKindOfKernelAndRam) {
  write_text(folder / "main.c",
             "#include \"net.h\"\nint main(void) { net_init(); net_invoke(); return 0; }\n");
  for (const std::string option : {"--kernels=c", "--memory=full", "--memory=reu"}) {
    run(NNC64_PROGRAM,
        {"emit", digits / "model.tflite", "-o", ".", "--toolchain=cc65", "--save-zero-page", option});
    run("cl65", {"-t", "c64", "-O", "-C", "net.cfg", "-Ln", "main.lbl", "-o", "main.prg", "main.c", "net.c",
                 "net_kernels.s"});
    labels = testing::read_labels(folder / "main.lbl");
    machine = simulator::Machine();
    machine.fill_ram(2);
    machine.start({.program = read_file(folder / "main.prg"),
                   .reu = exists(folder / "net.reu") ? read_file(folder / "net.reu") : Bytes()});
    const Bytes zero_page = machine.read(2, 0x90 - 2);
    machine.run_to(labels.at("_net_invoke"));
    machine.write(labels.at("_net_input0"), sample_of(digits / "inputs.bin", 0, digit_bytes));
    EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
    EXPECT_EQ(machine.read(labels.at("_net_output0"), score_bytes),
              sample_of(digits / "expected.bin", 0, score_bytes));
    EXPECT_EQ(machine.read(2, 0x90 - 2), zero_page) << option;
  }
}

TEST_F(Embedding, AnUnalignedSegmentFailsTheLink) {
  run(NNC64_PROGRAM, {"emit", testing::own_model("sine"), "-o", ".", "--toolchain", "cc65"});
  write_text(folder / "main.c", "int main(void) { return 0; }\n");
  std::string configuration = read_text(folder / "net.cfg");
  const std::string alignment = ",  align = $100";
  write_text(folder / "net.cfg", configuration.erase(configuration.find(alignment), alignment.size()));
  const ProcessResult link = run_process(
      {"cl65", {"-t", "c64", "-C", "net.cfg", "main.c", "net.c", "net_kernels.s"}, folder.path()});
  EXPECT_NE(link.status, 0);
  EXPECT_THAT(link.errors, HasSubstr("needs align = $100"));
}

TEST_F(Embedding, LlvmMosExamplePassesTheDouble) {
  run("cmake",
      {"-S", source_folder() / "examples/llvm_mos", "-B", ".", std::string("-DNNC64=") + NNC64_PROGRAM,
       "-DMOS_CLANG=" + (source_folder() / "tests/toolchain/double/mos-c64-clang").string()});
  run("cmake", {"--build", "."});
  EXPECT_TRUE(exists(folder / "sine_example.prg"));
  // The script refuses C variables that reach into the model's zero page.
  const testing::Variable fault("DOUBLE_FAULT", "zero-page");
  const ProcessResult link = run(source_folder() / "tests/toolchain/double/mos-c64-clang",
                                 {"-o", "x.prg", "sine_kernels.s", "sine.ld"}, 1);
  EXPECT_THAT(link.errors, HasSubstr("-mreserve-zp=64"));
}

TEST_F(Embedding, BlobRunsUnderARasterInterruptInVice) {
  NNC64_NEEDS_VICE();
  const Path model = trained("digits_cnn");
  make("raster", {"MODEL=" + (model / "model.tflite").string()});
  labels = testing::read_labels(folder / "raster.lbl");
  labels.merge(testing::read_labels(folder / "net.lbl"));
  vice::Emulator emulator({.program = read_file(folder / "raster.prg")}, {.exact_video = true});
  const uint64_t start = emulator.run_to(labels.at("before")).cycles;
  const Bytes before = emulator.read({0, 65536});
  const uint64_t end = emulator.run_to(labels.at("after")).cycles;
  const Bytes after = emulator.read({0, 65536});

  const auto output = after.begin() + labels.at("net_output0");
  EXPECT_EQ(Bytes(output, output + score_bytes), sample_of(model / "expected.bin", 0, score_bytes));
  constexpr double cycles_per_frame = 312 * 63;
  const int frames = labels.at("frames");
  EXPECT_NEAR(static_cast<uint8_t>(after[frames] - before[frames]),
              static_cast<double>(end - start) / cycles_per_frame, 1);
  const std::pair<int, int> may_change[] = {{0x40, 0x80},  // the blob's zero page
                                            {0x100, 0x200},
                                            {labels.at("net_start"), labels.at("net_end")},
                                            {0x400, 0x800},  // the handler's bar and variables
                                            {frames, frames + 2}};
  for (int address = 0; address < 65536; ++address) {
    const auto holds = [&](const auto& range) { return address >= range.first && address < range.second; };
    if (before[address] != after[address] && std::ranges::none_of(may_change, holds))
      ADD_FAILURE() << address << " changed";
  }
}

}  // namespace
}  // namespace nnc64

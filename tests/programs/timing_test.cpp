// The worst case that `emit` states, and `emit --slice`.

#include <gmock/gmock.h>

#include <regex>

#include "tests/programs/command.h"
#include "tests/support/slices.h"
#include "tests/support/vice.h"
#include "tools/vice/emulator.h"

namespace nnc64 {
namespace {

using ::testing::HasSubstr;

Path own_case(const std::string& name) { return testing::source_folder() / "tests/corpus" / name; }

// A case with one input and one output, emitted as a blob and loaded into the simulator.
class LoadedBlob {
 public:
  explicit LoadedBlob(const Path& from, std::vector<std::string> options = {},
                      const std::string& origin = "0x1000")
      : inputs_(read_file(from / "inputs.bin")), expected_(read_file(from / "expected.bin")) {
    options.insert(options.begin(),
                   {"emit", from / "model.tflite", "-o", ".", "--format=blob", "--origin=" + origin});
    const ProcessResult result = testing::run_nnc64(options, folder.path());
    if (result.status != 0) throw Error("{}", result.errors);
    labels = testing::read_labels(folder / "net.lbl");
    if (exists(folder / "net.reu")) machine.attach_reu(read_file(folder / "net.reu"));
    machine.write(labels.at("net_start"), ByteView(read_file(folder / "net.prg")).subspan(2));
    call("net_init");
  }

  [[nodiscard]] int constant(const std::string& name) const {
    const std::string include = read_text(folder / "net_ca65.inc");
    return std::stoi(include.substr(include.find(name + " = ") + name.size() + 3));
  }
  [[nodiscard]] int samples() const {
    return static_cast<int>(inputs_.size()) / constant("NET_INPUT0_BYTES");
  }
  [[nodiscard]] Bytes input(int sample) const { return part(inputs_, sample); }
  [[nodiscard]] Bytes expected(int sample) const { return part(expected_, sample); }
  [[nodiscard]] Bytes output() const {
    return machine.read(labels.at("net_output0"), constant("NET_OUTPUT0_BYTES"));
  }

  // These count the JSR too.
  int64_t call(const std::string& label) { return static_cast<int64_t>(machine.call(labels.at(label))) + 6; }
  int64_t invoke(const Bytes& bytes) {
    machine.write(labels.at("net_input0"), bytes);
    return call("net_invoke");
  }
  std::vector<int64_t> invoke_in_slices(const Bytes& bytes) {
    machine.write(labels.at("net_input0"), bytes);
    call("net_begin");
    return testing::run_slices(machine, labels.at("net_resume"));
  }

  TemporaryFolder folder;
  std::map<std::string, int> labels;
  simulator::Machine machine;

 private:
  [[nodiscard]] Bytes part(const Bytes& all, int sample) const {
    const auto bytes = std::ssize(all) / samples();
    return {all.begin() + sample * bytes, all.begin() + (sample + 1) * bytes};
  }

  Bytes inputs_;
  Bytes expected_;
};

// Keeps each random change that makes the inference slower.
int64_t hunt_slow_input(LoadedBlob& blob, Bytes slowest) {
  constexpr int64_t cycles_to_spend = 40'000'000;
  std::minstd_rand random(1);
  int64_t most = blob.invoke(slowest);
  for (int64_t tries = cycles_to_spend / most; tries > 0; --tries) {
    Bytes input = slowest;
    for (size_t changes = 1 + random() % (input.size() / 4 + 1); changes > 0; --changes)
      input[random() % input.size()] = static_cast<uint8_t>(random() >> 8U);
    if (const int64_t cycles = blob.invoke(input); cycles >= most)
      std::tie(most, slowest) = std::pair(cycles, input);
  }
  return most;
}

TEST(WorstCase, HoldsAndIsNearTheSlowestSample) {
  const std::pair<const char*, double> cases[] = {{"found/pong", 1.5},
                                                  {"trained/bench_dense", 2.5},
                                                  {"trained/digits_mlp", 2.5},
                                                  {"trained/digits_cnn", 2.5}};
  for (const auto& [name, slack] : cases) {
    LoadedBlob blob(own_case(name));
    std::pair<int64_t, Bytes> slowest;
    for (int sample = 0; sample < blob.samples(); ++sample)
      slowest = std::max(slowest, {blob.invoke(blob.input(sample)), blob.input(sample)});
    const int worst = blob.constant("NET_WORST_CYCLES");
    EXPECT_LE(worst, slack * static_cast<double>(slowest.first)) << name;
    EXPECT_LE(hunt_slow_input(blob, slowest.second), worst) << name;
  }
}

TEST(WorstCase, OfAGamesOpponentFitsAFrameAndIsTheSameEverywhere) {
  const Path model = own_case("found/pong/model.tflite");
  const LoadedBlob blob(model.parent_path());
  const std::string worst = std::to_string(blob.constant("NET_WORST_CYCLES"));
  EXPECT_LE(std::stoi(worst), 14000);
  EXPECT_LE(LoadedBlob(model.parent_path(), {"--head=logits"}).constant("NET_WORST_CYCLES"), 8000);
  EXPECT_THAT(testing::run_nnc64({"inspect", model, "--format=json"}).output,
              HasSubstr("\"worst_cycles\": " + worst));
  testing::run_nnc64({"emit", model, "-o", blob.folder.path()});
  EXPECT_THAT(read_text(blob.folder / "net.h"), HasSubstr("NET_WORST_CYCLES " + worst));
}

void expect_slices(LoadedBlob& blob, int limit) {
  for (const int sample : {0, 1, blob.samples() - 1}) {
    // The first try is abandoned.
    for (int calls = 0; calls < 3; ++calls) blob.call(calls == 0 ? "net_begin" : "net_resume");
    blob.machine.write(blob.labels.at("net_input0"), blob.input(sample));
    EXPECT_LE(blob.call("net_begin"), 150);
    EXPECT_LE(std::ranges::max(testing::run_slices(blob.machine, blob.labels.at("net_resume"))), limit);
    EXPECT_EQ(blob.output(), blob.expected(sample));
    EXPECT_EQ(testing::run_slices(blob.machine, blob.labels.at("net_resume")).size(), 1);
    EXPECT_EQ(blob.machine.peek(blob.labels.at("net_progress")), 255);
  }
  EXPECT_LE(blob.invoke(blob.input(1)), blob.constant("NET_WORST_CYCLES"));
  EXPECT_EQ(blob.output(), blob.expected(1));
}

TEST(Slices, KeepToTheirLimitWithAnyMemory) {
  for (const char* option : {"--optimize=size", "--memory=full", "--memory=reu", "--save-zero-page"}) {
    SCOPED_TRACE(option);
    LoadedBlob blob(own_case("found/pong"), {"--slice=3000", option});
    expect_slices(blob, 3000);
  }
}

// At $1000 the pauses' bytes cost digits_cnn a kernel, and at $4000 it has kernels that write their own code.
// One sum of bench_dense may take nearly a slice.
TEST(Slices, AddLittleToAnInference) {
  const std::pair<std::string, std::string> cases[] = {{"digits_cnn", "0x1000"},
                                                       {"digits_cnn", "0x2000"},
                                                       {"digits_cnn", "0x4000"},
                                                       {"digits_mlp", "0x4000"},
                                                       {"bench_dense", "0x1000"}};
  for (const auto& [name, origin] : cases) {
    SCOPED_TRACE(fmt::format("{} at {}", name, origin));
    LoadedBlob whole(own_case("trained/" + name), {}, origin);
    LoadedBlob sliced(own_case("trained/" + name), {"--slice=6000"}, origin);
    int64_t whole_cycles = 0;
    int64_t sliced_cycles = 0;
    int64_t call_count = 0;
    for (int sample = 0; sample < whole.samples(); ++sample) {
      whole_cycles += whole.invoke(whole.input(sample));
      const std::vector<int64_t> calls = sliced.invoke_in_slices(sliced.input(sample));
      EXPECT_EQ(sliced.output(), sliced.expected(sample));
      EXPECT_LE(std::ranges::max(calls), 6000);
      sliced_cycles += testing::total_of(calls);
      call_count += std::ssize(calls);
    }
    EXPECT_LE(static_cast<double>(sliced_cycles) / static_cast<double>(whole_cycles), 1.3);
    EXPECT_GE(sliced_cycles / call_count, 6000 / 3);
  }
}

TEST(Slices, KeepAModelsState) {
  LoadedBlob blob(own_case("ops/unidirectional_sequence_lstm_int8"), {"--slice=6000"});
  blob.machine.write(blob.labels.at("net_input0"), blob.input(1));
  for (int calls = 0; calls < 20; ++calls) blob.call(calls == 0 ? "net_begin" : "net_resume");
  blob.call("net_reset");  // after that abandoned inference
  for (int sample = 0; sample < blob.samples(); ++sample) {
    if (sample % 4 == 3) {
      blob.invoke(blob.input(sample));
    } else {
      EXPECT_LE(std::ranges::max(blob.invoke_in_slices(blob.input(sample))), 6000);
    }
    EXPECT_EQ(blob.output(), blob.expected(sample)) << sample;
  }
}

TEST(Slices, PassEmitsOwnCheckAsSourceThatFetchesItsSteps) {
  const TemporaryFolder folder;
  for (const auto& [name, memory] :
       {std::pair("trained/digits_cnn_logits", "--memory=reu"), {"found/pong", "--memory=easyflash"}}) {
    const ProcessResult result =
        testing::run_nnc64({"emit", own_case(name) / "model.tflite", "-o", folder.path(), "--toolchain=cc65",
                            "--slice=5000", "--max-ram=16000", memory});
    EXPECT_THAT(result.output, HasSubstr("calls of net_resume")) << result.errors;
    EXPECT_THAT(result.output, HasSubstr("for tensors and fetched steps"));
  }
}

TEST(Slices, OneThatIsTooShortGetsAdviceThatWorks) {
  const TemporaryFolder folder;
  const Path from = own_case("found/pong");
  const ProcessResult refusal =
      testing::run_nnc64({"emit", from / "model.tflite", "-o", folder.path(), "--slice=200"});
  EXPECT_EQ(refusal.status, 1);
  std::smatch advice;
  ASSERT_TRUE(std::regex_search(refusal.errors, advice, std::regex("fits with --slice (\\d+)")))
      << refusal.errors;
  LoadedBlob blob(from, {"--slice", advice[1]});
  expect_slices(blob, std::stoi(advice[1]));
}

TEST(Slices, OfADigitClassifierGiveTflmsBytesInVice) {
  NNC64_NEEDS_VICE();
  constexpr int limit = 6000;
  const LoadedBlob blob(own_case("trained/digits_cnn"), {"--slice=6000"});
  write_file(blob.folder / "sample.bin", blob.input(0));
  write_text(blob.folder / "user.a", R"(!source "net_acme.a"
        * = $0801
        !byte 11, 8, 10, 0, $9e, '2', '0', '6', '1', 0, 0, 0
        sei
        lda #$0b
        sta $d011
-       bit $d011               ; the screen goes off at the top of a frame
        bpl -
-       bit $d011
        bmi -
        jsr net_init
        ldx #NET_INPUT0_BYTES
-       lda sample-1,x
        sta net_input0-1,x
        dex
        bne -
        jsr net_begin
again   ldx #2
-       txa
        sta 0,x
        inx
        bne -
before  jsr net_resume
after   jmp again
sample  !binary "sample.bin"
        * = net_start
        !binary "net.prg",, 2
)");
  run_process(
      {"acme", {"-f", "cbm", "--vicelabels", "user.lbl", "-o", "user.prg", "user.a"}, blob.folder.path()});
  const auto labels = testing::read_labels(blob.folder / "user.lbl");
  vice::Emulator emulator({.program = read_file(blob.folder / "user.prg")});
  for (const char* label : {"before", "after"}) emulator.add_breakpoint(labels.at(label));
  std::vector<int64_t> calls;
  for (bool is_done = false; !is_done;) {
    const uint64_t start = emulator.continue_to(labels.at("before")).cycles;
    const vice::Status end = emulator.continue_to(labels.at("after"));
    calls.push_back(static_cast<int64_t>(end.cycles - start));
    is_done = end.registers.a == 0;
  }
  EXPECT_EQ(emulator.read({static_cast<uint16_t>(blob.labels.at("net_output0")), 10}), blob.expected(0));
  EXPECT_LE(std::ranges::max(calls), limit);
  EXPECT_GE(testing::total_of(calls) / std::ssize(calls), limit / 3);
}

}  // namespace
}  // namespace nnc64

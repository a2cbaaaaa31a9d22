// A model that shares the machine: with raster interrupts, and with ranges that --reserve keeps from it.

#include <gmock/gmock.h>

#include "tests/programs/command.h"
#include "tests/support/environment.h"
#include "tests/support/vice.h"
#include "tools/simulator/machine.h"
#include "tools/vice/emulator.h"

namespace nnc64 {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

// Two handlers split the screen, each installing the other at $FFFE.
constexpr std::string_view screen_split = R"(
!source "net_acme.a"
* = $0801
        !byte $0b, $08, 0, 0, $9e, "2", "0", "6", "1", 0, 0, 0
        sei
        lda #$7f : sta $dc0d : lda $dc0d
        lda #$35 : sta $01
        lda #<upper : sta $fffe : lda #>upper : sta $ffff
        lda #$1b : sta $d011 : lda #60 : sta $d012 : lda #1 : sta $d01a : sta $d019
        cli
        jsr net_init
        ldx #NET_INPUT0_BYTES - 1
-       lda sample,x : sta net_input0,x : dex : bpl -
before  jsr net_invoke
after   jmp after
upper   pha : inc uppers : lda #<lower : sta $fffe : lda #>lower : sta $ffff : lda #200 : jmp done
        !fill 256
lower   pha : inc lowers : lda #<upper : sta $fffe : lda #>upper : sta $ffff : lda #60
done    sta $d012 : asl $d019 : pla : rti
uppers  !byte 0
lowers  !byte 0
sample  !binary "sample.bin", NET_INPUT0_BYTES
* = net_start
        !binary "net.prg",, 2
)";

class Sharing : public ::testing::Test {
 protected:
  ProcessResult nnc64(std::vector<std::string> arguments, int status = 0) {
    arguments.insert(arguments.begin() + 1, digits_ / "model.tflite");
    ProcessResult result = testing::run_nnc64(arguments, folder_.path());
    EXPECT_EQ(result.status, status) << result.errors;
    return result;
  }

  std::string emit_blob(const std::string& origin, std::vector<std::string> options) {
    options.insert(options.begin(), {"emit", "-o", ".", "--format", "blob", "--origin", origin});
    std::string summary = nnc64(options).output;
    labels_ = testing::read_labels(folder_ / "net.lbl");
    return summary;
  }

  [[nodiscard]] Bytes first(const std::string& file, size_t bytes) const {
    Bytes all = read_file(digits_ / file);
    all.resize(bytes);
    return all;
  }

  [[nodiscard]] Bytes reu() const {
    return exists(folder_ / "net.reu") ? read_file(folder_ / "net.reu") : Bytes();
  }

  // Loads every piece of the blob into random RAM.
  simulator::Machine loaded() {
    simulator::Machine machine;
    machine.fill_ram(3);
    if (!reu().empty()) machine.attach_reu(reu());
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) {
      if (entry.path().extension() != ".prg") continue;
      const Bytes prg = read_file(entry);
      machine.write(prg[0] + 256 * prg[1], ByteView(prg).subspan(2));
    }
    return machine;
  }

  void clear_folder() {
    for (const auto& entry : std::filesystem::directory_iterator(folder_.path())) remove_all(entry);
  }

  TemporaryFolder folder_;
  const Path digits_ = testing::trained("digits_cnn");
  std::map<std::string, int> labels_;
};

TEST_F(Sharing, HandlersMayInstallEachOtherWhileTheKernalIsOutInVice) {
  NNC64_NEEDS_VICE();
  for (const std::string memory : {"full", "reu"}) {
    emit_blob("0x1000", {"--memory", memory, "--max-ram", memory == "reu" ? "12000" : "40000"});
    write_text(folder_ / "split.a", screen_split);
    std::filesystem::copy_file(digits_ / "inputs.bin", folder_ / "sample.bin",
                               std::filesystem::copy_options::overwrite_existing);
    const ProcessResult acme =
        run_process({"acme",
                     {"--format", "cbm", "--vicelabels", "split.lbl", "-o", "split.prg", "split.a"},
                     folder_.path()});
    ASSERT_EQ(acme.status, 0) << acme.errors;
    labels_.merge(testing::read_labels(folder_ / "split.lbl"));
    vice::Emulator emulator({.program = read_file(folder_ / "split.prg"), .reu = reu()},
                            {.exact_video = true});
    const simulator::Range counts{static_cast<uint16_t>(labels_.at("uppers")), 2};
    const uint64_t start = emulator.run_to(labels_.at("before")).cycles;
    const Bytes earlier = emulator.read(counts);
    const double frames =
        static_cast<double>(emulator.run_to(labels_.at("after")).cycles - start) / (312 * 63);
    const Bytes later = emulator.read(counts);
    EXPECT_EQ(emulator.read({static_cast<uint16_t>(labels_.at("net_output0")), 10}),
              first("expected.bin", 10))
        << memory;
    for (const int handler : {0, 1})
      EXPECT_NEAR(static_cast<uint8_t>(later[handler] - earlier[handler]), frames, 1) << memory;
  }
}

TEST_F(Sharing, NoTransferFromTheReuHoldsAnInterruptUpForLong) {
  emit_blob("0x1000", {"--memory", "reu", "--max-ram", "12000"});
  simulator::Machine machine = loaded();
  machine.call(labels_.at("net_init"));
  // JSR net_invoke, and then a breakpoint.
  const int invoke = labels_.at("net_invoke");
  machine.write(0x0340, Bytes{0x20, static_cast<uint8_t>(invoke), static_cast<uint8_t>(invoke >> 8)});
  machine.registers().pc = 0x0340;
  machine.add_breakpoint(0x0343);
  uint64_t longest_instruction = 0;
  for (uint64_t before = machine.cycles(); machine.run_for(1) == simulator::Stop::time_up;
       before = machine.cycles())
    longest_instruction = std::max(longest_instruction, machine.cycles() - before);
  EXPECT_GT(longest_instruction, 64);
  EXPECT_LE(longest_instruction, 72);
}

TEST_F(Sharing, ABlobKeepsOutOfReservedRangesWithEveryMemory) {
  for (const std::string memory : {"ram", "full", "reu", "easyflash"}) {
    for (const std::string top : {"0x9000-0x9fff", "0xc000-0xffff"}) {
      SCOPED_TRACE(memory);
      SCOPED_TRACE(top);
      clear_folder();
      const std::string summary =
          emit_blob("0x1000", {"--memory", memory, "--reserve", "0x2000-0x47ff", "--reserve", top});
      EXPECT_THAT(summary, HasSubstr("answers equal the host's"));
      EXPECT_TRUE(memory != "ram" || summary.find(".prg too") != std::string::npos) << summary;
      if (memory == "easyflash") continue;
      simulator::Machine machine = loaded();
      machine.call(labels_.at("net_init"));
      machine.write(labels_.at("net_input0"), first("inputs.bin", 64));
      machine.call(labels_.at("net_invoke"));
      EXPECT_EQ(machine.read(labels_.at("net_output0"), 10), first("expected.bin", 10));
      simulator::Machine untouched;
      untouched.fill_ram(3);
      const uint16_t start = top.starts_with("0x9") ? 0x9000 : 0xc000;
      const size_t bytes = start == 0x9000 ? 0x1000 : 0x4000;
      EXPECT_EQ(machine.read(0x2000, 0x2800), untouched.read(0x2000, 0x2800));
      EXPECT_EQ(machine.read(start, bytes), untouched.read(start, bytes));
    }
  }
}

TEST_F(Sharing, ProgramsAndSourceKeepOutOfReservedRanges) {
  for (const std::string output : {"a.prg", "a.d64"})
    nnc64({"build", "-o", output, "--reserve", "0x4000-0x7fff"});
  EXPECT_THAT(nnc64({"inspect", "--reserve", "0x1000-0x7fff"}).output,
              Not(::testing::ContainsRegex("fixed +\\$[1-7]")));
  nnc64({"emit", "-o", ".", "--toolchain", "cc65", "--reserve", "0x6000-0x7fff"});
  EXPECT_THAT(read_text(folder_ / "net.h"), HasSubstr("NET_CEILING 0x6000U"));
  EXPECT_THAT(nnc64({"build", "-o", "a.prg", "--reserve", "0x0800-0x0fff"}, 1).errors,
              HasSubstr("where the code starts"));
  nnc64({"build", "-o", "a.prg", "--reserve", "0x4000"}, 2);
}

TEST_F(Sharing, MaxRamLetsABlobReachUnderBasicAndLackOfRoomIsNoted) {
  EXPECT_THAT(emit_blob("0x8000", {}), HasSubstr("lack of room costs speed"));
  EXPECT_LE(labels_.at("net_end"), 0xa000);
  const std::string summary = emit_blob("0x8000", {"--max-ram", "20000"});
  EXPECT_GT(labels_.at("net_end"), 0xa000);
  EXPECT_THAT(summary, HasSubstr("under the BASIC ROM"));
  EXPECT_THAT(summary, HasSubstr("cycles on random inputs"));
}

TEST_F(Sharing, EmitSaysWhetherItHasRunWhatItWrites) {
  EXPECT_THAT(nnc64({"emit", "-o", "checked", "--toolchain", "cc65"}).output,
              HasSubstr("answers equal the host's"));
  const testing::Variable no_toolchain("PATH", "");
  EXPECT_THAT(nnc64({"emit", "-o", "unchecked", "--toolchain", "cc65"}).output,
              HasSubstr("has not been run"));
  EXPECT_EQ(read_text(folder_ / "checked/net_kernels.s"), read_text(folder_ / "unchecked/net_kernels.s"));
  EXPECT_THAT(read_text(folder_ / "checked/net_kernels.s"),
              ::testing::AllOf(HasSubstr("; Reads:"), HasSubstr("; Writes:"), HasSubstr("; Costs:")));
}

TEST_F(Sharing, DumpPrintsTheProgramAfterEachStage) {
  for (const auto& [stage, sign] : {std::pair{"lower", "\nstep 0"},
                                    {"transform", "\nstep 0"},
                                    {"select", "of workspace"},
                                    {"place", ": arena + "},
                                    {"emit", "nnc64_invoke"}}) {
    EXPECT_THAT(nnc64({"inspect", "--optimize", "size", "--dump", stage}).errors, HasSubstr(sign)) << stage;
  }
}

}  // namespace
}  // namespace nnc64

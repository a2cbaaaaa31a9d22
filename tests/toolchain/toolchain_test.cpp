#include "compiler/toolchain/toolchain.h"

#include <gmock/gmock.h>

#include "compiler/assembler/opcodes.h"
#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "tests/support/environment.h"
#include "tools/simulator/machine.h"

namespace nnc64::toolchain {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using testing::Variable;

// Every opcode, and every way of writing an operand that a printer could get wrong.
std::string awkward_source() {
  constexpr const char* operands[] = {"",        "#-3",       "work",     "work,x",   "work,y",   "a:work",
                                      "table,x", "store+9,y", "(vector)", "(work,x)", "(work),y", "*+2"};
  Text text;
  text("every_opcode:");
  for (const assembler::Opcode& opcode : assembler::opcodes()) {
    text("{} {}", opcode.mnemonic, operands[static_cast<int>(opcode.mode)]);
  }
  text.append(R"(
work = $70
length = end - table
patched = @site + 1
@site:  lda #<(table+300)       ; a comment
        ldx #>(store+$1ff)+1
        ldy #length
        lda a:<table
        lda (2+work)*2,x
        sta table-1,x
        sta patched
        lda @far
        bne every_opcode
        beq add_one
:       bcc :-
        .segment "RODATA_INPAGE"
@far:   .byte 1, -2, "hi", <table, >table, length * (3 - -1), !0
vector: .word store, -2, table+$123
        .segment "RODATA"
        .align 256
table:  .res 20, 7
        .dword $12345678
end:
        .segment "CODE"
@first: nop
add_one:
@first: inc store
        rts
        .segment "BSS"
store:  .res 600
)");
  return text.str();
}

Job job_of(const std::string& source) {
  return {.c_files = {{"main.c",
                       "extern unsigned char counter[];\nvoid bump(void);\n"
                       "int main(void) { counter[0] = 41; bump(); return 0; }\n"}},
          .object = assembler::Object(
              {.sources = {{"test", source}},
               .exports = {{"add_one", "bump"}, {"store", "counter"}, {"work", "operand"}}}),
          .c_stack_bytes = 16,
          .model_zero_page = 0x70};
}

Linked link_with(Kind kind, const Job& job = job_of(awkward_source())) { return link(find(kind), job); }

Bytes block_of(const Linked& linked, const Job& job) {
  const auto start = linked.prg.begin() + 2 + linked.symbols.at("nnc64_initialised") - 0x0801;
  return {start, start + job.object.initialised_bytes()};
}

TEST(Toolchain, BothAssemblersGiveOurBytes) {
  const Variable llvm_mos = testing::llvm_mos_double();
  const Job job = job_of(awkward_source());
  for (const Kind kind : {Kind::cc65, Kind::llvm_mos}) {
    const Linked linked = link_with(kind, job);
    const auto image =
        job.object.link({linked.symbols.at("nnc64_initialised"), linked.symbols.at("nnc64_uninitialised")});
    EXPECT_EQ(block_of(linked, job), image.initialised);
    EXPECT_EQ(linked.symbols.at("bump"), image.symbols.at("add_one"));
    EXPECT_EQ(linked.symbols.at("operand"), 0x70);
    EXPECT_GE(linked.end, linked.symbols.at("counter") + 600);
  }
}

TEST(Toolchain, TellsTheSizeOfAProgramThatIsFarTooLong) {
  const Variable llvm_mos = testing::llvm_mos_double();
  for (const Kind kind : {Kind::cc65, Kind::llvm_mos}) {
    const Linked linked = link_with(kind, job_of(awkward_source() + ".res 64000"));
    EXPECT_GT(linked.end, 0x0801 + 64600);
    EXPECT_LT(linked.end, 0x0801 + 68000);
  }
}

TEST(Toolchain, SaysHowToGetOne) {
  const TemporaryFolder empty;
  const Variable path("PATH", empty.path());
  const Variable root("LLVM_MOS", empty.path());
  EXPECT_THAT([] { find(); }, ThrowsMessage<Error>(HasSubstr("apt install cc65")));
  EXPECT_THAT([] { find(Kind::llvm_mos); }, ThrowsMessage<Error>(HasSubstr("--toolchain cc65")));
  const Variable llvm_mos = testing::llvm_mos_double();
  EXPECT_EQ(find().kind, Kind::llvm_mos);
}

TEST(Cc65, ProgramRunsWithinItsMemory) {
  const Linked linked = link_with(Kind::cc65);
  simulator::Machine machine;
  machine.fill_ram(3);
  machine.start({.program = linked.prg});
  std::vector<simulator::Range> writable;
  for (const auto [start, bytes] : linked.writable) {
    writable.push_back({static_cast<uint16_t>(start), static_cast<uint32_t>(bytes)});
  }
  machine.restrict_writes(writable);
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  EXPECT_EQ(machine.peek(linked.symbols.at("counter")), 42);
}

TEST(Cc65, PassesOnTheCompilersMessages) {
  Job job = job_of(awkward_source());
  job.c_files[0].text = "int main(void) { return missing; }\n";
  EXPECT_THAT([&] { link_with(Kind::cc65, job); },
              ThrowsMessage<Error>(AllOf(HasSubstr("main.c"), HasSubstr("missing"))));
}

TEST(LlvmMosDouble, GetsTheArgumentsThatTheSdkNeeds) {
  const TemporaryFolder folder;
  const Variable llvm_mos = testing::llvm_mos_double();
  const Variable log("DOUBLE_LOG", folder / "log");
  Job job = job_of(awkward_source());
  link_with(Kind::llvm_mos, job);
  EXPECT_EQ(read_text(folder / "log"), "-Os\n-mreserve-zp=32\n-o\nprogram.prg\nmodel-kernels.s\nmain.c\n");
  job.ceiling = 0x6000;
  EXPECT_EQ(link_with(Kind::llvm_mos, job).symbols.at("__stack"), 0x6000);
  EXPECT_THAT(read_text(folder / "log"), HasSubstr("-T\nceiling.ld\n"));
}

// Its object lies under the BASIC ROM, and counts the calls of the start-up code.
Job job_that_returns() {
  return {.c_files = {{"main.c", "int main(void) { return 0; }\n"}},
          .object = assembler::Object(
              {.sources = {{"test", ".res $9900\nsave: inc $0400\nrts\nrestore: inc $0401\nrts\n"}},
               .exports = {{"save", "basic_save"}, {"restore", "basic_restore"}}}),
          .c_stack_bytes = 16,
          .returns_to_basic = true};
}

TEST(Cc65, SavesAndRestoresBasicAroundMain) {
  simulator::Machine machine;
  machine.start({.program = link_with(Kind::cc65, job_that_returns()).prg});
  machine.write(0x400, Bytes{0, 0});
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  EXPECT_EQ(machine.read(0x400, 2), (Bytes{1, 1}));
}

// The test switches the banks and leaves calls on the stack, where the SDK's sections would.
TEST(LlvmMosDouble, OurExitReadsNothingUnderTheBasicRom) {
  const Variable llvm_mos = testing::llvm_mos_double();
  const Linked linked = link_with(Kind::llvm_mos, job_that_returns());
  ASSERT_GE(linked.symbols.at("basic_save"), 0xa000);
  constexpr int first_section = 0x0801 + 1000, last_section = first_section + 10;
  simulator::Machine machine;
  machine.start({.program = linked.prg});
  machine.write(0x400, Bytes{0, 0});
  machine.poke(1, 0x36);
  machine.registers().pc = first_section;
  machine.run_to(last_section);
  machine.poke(1, 0x37);
  machine.registers().stack -= 4;
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  EXPECT_EQ(machine.read(0x400, 2), (Bytes{1, 1}));
}

TEST(LlvmMosDouble, EveryFailureSuggestsCc65) {
  const Variable llvm_mos = testing::llvm_mos_double();
  const std::pair<const char*, const char*> faults[] = {{"fail", "unable to legalize"},
                                                        {"wrong-byte", "bytes that nnc64 encoded"},
                                                        {"cut-elf", "cut short"},
                                                        {"zero-page", "model's zero page"}};
  for (const auto& [name, cause] : faults) {
    const Variable fault("DOUBLE_FAULT", name);
    EXPECT_THAT([] { link_with(Kind::llvm_mos); },
                ThrowsMessage<Error>(AllOf(HasSubstr(cause), HasSubstr("--toolchain cc65"))));
  }
}

}  // namespace
}  // namespace nnc64::toolchain

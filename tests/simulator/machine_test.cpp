#include "tools/simulator/machine.h"

#include <gtest/gtest.h>

#include "compiler/assembler/opcodes.h"
#include "compiler/support/process.h"
#include "tests/support/program.h"

namespace nnc64::simulator {
namespace {

using testing::BasicProgram;

Machine started(const std::string& source, Video video = Video::pal) {
  Machine machine(video);
  machine.start({.program = BasicProgram(source).bytes});
  return machine;
}

void expect_error(const std::function<void()>& action, const std::string& words) {
  try {
    action();
    ADD_FAILURE() << "no error about " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(Machine, CountsASubroutineWithItsReturn) {
  Machine machine;
  machine.write(0x1000, Bytes{0x48, 0xa9, 5, 0xaa, 0x68, 0x60});  // pha, lda #5, tax, pla, rts
  EXPECT_EQ(machine.call(0x1000), 3 + 2 + 2 + 4 + 6);
  EXPECT_EQ(machine.registers().x, 5);
  EXPECT_EQ(machine.stack_bytes_used(), 3);
}

TEST(Machine, RefusesEveryUndocumentedOpcode) {
  std::set<int> documented;
  for (const assembler::Opcode& opcode : assembler::opcodes()) documented.insert(opcode.code);
  Machine machine;
  for (int code = 0; code < 256; ++code) {
    if (documented.contains(code)) continue;
    machine.poke(0x1000, code);
    expect_error([&] { machine.call(0x1000); }, fmt::format("unknown opcode ${:02X} at $1000", code));
  }
}

TEST(Machine, ReportsAProgramThatGoesAstray) {
  expect_error([] { started(": jmp :-").run(100'000); }, "still running after 100000 cycles");
  expect_error([] { started("nop\nbrk").run(); }, "BRK at $080E");
  expect_error([] { started("jmp 0").run(); }, "$080D jumped to $0000");
  expect_error([] { started("jsr $e544").run(); }, "entered the ROM at $E544");
  expect_error([] { started("dec $01\nrts").run(); }, "BASIC ROM switched off");
  expect_error([] { started("rts").run_to(0x2000); }, "ended before it reached $2000");
}

TEST(Machine, ReportsAWriteOutsideThePlan) {
  const auto run = [](const std::string& source) {
    Machine machine = started(source + "\nrts");
    machine.attach_reu(Bytes(128 << 10));
    machine.restrict_writes({{0x4000, 0x100}});
    return machine.run();
  };
  EXPECT_EQ(run("sta $4000\ninc $40ff\nsta $d020\npha\npla\nlda #'A'\njsr $ffd2"), Stop::returned_to_basic);
  expect_error([&] { run("nop\nsta $3fff"); }, "instruction at $080E wrote to $3FFF");
  expect_error([&] { run("inc $4100"); }, "wrote to $4100");
  expect_error([&] { run("stx $02"); }, "wrote to $0002");
  expect_error([&] { run("sei\nlda #$34\nsta $01\nsta $d020"); }, "wrote to $D020");
  expect_error([&] { run("lda #$40\nsta $df03\nlda #$91\nsta $df01"); },
               "REU transfer started at $0814 wrote to $4100");
}

TEST(Machine, StopsAtEachBreakpointOnceAPass) {
  const BasicProgram program("ldx #3\nagain: dex\nbne again\nrts");
  Machine machine;
  machine.start({.program = program.bytes});
  machine.add_breakpoint(program["again"]);
  for (int x = 3; x > 0; --x) {
    ASSERT_EQ(machine.run(), Stop::breakpoint);
    EXPECT_EQ(machine.registers().x, x);
  }
  EXPECT_EQ(machine.run(), Stop::returned_to_basic);
  EXPECT_EQ(machine.screen().text(), "\nREADY.\n");
}

TEST(Machine, GoesOnAfterWaitingForAKey) {
  Machine machine = started(": jsr $ffe4\nbeq :-\njsr $ffd2\nrts");
  EXPECT_EQ(machine.run(), Stop::waiting_for_key);
  machine.type(parse_keys("k"));
  EXPECT_EQ(machine.run(), Stop::returned_to_basic);
  EXPECT_EQ(machine.screen().text(), "K\nREADY.\n");
}

TEST(Machine, TheClockTicksSixtyTimesASecond) {
  for (const Video video : {Video::pal, Video::ntsc}) {
    Machine machine = started(": jmp :-", video);
    EXPECT_EQ(machine.run_for(cycles_per_second(video) * 2 + 1000), Stop::time_up);
    EXPECT_EQ(machine.peek(0xa2), 120);
  }
}

TEST(Machine, HasAJoystickAndARestoreKey) {
  const BasicProgram program(
      "lda #<key\nsta $0318\nlda #>key\nsta $0319\n: jmp :-\nkey: lda $dc00\nsta $4000\nrti");
  Machine machine;
  machine.start({.program = program.bytes});
  machine.run_for(100);
  machine.set_joystick(2, up | fire);
  machine.press_restore();
  machine.run_for(100);
  EXPECT_EQ(machine.peek(0x4000), 0x6e);
}

TEST(Machine, RefusesDamagedMedia) {
  const auto start = [](const Media& media) { Machine().start(media); };
  Bytes too_long = BasicProgram("rts").bytes;
  too_long.resize(0xd000 - 0x0801 + 3);
  Bytes endless_disk(174848);
  endless_disk[0x16600] = 18;
  endless_disk[0x16601] = 1;
  expect_error([&] { start({.program = {1, 8}}); }, "SYS line");
  expect_error([&] { start({.program = too_long}); }, "ends at $D000");
  expect_error([&] { start({.disk = Bytes(1000)}); }, "not a .d64");
  expect_error([&] { start({.disk = Bytes(174848)}); }, "empty");
  expect_error([&] { start({.disk = endless_disk}); }, "never ends");
  expect_error([&] { start({.cartridge = Bytes(100)}); }, "not a .crt");
  expect_error([&] { start({.program = BasicProgram("rts").bytes, .reu = Bytes(1000)}); }, "not 1000 bytes");
}

TEST(Screen, ShowsReversedBlocksAsBlocksAndHeadingsAsText) {
  Machine machine = started(": jsr $ffe4\njsr $ffd2\njmp :-");
  machine.type(parse_keys("\\x12 a b \\x92:\\x12  \\xa1\\n"));
  machine.run();
  EXPECT_EQ(machine.screen().text(), " A B :██▐\n");
}

TEST(Keys, AreSpelledAsTextOrByName) {
  EXPECT_EQ(parse_keys("aZ1.\n\\n{up}\\x8e "), (Bytes{'A', 'Z', '1', '.', 13, 13, 0x91, 0x8e, ' '}));
  for (const char* text : {"{nope}", "\\x1", "\\xg0", "\\", "é"})
    EXPECT_THROW(parse_keys(text), UsageError) << text;
}

TEST(Process, CapturesBothStreamsAndTheStatus) {
  const TemporaryFolder folder;
  const ProcessResult result =
      run_process({"sh", {"-c", "pwd; echo \"$1\" >&2; exit 3", "sh", "a $b; c"}, folder.path()});
  EXPECT_EQ(result.status, 3);
  EXPECT_EQ(result.output, std::filesystem::canonical(folder.path()).string() + "\n");
  EXPECT_EQ(result.errors, "a $b; c\n");
}

TEST(Process, ReportsWhatCannotStartOrEnd) {
  expect_error([] { run_process({"nnc64-no-such-program"}); }, "cannot find");
  expect_error([] { run_process({"/dev/null"}); }, "cannot start");
  expect_error(
      [] { run_process({.program = "sleep", .arguments = {"60"}, .time_limit = std::chrono::seconds(1)}); },
      "was stopped");
}

}  // namespace
}  // namespace nnc64::simulator

// What a program leaves to BASIC. Commodore's ROMs are not at hand, so these look at the state that they
// read.

#include <gmock/gmock.h>

#include "compiler/import/import.h"
#include "compiler/link/package.h"
#include "compiler/support/prg.h"
#include "tests/support/cases.h"
#include "tests/support/program.h"
#include "tests/support/vice.h"
#include "tools/runner/runner.h"
#include "tools/simulator/machine.h"
#include "tools/simulator/screen.h"
#include "tools/vice/emulator.h"

namespace nnc64 {
namespace {

using simulator::Machine;

constexpr int variables_pointer = 0x2d;

link::Program program_for(const Path& folder, const plan::Options& code, apps::Kind kind = apps::Kind::demo) {
  const graph::Graph graph = import::load(testing::source_folder() / folder / "model.tflite").graph;
  return link::link_program(graph, {.code = code}, {.kind = kind});
}

int word_at(const Machine& machine, int address) {
  return machine.peek(address) + 256 * machine.peek(address + 1);
}

// Runs to BASIC, which must find its zero page, its vectors and a place for variables. Returns where that is.
int expect_working_basic(Machine& machine) {
  Bytes zero_page = machine.read(0, 0x90);
  const Bytes vectors = machine.read(0x300, 0x34);
  machine.type(Bytes{'Q'});
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  const int variables = word_at(machine, variables_pointer);
  for (int i = 0; i < 6; ++i) zero_page[variables_pointer + i] = variables >> 8 * (i % 2);
  EXPECT_EQ(machine.read(0, 0x90), zero_page);
  EXPECT_EQ(machine.read(0x300, 0x34), vectors);
  EXPECT_LT(variables, 0x9c00);
  EXPECT_EQ(word_at(machine, basic_start) == 0, variables == basic_start + 2);
  return variables;
}

Machine started(const simulator::Media& media) {
  Machine machine;
  machine.fill_ram(3);
  machine.start(media);
  return machine;
}

TEST(Basic, RunsAProgramAgainAfterFillingItsOwnMemory) {
  for (const plan::Memory memory : {plan::Memory::ram, plan::Memory::full, plan::Memory::reu}) {
    const link::Program program = program_for("models/digits", {.memory = memory, .max_ram = 30'000});
    for (const media::Packing packing : {media::Packing::none, media::Packing::packed}) {
      Machine machine = started({.program = package(program, link::Medium::prg, "", packing),
                                 .reu = program.plan.target.has_reu() ? link::reu_file(program) : Bytes()});
      const simulator::Registers at_sys = machine.registers();
      const Bytes stack = machine.read(0x100, 0x100);
      const int variables = expect_working_basic(machine);
      ASSERT_EQ(variables, basic_start + program.linked.prg.size() - 2);

      machine.write(variables, testing::random_bytes(0xa000 - variables));
      machine.write(0x100, stack);
      machine.registers() = at_sys;
      machine.registers().pc = entry_point(program.linked.prg);
      machine.run();
      EXPECT_THAT(machine.screen().text(), ::testing::HasSubstr("Self-test passed"));
    }
  }
}

TEST(Basic, ForgetsAProgramThatLeavesItNoRoom) {
  const Bytes program = program_for("models/sine", {}).linked.prg;
  for (const int end : {0x9c00, 0xa000, 0xd000}) {
    Bytes longer = program;
    longer.resize(2 + end - basic_start);
    for (const Bytes& file : {longer, media::pack_program(longer)}) {
      Machine machine = started({.program = file});
      EXPECT_EQ(expect_working_basic(machine), basic_start + 2);
    }
  }
}

TEST(Basic, ForgetsAProgramWithPartsThatItsStringsCouldOverwrite) {
  const Bytes program = program_for("models/sine", {.max_ram = 20'000}).linked.prg;
  Machine machine = started(
      {.disk = make_disk(media::DiskType::d64, {.program = program, .parts = {{0x9f00, {1, 2, 3}}}})});
  EXPECT_EQ(expect_working_basic(machine), basic_start + 2);
}

TEST(Basic, WorksAfterAProgramHasFoundTheWrongReu) {
  for (const apps::Kind kind : {apps::Kind::demo, apps::Kind::harness}) {
    const link::Program program = program_for("models/sine", {.memory = plan::Memory::reu}, kind);
    Machine machine = started({.program = program.linked.prg, .reu = Bytes(128UL << 10)});
    expect_working_basic(machine);
  }
}

TEST(Basic, StartsAfreshAfterRunStopAndRestoreButNotRestoreAlone) {
  for (const auto& [memory, kind] : {std::pair{plan::Memory::ram, apps::Kind::harness},
                                     {plan::Memory::full, apps::Kind::demo},
                                     {plan::Memory::reu, apps::Kind::demo},
                                     {plan::Memory::easyflash, apps::Kind::demo}}) {
    const link::Program program = program_for("models/digits", {.memory = memory}, kind);
    Machine machine = started(runner::Target::plainest_media(program));
    machine.run_to(program.address_of("nnc64_ready"));
    machine.run_for(2000);
    machine.press_restore();
    ASSERT_EQ(machine.run_for(2000), simulator::Stop::time_up);
    machine.hold_run_stop();
    machine.press_restore();
    EXPECT_EQ(machine.run_for(2000), simulator::Stop::returned_to_basic);
    EXPECT_EQ(word_at(machine, basic_start), 0);
  }
}

// CIA 2's timer stands in for RESTORE, and an output of CIA 1 for RUN/STOP.
TEST(Basic, StartsAfreshInVice) {
  NNC64_NEEDS_VICE();
  const link::Program program = program_for("models/digits", {.memory = plan::Memory::easyflash});
  vice::Emulator emulator(runner::Target::plainest_media(program));
  emulator.run_to(program.address_of("nnc64_ready"));
  for (const char* line : {"bank io", "> dc01 00", "> dc03 80", "> dd0d 81"}) emulator.command(line);
  emulator.step(1'500'000);
  const Bytes ram = emulator.read({0, 0x1000});
  EXPECT_THAT(simulator::read_screen(ram, ram, 3, 0x14, 0).text(), ::testing::HasSubstr("READY."));
  EXPECT_EQ(ram[basic_start + 1], 0);
}

}  // namespace
}  // namespace nnc64

#include "compiler/media/media.h"

#include <gtest/gtest.h>

#include "tests/support/program.h"
#include "tests/support/vice.h"
#include "tools/simulator/images.h"
#include "tools/simulator/machine.h"
#include "tools/vice/emulator.h"

namespace nnc64::media {
namespace {

using simulator::Machine;
using simulator::Media;
using testing::BasicProgram;
using testing::random_bytes;

constexpr size_t kb = 1024;

// Prints OK and returns. It has `size` bytes, and `arrived` lies beyond any loader's first file.
BasicProgram program_of(size_t size, const std::string& work = "") {
  BasicProgram program("jmp begin\n.res $500\nbegin:\n" + work +
                       "\narrived: lda #'O'\njsr $ffd2\nlda #'K'\njsr $ffd2\nrts");
  const Bytes rest = random_bytes(size - program.bytes.size());
  program.bytes.insert(program.bytes.end(), rest.begin(), rest.end());
  return program;
}

// Starts `media` in both engines, and looks for the program and `parts` in RAM when it has arrived.
void expect_arrival(const Media& media, const BasicProgram& program, std::vector<Part> parts,
                    const std::string& last_words = "OK\nREADY.\n") {
  parts.push_back({0x0801, {program.bytes.begin() + 2, program.bytes.end()}});
  Machine machine;
  machine.fill_ram(1);
  machine.start(media);
  machine.run_to(program["arrived"]);
  for (const Part& part : parts)
    EXPECT_TRUE(machine.read(part.address, part.bytes.size()) == part.bytes) << part.address;
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  EXPECT_EQ(machine.screen().text(), "OK\nREADY.\n");

  NNC64_NEEDS_VICE();
  vice::Emulator emulator(media);
  emulator.run_to(program["arrived"]);
  for (const Part& part : parts) {
    EXPECT_TRUE(emulator.read({uint16_t(part.address), uint32_t(part.bytes.size())}) == part.bytes)
        << part.address;
  }
  emulator.step(500'000);
  const Bytes ram = emulator.read({0, 0x800});
  const std::string screen = simulator::read_screen(ram, ram, 3, 0x14, 0).text();
  EXPECT_NE(screen.find(last_words), std::string::npos) << screen;
}

std::string final_screen(const Media& media) {
  Machine machine;
  machine.start(media);
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  return machine.screen().text();
}

TEST(Disk, HoldsALoneProgramUnderAPlainName) {
  const BasicProgram program = program_of(3000);
  const Bytes disk =
      make_disk(DiskType::d64, {.title = "-w my_model#a0, \"v2\" is long", .program = program.bytes});
  const auto files = simulator::read_disk(disk);
  ASSERT_EQ(files.size(), 1);
  EXPECT_EQ(std::string(files[0].name.begin(), files[0].name.end()), "W MY MODEL A0 V2");
  expect_arrival({.disk = disk}, program, {});
}

TEST(Disk, LoadsPartsUnderTheRomsAndTheIoArea) {
  const BasicProgram program = program_of(2000);
  const std::vector<Part> parts{
      {0x1001, random_bytes(300)}, {0xbf00, random_bytes(0x2345)}, {0xef00, random_bytes(0x10fa)}};
  expect_arrival(
      {.disk = make_disk(DiskType::d64, {.title = "parts", .program = program.bytes, .parts = parts})},
      program, parts);
}

TEST(Disk, FillsAnEmptyReu) {
  const Bytes contents = random_bytes(33 * kb + 1);
  const BasicProgram program = program_of(2000, R"(
        ldx #6
      : lda fetch,x
        sta $df02,x
        dex
        bpl :-
        lda #$91
        sta $df01
        bne arrived
fetch:  .byte $00, $20, $01, $00, $00, $00, $84)");
  const Media media{
      .disk = make_disk(DiskType::d81, {.title = "reu", .program = program.bytes, .reu = contents}),
      .reu = Bytes(128 * kb)};
  expect_arrival(media, program, {{0x2000, {contents.begin() + 1, contents.end()}}});
}

TEST(Disk, FillsAnReuFromAFullDisk) {
  const Bytes contents = random_bytes(770 * kb);
  Machine machine;
  machine.start({.disk = make_disk(DiskType::d81, {.program = program_of(2000).bytes, .reu = contents}),
                 .reu = Bytes(1024 * kb)});
  machine.run();
  EXPECT_TRUE(std::equal(contents.begin(), contents.end(), machine.reu().begin()));
}

TEST(Disk, SaysWhenTheReuIsMissingOrTooSmall) {
  const Bytes disk =
      make_disk(DiskType::d64, {.program = program_of(2000).bytes, .reu = {1}, .reu_bytes = 300 * kb});
  const std::string message = "THIS PROGRAM NEEDS AN REU OF 512 KB";
  for (const size_t kilobytes : {0, 128, 256}) {
    EXPECT_TRUE(final_screen({.disk = disk, .reu = Bytes(kilobytes * kb)}).starts_with(message));
  }
  EXPECT_EQ(final_screen({.disk = disk, .reu = Bytes(16 * kb * kb)}), "OK\nREADY.\n");
  NNC64_NEEDS_VICE();
  for (const size_t kilobytes : {0, 256}) {
    const std::string screen =
        vice::run_headless({.disk = disk, .reu = Bytes(kilobytes * kb)}, {}).screen.text();
    EXPECT_TRUE(screen.starts_with(message)) << screen;
  }
}

TEST(Disk, SaysWhenAPartIsMissing) {
  Bytes disk =
      make_disk(DiskType::d64, {.title = "x", .program = program_of(2000).bytes, .parts = {{0xe000, {1}}}});
  const std::string name = "PART.02";
  *std::search(disk.begin(), disk.end(), name.begin(), name.end()) = 'X';
  const std::string message = "X\nPART 02 OF 02\nTHAT PART COULD NOT BE READ\n";
  EXPECT_TRUE(final_screen({.disk = disk}).starts_with(message));
  NNC64_NEEDS_VICE();
  const std::string screen = vice::run_headless({.disk = disk}, {}).screen.text();
  EXPECT_TRUE(screen.starts_with(message)) << screen;
}

TEST(Disk, RefusesWhatDoesNotFit) {
  const Bytes program = program_of(2000).bytes;
  EXPECT_THROW(make_disk(DiskType::d64, {.program = program, .reu = Bytes(170 * kb)}), Error);
  EXPECT_THROW(make_disk(DiskType::d81, {.program = program, .reu = Bytes(790 * kb)}), Error);
  EXPECT_THROW(make_disk(DiskType::d64, {.program = program_of(52 * kb).bytes}), Error);
}

TEST(Cartridge, StartsItsProgramAtPowerOn) {
  for (const size_t size : {2000, 0x3f01, 0x3f02, 0x7f01}) {
    const BasicProgram program = program_of(size);
    expect_arrival({.cartridge = make_cartridge("test", program.bytes, {})}, program, {}, "READY.");
  }
}

TEST(Cartridge, HoldsItsDataAfterTheBootBanks) {
  const Bytes program = program_of(2000).bytes;
  const Bytes data = random_bytes(992 * kb);
  const Bytes flash = simulator::read_cartridge(make_cartridge("test", program, data));
  EXPECT_TRUE(std::equal(data.begin(), data.end(), flash.begin() + boot_banks * 16 * kb));
  EXPECT_THROW(make_cartridge("test", program, Bytes(data.size() + 1)), Error);
  EXPECT_THROW(make_cartridge("test", program_of(0x7f02).bytes, {}), Error);
}

TEST(Reu, ImagesHaveARealSize) {
  EXPECT_EQ(make_reu_image({1}).size(), 128 * kb);
  EXPECT_EQ(make_reu_image(Bytes(256 * kb)).size(), 256 * kb);
  EXPECT_EQ(make_reu_image({1}, 512 * kb + 1).size(), 1024 * kb);
  EXPECT_THROW(reu_size_for(16 * kb * kb + 1), Error);
}

}  // namespace
}  // namespace nnc64::media

#include "compiler/media/media.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>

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

constexpr size_t largest_program = 2 + 0xd000 - 0x0801;

// Stretches of noise, of one byte, of smooth tables, and of earlier stretches with a few bytes changed.
Bytes varied_bytes(size_t count, uint32_t seed) {
  std::mt19937 random(seed);
  Bytes bytes{1};
  while (bytes.size() < count) {
    const size_t kind = random() % 5;
    const size_t distance = 1 + random() % bytes.size();
    const size_t factor = random() % 300;
    const size_t length = random() % 8 == 0 ? 250 + random() % 12 : random() % (2 << random() % 10);
    for (size_t n = 0; n < length; ++n) {
      const size_t copied = random() % 9 == 0 ? random() : bytes[bytes.size() - distance];
      bytes.push_back(std::array{size_t{random()}, factor, n * n * factor / 256, copied, copied}[kind]);
    }
  }
  bytes.resize(count);
  return bytes;
}

BasicProgram followed_by(BasicProgram program, ByteView rest) {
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

TEST(Packing, GivesBackEveryByteAndTouchesNothingAboveThem) {
  const BasicProgram start = program_of(2000);
  for (uint32_t seed = 0; seed < 60; ++seed) {
    const size_t size = seed < 3 ? largest_program - 2000 - seed : 3000 + 311 * seed;
    // An end that does not shrink is the hard case for unpacking in place.
    Bytes rest = varied_bytes(size, seed);
    std::ranges::copy(random_bytes(seed % 3 * 400), rest.end() - seed % 3 * 400);
    const Bytes program = followed_by(start, rest).bytes;
    const Bytes packed = pack_program(program);
    EXPECT_LE(packed.size(), program.size());
    Machine machine;
    machine.fill_ram(seed);
    machine.start({.program = packed});
    const size_t end = 0x0801 + program.size() - 2;
    const Bytes above = machine.read(end, 0xfffa - end);
    const Bytes vectors = machine.read(0x314, 6);
    machine.run_to(start["arrived"]);
    EXPECT_TRUE(machine.read(0x0801, program.size() - 2) == Bytes(program.begin() + 2, program.end()))
        << seed;
    EXPECT_TRUE(machine.read(end, 0xfffa - end) == above) << seed;
    EXPECT_EQ(machine.read(0x314, 6), vectors);
    EXPECT_EQ(machine.peek(0x2d) + 256U * machine.peek(0x2e), end);
  }
}

TEST(Packing, WorksUpToTheIoArea) {
  const BasicProgram program = followed_by(program_of(2000), varied_bytes(largest_program - 2000, 1));
  const Bytes packed = pack_program(program.bytes);
  EXPECT_LT(packed.size(), program.bytes.size() * 3 / 4);
  expect_arrival({.program = packed}, program, {});
}

TEST(Packing, WorksForAFileThatReachesUnderBasic) {
  const BasicProgram program = followed_by(followed_by(program_of(2000), Bytes(4000)), random_bytes(42'000));
  const Bytes packed = pack_program(program.bytes);
  ASSERT_LT(packed.size(), program.bytes.size());
  expect_arrival({.program = packed}, program, {});
}

TEST(Packing, ComputesTablesOfMultiplesAndSquares) {
  Bytes tables(0x1000 - 0x0801 - 1998);
  for (int factor = 1; factor <= 40; ++factor) {
    for (int n = 0; n < 256; ++n) tables.push_back(factor * n);
    for (int n = 0; n < 256; ++n) tables.push_back((n + factor) * (n + factor) * factor);
  }
  const BasicProgram start = program_of(2000);
  const BasicProgram program = followed_by(start, tables);
  const Bytes packed = pack_program(program.bytes);
  EXPECT_LT(packed.size(), pack_program(start.bytes).size() + 80 * 12);
  expect_arrival({.program = packed}, program, {});
}

TEST(Packing, LeavesAloneWhatItCannotShorten) {
  const Bytes program = followed_by(BasicProgram("rts"), random_bytes(5000)).bytes;
  EXPECT_EQ(pack_program(program), program);
}

TEST(Packing, IsNotUpsetByRunStopAndRestore) {
  const BasicProgram program = followed_by(program_of(2000), varied_bytes(9000, 2));
  Machine machine;
  machine.fill_ram(1);
  machine.start({.program = pack_program(program.bytes)});
  machine.hold_run_stop();
  while (machine.run_for(20'000) == simulator::Stop::time_up) machine.press_restore();
  EXPECT_EQ(machine.screen().text(), "OK\nREADY.\n");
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
  const std::vector<Part> parts{{0x0fcf, random_bytes(300)},
                                {0xbf00, varied_bytes(0x2345, 1)},
                                {0xb000, varied_bytes(0xf00, 2)},
                                {0xef00, random_bytes(0x10fa)}};
  for (const Packing packing : {Packing::none, Packing::packed}) {
    expect_arrival(
        {.disk = make_disk(DiskType::d64, {.program = program.bytes, .parts = parts, .packing = packing})},
        program, parts);
  }
}

int lit_cells(ByteView colours) {
  const ByteView bar = colours.subspan(3UL * 40, 40);
  return static_cast<int>(std::ranges::count_if(bar, [](uint8_t colour) { return colour % 16 == 1; }));
}

TEST(Disk, ShowsItsProgressWithinAFile) {
  NNC64_NEEDS_VICE();
  const BasicProgram program = program_of(12'000);
  vice::Emulator emulator({.disk = make_disk(DiskType::d64, {.program = program.bytes,
                                                             .parts = {{0xe000, random_bytes(4000)}}})});
  constexpr uint16_t load = 0xffd5, chrout = 0xffd2;
  const auto cells = [&] { return lit_cells(emulator.read({0xd800, 1000}, "io")); };
  const uint64_t start = emulator.run_to(load).cycles;
  EXPECT_EQ(cells(), 0);
  const uint64_t first_file = emulator.run_to(load).cycles - start;
  EXPECT_NEAR(cells(), 10, 1);
  while (emulator.step(20'000).cycles < start + 2 * first_file) continue;
  EXPECT_NEAR(cells(), 20, 3);
  emulator.run_to(chrout);
  EXPECT_EQ(cells(), 40);
}

// `registers` are the REU's, from $DF02 to $DF08.
BasicProgram program_that_fetches(const std::string& registers) {
  return program_of(2000, R"(
        ldx #6
      : lda fetch,x
        sta $df02,x
        dex
        bpl :-
        lda #$91
        sta $df01
        bne arrived
fetch:  .byte )" + registers);
}

TEST(Disk, FillsAnEmptyReu) {
  const Bytes contents = random_bytes(33 * kb + 1);
  const BasicProgram program = program_that_fetches("$00, $20, $01, $00, $00, $00, $84");
  const Media media{
      .disk = make_disk(DiskType::d81, {.title = "reu", .program = program.bytes, .reu = contents}),
      .reu = Bytes(128 * kb)};
  expect_arrival(media, program, {{0x2000, {contents.begin() + 1, contents.end()}}});
}

TEST(Disk, HoldsAsMuchForTheReuAsItPromises) {
  const Bytes program = followed_by(BasicProgram("rts"), random_bytes(40'000)).bytes;
  for (const DiskType type : {DiskType::d64, DiskType::d81}) {
    const Bytes contents = random_bytes(reu_bytes_on_disk(type, program.size()));
    Machine machine;
    machine.start({.disk = make_disk(type, {.program = program, .reu = contents, .packing = Packing::packed}),
                   .reu = Bytes(1024 * kb)});
    machine.run();
    EXPECT_TRUE(std::equal(contents.begin(), contents.end(), machine.reu().begin()));
    EXPECT_THROW(make_disk(type, {.program = program, .reu = Bytes(contents.size() + 5 * kb)}), Error);
  }
}

// Each page of the contents starts with its own number.
TEST(Disk, FillsAnReuPastEachWrapOfItsCounter) {
  Bytes contents(98 * 32 * kb);
  for (size_t page = 0; page < contents.size() / 256; ++page) {
    contents[256 * page] = page;
    contents[256 * page + 1] = page >> 8;
  }
  const auto media_for = [&](const BasicProgram& program, size_t bytes) {
    contents.resize(bytes);
    return Media{.disk = make_disk(DiskType::d81,
                                   {.program = program.bytes, .reu = contents, .packing = Packing::packed}),
                 .reu = Bytes(16 * kb * kb)};
  };
  Machine machine;
  machine.start(media_for(program_of(2000), contents.size()));
  machine.run();
  EXPECT_TRUE(std::equal(contents.begin(), contents.end(), machine.reu().begin()));
  EXPECT_THROW(media_for(program_of(2000), contents.size() + 1), Error);

  const BasicProgram program = program_that_fetches("$00, $20, $00, $00, $08, $00, $10");
  const Media media = media_for(program, 516 * kb);
  expect_arrival(media, program, {{0x2000, {contents.begin() + 512 * kb, contents.end()}}});
}

TEST(Disk, SaysWhenTheReuIsMissingOrTooSmall) {
  const Bytes disk =
      make_disk(DiskType::d64, {.program = program_of(2000).bytes, .reu = {1}, .reu_bytes = 300 * kb});
  const std::string message = "THIS PROGRAM NEEDS AN REU OF 512 KB";
  for (const size_t kilobytes : {0, 128, 256}) {
    EXPECT_EQ(final_screen({.disk = disk, .reu = Bytes(kilobytes * kb)}), message + "\n\nREADY.\n");
  }
  EXPECT_EQ(final_screen({.disk = disk, .reu = Bytes(16 * kb * kb)}), "OK\nREADY.\n");
  NNC64_NEEDS_VICE();
  for (const size_t kilobytes : {0, 256}) {
    const std::string screen =
        vice::run_headless({.disk = disk, .reu = Bytes(kilobytes * kb)}, {}).screen.text();
    EXPECT_NE(screen.find(message), std::string::npos) << screen;
  }
}

TEST(Disk, SaysWhenAPartIsMissing) {
  Bytes disk =
      make_disk(DiskType::d64, {.title = "x", .program = program_of(2000).bytes, .parts = {{0xe000, {1}}}});
  const std::string name = "PART.02";
  *std::search(disk.begin(), disk.end(), name.begin(), name.end()) = 'X';
  const std::string message = "PART.02 COULD NOT BE READ\n";
  Machine machine;
  machine.start({.disk = disk});
  const Bytes vectors = machine.read(0x314, 6);
  EXPECT_EQ(machine.run(), simulator::Stop::returned_to_basic);
  // BASIC's editor would read any code left on the screen as part of a line.
  EXPECT_EQ(machine.read(0x0400 + 80, 920), Bytes(920, ' '));
  EXPECT_TRUE(machine.screen().text().starts_with(message));
  EXPECT_EQ(machine.read(0x314, 6), vectors);
  EXPECT_EQ(machine.read(0x0801, 2), (Bytes{0, 0}));
  EXPECT_EQ(machine.read(0x2d, 6), (Bytes{3, 8, 3, 8, 3, 8}));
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

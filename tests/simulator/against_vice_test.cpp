// Runs the same code in the simulator and in VICE, from the same RAM and the same raster position.

#include <gtest/gtest.h>

#include <random>

#include "compiler/assembler/opcodes.h"
#include "compiler/media/media.h"
#include "compiler/support/text.h"
#include "tests/support/program.h"
#include "tests/support/vice.h"
#include "tools/simulator/machine.h"
#include "tools/vice/emulator.h"

namespace nnc64::simulator {
namespace {

using assembler::Mode;
using testing::BasicProgram;
using testing::random_bytes;

constexpr uint16_t log_address = 0xe000;

// `log` appends A to the log and keeps X and Y. `record` logs every register and the time, and keeps SP.
constexpr const char* quiet_machine = R"(
        sei
        lda #$7f
        sta $dc0d
        lda #0
        sta $dc0e
        lda $dc0d
        lda #$0b
        sta $d011
        lda #$35
        sta $01
        ldy #40
:       dex
        bne :-
        dey
        bne :-
        sty $d020
        lda #1
        sta $d019
        ldx #$ff
        txs
        jmp start
log:    sta $e000
        inc log+1
        bne :+
        inc log+2
:       rts
record: php
        jsr log
        lda $dd04
        jsr log
        pla
        jsr log
        txa
        jsr log
        tya
        jsr log
        tsx
        txa
        jmp log
start:  lda #$ff
        sta $dd04
        sta $dd05
        lda #$11
        sta $dd0e
)";

struct Comparison {
  Video video = Video::pal;
  Bytes reu;
  Bytes flash_data;  // if given, the program starts from a cartridge that holds it
  uint32_t seed = 1;
};

void move_raster_to(Machine& machine, Video video, const vice::Status& status) {
  const int line_cycles = video == Video::pal ? 63 : 65;
  const int frame_cycles = line_cycles * (video == Video::pal ? 312 : 263);
  const Registers registers = machine.registers();
  machine.write(0xc000, Bytes{0x24, 0x02, 0x60});  // eleven cycles a call, which divides no frame
  while (static_cast<int>(machine.cycles() % frame_cycles) !=
         status.raster_line * line_cycles + status.raster_cycle) {
    machine.call(0xc000);
  }
  machine.registers() = registers;
}

void expect_same_as_vice(const std::string& body, const Comparison& comparison = {}) {
  const BasicProgram program(quiet_machine + body + "\nfinish: jmp finish\n");
  Media media{.reu = comparison.reu};
  if (comparison.flash_data.empty()) {
    media.program = program.bytes;
  } else {
    media.cartridge = media::make_cartridge("test", program.bytes, comparison.flash_data);
  }
  vice::Emulator emulator(media, {.video = comparison.video, .exact_video = true});
  const vice::Status start = emulator.run_to(program["start"]);
  Machine machine(comparison.video);
  machine.fill_ram(comparison.seed);
  machine.start(media);
  machine.run_to(program["start"]);
  move_raster_to(machine, comparison.video, start);
  machine.registers() = start.registers;
  emulator.write(2, machine.read(2, 0xfffe));

  const vice::Status end = emulator.run_to(program["finish"]);
  EXPECT_EQ(machine.run_to(program["finish"]), end.cycles - start.cycles);
  EXPECT_EQ(machine.registers(), end.registers);
  const Bytes ram = emulator.read({0, 0x10000});
  int differences = 0;
  for (int address = 2; address < 0x10000 && differences < 8; ++address) {
    if (machine.peek(address) == ram[address]) continue;
    ++differences;
    ADD_FAILURE() << fmt::format("${:04X} is ${:02X}, and in VICE ${:02X}", address, machine.peek(address),
                                 ram[address]);
  }
  EXPECT_NE(ram[program["log"] + 1] | ram[program["log"] + 2] << 8, log_address) << "nothing was logged";
}

// Straight-line code that runs opcodes from random registers on random data, recording each result.
class RandomCode {
 public:
  explicit RandomCode(uint32_t seed) : random_(seed) {
    std::vector<assembler::Opcode> order;
    for (int round = 0; round < 6; ++round)
      order.insert(order.end(), assembler::opcodes().begin(), assembler::opcodes().end());
    std::shuffle(order.begin(), order.end(), random_);
    for (const assembler::Opcode& opcode : order) add(opcode);
  }

  Text text;

 private:
  int between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  int byte() {
    return random_() % 4 == 0 ? std::array{0, 1, 0x7f, 0x80, 0x99, 0xff}[random_() % 6] : between(0, 255);
  }
  int data_address() { return between(0x80, 0xbd) * 256 + byte(); }

  void set_pointer(int low_address, int high_address, const std::string& target) {
    text("lda #<({0})\nsta {1}\nlda #>({0})\nsta {2}", target, low_address, high_address);
  }

  // Prepares memory and the stack, and returns the operand.
  std::string operand(const assembler::Opcode& opcode, int x, int y) {
    const int cell = between(2, 254);
    const int far = data_address();
    if (opcode.mnemonic == "brk") set_pointer(0xfffe, 0xffff, "@after");
    if (opcode.mnemonic == "rts") text("lda #>(@after-1)\npha\nlda #<(@after-1)\npha");
    if (opcode.mnemonic == "rti") text("lda #>@after\npha\nlda #<@after\npha\nlda #{}\npha", byte());
    switch (opcode.mode) {
      case Mode::implied: return "";
      case Mode::immediate: return fmt::format(".byte {}", byte());
      case Mode::zero_page: return fmt::format(".byte {}", cell);
      case Mode::zero_page_x: return fmt::format(".byte {}", (cell - x) & 255);
      case Mode::zero_page_y: return fmt::format(".byte {}", (cell - y) & 255);
      case Mode::indirect_x:
      case Mode::indirect_y:
        set_pointer(cell, cell + 1, std::to_string(far));
        return fmt::format(".byte {}", (opcode.mode == Mode::indirect_x ? cell - x : cell) & 255);
      case Mode::indirect:
        set_pointer(far, (far & 0xff00) | ((far + 1) & 255), "@after");
        return fmt::format(".word {}", far);
      case Mode::relative: return random_() % 2 ? ".byte <(@after-(*+1))\nnop" : ".byte <(@before-(*+1))";
      default: return opcode.mnemonic[0] == 'j' ? ".word @after" : fmt::format(".word {}", far);
    }
  }

  void add(const assembler::Opcode& opcode) {
    const int x = byte();
    const int y = byte();
    text("case{}:", count_++);
    const int gap = opcode.mode == Mode::relative ? between(0, 60) : 0;
    if (opcode.mode == Mode::relative) text("jmp @try\n@before: jmp @after\n.res {}\n@try:", gap);
    const std::string rest = operand(opcode, x, y);
    text("lda #{}\npha\nlda #{}\nldx #{}\nldy #{}\nplp", byte(), byte(), x, y);
    text(".byte {}\n{}\n.res {}, $ea\n@after: jsr record", opcode.code, rest, gap);
  }

  std::mt19937 random_;
  int count_ = 0;
};

TEST(AgainstVice, RandomProgramsWithEveryDocumentedOpcode) {
  NNC64_NEEDS_VICE();
  ASSERT_EQ(assembler::opcodes().size(), 151);
  for (uint32_t seed = 1; seed <= 4; ++seed) expect_same_as_vice(RandomCode(seed).text.str(), {.seed = seed});
}

TEST(AgainstVice, EveryDecimalSumAndDifference) {
  NNC64_NEEDS_VICE();
  Text code;
  for (const char* operation : {"clc\nadc", "sec\nadc", "clc\nsbc", "sec\nsbc"}) {
    code(R"(ldx #0
            ldy #0
          : sty 2
            txa
            sed
            {} 2
            cld
            php
            adc 3
            rol a
            sta 3
            pla
            adc 3
            sta 3
            iny
            bne :-
            jsr log
            inx
            bne :-)",
         operation);
  }
  expect_same_as_vice(code.str());
}

TEST(AgainstVice, PointersWrapInZeroPage) {
  NNC64_NEEDS_VICE();
  expect_same_as_vice(
      "ldy #7\nlda ($ff),y\njsr record\nldx #1\nlda ($fe,x)\njsr record\nldx #9\nlda $fffe,x\njsr record");
}

TEST(AgainstVice, WritesReachTheRamOrTheIoThatIsBankedIn) {
  NNC64_NEEDS_VICE();
  expect_same_as_vice(R"(
        ldx #$30
      : stx $01
        stx $d020
        txa
        sta $a000,x
        sta $f000,x
        lda $01
        and #$0f
        jsr log
        lda #$34
        sta $01
        lda $d020
        jsr log
        inc $01
        lda $d020
        jsr log
        inx
        cpx #$38
        bne :-)");
}

TEST(AgainstVice, TimersCountChainReloadAndStop) {
  NNC64_NEEDS_VICE();
  std::mt19937 random(1);
  Text code;
  for (int round = 0; round < 150; ++round) {
    code("lda #0\nsta $dc0e\nsta $dc0f");
    for (int timer = 0; timer < 2; ++timer) {
      code("lda #{}\nsta $dc04+{}\nlda #0\nsta $dc05+{}", 3 + random() % (timer ? 20 : 120), 2 * timer,
           2 * timer);
    }
    code("bit $dc0d\nlda #{}\nsta $dc0f", std::array{0x51, 0x51, 0x11, 0x41, 0x59}[random() % 5]);
    code("lda #{}\nsta $dc0e", std::array{0x11, 0x11, 0x01, 0x19}[random() % 4]);
    code(".res {}, $ea\nlda $dc04\nldx $dc06\nldy $dc0d\njsr record", random() % 40);
    code("ldy $dc0e\nlda #0\nsta $dc0e\nlda $dc04\nldx $dc06\njsr record");
  }
  expect_same_as_vice(code.str());
}

TEST(AgainstVice, ChainedTimersMeasureALongRun) {
  NNC64_NEEDS_VICE();
  expect_same_as_vice(R"(
        lda #$ff
        sta $dd06
        sta $dd07
        lda #$51
        sta $dd0f
        ldx #0
        ldy #0
      : inx
        bne :-
        iny
        bne :-
        sty $dd0e
        lda $dd05
        ldx $dd06
        ldy $dd07
        jsr record)");
}

// Each interrupt logs when it came and where it struck.
std::string interrupted_loop(const std::string& enable, const std::string& acknowledge) {
  return fmt::format(R"(
        lda #<handler
        sta $fffe
        sta $fffa
        lda #>handler
        sta $ffff
        sta $fffb
        {}
        ldx #0
        ldy #60
        cli
busy:   inc $8000,x
        sei
        lda $8001
        cli
        nop
        inx
        beq :+
        jmp busy
      : dey
        beq :+
        jmp busy
      : sei
        jmp finish
handler:
        pha
        lda $dd04
        jsr log
        lda $01fe
        jsr log
        {}
        pla
        rti)",
                     enable, acknowledge);
}

TEST(AgainstVice, TimerInterrupts) {
  NNC64_NEEDS_VICE();
  const auto enable = [](const char* cia) {
    return fmt::format(
        "lda #$35\nsta {0}+{1}\nlda #7\nsta {0}+{1}+1\nlda #$80+{2}\nsta {0}+13\nlda #$11\nsta {0}+13+{2}",
        cia, cia[2] == 'c' ? 4 : 6, cia[2] == 'c' ? 1 : 2);
  };
  expect_same_as_vice(interrupted_loop(enable("$dc00"), "lda $dc0d\njsr log"));
  expect_same_as_vice(interrupted_loop(enable("$dd00"), "lda $dd0d\nand #$82\njsr log"));
}

TEST(AgainstVice, RasterCounterAndInterrupts) {
  NNC64_NEEDS_VICE();
  for (const Video video : {Video::pal, Video::ntsc}) {
    expect_same_as_vice(
        "ldy #0\n: lda $d012\njsr log\nlda $d011\njsr log\nldx #13\n: dex\nbne :-\niny\nbne :--",
        {.video = video});
    expect_same_as_vice(
        interrupted_loop("lda #100\nsta $d012\nlda #1\nsta $d019\nsta $d01a",
                         "lda $d019\njsr log\nasl $d019\nlda $d012\njsr log\neor #$30\nsta $d012"),
        {.video = video});
  }
}

std::string random_transfers(uint32_t seed, size_t reu_bytes) {
  std::mt19937 random(seed);
  Text code;
  for (int round = 0; round < 60; ++round) {
    const bool deferred = round % 5 == 4;
    const size_t c64 = deferred ? 0xd000 + random() % 0x800 : 0x8000 + random() % 0x3000;
    const size_t reu = random() % reu_bytes & 0xff00ff;
    const size_t length = 1 + random() % 700;
    const std::array<size_t, 7> settings{c64, c64 >> 8, reu, reu >> 8, reu >> 16, length, length >> 8};
    for (size_t i = 0; i < settings.size(); ++i) {
      if (i < 2 || round == 0 || round % 3 != 0 || i > 4) code("lda #{}\nsta $df02+{}", settings[i] & 255, i);
    }
    code("lda #{}\nsta $df0a", round % 7 == 0 ? (random() & 0xc0) : 0);
    code("lda #{}\nsta $df01", (deferred ? 0x80 : 0x90) | (random() & 0x23));
    if (deferred) code("dec $01\nsta $ff00\ninc $01");
    code("ldx #0\n: lda $df00,x\njsr log\ninx\ncpx #11\nbne :-\njsr record");
  }
  return code.str();
}

TEST(AgainstVice, ReuTransfersOfEveryKind) {
  NNC64_NEEDS_VICE();
  for (const size_t kilobytes : {128, 256, 512, 2048}) {
    SCOPED_TRACE(kilobytes);
    expect_same_as_vice(random_transfers(kilobytes, kilobytes << 10), {.reu = random_bytes(kilobytes << 10)});
  }
}

// Fetches and stores across the ends of banks, and logs the bytes and the registers that each leaves.
TEST(AgainstVice, ReuAddressesWrapAlikeInEverySize) {
  NNC64_NEEDS_VICE();
  Text code;
  const auto transfer = [&](int command, int c64, int reu) {
    const std::array settings{c64, c64 >> 8, reu, reu >> 8, reu >> 16, 16, 0};
    for (size_t i = 0; i < settings.size(); ++i) code("lda #{}\nsta $df02+{}", settings[i] & 255, i);
    code("lda #{}\nsta $df01\nldx #4\n: lda $df00,x\njsr log\ninx\ncpx #7\nbne :-", command);
  };
  for (size_t kilobytes = 128; kilobytes <= 16384; kilobytes *= 2) {
    SCOPED_TRACE(kilobytes);
    code = {};
    int c64 = 0x8000;
    for (const int bank : {1, 2, 4, 8, 9, 16, 24, 32, 128, 256}) {
      // A 256 KB unit has nothing in banks 4 to 7, and what is read there is not defined.
      if (kilobytes == 256 && bank % 4 == 0) continue;
      const int end = bank << 16;
      transfer(0x91, c64 += 16, end - 8);
      transfer(0x90, 0xa000 + bank, end - 5);
      for (const int start : {end - 16, end, end - 0x80000, 0}) transfer(0x91, c64 += 16, start);
    }
    expect_same_as_vice(code.str(), {.reu = random_bytes(kilobytes << 10)});
  }
}

TEST(AgainstVice, EasyFlashBanksAndModes) {
  NNC64_NEEDS_VICE();
  Text code;
  for (const int bank : {2, 3, 17, 63}) {
    code("lda #{}\nsta $de00\nsta $df{:02x}", bank, bank);
    for (const auto& [control, port] : {std::pair{7, 0x37}, {7, 0x36}, {7, 0x35}, {6, 0x36}, {4, 0x36}}) {
      code("lda #{}\nsta $de02\nlda #{}\nsta $01\ninc $8123\nlda $9456\nldx $b789\nldy $df02\njsr record",
           control, port);
    }
  }
  expect_same_as_vice(code.str(), {.flash_data = random_bytes(62 << 14)});
}

// With the screen on, the simulator charges each text row its longest delay.
TEST(AgainstVice, TheScreenSlowsTheCpuByAboutTheSame) {
  NNC64_NEEDS_VICE();
  const BasicProgram program("sei\nldy #0\n: lda $4000,x\ninx\nbne :-\niny\nbne :-\nfinish: rts");
  vice::Emulator emulator({.program = program.bytes}, {.exact_video = true});
  const uint64_t start = emulator.status().cycles;
  const auto cycles = static_cast<double>(emulator.run_to(program["finish"]).cycles - start);
  Machine machine;
  machine.start({.program = program.bytes});
  EXPECT_NEAR(machine.run_to(program["finish"]), cycles, cycles / 200);
}

constexpr const char* echo_program = R"(
        lda #$93
        jsr $ffd2
      : jsr $ffcf
        cmp #13
        bne :-
      : jsr $ffd2
      : jsr $ffe4
        beq :-
        cmp #3
        bne :--
        rts)";

TEST(AgainstVice, TheScreenEditorShowsTheSame) {
  NNC64_NEEDS_VICE();
  const Media media{.program = BasicProgram(echo_program).bytes};
  std::string script =
      "ab{del}c\\n\\x0e\\x1cred\\x12rev\\x92\\xc1\\xa1\\xbb{down}{left}x{up}{right}yz{del}\\n\"{up}\"";
  for (int line = 0; line < 21; ++line) script += fmt::format("\\n{}", line);
  for (const std::string& typed :
       {script.substr(0, 2), script, script + "\\n\\n\\nscrolled{home}top", script + "{clear}new"}) {
    const Bytes keys = parse_keys(typed);
    Machine machine;
    machine.start(media);
    machine.type(keys);
    EXPECT_EQ(machine.run(), Stop::waiting_for_key);
    const vice::Outcome outcome = vice::run_headless(media, keys);
    EXPECT_TRUE(outcome.finished);
    if (typed.size() == 2) {
      EXPECT_EQ(outcome.screen.text(), "AB\n");
      EXPECT_EQ(machine.screen().text(), "AB\n");
    }
    EXPECT_EQ(machine.screen().text(), outcome.screen.text());
    EXPECT_EQ(machine.screen().codes, outcome.screen.codes);
  }
}

TEST(AgainstVice, AHarnessGivesTheSameOutputsAndCycles) {
  NNC64_NEEDS_VICE();
  const BasicProgram program(std::string(quiet_machine) + R"(
ready:  ldx $4000
      : inc $4101
        dex
        bne :-
        lda $d123+$1000
        sta $4100
done:   jmp ready)");
  const Harness harness{.media = {.program = program.bytes},
                        .ready = program["ready"],
                        .done = program["done"],
                        .inputs = {{0x4000, 1}, {0xe123, 1}, {0x4101, 1}},
                        .outputs = {{0x4101, 1}, {0x4100, 1}}};
  const std::vector<Bytes> samples{{1, 7, 10}, {3, 8, 20}};
  for (const auto run : {simulator::run_harness, vice::run_harness}) {
    const std::vector<Inference> inferences = run(harness, samples, {});
    ASSERT_EQ(inferences.size(), 2);
    EXPECT_EQ(inferences[0].output, (Bytes{11, 7}));
    EXPECT_EQ(inferences[1].output, (Bytes{23, 8}));
    EXPECT_EQ(inferences[0].cycles, 22);
    EXPECT_EQ(inferences[1].cycles, 44);
  }
}

TEST(Vice, ReportsACrashAndARunaway) {
  NNC64_NEEDS_VICE();
  EXPECT_THROW(vice::run_headless({.program = BasicProgram(".byte 2").bytes}, {}), Error);
  EXPECT_FALSE(vice::run_headless({.program = BasicProgram("sei\n: jmp :-").bytes}, {}, Video::pal, 2'000'000)
                   .finished);
}

}  // namespace
}  // namespace nnc64::simulator

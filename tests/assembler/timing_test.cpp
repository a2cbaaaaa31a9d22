#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "compiler/assembler/assembler.h"
#include "tests/assembler/random_code.h"
#include "tools/simulator/machine.h"

namespace nnc64::assembler {
namespace {

WorstCase worst_of(const std::string& text) {
  return Object({.sources = {{"test", text}}}).worst_case("main");
}

int64_t simulated(const Object& object, uint32_t seed) {
  const Image image = object.link({0x1000, 0xc000});
  simulator::Machine machine;
  machine.fill_ram(seed);
  machine.write(0x1000, image.initialised);
  return static_cast<int64_t>(machine.call(image.symbols.at("main")));
}

TEST(Timing, IsExactWhereThereIsOnlyOnePath) {
  for (const char* text : {
           "main: ldx #7\n@x: .passes 7\nldy #3\n@y: .passes 3\ndey\nbne @y\ndex\nbne @x\nrts",
           // A branch across a page, and a long one.
           ".res 252\nmain: ldx #9\n: .passes 9\ndex\nbne :-\nrts",
           "main: ldx #9\n: .passes 9\n.repeat 200\nnop\n.endrepeat\ndex\nbne :-\nrts",
           // Entered in its middle, at the head of a loop within it.
           "main: ldx #4\nldy #2\njmp @y\n@x: .passes 3\nldy #2\n@y: .passes 2\ndey\nbne @y\ndex\nbne "
           "@x\nrts",
           "main: jsr next\n.byte $2c\nlda #1\nnext: jmp last\n.segment \"CODE\"\nlast: rts",
           "n = 200\nmain: ldx #5\n.given n = 5\njsr one\nldx #9\n.given n = 9\njmp one\n"
           "one: jsr two\nrts\ntwo: .passes n\ndex\nbne two\nrts",
           "main: clc\nbcc :+\n.passes 0\njmp a:0\n: rts",
           "main: .goes there\njmp (vector)\nvector: .word there\nthere: nop\nrts",
           "main: lda #$60\nsta $400\n.cycles 6\njsr $400\n.cycles 6\njmp $400",
       }) {
    const Object object({.sources = {{"test", std::string(".align 256\n") + text}}});
    EXPECT_EQ(object.worst_case("main").cycles, simulated(object, 0)) << text;
  }
}

TEST(Timing, CountsARarePathOnlyAsOftenAsItIsPassed) {
  const auto with = [](std::string_view directive) {
    return Object(
        {.sources = {
             {"test", fmt::format(".align 256\nmain: ldx #100\n@loop: .passes 100\ncpx #50\nbne :+\n{}\n"
                                  ".repeat 50\nnop\n.endrepeat\n: dex\nbne @loop\nrts",
                                  directive)}}});
  };
  const int64_t cycles = simulated(with(""), 0);
  EXPECT_GT(with("").worst_case("main").cycles, 9 * cycles);
  EXPECT_THAT(with(".passes 1").worst_case("main").cycles,
              ::testing::Optional(::testing::AllOf(::testing::Ge(cycles), ::testing::Lt(cycles + 10))));
}

TEST(Timing, NamesThePlaceThatLacksADirective) {
  const std::pair<const char*, const char*> cases[] = {
      {"main: nop\n@loop: dex\nbne @loop\nrts", "test:2 (main__loop): a way round this loop has no .passes"},
      {"main: nop\nouter:\ninner: .passes 3\ndex\nbne inner\ndey\nbne outer\nrts",
       "test:2 (outer): a way round"},
      {"main: bcc :+\n.passes 3\n: dex\nbne main\nrts", "test:1 (main): a way round"},
      {"main: jmp a:0", "this jmp needs .goes or .cycles"},
      {"main: sta call+1\ncall: jsr end\nend: rts", "this jsr needs .goes or .cycles"},
      {"main: sta add\nadd: adc #0\nrts", "a patched opcode needs .cycles"},
      {"main: jsr main\nrts", "calls itself"},
      {"main: nop\n.byte 1", "runs into data"},
      {"main: nop", "runs off the end"},
      {"main: .passes main\nbne main\nrts", "not a count"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_FALSE(worst_of(text).cycles) << text;
    EXPECT_THAT(worst_of(text).obstacle, ::testing::HasSubstr(message));
  }
}

TEST(Timing, NoRunOfRandomCodeIsSlower) {
  for (uint32_t seed = 0; seed < 150; ++seed) {
    const Object object({.sources = {{"test", testing::RandomCode(seed).text()}}});
    const WorstCase worst = object.worst_case("main");
    ASSERT_TRUE(worst.cycles) << worst.obstacle;
    for (uint32_t run = 0; run < 8; ++run) ASSERT_LE(simulated(object, run), worst.cycles) << "seed " << seed;
  }
}

}  // namespace
}  // namespace nnc64::assembler

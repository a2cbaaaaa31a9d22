#include "compiler/assembler/assembler.h"

#include <gtest/gtest.h>

#include <random>

#include "compiler/support/error.h"
#include "compiler/support/text.h"

namespace nnc64::assembler {
namespace {

constexpr Addresses addresses{0x1000, 0x8000};

Image link(const std::string& text) { return Object({.sources = {{"test", text}}}).link(addresses); }
Bytes bytes_of(const std::string& text) { return link(text).initialised; }

std::string error_of(const std::string& text) {
  try {
    link(text);
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

TEST(Assembler, ChoosesZeroPageForSmallConstantsEvenIfDefinedLater) {
  EXPECT_EQ(bytes_of("lda p\nlda a:p\nlda p+255\nlda p,y\nldx p,y\np = 3"),
            (Bytes{0xa5, 3, 0xad, 3, 0, 0xad, 2, 1, 0xb9, 3, 0, 0xb6, 3}));
}

TEST(Assembler, FollowsThePrecedenceOfCa65) {
  EXPECT_EQ(bytes_of(".byte 1+2<<3, 1|2&4, >$1234+1, <-2, 7 .mod 4, 1<2 && 2>=2, !1=2, -(3-5), 'a', %101"),
            (Bytes{17, 1, 0x13, 254, 3, 1, 1, 2, 97, 5}));
}

TEST(Assembler, RelocatesHighBytesOfBothBlocks) {
  const Object object({.sources = {{"test", R"(
here:   lda #>(store+$1ff)
        sta here-1,x
        .byte >here+2, <(store+$1ff), end-here
end:    .segment "BSS"
store:  .res 600)"}}});
  EXPECT_EQ(object.uninitialised_bytes(), 600);
  EXPECT_EQ(object.link({0x2000, 0xc000}).initialised, (Bytes{0xa9, 0xc1, 0x9d, 0xff, 0x1f, 0x22, 0xff, 8}));
}

TEST(Assembler, ScopesLocalAndUnnamedLabels) {
  EXPECT_EQ(bytes_of("one:\n@l: bne @l\ntwo: bne @l\n@l: bne :+\n: bne :-\nbne *+2"),
            (Bytes{0xd0, 0xfe, 0xd0, 0, 0xd0, 0, 0xd0, 0xfe, 0xd0, 0}));
}

TEST(Assembler, NestsRepeatsAndConditions) {
  EXPECT_EQ(bytes_of(R"(
.repeat 3, i
  .repeat i, j
    .if j = 1
      .byte 100
    .elseif i = 1
      .byte 50
    .else
      .if 0
        jsr missing
      .endif
      .byte i * 10 + j
    .endif
  .endrepeat
.endrepeat)"),
            (Bytes{50, 20, 100}));
}

TEST(Assembler, LengthensExactlyTheBranchesThatAreTooFar) {
  EXPECT_EQ(bytes_of("beq t\n.res 127\nt:").size(), 129);
  EXPECT_EQ(bytes_of("t: .res 126\nbeq t").size(), 128);
  EXPECT_EQ(bytes_of("t: .res 127\nbeq t").size(), 132);
  // The second branch pushes the first out of range.
  Bytes bytes = bytes_of("beq t\nbcc u\n.res 123\nt: .res 5\nu:");
  bytes.resize(10);
  EXPECT_EQ(bytes, (Bytes{0xd0, 3, 0x4c, 0x85, 0x10, 0xb0, 3, 0x4c, 0x8a, 0x10}));
}

TEST(Assembler, LinksRuntimeFilesOnlyForLiveUses) {
  const std::string text = "zero_page = $40\n.if wanted\nlda math_b\n.endif";
  EXPECT_EQ(bytes_of("wanted = 1\n" + text), (Bytes{0xa5, 0x44}));
  EXPECT_FALSE(link("wanted = 0\n" + text).symbols.contains("math_b"));
}

TEST(Assembler, PacksChunksWithinTheirRulesAndWithLittleWaste) {
  std::mt19937 random(1);
  Text text;
  std::vector<int> sizes;
  int total = 0;
  for (int i = 0; i < 150; ++i) {
    sizes.push_back(1 + static_cast<int>(random() % (i % 3 == 1 ? 256 : 600)));
    total += sizes.back();
    text(".segment \"{}\"\n{}\nc{}: .res {}, {}", i % 3 == 1 ? "CODE_INPAGE" : "RODATA",
         i % 6 == 0 ? ".align 256" : "", i, sizes.back(), i);
  }
  const Image image = link(text.str());
  EXPECT_LT(image.initialised.size(), total * 1.02);
  for (int i = 0; i < 150; ++i) {
    const int at = image.symbols.at(fmt::format("c{}", i)) - addresses.initialised;
    EXPECT_TRUE(i % 6 != 0 || at % 256 == 0);
    EXPECT_TRUE(i % 3 != 1 || at % 256 + sizes[i] <= 256);
    EXPECT_EQ(std::count(&image.initialised[at], &image.initialised[at] + sizes[i], i), sizes[i]);
  }
}

TEST(Assembler, OverlaysRunAtTheirOriginsAndMeasureAsTheyLink) {
  const std::string kernel = "kernel: lda table\njmp resident\n.segment \"RODATA\"\ntable: .byte 7";
  const Image image =
      Object({.sources = {{"main", "resident: jmp kernel\n.segment \"BSS\"\narena: .res 1024"}},
              .overlays = {{{"overlay", kernel}, "arena+$200", "$a000"}}})
          .link(addresses);
  EXPECT_EQ(image.initialised, (Bytes{0x4c, 0, 0x82}));
  EXPECT_EQ(image.overlays[0].bytes, (Bytes{0xad, 0, 0xa0, 0x4c, 0, 0x10}));
  EXPECT_EQ(image.overlays[0].rodata, Bytes{7});
  const Size size = Ruler("").measure({"kernel", kernel});
  EXPECT_EQ(size.overlay_code_bytes, 6);
  EXPECT_EQ(size.overlay_rodata_bytes, 1);
  EXPECT_EQ(size.overlay_bytes, 7);
}

TEST(Ruler, CountsRuntimeFilesApart) {
  Ruler ruler("zero_page = $22\ncompact_runtime = 0");
  const Size size = ruler.measure({"kernel", "lda math_a\nlda square_sum_low,x\nsta buffer3"});
  EXPECT_EQ(size.code_bytes, 8);
  EXPECT_EQ(size.runtime_files, (std::set<std::string>{"math/squares.s", "zero_page.s"}));
  EXPECT_GE(ruler.runtime_file("math/squares.s").rodata_bytes, 1024);
}

TEST(Assembler, NamesTheLineAndTheCause) {
  const std::pair<std::string, std::string> cases[] = {
      {"nop\njsr nowhere", "test:2: nowhere is not defined"},
      {"t:\nt:", "test:2: t is already defined, at test:1"},
      {"stx $1234,y", "test:1: 4660 does not fit in a byte"},
      {"t: lda #t", "test:1: an address does not fit in a byte"},
      {"sta #1", "test:1: the 6502 has no `sta` with such an operand"},
      {"p = q\nq = p\nlda p", "test:3: p is defined in terms of itself"},
      {"t: .byte >t ^ 1", "test:1: the result of `^` would depend on where the block is linked"},
      {".if 1\nnop", "test:2: a .repeat or an .if is still open"},
      {".segment \"CODE_INPAGE\"\n.res 257", "test:2: an INPAGE chunk has 257 bytes"},
      {".segment \"BSS\"\nnop", "test:2: a BSS chunk holds nothing but .res"},
      {"t: nop\n.assert * - t = 2, error, \"too short\"", "test:2: too short"},
      {"lda 1 2", "test:1: unexpected `2`"},
  };
  for (const auto& [text, message] : cases) EXPECT_EQ(error_of(text), message);
}

}  // namespace
}  // namespace nnc64::assembler

#include <gmock/gmock.h>

#include "compiler/assembler/assembler.h"
#include "tests/assembler/random_code.h"
#include "tests/support/slices.h"

namespace nnc64::assembler {
namespace {

using testing::RandomCode;

constexpr int trace = 0x0400;

// The step copies its data to the zero page, runs `main`, and copies them back.
Object with_root(const std::string& text, const std::optional<Slicing>& slicing) {
  const std::string root = fmt::format(R"(
slice_root: jsr step
        jsr step
        rts
step:   .repeat {1}, i
        lda {0}+i
        sta zero_page+i
        .endrepeat
        tax
        tay
        clc
        clv
        jsr main
        .repeat {1}, i
        lda zero_page+i
        sta {0}+i
        .endrepeat
        rts)",
                                       trace, RandomCode::data_bytes);
  return Object({.sources = {{"main", text}, {"root", root}}, .slicing = slicing});
}

struct Loaded {
  Loaded(const Object& object, const Bytes& data) : image(object.link({0x1000, 0xc000})) {
    machine.write(0x1000, image.initialised);
    machine.write(trace, data);
  }
  int64_t call(const std::string& label) {
    return static_cast<int64_t>(machine.call(image.symbols.at(label)));
  }
  [[nodiscard]] Bytes data() const { return machine.read(trace, RandomCode::data_bytes); }

  Image image;
  simulator::Machine machine;
};

// Returns how much longer the slices take together than the code without pauses.
double expect_same_in_slices(const std::string& text, int cycles) {
  const Bytes data{3, 141, 59, 26, 53, 58, 97, 93, 238, 46, 26, 43, 38, 32, 79, 50};
  Loaded plain(with_root(text, {}), data);
  const int64_t plain_cycles = plain.call("slice_root");

  const Object object = with_root(text, Slicing{cycles});
  Loaded sliced(object, data);
  sliced.call("slice_begin");
  const auto calls = testing::run_slices(sliced.machine, sliced.image.symbols.at("slice_resume"));
  EXPECT_EQ(sliced.data(), plain.data());
  EXPECT_LE(std::ranges::max(calls) - 6, cycles);

  Loaded whole(object, data);
  const int64_t whole_cycles = std::max(whole.call("step"), whole.call("step"));
  EXPECT_LE(whole_cycles, object.worst_case("step").cycles.value_or(whole_cycles));
  EXPECT_EQ(whole.data(), plain.data());
  return static_cast<double>(testing::total_of(calls)) / static_cast<double>(plain_cycles);
}

TEST(Pauses, KeepRandomCodeToItsResultsAndItsLimit) {
  for (uint32_t seed = 0; seed < 120; ++seed) {
    SCOPED_TRACE(seed);
    expect_same_in_slices(RandomCode(seed).text(), 2000 + 1000 * static_cast<int>(seed % 3 * seed % 7));
  }
}

TEST(Pauses, CostLittleInATightLoopWithoutABound) {
  const std::string text = R"(zero_page = $20
main:   ldx #40
@turn:  lda zero_page
        adc zero_page+1
        sta zero_page+1
        eor zero_page+2
        rol
        sta zero_page
        ror zero_page+2
        dey
        bne @turn
        dex
        bne @turn
        rts)";
  EXPECT_LT(expect_same_in_slices(text, 6000), 1.8);
}

TEST(Pauses, CountDownWhereALoopNeedsNoFlags) {
  const std::string text = R"(zero_page = $20
main:   ldx #20
@again: ldy #255
@turn:  beq @end
        lda zero_page
        adc zero_page+1
        sta zero_page+1
        ror zero_page
        dey
        jmp @turn
@end:   dex
        bne @again
        rts)";
  EXPECT_LT(expect_same_in_slices(text, 6000), 1.9);
}

// The long stretch fits only because the pause after it is a quick one.
TEST(Pauses, FitAStretchOfNearlyASliceIntoAStepWithMuchZeroPage) {
  const std::string text = R"(zero_page = $20
main:   .repeat 16, i
        lda zero_page+i
        sta $0500+i
        sta zero_page+16+i
        .endrepeat
        ldx #200
@deep:  .repeat 16, i
        adc zero_page+16+i
        sta zero_page+16+i
        .endrepeat
        dex
        bne @deep
        sta $0500
        ldx #3
long:   lda #0
        .goes run
        jmp run
run:   .repeat 1320
        iny
        .endrepeat
done:   dex
        beq back
        jmp long
back:   .repeat 16, i
        lda $0500+i
        sta zero_page+i
        .endrepeat
        rts)";
  expect_same_in_slices(text, 3000);
}

TEST(Pauses, FitIntoCodeThatNearlyFillsItsPage) {
  const std::string text = R"(zero_page = $20
        .segment "CODE_INPAGE"
main:   .repeat 3
        ldx #200
:       .repeat 33
        adc zero_page+1
        .endrepeat
        dex
        bne :-
        .endrepeat
        sta zero_page
        rts)";
  expect_same_in_slices(text, 3000);
}

TEST(Pauses, LeaveSelfModifyingCodeIntact) {
  const std::string text = R"(zero_page = $20
main:   ldx #250
@turn:  adc #0
        sta @turn+1
        and #7
        clc
        adc #<@run
        sta @jump+1
        lda #>@run
        adc #0
        sta @jump+2
        .goes @run
@jump:  jmp a:0
@run:   .repeat 500
        iny
        .endrepeat
@end:   tya
        pha
        .repeat 100
        ror zero_page+3
        .endrepeat
        pla
        sta zero_page
        dex
        bne @turn
        rts)";
  expect_same_in_slices(text, 2500);
  EXPECT_THAT([&] { with_root(text, Slicing{1500}); },
              ::testing::ThrowsMessage<CannotPause>(::testing::HasSubstr("cycles follow without a pause")));
}

}  // namespace
}  // namespace nnc64::assembler

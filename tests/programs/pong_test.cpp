// examples/pong.

#include "tests/programs/command.h"
#include "tests/support/vice.h"
#include "tools/simulator/machine.h"
#include "tools/vice/emulator.h"

namespace nnc64 {
namespace {

class Pong : public ::testing::Test {
 protected:
  void SetUp() override {
    const ProcessResult made =
        run_process({"make",
                     {"NNC64=" NNC64_PROGRAM, "-f", testing::source_folder() / "examples/pong/Makefile"},
                     folder.path()});
    ASSERT_EQ(made.status, 0) << made.output << made.errors;
    labels = testing::read_labels(folder / "pong.lbl");
    program = read_file(folder / "pong.prg");
  }

  TemporaryFolder folder;
  std::map<std::string, int> labels;
  Bytes program;
};

TEST_F(Pong, DropsNoneOfAThousandFramesInVice) {
  NNC64_NEEDS_VICE();
  constexpr int frames = 1000;
  constexpr int cycles_per_frame = 312 * 63;
  vice::Emulator emulator({.program = program}, {.exact_video = true});
  const int breakpoint = emulator.add_breakpoint(labels.at("frame"));
  const uint64_t start = emulator.continue_to(labels.at("frame")).cycles;
  emulator.write(labels.at("in_match"), Bytes{1});
  emulator.command(fmt::format("ignore {} ${:x}", breakpoint, frames - 1));
  const uint64_t end = emulator.continue_to(labels.at("frame")).cycles;
  EXPECT_NEAR(static_cast<double>(end - start), frames * cycles_per_frame, 20);
  // The player has stood still.
  const Bytes scores = emulator.read({static_cast<uint16_t>(labels.at("scores")), 2});
  EXPECT_GT(scores[1], scores[0]);
}

TEST_F(Pong, TheNetworkReturnsMostBallsOfAPlayerWithAJoystick) {
  simulator::Machine machine;
  machine.start({.program = program});
  const auto at = [&](const char* label, int offset = 0) { return machine.peek(labels.at(label) + offset); };
  machine.add_breakpoint(labels.at("frame"));
  int returns = 0;
  int misses = 0;
  for (int frame = 0; frame < 8000; ++frame) {
    // The player hits with a different part of the paddle from time to time.
    const int aim = at("ball_y", 1) + frame / 150 * 13 % 37 - 18;
    const auto direction = aim < at("paddles") ? simulator::up : simulator::down;
    machine.set_joystick(2, at("in_match") == 0 ? simulator::fire : direction);
    const auto [heading, score] = std::pair(at("heading"), at("scores"));
    ASSERT_EQ(machine.run(), simulator::Stop::breakpoint);
    returns += at("heading") > heading;
    misses += at("scores") > score;
  }
  EXPECT_EQ(at("in_match"), 1);
  EXPECT_GT(returns, 40);
  EXPECT_LT(misses, returns / 4);
}

}  // namespace
}  // namespace nnc64

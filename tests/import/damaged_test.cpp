#include <gtest/gtest.h>

#include "tests/fuzz/fuzzing.h"
#include "tests/support/cases.h"

namespace nnc64::testing {
namespace {

// Damages 1,000 copies of our own models, and returns how many were still accepted.
template <typename Damage>
int accepted_of_1000(Damage damage) {
  std::vector<Path> folders = case_folders();
  std::erase_if(folders, [](const Path& folder) { return folder.parent_path().filename() != "ops"; });
  int accepted = 0;
  for (unsigned seed = 0; seed < 1000; ++seed) {
    std::mt19937 random(seed);
    const Path& folder = folders[seed % folders.size()];
    Bytes file = read_file(folder / "model.tflite");
    for (unsigned times = 1 + random() % 3; times > 0 && !file.empty(); --times) damage(file, random);
    EXPECT_NO_THROW(accepted += exercise(file)) << folder << " with seed " << seed;
  }
  return accepted;
}

TEST(DamagedModels, WithChangedBytesAreRefusedOrLoweredExactly) {
  const int accepted = accepted_of_1000([](Bytes& file, std::mt19937& random) {
    const size_t at = random() % file.size();
    switch (random() % 16) {
      case 0: file.resize(at); break;
      case 1:
      case 2: file[at] = 0xff; break;
      case 3:
      case 4: file[at] = 0; break;
      default: file[at] ^= 1 << random() % 8;
    }
  });
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 900);
}

TEST(DamagedModels, WithChangedFieldsAreRefusedOrLoweredExactly) {
  const int accepted =
      accepted_of_1000([](Bytes& file, std::mt19937& random) { file = mutate_model(file, random); });
  EXPECT_GT(accepted, 100);
  EXPECT_LT(accepted, 900);
}

}  // namespace
}  // namespace nnc64::testing

#include "tools/runner/story.h"

#include "tools/runner/check.h"
#include "tools/vice/vice.h"

namespace nnc64::runner {

Results retell(const Target& target, Engine engine, const text::Story& story,
               const simulator::Progress& progress) {
  simulator::Harness harness = target.harness();
  harness.inputs.clear();
  harness.outputs = {{static_cast<uint16_t>(target.program.address_of(std::string(apps::token_label))), 2}};
  std::vector<int> expected(story.prompt.begin() + 1, story.prompt.end());
  expected.insert(expected.end(), story.drawn.begin(), story.drawn.end());
  const auto run_harness = engine == Engine::vice ? vice::run_harness : simulator::run_harness;
  const std::vector<simulator::Inference> steps =
      run_harness(harness, std::vector<Bytes>(expected.size()), progress);

  Results results;
  for (size_t i = 0; i < steps.size(); ++i) {
    const int token = steps[i].output[0] | steps[i].output[1] << 8;
    if (token != expected[i]) {
      throw Error(
          "the C64's text is not the host's: its token at position {} is {} in place of {}\n"
          "  note: this is a fault of nnc64 or the toolchain, not of the model\n"
          "  help: {}",
          i + 1, token, expected[i], advice_on_fault(target.program));
    }
    if (i + 1 < story.prompt.size()) continue;
    results.outputs.push_back(steps[i].output);
    results.cycles.push_back(steps[i].cycles);
  }
  return results;
}

}  // namespace nnc64::runner

#pragma once

#include <map>
#include <tuple>
#include <utility>

#include "compiler/plan/attempt.h"
#include "compiler/plan/spill.h"

namespace nnc64::plan {

// A program, with the arenas and kernels that have been worked out for it.
class Subject {
 public:
  Subject(Spilled spilled, const Options& options) : spilled_(std::move(spilled)), options_(options) {}

  struct Try {
    Arrangement arrangement;
    bool compact_runtime;
    bool only_asking;
    // The smallest kernels' workspace lies in the arena, where large tensors can borrow what a step leaves.
    bool workspace_in_arena = false;
  };

  Attempt fit(const Options& options, const Budget& budget, Try how);

  [[nodiscard]] const fixed::Program& program() const { return spilled_.program; }

 private:
  Attempt fit(const Options& options, const Budget& budget, Try how, bool keep_inputs);

  [[nodiscard]] bool may_work_in_place(size_t step, Memory memory) const;

  // With a catalogue, the arena also holds the workspace of each step's smallest kernel.
  const Arena& arena(bool keep_inputs, Memory memory, Catalogue* catalogue);

  Spilled spilled_;
  const Options& options_;
  std::map<std::tuple<bool, Memory, bool>, Arena> arenas_;
  std::map<bool, Catalogue> catalogues_;
};

}  // namespace nnc64::plan

#pragma once

// The kernels that can run each step, with their measured bytes and cycles. Each is written and measured
// when it is first asked for, and then serves every version of the program that has the same step.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/select/timing.h"

namespace nnc64::select {

// A program, and what its steps read on typical inputs.
struct Workload {
  // Real samples differ more than seeded ones, and so are worth a thorough timing.
  Workload(fixed::Program program, const Samples& samples, bool are_real = false);

  fixed::Program program;
  std::vector<std::vector<Snapshot>> snapshots;  // for each step
  std::vector<int> runs;                         // of each step in one inference
  int64_t effort;                                // for timing each kernel; less where there are many
  bool has_real_samples;
  std::vector<int> users;  // of each buffer: how many steps use it
};

// Something that several kernels may use, and that is in memory once: a runtime file, a constant buffer or a
// table in the REU.
struct SharedPart {
  std::string name;  // the file's path, or the label
  int bytes = 0;
  assembler::Shapes shapes;
  std::optional<int> buffer;
  bool is_in_reu = false;
};

// Some of a Dot's output channels.
struct ChannelRange {
  int first = 0;
  int count = 0;

  auto operator<=>(const ChannelRange&) const = default;  // NOLINT(modernize-use-nullptr)
};

// A kernel for a step, or for some of its channels.
struct Candidate {
  const kernels::Method* method = nullptr;
  const fixed::Step* whole = nullptr;
  bool backwards = false;
  ChannelRange channels;  // none for all
  std::string label;
  std::shared_ptr<const kernels::Kernel> kernel;  // with the constant buffers that no other step reads
  assembler::Size size;
  std::vector<int> shared;        // indices into Catalogue::shared_parts
  std::optional<int64_t> cycles;  // of one run; none if it cannot fit into a C64 with its buffers

  // What the kernel runs. It is made anew, since a copy of the weights for each candidate would be too much.
  [[nodiscard]] fixed::Step step() const;
  [[nodiscard]] int bytes() const { return size.code_bytes + size.rodata_bytes; }
  // With a guess for a kernel that is too large to be timed.
  [[nodiscard]] int64_t rough_cycles() const { return cycles.value_or(int64_t{20} * bytes()); }
  [[nodiscard]] int reu_bytes() const;  // of the tables that are its own
};

class Catalogue {
 public:
  // With `plain_c` every step that C can run has only its C kernel.
  Catalogue(const kernels::Options& options, const Runtime& runtime, bool plain_c = false);

  // For the other flavour of the runtime. The two share every kernel that the flavour does not affect.
  [[nodiscard]] Catalogue with_compact_runtime() const;

  // These take a step of a workload that outlives the catalogue, running forwards or backwards.
  std::vector<const kernels::Method*> methods(const Workload& workload, int step) const;
  std::vector<const Candidate*> candidates(const Workload& workload, int step, bool backwards = false);
  // Null if the method does not suit those channels.
  const Candidate* candidate(const Workload& workload, int step, const kernels::Method& method,
                             ChannelRange channels);

  // The same kernel with its tables among its code, which leaves a cartridge bank to its weights alone.
  const Candidate* with_tables_in_code(const Candidate& candidate);

  [[nodiscard]] const std::vector<SharedPart>& shared_parts() const { return records_->shared_parts; }
  [[nodiscard]] const kernels::Options& options() const { return options_; }
  [[nodiscard]] const Runtime& runtime() const { return runtime_; }

 private:
  // A method, backwards, some channels or none for all, and a compact runtime.
  using Variant = std::tuple<const kernels::Method*, bool, ChannelRange, bool>;
  struct KnownStep {
    const Workload* workload;  // where it was first seen
    int index;
    std::string label;
    std::map<Variant, const Candidate*> candidates;
  };

  struct Records {
    std::map<bool, assembler::Ruler> rulers;  // by whether the runtime is compact
    std::deque<Candidate> candidates;
    std::map<int, std::deque<KnownStep>> steps_by_layer;
    std::map<const Workload*, std::vector<KnownStep*>> steps_by_workload;
    std::map<const Candidate*, Candidate> rearranged;
    std::vector<SharedPart> shared_parts;
    std::map<std::pair<std::string, int>, int> shared_indices;
  };

  assembler::Ruler& ruler(bool is_compact);
  bool depends_on_flavour(const Candidate& candidate);
  KnownStep& known(const Workload& workload, int step);
  const Candidate* find(KnownStep& known, const kernels::Method& method, bool backwards,
                        ChannelRange channels);
  std::optional<Candidate> measure(const KnownStep& known, Candidate candidate);
  assembler::Size size_of(const std::string& label, const kernels::Kernel& kernel);
  int share(const SharedPart& part);

  kernels::Options options_;
  Runtime runtime_;
  bool plain_c_;
  std::shared_ptr<Records> records_ = std::make_shared<Records>();
};

}  // namespace nnc64::select

#pragma once

// The kernels that can run each step, with their measured bytes and cycles. Each is written and measured
// when it is first asked for, and then serves every version of the program that has the same step.

#include <deque>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/select/timing.h"

namespace nnc64::select {

// A program, and what its steps read on typical inputs.
struct Workload {
  Workload(fixed::Program program, const Samples& samples);

  fixed::Program program;
  std::vector<std::vector<Snapshot>> snapshots;  // for each step
  std::vector<int> runs;                         // of each step in one inference
  int64_t effort;                                // for timing each kernel; less where there are many
  std::vector<int> users;                        // of each buffer: how many steps use it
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

// A kernel for a step, or for some of its channels.
struct Candidate {
  const kernels::Method* method = nullptr;
  std::shared_ptr<const fixed::Step> step;
  std::string label;
  std::shared_ptr<const kernels::Kernel> kernel;  // with the constant buffers that no other step reads
  assembler::Size size;
  std::vector<int> shared;        // indices into Catalogue::shared_parts
  std::optional<int64_t> cycles;  // of one run; none if it cannot fit into a C64 with its buffers

  [[nodiscard]] int bytes() const { return size.code_bytes + size.rodata_bytes; }
  [[nodiscard]] int reu_bytes() const;  // of the tables that are its own
};

// Some of a Dot's output channels.
struct ChannelRange {
  int first = 0;
  int count = 0;

  auto operator<=>(const ChannelRange&) const = default;
};

class Catalogue {
 public:
  // With `plain_c` every step that C can run has only its C kernel.
  Catalogue(const kernels::Options& options, const Runtime& runtime, bool plain_c = false);

  // These take a step of a workload that outlives the catalogue, running forwards or backwards.
  std::vector<const kernels::Method*> methods(const Workload& workload, int step) const;
  std::vector<const Candidate*> candidates(const Workload& workload, int step, bool backwards = false);
  // Null if the method does not suit those channels.
  const Candidate* candidate(const Workload& workload, int step, const kernels::Method& method,
                             ChannelRange channels);

  // The same kernel with its tables among its code, which leaves a cartridge bank to its weights alone.
  const Candidate* with_tables_in_code(const Candidate& candidate);

  [[nodiscard]] const std::vector<SharedPart>& shared_parts() const { return shared_parts_; }
  [[nodiscard]] const kernels::Options& options() const { return options_; }
  [[nodiscard]] const Runtime& runtime() const { return runtime_; }

 private:
  struct Variant {
    std::shared_ptr<const fixed::Step> step;
    std::map<const kernels::Method*, std::optional<Candidate>> candidates;
  };
  struct KnownStep {
    const Workload* workload;  // where it was first seen
    int index;
    std::string label;
    std::map<std::pair<bool, ChannelRange>, Variant> variants;  // backwards, and no channels for all
  };

  KnownStep& known(const Workload& workload, int step);
  const Candidate* find(KnownStep& known, const kernels::Method& method, bool backwards,
                        ChannelRange channels);
  std::optional<Candidate> measure(const KnownStep& known, Candidate candidate);
  assembler::Size size_of(const std::string& label, const kernels::Kernel& kernel);
  int share(const SharedPart& part);

  kernels::Options options_;
  Runtime runtime_;
  bool plain_c_;
  assembler::Ruler ruler_;
  std::map<int, std::deque<KnownStep>> steps_by_layer_;
  std::map<const Workload*, std::vector<KnownStep*>> steps_by_workload_;
  std::map<const Candidate*, Candidate> rearranged_;
  std::vector<SharedPart> shared_parts_;
  std::map<std::pair<std::string, int>, int> shared_indices_;
};

}  // namespace nnc64::select

#pragma once

#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "compiler/assembler/assembler.h"
#include "compiler/kernels/kernel.h"
#include "compiler/plan/options.h"
#include "compiler/select/timing.h"

namespace nnc64::plan {

// Something that several kernels may use, and that is in memory once: a runtime file or a constant buffer.
struct SharedPart {
  std::string name;
  int bytes = 0;
  int buffer = -1;  // of a constant
};

struct Offer {
  std::shared_ptr<const kernels::Kernel> kernel;
  int64_t cycles = 0;
  assembler::Size size;     // of its assembly
  int c_bytes = 0;          // an estimate
  std::vector<int> shared;  // indices into Catalogue::shared_parts

  [[nodiscard]] int bytes() const { return size.code_bytes + size.rodata_bytes + size.bss_bytes + c_bytes; }
};

// A step, or some channels of one, and the kernels that can run it.
struct Entry {
  fixed::Step step;
  std::string label;
  std::vector<Offer> offers;
};

// Generates and measures kernels when they are first asked for. The program must outlive it.
class Catalogue {
 public:
  Catalogue(const fixed::Program& program, const Options& options, bool compact_runtime);

  const Entry& whole(int step, bool backwards);
  const Entry& channels(int step, int first, int count);
  // The same kernel with its small tables among its code, so that its weights have a cartridge bank to
  // themselves.
  const Offer& with_tables_in_code(const Offer& offer);

  [[nodiscard]] const std::vector<SharedPart>& shared_parts() const { return shared_parts_; }
  [[nodiscard]] bool compact_runtime() const { return runtime_.is_compact; }

 private:
  [[nodiscard]] std::string label_of(int step) const;
  Entry generate(int index, fixed::Step step, std::string label);
  Offer measure(const fixed::Step& step, kernels::Kernel kernel);
  int share(const SharedPart& part);

  const fixed::Program& program_;
  Kernels kernels_;
  kernels::Options kernel_options_;
  select::Runtime runtime_;
  std::vector<std::vector<select::Snapshot>> snapshots_;
  assembler::Ruler ruler_;
  std::vector<int> users_;  // for each buffer, how many steps use it
  std::map<std::tuple<int, bool, int, int>, Entry> entries_;
  std::map<const Offer*, Offer> rearranged_;
  std::vector<SharedPart> shared_parts_;
  std::map<std::string, int> shared_indices_;
};

}  // namespace nnc64::plan

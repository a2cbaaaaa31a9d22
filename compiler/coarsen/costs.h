#pragma once

// What a site costs on the 6502. The few operators around it are quantized and lowered as a model of their
// own, and the planner's catalogue times their kernels on real activations.

#include <map>
#include <set>

#include "compiler/coarsen/regression.h"
#include "compiler/kernels/kernel.h"
#include "compiler/plan/options.h"
#include "compiler/select/knapsack.h"

namespace nnc64::coarsen {

using Methods = std::set<const kernels::Method*>;

class Costs {
 public:
  // `plain` must outlive it.
  Costs(const Stage& plain, const plan::Options& options);

  // One way for each kernel that can run the site's layer as `draft` has it. To save time it skips the
  // methods in `outclassed`, and adds those to it that are now far behind.
  std::vector<select::Cost> layer_ways(const Draft& draft, const Site& site, Methods& outclassed);
  // Of the operators from the site's source up to its layer. Those from `first` on are lowered
  // with them, so that the kernels know the range of what the source reads.
  int64_t source_cycles(const Draft& draft, const Site& site, int first);

  // Picks a way for each site: for the fewest cycles, or bytes, that fit in the memory. Each way is charged
  // its `damage` times `rate`, which is in cycles.
  struct Offer {
    select::Cost cost;
    double damage;
  };
  [[nodiscard]] std::vector<int> choose(const std::vector<std::vector<Offer>>& sites, double rate) const;

  // In cycles, with bytes at their price.
  [[nodiscard]] double worth(const select::Cost& cost) const;
  [[nodiscard]] select::Cost cheapest(const std::vector<select::Cost>& ways) const;

 private:
  class Excerpt;

  std::vector<select::Cost> ways_of_step(Excerpt& excerpt, int step, Methods& outclassed);

  const Stage& plain_;
  plan::Options options_;
  double byte_price_;  // in cycles
  int room_;           // for the layers' kernels
  std::map<std::string, int> shared_indices_;
  std::vector<int> shared_bytes_;
};

}  // namespace nnc64::coarsen

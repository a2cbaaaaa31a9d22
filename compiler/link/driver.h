#pragma once

// Takes a graph through every stage to a linked program.

#include <deque>
#include <map>
#include <optional>
#include <variant>

#include "compiler/graph/graph.h"
#include "compiler/link/configurations.h"
#include "compiler/link/frames.h"
#include "compiler/lower/lower.h"
#include "compiler/plan/planner.h"

namespace nnc64::link {

struct Compiled {
  plan::Plan plan;
  emit::Model model;
  toolchain::Linked linked;  // empty if the host has no toolchain
  apps::Application application;
  toolchain::Kind toolchain = toolchain::Kind::cc65;
  int start = 0;

  // Of the C64's RAM, the zero page and the hardware stack aside.
  [[nodiscard]] int bytes_used() const { return linked.end - start + plan.fixed_bytes; }
  [[nodiscard]] int bytes_free() const { return plan.ceiling - linked.end; }
  [[nodiscard]] int address_of(const std::string& symbol) const;
  // Everything that the linked code may write, the hardware stack aside.
  [[nodiscard]] std::vector<assembler::Span> writable() const;
};

// The Misfit::space of a slice that is too short.
inline constexpr std::string_view slice_space = "slice";

// It keeps what each stage has made, so that one configuration after another costs little.
class Driver {
 public:
  // Both must outlive the driver.
  Driver(const graph::Graph& graph, const Options& options, const Product& product);

  // Throws DoesNotFit.
  Compiled compile();

  // The plan of the best configuration for a request that may differ from the product's; or the nearest miss.
  plan::Outcome probe(const Hosts& hosts, const plan::Options& code, plan::Goal goal);
  // Pauses are part of each kernel, so this writes them all anew.
  [[nodiscard]] bool fits_with(const plan::Options& code, Slice slice) const;

 private:
  using Result = std::variant<plan::Misfit, plan::Plan, Compiled>;
  struct Found {
    std::optional<Configuration> configuration;
    plan::Outcome outcome;
  };

  Found search(const std::vector<Configuration>& list, plan::Goal goal);
  std::optional<Result> run_stages(const Configuration& configuration, plan::Goal goal, bool to_the_end);

  const fixed::Program* keep(std::optional<fixed::Program> program, std::string_view stage);
  const place::Tensors& tensors_for(const fixed::Program& program, const Configuration& configuration,
                                    std::vector<int> workspaces = {});

  const graph::Graph& graph_;
  const Options& options_;
  const Product& product_;
  select::Samples samples_;
  Frames frames_;

  std::deque<fixed::Program> programs_;  // all different
  std::map<lower::Goal, const fixed::Program*> lowered_;
  std::map<std::pair<const fixed::Program*, bool>, const fixed::Program*> simplified_;
  std::map<std::pair<const fixed::Program*, Rewrite>, const fixed::Program*> rewritten_;
  std::map<std::pair<const fixed::Program*, place::TensorRules>, place::Tensors> tensors_;
  std::map<const fixed::Program*, select::Workload> workloads_;
  select::Catalogue catalogue_;
  select::Catalogue compact_catalogue_;
};

}  // namespace nnc64::link

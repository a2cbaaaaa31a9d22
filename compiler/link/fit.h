#pragma once

// Plans, emits and links a model until it fits. The size of the C is known only after a link, so each link
// that is too long tightens the planner's budget for the next.

#include <functional>
#include <optional>

#include "compiler/emit/emit.h"
#include "compiler/lower/lower.h"
#include "compiler/plan/plan.h"
#include "compiler/toolchain/toolchain.h"

namespace nnc64::link {

// The CODE OPTIONS of the command line.
struct Options {
  std::optional<toolchain::Kind> toolchain;
  plan::Options code;
  std::vector<Bytes> calibration;  // typical inputs, in the model's own types
};

struct Fitted {
  plan::Plan plan;
  emit::Model model;
  toolchain::Linked linked;
  int start = 0;

  // Of the C64's RAM, the zero page and the hardware stack aside.
  [[nodiscard]] int bytes_used() const { return linked.end - start + plan.fixed_bytes; }
  [[nodiscard]] int bytes_free() const { return plan.ceiling - linked.end; }
  [[nodiscard]] int address_of(const std::string& symbol) const;
  // Everything that the linked code may write, the hardware stack aside.
  [[nodiscard]] std::vector<assembler::Span> writable() const;
};

// What the model is linked with, and where.
struct Setting {
  toolchain::Toolchain toolchain;
  emit::Settings emit;
  plan::Budget budget;  // the first to try
  int start = plan::program_start;
  std::optional<int> max_ram;  // for all that is linked
  // Adds the rest of the program to a job that holds the model.
  std::function<void(const plan::Plan&, toolchain::Job&)> complete;
};

// Throws plan::DoesNotFit.
Fitted fit(plan::Planner& planner, const Setting& setting);

// Lowers the graph and gives `work` a planner for it. If the quick formulas don't fit, tries the short ones.
template <typename Work>
auto with_planner(const graph::Graph& graph, const plan::Options& options, Work work) {
  const auto attempt = [&](lower::Goal goal) {
    plan::Planner planner(lower::lower(graph, goal), options);
    return work(planner);
  };
  if (options.optimize == plan::Optimize::size) return attempt(lower::Goal::size);
  try {
    return attempt(lower::Goal::speed);
  } catch (const plan::DoesNotFit&) {
    return attempt(lower::Goal::size);
  }
}

// The part of `range` from `first` on. Throws if a model cannot work in that; `taken_by` names whose the
// rest is.
plan::ZeroPage zero_page_from(int first, plan::ZeroPage range, toolchain::Kind taken_by);

}  // namespace nnc64::link

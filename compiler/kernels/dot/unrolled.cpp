// Each window is copied, and then each channel runs straight code of its own: Horner's rule, triangular
// numbers or chains of digits, whichever takes the fewest cycles by a count of its instructions.

#include <algorithm>

#include "compiler/kernels/dot/chain_sum.h"
#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/horner.h"
#include "compiler/kernels/dot/outputs.h"
#include "compiler/kernels/dot/triangular.h"
#include "compiler/kernels/dot/window_copy.h"

namespace nnc64::kernels::dot {
namespace {

// No machine has room for more.
constexpr int most_unrolled_weights = 7000;
constexpr int weights_like_a_channel = 8;  // in bytes of code
constexpr int least_channels_that_share_endings = 8;

enum class SumMethod { constant, horner, triangular, chains };

struct SumChoice {
  SumMethod method = SumMethod::constant;
  double cycles = 0;
  std::vector<WeightDigits> parts;
};

class Unrolled {
 public:
  Unrolled(const DotGroup& group, bool inlines)
      : group_(group),
        channels_(group.channels),
        label_(group.label),
        inlines_(inlines),
        window_(group, INT8_MIN),
        outputs_(group, code_, inlines ? output_place : ""),
        requantizer_(outputs_.requantizer()),
        walk_(code_, label_, {input_place, outputs_.pointer()}) {}

  std::optional<Kernel> generate() {
    if (requantizer_.is_wide() || (inlines_ && !requantizer_.can_inline())) return std::nullopt;
    choose_methods();
    code_("{}:", label_);
    window_.emit_start(code_, walk_);
    outputs_.emit_windows(walk_, [&] { emit_window(); });
    code_("rts");
    walk_.emit_counters();
    if (!inlines_) {
      code_("{}_finish:", label_);
      outputs_.emit_take(uses(SumMethod::horner) ? SumForm::binary : SumForm::radix_255);
      code_("rts");
    }
    outputs_.emit_rest();
    return code_.finish(window_.workspace_bytes(), window_.zero_page_bytes());
  }

 private:
  [[nodiscard]] double read_cycles() const {
    return 3 + window_.workspace_bytes() / std::max<double>(window_.size(), 1);
  }

  // The share of all sums that need their second half.
  [[nodiscard]] double share_finished(double alone, double pooled) const {
    return !outputs_.may_give_up() ? 1 : group_.keeps_largest() ? pooled : alone;
  }

  [[nodiscard]] double triangular_cycles(double share) const {
    return (window_.size() * (7.8 + read_cycles()) + 28) * (1 + share);
  }

  // Two more steps pay where a closer bound lets many long sums be given up.
  [[nodiscard]] LowDigits low_digits() const {
    const bool pays = group_.keeps_largest() && outputs_.may_give_up() && channels_.follows_relu();
    return pays ? LowDigits::mostly_negative : LowDigits::cheapest;
  }

  [[nodiscard]] Endings endings() const {
    return group_.is_lean && channels_.count() >= least_channels_that_share_endings ? Endings::shared
                                                                                    : Endings::own;
  }

  [[nodiscard]] SumChoice by_chains(const Channel& channel) const {
    SumChoice choice{SumMethod::chains, 0, chain_parts(channel.weights, low_digits())};
    for (const WeightDigits& part : choice.parts)
      choice.cycles += part.cycles(unrolled_chain_costs) + part.adds() * (read_cycles() - 3.5) + 37;
    choice.cycles *= (1 + share_finished(0.75, 0.6)) / 2;
    return choice;
  }

  [[nodiscard]] SumChoice by_horner(const Channel& channel) const {
    if (channel.nonzero_weights() > most_horner_terms) return {SumMethod::horner, 1e9};
    // An add pays 6 cycles for a carry, and small inputs carry seldom. A binary sum is quicker to requantize.
    const double add_cycles = read_cycles() + 3 + 6 * (channels_.follows_relu() ? 0.2 : 0.5);
    return {SumMethod::horner, horner_digit_count(channel.weights) * add_cycles + 115};
  }

  // Horner's rule leaves another form of sum, so channels that share their requantization all use it, or
  // none.
  [[nodiscard]] std::vector<SumChoice> choose_among(bool horner, bool chains, bool triangular) const {
    std::vector<SumChoice> choices;
    for (const Channel& channel : channels_.all) {
      std::vector<SumChoice> options;
      if (channel.constant && group_.dot.pool.empty()) options.emplace_back();
      if (horner) options.push_back(by_horner(channel));
      if (chains) options.push_back(by_chains(channel));
      choices.push_back(std::ranges::min(options, {}, &SumChoice::cycles));
    }
    const SumChoice by_tables{SumMethod::triangular, triangular_cycles(share_finished(0.55, 0.35))};
    double gain = -triangular_cycles(1);
    for (const SumChoice& choice : choices) gain += std::max(choice.cycles - by_tables.cycles, 0.0);
    if (!triangular || gain <= 0) return choices;
    for (SumChoice& choice : choices) choice = std::ranges::min(choice, by_tables, {}, &SumChoice::cycles);
    choices.front().cycles += triangular_cycles(1);
    return choices;
  }

  void choose_methods() {
    const auto total = [](const std::vector<SumChoice>& choices) {
      double cycles = 0;
      for (const SumChoice& choice : choices) cycles += choice.cycles;
      return cycles;
    };
    // A sum in parts needs the place of the sum of T(x).
    const bool triangular = !group_.is_lean && window_.size() <= most_triangular_terms &&
                            std::ranges::all_of(channels_.all, [&](const Channel& channel) {
                              return chain_parts(channel.weights, low_digits()).size() == 1;
                            });
    choices_ = choose_among(inlines_, true, triangular);
    if (!inlines_) choices_ = std::ranges::min(choices_, choose_among(true, false, false), {}, total);
  }

  [[nodiscard]] bool uses(SumMethod method) const {
    return std::ranges::count(choices_, method, &SumChoice::method) > 0;
  }

  void emit_window() {
    window_.emit_copy(code_, walk_);
    if (window_.may_be_blank()) {
      window_.emit_blank_test(code_, label_ + "_not_blank");
      outputs_.emit_blank();
      code_("jmp {0}_window_done / {0}_not_blank:", label_);
    }
    if (uses(SumMethod::triangular)) emit_triangular_sum(code_, window_.inputs());
    for (int index = 0; index < channels_.count(); ++index) emit_channel(index);
    code_("{}_window_done:", label_);
  }

  void emit_channel(int index) {
    const SumMethod method = choices_[index].method;
    const std::string label = fmt::format("{}_channel{}", label_, index);
    code_("{}:", label);
    emit_sum(index, label);
    if (!inlines_) {
      code_("ldx #{} / tay / jsr {}_{}", index, label_, method == SumMethod::constant ? "store" : "finish");
      return code_("{}_done:", label);
    }
    if (method != SumMethod::constant) {
      requantizer_.emit_inline(code_, outputs_.tables(),
                               method == SumMethod::horner ? SumForm::binary : SumForm::radix_255, index,
                               label);
    }
    code_("ldy #{} / sta ({}),y", index, output_place);
  }

  void emit_sum(int index, const std::string& label) {
    const Channel& channel = channels_.all[index];
    const int64_t constant = requantizer_.bias(index) + window_.offset(channel);
    const std::vector<std::string>& inputs = window_.inputs();
    switch (choices_[index].method) {
      case SumMethod::constant: return code_("lda #{}", byte_of(*channel.constant, 0));
      case SumMethod::horner: return emit_horner(code_, channel.weights, inputs, constant);
      case SumMethod::triangular:
        return emit_triangular(code_, channel.weights, inputs, constant, give_up(index, label));
      case SumMethod::chains:
        return emit_chain_sum(code_, choices_[index].parts, inputs, constant, give_up(index, label),
                              endings());
    }
  }

  [[nodiscard]] std::optional<GiveUp> give_up(int index, const std::string& label) const {
    if (!outputs_.may_give_up()) return std::nullopt;
    if (inlines_) return GiveUp{fmt::format("jmp {}_low", label)};
    if (const auto largest = outputs_.largest(index))
      return GiveUp{fmt::format("jmp {}_done", label), largest};
    return GiveUp{fmt::format("ldx #{} / jsr {} / jmp {}_done", index, outputs_.low_entry(), label)};
  }

  const DotGroup& group_;
  const Channels& channels_;
  const std::string& label_;
  bool inlines_;
  WindowCopy window_;
  Writer code_;
  Outputs outputs_;
  const Requantizer& requantizer_;
  Walk walk_;
  std::vector<SumChoice> choices_;  // for each channel
};

bool can_unroll(const DotGroup& group) {
  const int groups = (group.dot.channels - 1) / Group::most_channels + 1;
  const int64_t size =
      group.channels.nonzero_weights() + int64_t{weights_like_a_channel} * group.channels.count();
  return !group.dot.variable_weights && groups * size <= most_unrolled_weights;
}

}  // namespace

std::optional<Kernel> unrolled_kernel(const DotGroup& group) {
  return can_unroll(group) ? Unrolled(group, false).generate() : std::nullopt;
}

std::optional<Kernel> inlined_kernel(const DotGroup& group) {
  return can_unroll(group) && group.dot.pool.empty() ? Unrolled(group, true).generate() : std::nullopt;
}

}  // namespace nnc64::kernels::dot

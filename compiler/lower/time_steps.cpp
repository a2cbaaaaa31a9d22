#include "compiler/lower/time_steps.h"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <span>

#include "compiler/lower/estimates.h"

namespace nnc64::lower {
namespace {

constexpr int least_steps = 3;
constexpr size_t most_operators_a_step = 200;

bool only_moves(Opcode opcode) {
  using enum Opcode;
  return std::ranges::count(
             std::initializer_list<Opcode>{reshape, squeeze, expand_dims, slice, strided_slice, split,
                                           split_v, unpack, pack, concatenation, transpose},
             opcode) > 0;
}

// Whether rolled.cpp can give the operator other scales in each step.
bool may_vary(const graph::Graph& graph, const Operator& op) {
  if (graph.input(op).type != Type::int8 || graph.output(op).type != Type::int8) return false;
  if (op.opcode == Opcode::add || op.opcode == Opcode::sub) return true;
  if (op.opcode != Opcode::mul && op.opcode != Opcode::fully_connected) return false;
  const double multiplier = double{graph.input(op).scale()} * std::ranges::max(graph.input(op, 1).scales) /
                            graph.output(op).scale();
  return multiplier < 1 << (Rescaling::largest_shift - 1);
}

// Whether `same` holds for each tensor of the first operator and its fellow in every other.
template <typename Same>
bool all_tensors(const graph::Graph& graph, const OperatorSeries& series, Same same) {
  const auto are_same = [&](int a, int b) {
    return a == b || (a != graph::absent && b != graph::absent && same(graph.tensors[a], graph.tensors[b]));
  };
  return std::ranges::all_of(series, [&](const Operator* op) {
    return std::ranges::equal(op->inputs, series[0]->inputs, are_same) &&
           std::ranges::equal(op->outputs, series[0]->outputs, are_same);
  });
}

// Who writes and reads each tensor.
struct Links {
  explicit Links(const graph::Graph& graph)
      : writers(graph.tensors.size()), readers(graph.tensors.size()), outlives(graph.tensors.size()) {
    for (const Operator& op : graph.operators) {
      for (const int tensor : op.outputs) writers[tensor] = &op;
      for (const int tensor : op.inputs) {
        if (tensor != graph::absent) readers[tensor].push_back(&op);
      }
    }
    for (const graph::Port& port : graph.outputs) outlives[port.tensor] = true;
    for (const graph::Variable& variable : graph.variables) outlives[variable.after] = true;
  }

  // Notes `mark` for every operator that `tensor` depends on and that has no mark yet.
  void mark_ancestors(int tensor, int mark, std::map<const Operator*, int>& marks) const {
    for (std::vector<int> open{tensor}; !open.empty();) {
      const Operator* writer = open.back() == graph::absent ? nullptr : writers[open.back()];
      open.pop_back();
      if (writer != nullptr && marks.emplace(writer, mark).second)
        open.insert(open.end(), writer->inputs.begin(), writer->inputs.end());
    }
  }

  std::vector<const Operator*> writers;
  std::vector<OperatorSeries> readers;
  std::vector<bool> outlives;  // the inference
};

class StepMatcher {
 public:
  StepMatcher(const graph::Graph& graph, const Elementwise& elementwise, const Links& links,
              const std::set<const Operator*>& taken)
      : graph_(graph), elementwise_(elementwise), links_(links), taken_(taken) {}

  // Each step ends where the next mark reads. The one after the last mark is taken too if its end is given.
  std::optional<TimeSteps> match(std::span<const Operator* const> marks, std::optional<int> last_end) {
    TensorSeries ends;
    for (int at = 0; at < std::ssize(marks); ++at) {
      links_.mark_ancestors(marks[at]->inputs[0], at - 1, steps_);
      if (at > 0) ends.push_back(marks[at]->inputs[0]);
    }
    if (last_end) {
      links_.mark_ancestors(*last_end, static_cast<int>(ends.size()), steps_);
      ends.push_back(*last_end);
    }
    if (!follow(ends)) return std::nullopt;
    for (const OperatorSeries& series : found_.body) inside_.insert(series.begin(), series.end());
    const bool is_recurrent = std::all_of(marks.begin(), marks.begin() + std::ssize(ends),
                                          [&](const Operator* op) { return inside_.contains(op); });
    if (!is_recurrent || !sort_inputs() || !sort_outputs() || !find_needs()) return std::nullopt;
    return std::move(found_);
  }

 private:
  // The writers of the tensors, if each is in its own step and they can share their code.
  [[nodiscard]] std::optional<OperatorSeries> alike_writers(const TensorSeries& tensors) const {
    OperatorSeries series;
    for (const int tensor : tensors) {
      const Operator* op = links_.writers[tensor];
      if (op == nullptr || taken_.contains(op) || steps_.at(op) != std::ssize(series)) return std::nullopt;
      series.push_back(op);
      if (op->opcode != series[0]->opcode || op->options != series[0]->options ||
          elementwise_.is_table(*op) != elementwise_.is_table(*series[0])) {
        return std::nullopt;
      }
    }
    const Operator& op = *series[0];
    const bool is_dense = op.opcode == Opcode::fully_connected && graph_.input(op, 1).is_constant();
    const auto is_float = [&](int tensor) {
      return tensor != graph::absent && graph_.tensors[tensor].type == Type::float32;
    };
    if (!(is_dense || only_moves(op.opcode) || elementwise_.takes(op)) ||
        std::ranges::any_of(op.inputs, is_float) || is_float(op.outputs[0]))
      return std::nullopt;
    const bool have_one_form = all_tensors(graph_, series, [&](const Tensor& a, const Tensor& b) {
      const bool may_differ = elementwise_.is_table(op) || (is_dense && a.type == Type::int32);
      return a.type == b.type && a.shape == b.shape && a.is_constant() == b.is_constant() &&
             (may_differ || a.data == b.data);
    });
    const bool all_may_vary =
        std::ranges::all_of(series, [&](const Operator* each) { return may_vary(graph_, *each); });
    if (!have_one_form || !(elementwise_.is_table(op) || all_may_vary || is_uniform(graph_, series)))
      return std::nullopt;
    return series;
  }

  // False if the steps are not wired alike.
  bool follow(const TensorSeries& tensors) {
    if (tensors[0] == graph::absent || graph_.tensors[tensors[0]].is_constant()) return true;
    if (const auto known = series_.find(tensors[0]); known != series_.end()) return known->second == tensors;
    const std::optional<OperatorSeries> writers = alike_writers(tensors);
    if (!writers) {
      inputs_.push_back(series_[tensors[0]] = tensors);
      return true;
    }
    if (++operators_ > most_operators_a_step) return false;
    const auto at = [&](std::vector<int> Operator::*side, size_t position) {
      TensorSeries series;
      for (const Operator* op : *writers) series.push_back((op->*side)[position]);
      return series;
    };
    for (size_t position = 0; position < writers->front()->inputs.size(); ++position) {
      if (!follow(at(&Operator::inputs, position))) return false;
    }
    for (size_t position = 0; position < writers->front()->outputs.size(); ++position) {
      const TensorSeries& output = outputs_.emplace_back(at(&Operator::outputs, position));
      if (!series_.emplace(output[0], output).second) return false;
    }
    found_.body.push_back(*writers);
    return series_.at(tensors[0]) == tensors;
  }

  [[nodiscard]] bool is_inside(int tensor) const { return inside_.contains(links_.writers[tensor]); }

  bool sort_inputs() {
    for (const TensorSeries& read : inputs_) {
      const auto written = std::ranges::find_if(outputs_, [&](const TensorSeries& output) {
        return std::equal(read.begin() + 1, read.end(), output.begin());
      });
      if (written != outputs_.end() && !is_inside(read[0])) {
        found_.carried.push_back({read, written->front()});
      } else if (std::ranges::any_of(read, [&](int tensor) { return is_inside(tensor); })) {
        return false;
      } else if (std::ranges::count(read, read[0]) < std::ssize(read)) {
        found_.fed.push_back(read);
      }
    }
    return true;
  }

  // A chain of tables is worked out as a whole, so it must lie within one step, or outside them all.
  [[nodiscard]] bool cuts_a_chain(int tensor) const {
    return std::ranges::any_of(links_.readers[tensor], [&](const Operator* reader) {
      const bool is_beside = inside_.contains(reader) && is_inside(tensor) &&
                             steps_.at(reader) == steps_.at(links_.writers[tensor]);
      return elementwise_.is_table(*reader) && links_.writers[tensor] != nullptr &&
             elementwise_.is_table(*links_.writers[tensor]) && !is_beside;
    });
  }

  bool sort_outputs() {
    for (const auto& [first, series] : series_) {
      if (std::ranges::any_of(series, [&](int tensor) { return cuts_a_chain(tensor); })) return false;
    }
    const auto is_read_outside = [&](int tensor) {
      return links_.outlives[tensor] || std::ranges::any_of(links_.readers[tensor], [&](const Operator* op) {
               return !inside_.contains(op);
             });
    };
    for (const TensorSeries& output : outputs_) {
      if (std::any_of(output.begin(), output.end() - 1, is_read_outside)) {
        found_.kept.push_back(output);
      } else if (is_read_outside(output.back())) {
        found_.left.push_back(output);
      }
    }
    return true;
  }

  // False if something outside both reads from the steps and feeds them.
  bool find_needs() {
    std::map<const Operator*, int> needs;
    for (const TensorSeries& read : inputs_) {
      for (const int tensor : read) {
        if (!is_inside(tensor)) links_.mark_ancestors(tensor, 0, needs);
      }
    }
    for (const auto& [op, mark] : needs) found_.needs.push_back(op);
    return std::ranges::none_of(found_.needs, [&](const Operator* op) { return inside_.contains(op); });
  }

  const graph::Graph& graph_;
  const Elementwise& elementwise_;
  const Links& links_;
  const std::set<const Operator*>& taken_;
  std::map<const Operator*, int> steps_;  // the first step that needs each; -1 if it comes before them
  std::map<int, TensorSeries> series_;    // by the first step's tensor
  std::vector<TensorSeries> inputs_;
  std::vector<TensorSeries> outputs_;
  std::set<const Operator*> inside_;
  size_t operators_ = 0;
  TimeSteps found_;
};

bool has_one_scale(const graph::Graph& graph, const TimeSteps& steps) {
  return std::ranges::all_of(steps.body,
                             [&](const OperatorSeries& series) { return is_uniform(graph, series); });
}

// No mark follows the last step. Its end is among the next tensors that are made like the other steps' ends.
std::optional<TimeSteps> longest_match(const StepMatcher& fresh, const graph::Graph& graph,
                                       std::span<const Operator* const> marks) {
  std::optional<TimeSteps> all_but_last = StepMatcher(fresh).match(marks, std::nullopt);
  if (!all_but_last) return std::nullopt;
  const Operator& model = *all_but_last->body.back().front();
  const auto position = std::ranges::find(model.outputs, marks[1]->inputs[0]) - model.outputs.begin();
  const Operator* const end = graph.operators.data() + graph.operators.size();
  int tries = 16;
  for (const Operator* op = marks.back(); op != end && tries > 0; ++op) {
    if (op->opcode != model.opcode || op->outputs.size() != model.outputs.size()) continue;
    --tries;
    if (std::optional<TimeSteps> all = StepMatcher(fresh).match(marks, op->outputs[position]);
        all && all->body.size() == all_but_last->body.size() &&
        has_one_scale(graph, *all) == has_one_scale(graph, *all_but_last))
      return all;
  }
  return all_but_last;
}

// Code that reads its scales from tables is slower, so it pays only where the steps would fill the memory.
bool is_long(const graph::Graph& graph, const TimeSteps& steps) {
  constexpr int bytes_an_operator = 300;
  constexpr int bytes_a_channel = 8;
  int64_t bytes = 0;
  for (const OperatorSeries& series : steps.body) {
    const Operator& op = *series[0];
    if (!only_moves(op.opcode)) bytes += bytes_an_operator;
    if (op.opcode == Opcode::fully_connected)
      bytes += graph.input(op, 1).bytes() + bytes_a_channel * graph.input(op, 1).shape[0];
  }
  return bytes * steps.count() > 24 << 10;
}

}  // namespace

bool is_uniform(const graph::Graph& graph, const OperatorSeries& series) {
  return all_tensors(graph, series, [&](const Tensor& a, const Tensor& b) {
    return a.data == b.data &&
           (only_moves(series[0]->opcode) || (a.scales == b.scales && a.zero_points == b.zero_points));
  });
}

std::vector<TimeSteps> find_time_steps(const Lowering& lowering, const Elementwise& elementwise) {
  const graph::Graph& graph = lowering.graph;
  const Links links(graph);
  std::vector<TimeSteps> all;
  std::set<const Operator*> taken;
  for (const Operator& op : graph.operators) {
    if (op.opcode != Opcode::fully_connected || links.readers[op.inputs[1]].front() != &op) continue;
    const std::span<const Operator* const> marks = links.readers[op.inputs[1]];
    // The first steps may be special, since they start from constants.
    std::optional<TimeSteps> best;
    for (int skipped = 0; skipped <= 2 && std::ssize(marks) - skipped > least_steps; ++skipped) {
      std::optional<TimeSteps> steps =
          longest_match({graph, elementwise, links, taken}, graph, marks.subspan(skipped));
      if (!steps) continue;
      const bool is_quick = has_one_scale(graph, *steps);
      if (is_quick || (!best && (lowering.goal == Goal::size || is_long(graph, *steps))))
        best = std::move(steps);
      if (is_quick) break;
    }
    // An earlier loop runs first, so it must not need this one.
    const auto is_needed = [&](const OperatorSeries& series) {
      return std::ranges::any_of(all, [&](const TimeSteps& earlier) {
        return std::ranges::find_first_of(earlier.needs, series) != earlier.needs.end();
      });
    };
    if (!best || std::ranges::any_of(best->body, is_needed)) continue;
    for (const OperatorSeries& series : best->body) taken.insert(series.begin(), series.end());
    all.push_back(std::move(*best));
  }
  return all;
}

}  // namespace nnc64::lower

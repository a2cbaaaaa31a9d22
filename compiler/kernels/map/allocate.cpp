#include "compiler/kernels/map/allocate.h"

#include <algorithm>
#include <limits>
#include <numeric>
#include <set>

namespace nnc64::kernels::map {
namespace {

struct Copy {
  int from;
  int to;
  double runs;
};

// Graph colouring. A group of variables that share a byte is named after its lowest member.
class Allocator {
 public:
  Allocator(Code& code, int zero_page_bytes)
      : code_(code),
        zero_page_end_(first_cell + zero_page_bytes),
        rivals_(code.places),
        runs_(code.places),
        group_(code.places),
        home_(code.places, nowhere) {
    std::iota(group_.begin(), group_.end(), 0);
    std::iota(home_.begin(), home_.begin() + first_variable, 0);
  }

  void run() {
    find_rivals();
    join_copies();
    const std::vector<int> in_code = place_pointers();
    const int end = place_variables();
    code_.pointers.clear();
    code_.is_allocated = true;
    for (const int pointer : in_code) {
      home_[pointer] = end + 2 * static_cast<int>(code_.pointers.size());
      home_[pointer + 1] = home_[pointer] + 1;
      code_.pointers.push_back(home_[pointer]);
    }
    for (Instruction& instruction : code_.instructions) {
      int& place = instruction.operand.variable;
      if (place != nowhere) place = home_[group_of(place)];
    }
  }

 private:
  [[nodiscard]] int group_of(int place) const {
    while (group_[place] != place) place = group_[place];
    return place;
  }

  [[nodiscard]] bool is_pointer(int place) const {
    return std::any_of(code_.pointers.begin(), code_.pointers.end(),
                       [&](int pointer) { return place == pointer || place == pointer + 1; });
  }

  void find_rivals() {
    const std::vector<std::vector<int>> live = live_after(code_);
    for (size_t i = 0; i < live.size(); ++i) {
      const Instruction& instruction = code_.instructions[i];
      if (instruction.operand.is_variable()) runs_[instruction.operand.variable] += instruction.runs;
      for (const int written : effects_of(instruction).writes) {
        for (const int other : live[i]) {
          if (written < first_cell || other < first_cell || other == written) continue;
          rivals_[written].insert(other);
          rivals_[other].insert(written);
        }
      }
    }
  }

  [[nodiscard]] std::vector<Copy> copies() const {
    std::vector<Copy> found;
    for (size_t i = 1; i < code_.instructions.size(); ++i) {
      const Instruction& first = code_.instructions[i - 1];
      const Instruction& second = code_.instructions[i];
      if (first.mnemonic == "lda" && second.mnemonic == "sta" && first.operand.is_variable() &&
          second.operand.is_variable() && !is_pointer(first.operand.variable) &&
          !is_pointer(second.operand.variable)) {
        found.push_back({first.operand.variable, second.operand.variable, second.runs});
      }
    }
    std::stable_sort(found.begin(), found.end(),
                     [](const Copy& a, const Copy& b) { return a.runs > b.runs; });
    return found;
  }

  void join_copies() {
    for (const Copy& copy : copies()) {
      const int kept = std::min(group_of(copy.from), group_of(copy.to));
      const int joined = std::max(group_of(copy.from), group_of(copy.to));
      const bool are_rivals = std::any_of(rivals_[joined].begin(), rivals_[joined].end(),
                                          [&](int rival) { return group_of(rival) == kept; });
      if (joined < first_variable || joined == kept || are_rivals) continue;
      group_[joined] = kept;
      rivals_[kept].merge(rivals_[joined]);
      runs_[kept] += runs_[joined];
    }
  }

  [[nodiscard]] std::set<int> taken_from(int place) const {
    std::set<int> taken;
    for (const int rival : rivals_[place]) taken.insert(home_[group_of(rival)]);
    return taken;
  }

  // The cycles saved by keeping a pointer in zero page. In code, it is read a cycle sooner, but every
  // change has to be made at each use.
  [[nodiscard]] double zero_page_gain(int pointer) const {
    double uses = 0;
    double use_runs = 0;
    double write_runs = 0;
    for (const Instruction& instruction : code_.instructions) {
      const Operand& operand = instruction.operand;
      if (operand.variable != pointer && operand.variable != pointer + 1) continue;
      if (operand.kind == Operand::Kind::pointer_x) return 0;
      if (operand.kind == Operand::Kind::pointer) {
        uses += 1;
        use_runs += instruction.runs;
      } else if (instruction.mnemonic.starts_with("st") || instruction.mnemonic == "inc") {
        write_runs += instruction.runs;
      }
    }
    if (uses == 0) return std::numeric_limits<double>::infinity();
    const double gain = runs_[pointer] + runs_[pointer + 1] + 4 * (uses - 1) * write_runs - use_runs;
    constexpr double most_uses_in_code = 2;  // more cost too many bytes
    return uses > most_uses_in_code ? std::max(gain, 1.0) : gain;
  }

  // Returns those that get no zero page.
  std::vector<int> place_pointers() {
    std::vector<std::pair<double, int>> by_gain;
    by_gain.reserve(code_.pointers.size());
    for (const int pointer : code_.pointers) by_gain.emplace_back(zero_page_gain(pointer), pointer);
    std::sort(by_gain.rbegin(), by_gain.rend());

    std::vector<int> in_code;
    for (const auto& [gain, pointer] : by_gain) {
      if (gain == std::numeric_limits<double>::infinity()) continue;  // never followed: plain variables
      const std::set<int> low = taken_from(pointer);
      const std::set<int> high = taken_from(pointer + 1);
      int home = first_cell;
      while (low.contains(home) || high.contains(home + 1)) ++home;
      if (gain > 0 && home + 1 < zero_page_end_) {
        home_[pointer] = home;
        home_[pointer + 1] = home + 1;
      } else {
        in_code.push_back(pointer);
        runs_[pointer] = runs_[pointer + 1] = 0;
      }
    }
    return in_code;
  }

  // Returns a place past all that are used.
  int place_variables() {
    std::vector<int> order;
    for (int place = first_variable; place < code_.places; ++place) {
      if (group_[place] == place && home_[place] == nowhere && runs_[place] > 0) order.push_back(place);
    }
    std::stable_sort(order.begin(), order.end(), [&](int a, int b) { return runs_[a] > runs_[b]; });
    int end = zero_page_end_;
    for (const int place : order) {
      const std::set<int> taken = taken_from(place);
      int home = first_cell;
      while (taken.contains(home)) ++home;
      home_[place] = home;
      end = std::max(end, home + 1);
    }
    return end;
  }

  Code& code_;
  int zero_page_end_;
  std::vector<std::set<int>> rivals_;  // needed at the same time
  std::vector<double> runs_;           // of the instructions that name each variable
  std::vector<int> group_;
  std::vector<int> home_;
};

}  // namespace

void allocate(Code& code, int zero_page_bytes) { Allocator(code, zero_page_bytes).run(); }

}  // namespace nnc64::kernels::map

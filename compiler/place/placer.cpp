#include "compiler/place/placer.h"

#include <algorithm>
#include <numeric>

#include "compiler/support/pages.h"

namespace nnc64::place {
namespace {

// A stretch of free RAM, and the blocks that have been given to it.
struct Stretch {
  Span span;
  int data_bytes = 0;
  int variable_bytes = 0;
  bool has_core = false;
  assembler::Shapes code;
  std::vector<int> kernels;

  [[nodiscard]] bool has_code() const { return has_core || !kernels.empty(); }
};

// Where a stretch's blocks start, laid from its end downwards.
struct Starts {
  int data = 0;
  int variables = 0;
  int code = 0;
  int lowest = 0;
  int slack = 0;  // what code can grow by before `lowest` moves
};

class BlockPlacer {
 public:
  BlockPlacer(const Target& target, const Limits& limits, const Blocks& blocks)
      : target_(target), limits_(limits), blocks_(blocks) {}

  Placement run() {
    place_linked();
    if (!target_.ram.empty()) {
      find_stretches();
      share_out();
      settle();
    }
    const int linked_spare = result_.ceiling - result_.linked_end - limits_.spare_bytes;
    if (target_.loading == Loading::linked || linked_spare < 0) limit(linked_spare, linked_slack_);
    if (limits_.max_ram) {
      const int spare = *limits_.max_ram - (result_.linked_end - limits_.program.start) - fixed_bytes();
      limit(spare, target_.loading == Loading::linked ? linked_slack_ : 0);
      result_.spare_data_bytes = std::min(result_.spare_data_bytes, spare);
    }
    return result_;
  }

 private:
  void limit(int spare, int slack) {
    result_.spare_bytes = std::min(result_.spare_bytes, spare < 0 ? spare : spare + slack);
  }

  void place_linked() {
    assembler::Shapes linked = blocks_.frame.assembly;
    if (target_.loading == Loading::linked) {
      linked += blocks_.core;
      for (const assembler::Shapes& kernel : blocks_.kernels) linked += kernel;
    }
    if (target_.ram.empty()) linked.uninitialised.push_back({blocks_.data_bytes, true});
    const int code_bytes = linked.initialised_bytes();
    linked_slack_ = page_up(code_bytes) - code_bytes;
    result_.linked_end = blocks_.frame.c_end + page_up(code_bytes) + linked.uninitialised_bytes();
    result_.ceiling = std::min(target_.ceiling, limits_.program.end);
    for (const Span& range : limits_.reserved) {
      if (range.end > limits_.program.start) result_.ceiling = std::min(result_.ceiling, range.start);
    }
  }

  void find_stretches() {
    std::vector<Span> ram = without(target_.ram, {0, limits_.program.start});
    if (target_.memory == Memory::ram) ram = without(ram, {limits_.program.end, cpu_vectors.end});
    for (const Span& range : limits_.reserved) ram = without(ram, range);
    // One that the linked part has used up stays, so that the shortfall can be told.
    const int lowest = result_.linked_end + limits_.spare_bytes;
    for (const Span& span : ram) stretches_.push_back({{std::max(span.start, lowest), span.end}});
    if (stretches_.empty()) stretches_.push_back({{lowest, lowest}});
  }

  [[nodiscard]] Starts lay(const Stretch& stretch) const {
    const bool fetches = target_.loading == Loading::by_step;
    const int code_bytes = stretch.code.initialised_bytes();
    Starts starts;
    int top = stretch.span.end;
    const auto lay_data = [&] {
      if (stretch.data_bytes == 0) return;
      // Inputs and outputs must be visible to the caller.
      starts.data = top = page_down(std::min(top - stretch.data_bytes, io.start - blocks_.edges_end));
    };
    // Code goes on top, unless it cannot be loaded there or fetched steps need the RAM beside the data.
    const bool is_data_on_top =
        fetches || (target_.loading == Loading::in_parts && limits_.loadable_end < top);
    if (is_data_on_top) lay_data();
    if (stretch.has_code()) {
      if (target_.loading == Loading::in_parts) top = std::min(top, limits_.loadable_end);
      // The core switches I/O in, and a cartridge cannot be copied under it.
      if (fetches && io.overlaps({page_down(top - page_up(code_bytes)), top})) top = std::min(top, io.start);
      starts.code = page_down(top - (fetches ? page_up(code_bytes) : code_bytes));
      starts.slack = top - starts.code - code_bytes;
      starts.variables = top = page_down(starts.code - stretch.variable_bytes);
    }
    if (!is_data_on_top) {
      const int code_start = top;
      lay_data();
      if (stretch.data_bytes > 0) starts.slack += page_down(code_start - top - stretch.data_bytes);
    }
    starts.lowest = top;
    return starts;
  }

  [[nodiscard]] int spare_in(const Stretch& stretch) const {
    return lay(stretch).lowest - stretch.span.start;
  }

  // Makes the change to the stretch that it then leaves the least room in, or else overfills the least.
  template <typename Change>
  void give(Change change, bool wants_most_room = false) {
    std::vector<int> spare;
    for (Stretch changed : stretches_) {
      change(changed);
      spare.push_back(spare_in(changed));
    }
    const auto best = std::ranges::min_element(spare, {}, [&](int bytes) {
      return bytes < 0 || wants_most_room ? std::pair(bytes < 0, -bytes) : std::pair(false, bytes);
    });
    change(stretches_[best - spare.begin()]);
  }

  void share_out() {
    give([&](Stretch& stretch) { stretch.data_bytes = std::max(blocks_.data_bytes, 1); },
         target_.loading != Loading::in_parts && target_.loading != Loading::fetched_once);
    if (target_.loading == Loading::linked) return;
    give([&](Stretch& stretch) {
      stretch.has_core = true;
      stretch.code += blocks_.core;
      stretch.variable_bytes = blocks_.core.uninitialised_bytes();
    });
    std::vector<int> order(blocks_.kernels.size());
    std::iota(order.begin(), order.end(), 0);
    std::ranges::stable_sort(order, std::greater{},
                             [&](int kernel) { return blocks_.kernels[kernel].initialised_bytes(); });
    for (const int kernel : order) {
      const auto add = [&](Stretch& stretch) {
        stretch.code += blocks_.kernels[kernel];
        stretch.kernels.push_back(kernel);
      };
      stretches_.size() == 1 ? add(stretches_.front()) : give(add);
    }
  }

  void settle() {
    int spare = 0;
    int shortfall = 0;
    for (Stretch& stretch : stretches_) {
      const Starts starts = lay(stretch);
      const int room = starts.lowest - stretch.span.start;
      spare += std::max(room, 0) + starts.slack;
      if (stretch.data_bytes == 0 && !stretch.has_code()) continue;
      shortfall += std::max(-room, 0);
      result_.ceiling = std::min(result_.ceiling, starts.lowest);
      if (stretch.data_bytes > 0) {
        result_.data = starts.data;
        // It can grow down into the room, and up to the end of the stretch.
        result_.spare_data_bytes =
            page_down(room) + page_down(stretch.span.end) - starts.data - stretch.data_bytes;
      }
      if (!stretch.has_code()) continue;
      std::ranges::sort(stretch.kernels);
      const Piece piece{{starts.code, starts.code + stretch.code.initialised_bytes()}, stretch.kernels};
      result_.pieces.insert(stretch.has_core ? result_.pieces.begin() : result_.pieces.end(), piece);
      if (stretch.has_core) result_.variables = {starts.variables, starts.variables + stretch.variable_bytes};
    }
    if (shortfall > 0 || target_.loading != Loading::linked) limit(shortfall > 0 ? -shortfall : spare, 0);
  }

  [[nodiscard]] int fixed_bytes() const {
    int bytes = (result_.data ? blocks_.data_bytes : 0) + blocks_.bytes_apart + result_.variables.bytes();
    for (const Piece& piece : result_.pieces)
      bytes += target_.expansion ? target_.expansion->fetched_bytes(piece.span.bytes()) : piece.span.bytes();
    const bool triggers_dma = target_.has_reu() && target_.port == port::all_ram;
    return bytes + (target_.takes_vectors() ? cpu_vectors.bytes() : 0) + (triggers_dma ? 1 : 0);
  }

  const Target& target_;
  const Limits& limits_;
  const Blocks& blocks_;
  std::vector<Stretch> stretches_;
  int linked_slack_ = 0;
  Placement result_{.spare_bytes = cpu_vectors.end};
};

}  // namespace

Placement place_blocks(const Target& target, const Limits& limits, const Blocks& blocks) {
  return BlockPlacer(target, limits, blocks).run();
}

}  // namespace nnc64::place

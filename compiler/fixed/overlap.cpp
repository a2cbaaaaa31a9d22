#include "compiler/fixed/overlap.h"

#include <algorithm>
#include <optional>

#include "compiler/fixed/steps.h"

namespace nnc64::fixed {
namespace {

constexpr int most_channels_in_place = 256;

// Goes through the turns in order. All that was written before a turn must lie below what the turn reads,
// or all of it above.
class Walk {
 public:
  Walk(const Sweep& sweep, const Footprint& read) : sweep_(sweep), read_(read) { visit(0, 0, 0); }

  [[nodiscard]] const std::optional<Clash>& clash() const { return clash_; }

 private:
  void visit(size_t loop, int read_shift, int write_shift) {
    if (loop == sweep_.loops.size()) return turn(read_shift, write_shift);
    for (int i = 0; i < sweep_.loops[loop]; ++i) {
      visit(loop + 1, read_shift + i * read_.strides[loop], write_shift + i * sweep_.write.strides[loop]);
    }
  }

  void turn(int read_shift, int write_shift) {
    const Extent write{sweep_.write.first.low + write_shift, sweep_.write.first.high + write_shift};
    if (!written_) {
      written_ = write;
      return;
    }
    const Clash now{read_.first.low + read_shift - written_->high,
                    read_.first.high + read_shift - written_->low};
    clash_ = clash_ ? Clash{std::min(clash_->low, now.low), std::max(clash_->high, now.high)} : now;
    written_ = {std::min(written_->low, write.low), std::max(written_->high, write.high)};
  }

  const Sweep& sweep_;
  const Footprint& read_;
  std::optional<Extent> written_;
  std::optional<Clash> clash_;
};

Clash clash_of(const Sweep& sweep, int input) {
  std::optional<Clash> all;
  for (const Footprint& read : sweep.reads) {
    if (read.buffer != input) continue;
    const std::optional<Clash> one = Walk(sweep, read).clash();
    if (one) all = all ? Clash{std::min(all->low, one->low), std::max(all->high, one->high)} : *one;
  }
  return all.value_or(Clash{});
}

}  // namespace

Overlap overlap_of(const Program& program, const Step& step, int input) {
  const Sweep sweep = sweep_of(program, step);
  const Clash apart = any_contact(program.buffers[input].bytes, program.buffers[sweep.write.buffer].bytes);
  if (const auto* depthwise = std::get_if<Depthwise>(&step.primitive)) {
    if (depthwise->depth_multiplier != 1) return {apart, apart};
    // Each output channel must fall on its own input channel.
    const int phase = depthwise->input.offset - depthwise->output.offset;
    return {{apart.low, apart.high, depthwise->channels, phase}, apart};
  }
  if (std::holds_alternative<Copy>(step.primitive)) return {apart, apart};
  if (const auto* dot = std::get_if<Dot>(&step.primitive)) {
    const bool holds_weights = dot->variable_weights && dot->variable_weights->buffer == input;
    if (holds_weights || dot->channels > most_channels_in_place) return {apart, apart};
  }
  return {clash_of(sweep, input), clash_of(sweep_of(program, mirrored(step)), input)};
}

}  // namespace nnc64::fixed

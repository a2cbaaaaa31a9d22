#include "compiler/kernels/dot/walk.h"

#include <utility>

#include "compiler/kernels/dot/channel_tables.h"

namespace nnc64::kernels::dot {
namespace {

int stride_at(const std::vector<int>& strides, size_t index) {
  return index < strides.size() ? strides[index] : 0;
}

bool continues(const Loop& outer, const Loop& inner) {
  for (size_t pointer = 0; pointer < outer.strides.size(); ++pointer) {
    if (outer.strides[pointer] != inner.count * inner.strides[pointer]) return false;
  }
  return true;
}

}  // namespace

std::vector<Loop> merged(const std::vector<Loop>& loops) {
  std::vector<Loop> result;
  for (const Loop& loop : loops) {
    if (loop.count == 1) continue;
    if (!result.empty() && continues(result.back(), loop)) {
      result.back() = {result.back().count * loop.count, loop.strides};
    } else {
      result.push_back(loop);
    }
  }
  return result;
}

std::vector<Loop> position_loops(const fixed::Dot& dot) {
  std::vector<Loop> loops;
  for (size_t index = 0; index < dot.positions.size(); ++index) {
    loops.push_back(
        {dot.positions[index], {stride_at(dot.input.strides, index), stride_at(dot.output.strides, index)}});
  }
  return merged(loops);
}

std::vector<Loop> window_loops(const fixed::Dot& dot) {
  std::vector<Loop> loops;
  for (size_t index = 0; index < dot.window.size(); ++index) {
    loops.push_back({dot.window[index], {stride_at(dot.input.strides, dot.positions.size() + index)}});
  }
  return merged(loops);
}

std::vector<Loop> pool_loops(const fixed::Dot& dot) {
  std::vector<Loop> loops;
  const size_t first = dot.positions.size() + dot.window.size();
  for (size_t index = 0; index < dot.pool.size(); ++index)
    loops.push_back({dot.pool[index], {stride_at(dot.input.strides, first + index), 0}});
  return merged(loops);
}

int take_run(std::vector<Loop>& window) {
  if (window.empty() || window.back().strides.front() != 1) return 1;
  const int run = window.back().count;
  window.pop_back();
  return run;
}

std::vector<Loop> with_pointer(std::vector<Loop> loops, int pointer, int distance) {
  for (auto loop = loops.rbegin(); loop != loops.rend(); ++loop) {
    loop->strides.resize(std::max<size_t>(loop->strides.size(), pointer + 1));
    loop->strides[pointer] += distance;
    distance *= loop->count;
  }
  return loops;
}

int iterations(const std::vector<Loop>& loops) {
  int total = 1;
  for (const Loop& loop : loops) total *= loop.count;
  return total;
}

std::vector<int> offsets(const std::vector<Loop>& loops) {
  std::vector<int> result{0};
  for (const Loop& loop : loops) {
    for (const int outer : std::exchange(result, {})) {
      for (int index = 0; index < loop.count; ++index) result.push_back(outer + index * loop.strides.front());
    }
  }
  return result;
}

Walk::Walk(Writer& code, std::string label, std::vector<std::string> pointers)
    : code_(code),
      label_(std::move(label)),
      pointers_(std::move(pointers)),
      displacements_(pointers_.size()) {}

void Walk::start(int pointer, std::string_view address) {
  set_word(code_, pointers_[pointer], address);
  displacements_[pointer] = 0;
}

void Walk::start_plus_a(int pointer, std::string_view address) {
  code_("clc / adc #<({1}) / sta {0} / lda #>({1}) / adc #0 / sta {0}+1", pointers_[pointer], address);
  displacements_[pointer] = 0;
}

void Walk::move(int pointer, int distance) {
  const std::string& place = pointers_[pointer];
  displacements_[pointer] += distance;
  if (distance == 0) return;
  if (distance == 256) return code_("inc {}+1", place);
  if (distance == 1) {
    code_("inc {0} / bne :+ / inc {0}+1 / :", place);
    return;
  }
  code_("clc / lda {0} / adc #{1} / sta {0}", place, byte_of(distance, 0));
  switch (byte_of(distance, 1)) {
    case 0: code_("bcc :+ / inc {}+1 / :", place); break;
    case 0xff: code_("bcs :+ / dec {}+1 / :", place); break;
    default: code_("lda {0}+1 / adc #{1} / sta {0}+1", place, byte_of(distance, 1));
  }
}

void Walk::reach(int pointer, int offset) {
  const int pages = (offset - displacements_[pointer]) >> 8;
  displacements_[pointer] += pages * 256;
  if (pages == 1) {
    code_("inc {}+1", pointers_[pointer]);
  } else if (pages != 0) {
    code_("tay / clc / lda {0}+1 / adc #{1} / sta {0}+1 / tya", pointers_[pointer], byte_of(pages, 0));
  }
  code_("ldy #{}", offset - displacements_[pointer]);
}

void Walk::repeat(const std::vector<Loop>& loops, const std::function<void()>& body) { nest(loops, 0, body); }

void Walk::repeat_in_pieces(const Loop& loop, int longest, const std::function<void(int)>& body) {
  Loop pieces{loop.count / longest, loop.strides};
  for (int& stride : pieces.strides) stride *= longest;
  const int rest = loop.count % longest;
  if (pieces.count > 0) run(pieces, rest > 0, [&] { body(longest); });
  if (rest > 0) run({}, false, [&] { body(rest); });
}

void Walk::nest(const std::vector<Loop>& loops, size_t depth, const std::function<void()>& body) {
  if (depth == loops.size()) return body();
  run(loops[depth], false, [&] { nest(loops, depth + 1, body); });
}

// A loop that runs once leaves its pointers where they are, unless it `must_advance`.
void Walk::run(const Loop& loop, bool must_advance, const std::function<void()>& body) {
  const std::string top = loop.count > 1 ? fmt::format("{}_loop{}", label_, loop_count_++) : "";
  if (loop.count > 1) code_("lda #{} / sta {}_count", byte_of(loop.count, 0), top);
  if (loop.count > 256) code_("lda #{} / sta {}_count+1", byte_of(loop.count + 255, 1), top);
  if (loop.count > 1) code_("{}: / .passes {}", top, loop.count);

  const std::vector<int> before = std::exchange(displacements_, std::vector<int>(pointers_.size()));
  body();
  for (int pointer = 0; pointer < std::ssize(pointers_); ++pointer) {
    if (loop.count > 1 || must_advance)
      move(pointer, stride_at(loop.strides, pointer) - displacements_[pointer]);
    displacements_[pointer] = before[pointer] + loop.count * displacements_[pointer];
  }
  if (loop.count > 1) code_("dec {0}_count / bne {0}", top);
  if (loop.count > 256) code_("dec {0}_count+1 / bne {0}", top);
}

void Walk::emit_counters() {
  for (int loop = 0; loop < loop_count_; ++loop) code_("{}_loop{}_count: / .word 0", label_, loop);
}

}  // namespace nnc64::kernels::dot

#include "compiler/kernels/map/loops.h"

#include <algorithm>
#include <cstddef>
#include <cstdlib>
#include <span>
#include <utility>

namespace nnc64::kernels::map {

using Kind = Operand::Kind;

int Loops::Walker::stride_in(int loop) const {
  for (const Stride& stride : strides) {
    if (stride.loop == loop) return stride.bytes;
  }
  return 0;
}

void Loops::open(int dimension, int count) {
  settle();
  open_.push_back(
      {dimension, count, loops_made_++, code_.instructions.size(), code_.new_label(), code_.runs});
  code_.runs *= count;
  code_.place_loop(open_.back().label, count);
}

int Loops::index_for(const std::vector<Stride>& strides, int start) {
  for (const Walker& walker : walkers_) {
    if (!walker.is_pointer() && walker.strides == strides && walker.start == start) return walker.variable;
  }
  walkers_.push_back({strides, "", start, code_.new_variable().variable});
  return walkers_.back().variable;
}

// A pointer that is at most `slack` bytes short of the offset will do.
const Loops::Walker& Loops::pointer_for(const std::vector<Stride>& strides, const std::string& symbol,
                                        int offset, int slack) {
  for (const Walker& walker : walkers_) {
    if (walker.symbol == symbol && walker.distance.bytes.empty() && walker.strides == strides &&
        walker.start <= offset && offset <= walker.start + slack) {
      return walker;
    }
  }
  walkers_.push_back({strides, symbol, offset, code_.new_pointer()});
  return walkers_.back();
}

Loops::Route Loops::route(const std::vector<int>& strides, int size) {
  std::vector<Stride> inner;
  std::vector<Stride> outer;
  int64_t span = size;
  int start = 0;
  int last_count = 0;
  for (auto loop = open_.rbegin(); loop != open_.rend(); ++loop) {
    const int stride = strides[loop->dimension];
    if (stride == 0) continue;
    span += int64_t{loop->count - 1} * std::abs(stride);
    if (static_cast<size_t>(open_.rend() - loop) <= first_indexed_) span = INT32_MAX;
    std::vector<Stride>& list = span <= 256 ? inner : outer;
    list.insert(list.begin(), {loop->id, stride});
    if (span > 256) continue;
    if (stride < 0) start -= (loop->count - 1) * stride;
    last_count = loop->count;
  }
  // An index that ends at zero needs no comparison.
  const int length = inner.size() == 1 ? last_count * inner[0].bytes : 0;
  if (length < 0 && size - length <= 256) start = -length;
  if (length > 0 && length <= 256 && ends_at_zero_ && inner[0].bytes >= size) start = 256 - length;
  return {inner.empty() ? nowhere : index_for(inner, start), start, outer};
}

Operand Loops::address(const std::string& symbol, int offset, const std::vector<int>& strides, int size) {
  const auto [index, start, outer] = route(strides, size);
  if (outer.empty()) {
    return {index == nowhere ? Kind::memory : Kind::memory_y, offset - start, nowhere, index, symbol};
  }
  const Walker& pointer = pointer_for(outer, symbol, offset - start, index == nowhere ? 256 - size : 0);
  return {Kind::pointer, offset - start - pointer.start, pointer.variable, index};
}

Operand Loops::displaced(const std::string& symbol, int offset, const std::vector<int>& strides, int size,
                         const Number& distance, int depth) {
  auto [index, start, outer] = route(strides, size);
  if (outer.empty() || outer[0].loop != open_[depth].id) outer.insert(outer.begin(), {open_[depth].id, 0});
  walkers_.push_back({outer, symbol, offset - start, code_.new_pointer(), distance});
  return {Kind::pointer, 0, walkers_.back().variable, index};
}

Operand Loops::indexed(const std::string& symbol, int offset, const std::vector<int>& strides, int index) {
  std::vector<Stride> moving;
  for (const Loop& loop : open_) {
    if (strides[loop.dimension] != 0) moving.push_back({loop.id, strides[loop.dimension]});
  }
  if (moving.empty()) return {Kind::memory_x, offset, nowhere, index, symbol};
  return {Kind::pointer_x, 0, pointer_for(moving, symbol, offset, 0).variable, index};
}

// With `in_register`, an index ends up in its register too, and the flags describe it.
void Loops::advance(Walker& walker, int bytes, bool in_register) {
  bytes += std::exchange(walker.owed, 0);
  const Operand index = variable(walker.variable);
  if (walker.is_pointer()) {
    if (bytes == 256 || bytes == -256) return code_(bytes > 0 ? "inc" : "dec", variable(walker.variable + 1));
    return add_to(code_, cells(walker.variable, 2), constant(bytes));
  }
  const int step = ((bytes + 128) & 0xff) - 128;
  if (!in_register && std::abs(step) <= 1) {
    if (step != 0) code_(step > 0 ? "inc" : "dec", index);
    return;
  }
  if (!in_register || std::abs(step) > 4) {
    code_("lda", index);
    code_("clc");
    code_("adc", immediate(step));
    if (in_register) code_("tay");
  } else {
    code_.load_y(walker.variable, step);
  }
  code_(in_register ? "sty" : "sta", index);
}

void Loops::settle() {
  for (Walker& walker : walkers_) {
    if (walker.owed != 0) advance(walker, 0, false);
  }
}

bool Loops::leaves_x_alone(const Loop& loop) const {
  return std::none_of(code_.instructions.begin() + static_cast<ptrdiff_t>(loop.start),
                      code_.instructions.end(), [](const Instruction& it) {
                        return it.mnemonic == "ldx" || it.mnemonic == "tax" || it.mnemonic == "jsr";
                      });
}

// Makes the loop's accesses by `index` go by X, if all of them can.
bool Loops::move_to_x(const Loop& loop, int index) {
  const auto body = std::span(code_.instructions).subspan(loop.start);
  const auto needs_y = [&](const Instruction& it) {
    return it.operand.index == index && it.operand.kind == Kind::pointer && it.operand.number != 0;
  };
  if (loop.id + 1 != loops_made_ || !leaves_x_alone(loop) || std::ranges::any_of(body, needs_y)) return false;
  for (size_t i = 1; i < body.size(); ++i) {
    Operand& byte = body[i].operand;
    if (byte.index != index) continue;
    byte.kind = byte.kind == Kind::pointer ? Kind::pointer_x : Kind::memory_x;
    body[i - 1].mnemonic = "ldx";
  }
  return true;
}

void Loops::advance_in_x(const Walker& walker, int bytes) {
  const Operand index = variable(walker.variable);
  if (std::abs(bytes) <= 4) {
    code_("ldx", index);
    for (int i = 0; i < std::abs(bytes); ++i) code_(bytes > 0 ? "inx" : "dex");
  } else {
    code_("lda", index);
    code_("clc");
    code_("adc", immediate(bytes));
    code_("tax");
  }
  code_("stx", index);
}

void Loops::count_down(const Loop& loop, const Number& counter) {
  if (counter.size() == 1 && leaves_x_alone(loop)) {
    code_("ldx", counter.bytes[0]);
    code_("dex");
    code_("stx", counter.bytes[0]);
    return code_("bne", loop.label);
  }
  for (const Operand& byte : counter.bytes) {
    code_("dec", byte);
    code_("bne", loop.label);
    code_.runs /= 256;
  }
}

void Loops::close() {
  const Loop loop = open_.back();
  open_.pop_back();
  if (open_.size() <= first_indexed_) first_indexed_ = 0;
  const auto starts_here = [&](const Walker& walker) { return walker.strides[0].loop == loop.id; };

  // The index that the body uses first is stepped last, so that it stays in its register from one round to
  // the next. If it starts with this loop, it can count the rounds too.
  const auto lead = std::find_if(walkers_.begin(), walkers_.end(), [&](const Walker& walker) {
    return !walker.is_pointer() && walker.stride_in(loop.id) != 0;
  });
  const bool has_lead = lead != walkers_.end();
  const bool lead_counts = has_lead && starts_here(*lead);
  // A second index stays in X, if an innermost loop has no other use for that.
  int in_x = nowhere;
  for (auto walker = walkers_.begin(); walker != walkers_.end(); ++walker) {
    const int stride = walker->stride_in(loop.id);
    if (walker == lead) continue;
    if (stride != 0 && !walker->is_pointer() && move_to_x(loop, walker->variable)) {
      in_x = walker->variable;
      advance_in_x(*walker, stride);
    } else {
      advance(*walker, stride, false);
    }
  }
  Number counter;
  if (lead_counts) {
    const int stride = lead->stride_in(loop.id);
    const int end = (lead->start + loop.count * stride) & 0xff;
    advance(*lead, stride, true);
    if (end != 0) code_("cpy", immediate(end));
    code_("bne", loop.label);
  } else {
    if (has_lead) advance(*lead, lead->stride_in(loop.id), true);
    counter = new_number(code_, fixed::Range{0, loop.count - 1}.bytes());
    count_down(loop, counter);
  }

  code_.runs = loop.outer_runs;
  code_.insert(loop.start, [&] {
    for (const auto& preamble : loop.preambles) preamble();
    // A byte that starts at 0 counts 256 rounds, so each holds one more than its digit of count - 1.
    for (int i = 0; i < counter.size(); ++i) {
      code_("ldx", immediate(((loop.count - 1) >> (8 * i)) + 1));
      code_("stx", counter.bytes[i]);
    }
    for (auto walker = walkers_.rbegin(); walker != walkers_.rend(); ++walker) {
      if (!starts_here(*walker)) continue;
      if (walker->is_pointer()) {
        assign(code_, cells(walker->variable, 2),
               add(code_, address_of(walker->symbol, walker->start), walker->distance, 2));
      } else {
        code_("ldy", immediate(walker->start));
        code_("sty", variable(walker->variable));
      }
    }
    if (has_lead) code_("ldy", variable(lead->variable));
    if (in_x != nowhere) code_("ldx", variable(in_x));
  });
  std::erase_if(walkers_, starts_here);
  for (Walker& walker : walkers_) walker.owed = -loop.count * walker.stride_in(loop.id);
}

}  // namespace nnc64::kernels::map

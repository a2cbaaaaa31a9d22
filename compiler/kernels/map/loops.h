#pragma once

// Nested loops, and the indices and pointers that follow strided accesses through them.

#include <functional>
#include <string>
#include <vector>

#include "compiler/kernels/map/number.h"

namespace nnc64::kernels::map {

// As many inner loops as stay within 256 bytes move an index, which accesses with the same strides share.
// The loops outside those move a pointer.
class Loops {
 public:
  // With `ends_at_zero`, rising indices start high so as to need no comparison. That pays where a loop
  // reads little, since more of its reads then cross a page.
  Loops(Code& code, bool ends_at_zero) : code_(code), ends_at_zero_(ends_at_zero) {}

  // `dimension` says which of an access's strides belongs to the loop.
  void open(int dimension, int count);
  void close();

  // The first of `size` bytes at symbol + offset + the open loops' strides.
  Operand address(const std::string& symbol, int offset, const std::vector<int>& strides, int size);

  // The same, further on by a `distance` that stays as it is in the open loops from `depth` on. Those outside
  // them have no stride.
  Operand displaced(const std::string& symbol, int offset, const std::vector<int>& strides, int size,
                    const Number& distance, int depth);

  // The byte that lies `index` further on, by X. The strides then all move a pointer.
  Operand indexed(const std::string& symbol, int offset, const std::vector<int>& strides, int index);

  // From now on an index follows only the loops that are yet to open. Pointers follow the others.
  void keep_indices_inside() { first_indexed_ = open_.size(); }

  // Has `body` add its code just before the loop that was opened at `depth`.
  void before(int depth, std::function<void()> body) { open_[depth].preambles.push_back(std::move(body)); }

  [[nodiscard]] int depth() const { return static_cast<int>(open_.size()); }

  // Going back after an inner loop is put off, to be joined with the outer loop's step. This does it now,
  // and must be called before any point where paths part or meet.
  void settle();

 private:
  struct Loop {
    int dimension;
    int count;
    int id;
    size_t start;  // the position of its label
    Operand label;
    double outer_runs;
    std::vector<std::function<void()>> preambles;
  };

  struct Stride {
    int loop;
    int bytes;

    bool operator==(const Stride&) const = default;
  };

  // An index, or with a symbol, a pointer.
  struct Walker {
    std::vector<Stride> strides;  // outermost first; the walker starts with the first
    std::string symbol;
    int start = 0;
    int variable = nowhere;
    Number distance;  // added to a pointer's start
    int owed = 0;

    [[nodiscard]] bool is_pointer() const { return !symbol.empty(); }
    [[nodiscard]] int stride_in(int loop) const;
  };

  // An access's loops, shared out between an index and a pointer.
  struct Route {
    int index;  // or nowhere
    int index_start;
    std::vector<Stride> outer;
  };

  Route route(const std::vector<int>& strides, int size);
  int index_for(const std::vector<Stride>& strides, int start);
  const Walker& pointer_for(const std::vector<Stride>& strides, const std::string& symbol, int offset,
                            int slack);
  void advance(Walker& walker, int bytes, bool in_register);
  [[nodiscard]] bool leaves_x_alone(const Loop& loop) const;
  bool move_to_x(const Loop& loop, int index);
  void advance_in_x(const Walker& walker, int bytes);
  void count_down(const Loop& loop, const Number& counter);

  Code& code_;
  bool ends_at_zero_;
  std::vector<Loop> open_;
  std::vector<Walker> walkers_;
  int loops_made_ = 0;
  size_t first_indexed_ = 0;
};

}  // namespace nnc64::kernels::map

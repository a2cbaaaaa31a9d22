#pragma once

// Loops that move 16-bit pointers through tensors.

#include <functional>
#include <string>
#include <vector>

#include "compiler/fixed/program.h"
#include "compiler/kernels/writer.h"

namespace nnc64::kernels::dot {

struct Loop {
  int count = 1;
  std::vector<int> strides;  // one for each pointer; missing ones are zero
};

// Drops loops that run once, and joins those that continue one another.
std::vector<Loop> merged(const std::vector<Loop>& loops);

// The loops over a Dot's positions, for an input and an output pointer, and over its window and its pool.
std::vector<Loop> position_loops(const fixed::Dot& dot);
std::vector<Loop> window_loops(const fixed::Dot& dot);
std::vector<Loop> pool_loops(const fixed::Dot& dot);

// Takes the innermost loop out of `window` if its inputs lie side by side, and returns how many do.
int take_run(std::vector<Loop>& window);
// The same loops, in which `pointer` also moves by `distance` from each iteration to the next.
std::vector<Loop> with_pointer(std::vector<Loop> loops, int pointer, int distance);

int iterations(const std::vector<Loop>& loops);
// The first pointer's displacement at each iteration.
std::vector<int> offsets(const std::vector<Loop>& loops);

// Its loops change only A and the flags, so X and Y can carry values from one iteration to the next.
class Walk {
 public:
  // `pointers` are the addresses of the pointers; many are operands of the kernel's own instructions.
  Walk(Writer& code, std::string label, std::vector<std::string> pointers);

  void start(int pointer, std::string_view address);
  void start_plus_a(int pointer, std::string_view address);
  // Spares the enclosing loop from moving a pointer that each iteration starts anew.
  void abandon(int pointer) { displacements_[pointer] = 0; }
  // Moves a pointer inside a loop. The loop's stride still counts from where the iteration began.
  void move(int pointer, int distance);
  // Sets Y so that `(pointer),y` lies `offset` past where the iteration began, and keeps A.
  void reach(int pointer, int offset);
  void repeat(const std::vector<Loop>& loops, const std::function<void()>& body);
  // Covers `loop` by calls of body(length), each for the next `length` iterations, at most `longest`.
  // In each, `reach` counts from the start of that piece.
  void repeat_in_pieces(const Loop& loop, int longest, const std::function<void(int)>& body);

  // Nothing falls into them.
  void emit_counters();

 private:
  void nest(const std::vector<Loop>& loops, size_t depth, const std::function<void()>& body);
  void run(const Loop& loop, bool must_advance, const std::function<void()>& body);

  Writer& code_;
  std::string label_;
  std::vector<std::string> pointers_;
  std::vector<int> displacements_;  // since the present iteration, or the walk, began
  int loop_count_ = 0;
};

}  // namespace nnc64::kernels::dot

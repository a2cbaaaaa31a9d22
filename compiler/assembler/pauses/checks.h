#pragma once

// Chooses the points at which running code asks whether to pause.
//
// Each check pays in advance for the longest way from it to the next check, so no slice can overrun. Every
// way round a long loop has one, and so has the return from a subroutine that has any. A subroutine's checks
// do not depend on who calls it, so a kernel that is measured alone gets those that it gets in a model.

#include <map>
#include <set>

#include "compiler/assembler/pauses/liveness.h"
#include "compiler/assembler/pauses/zero_page_flow.h"

namespace nnc64::assembler {

struct Check {
  int64_t ahead = 0;  // the most cycles from its end to the next check
  // In a tight loop, a countdown calls it only once in this many turns.
  int turns = 1;
  int pushed_bytes = 0;        // 1 to keep A, or 2 to keep the flags too
  bool is_subroutine = false;  // where code that must stay within a page has no room for it

  // What it pays for, itself included.
  [[nodiscard]] int64_t cycles() const;
};

// Each function throws CannotPause if code has no place for a check that it needs.
class CheckPlacer {
 public:
  // `slice_cycles` is what a slice has for checks to spend.
  CheckPlacer(Flow& flow, Timer& timer, Point root, int slice_cycles);

  // Places checks in what these instructions call.
  void place_below(const std::vector<Point>& calls);
  // Then in the root, which holds them. Some of them take `extra_cycles` more.
  void place_in_root(std::map<Point, int64_t> extra_cycles);

  // Each runs just before its point. One before a label is not for jumps to that label.
  [[nodiscard]] const std::map<Point, Check>& checks() const { return checks_; }
  // The checks that the routine and its callees have.
  std::set<Point> checks_from(Point entry);

 private:
  class Sweep;

  struct Summary {
    int64_t ahead = 0;  // the most cycles before its first check, or its return
    bool has_checks = false;
  };

  Summary summary(Point entry);
  // Up to the first check in what the instruction sets off.
  Summary set_off(Point point);
  bool can_follow(Point entry);
  int pushed_bytes(Point point, const Returns& returns);
  // Routines share code, so a check for one may change another.
  template <typename Work>
  void until_settled(Work work);

  Flow& flow_;
  Timer& timer_;
  ZeroPageFlow zero_page_;
  Point root_;
  Returns returns_;
  int slice_cycles_;
  std::vector<bool> open_gaps_;
  std::map<Point, Check> checks_;
  std::map<Point, Summary> summaries_;
  std::map<Point, bool> can_follow_;
  std::map<Point, int64_t> extra_cycles_;
};

}  // namespace nnc64::assembler

#pragma once

// The zero page that the code after a point may read before it writes it, and a pause must therefore keep. No
// pointer may point into the zero page.

#include <bitset>
#include <map>
#include <set>
#include <vector>

#include "compiler/assembler/timing.h"

namespace nnc64::assembler {

using ZeroPageBytes = std::bitset<page_bytes>;

class ZeroPageFlow {
 public:
  ZeroPageFlow(Flow& flow, Timer& timer) : flow_(flow), timer_(timer) {}

  // What the routine at `entry` may read from its member `rank` on, whatever its caller reads afterwards.
  const ZeroPageBytes& read_from(Point entry, int rank) { return uses_in(entry)[rank].read; }
  // What may be in use at each of `points` while the step at `entry` runs, of the bytes that it writes.
  static std::map<Point, ZeroPageBytes> in_step(Flow& flow, Timer& timer, Point entry,
                                                const std::set<Point>& points);

 private:
  // What some code does to the zero page: the bytes that are live before it are `read | (kept & those after
  // it)`.
  struct Use {
    ZeroPageBytes read;
    ZeroPageBytes kept;

    [[nodiscard]] ZeroPageBytes before(const ZeroPageBytes& after) const { return read | (kept & after); }
    [[nodiscard]] Use then(const Use& next) const { return {before(next.read), kept & next.kept}; }
    void operator|=(const Use& other) {
      read |= other.read;
      kept |= other.kept;
    }
    bool operator==(const Use&) const = default;
  };

  // To the points that `live` has, if `after` is live when the routine returns.
  void add_live(Point entry, const ZeroPageBytes& after, std::map<Point, ZeroPageBytes>& live);
  // From each point to the return, by rank.
  const std::vector<Use>& uses_in(Point entry);
  Use use_after(const Routine& routine, const std::vector<Use>& uses, Point point);
  Use use_of(Point point);
  // Those that the instruction's operand may stand for.
  [[nodiscard]] ZeroPageBytes bytes_named(Point point) const;

  Flow& flow_;
  Timer& timer_;
  std::map<Point, std::vector<Use>> uses_;
  ZeroPageBytes written_;  // by the routines seen so far
};

}  // namespace nnc64::assembler

#pragma once

// The longest path through a subroutine and what it calls, page crossings and long branches included.
//
// Four directives say what the instructions do not. They take no room, and their operands are expressions.
//   .passes N        Control passes here at most N times in one run of the innermost loop around it. Every
//                    way round a loop needs one, usually after its label; more, on rare paths, tighten the
//                    bound. Loops nest by their first label in the text. With N = 0 control never comes here.
//   .given NAME = N  The equate NAME counts as N in these directives, in all that the next JSR or JMP runs.
//   .cycles N        What the next instruction sets off takes at most N cycles: a DMA, code that the 6502 has
//                    written, or a whole subroutine. An instruction whose opcode is patched needs one too.
//   .goes A, B       The labels to which the next instruction, a patched or indirect one, can lead. A JMP
//                    with `.cycles` alone ends in an RTS.
// One more is for pauses alone.
//   .scratch END     The zero page below END holds nothing that is needed from here on.

#include <map>
#include <set>

#include "compiler/assembler/flow.h"

namespace nnc64::assembler {

// Each function throws Error, naming the place, if a directive is missing.
class Timer {
 public:
  // The most cycles that have gone by when control reaches a point, by its rank.
  using Times = std::map<int, int64_t>;

  // Pauses go by the equates' own values, which hold wherever a routine is paused.
  enum class Parameters : uint8_t { given, own };

  explicit Timer(Flow& flow, Parameters parameters = Parameters::given)
      : flow_(flow), parameters_(parameters) {}

  // With its RTS, and without a JSR.
  int64_t subroutine(Point entry, const Givens& givens = {}, std::set<Point> callers = {});
  // What the instruction sets off: its callee, or the cycles that are stated.
  int64_t set_off(Point point, const Givens& givens = {}, const std::set<Point>& callers = {});
  // When control leaves the loop with this head, if it enters at `arrivals`.
  Times loop(const Routine& routine, int head, Times arrivals);

  const Routine& routine(Point entry) { return routines_.try_emplace(entry, flow_, entry).first->second; }

 private:
  class Walk;

  Flow& flow_;
  Parameters parameters_;
  std::map<Point, Routine> routines_;
  std::map<std::pair<Point, Givens>, int64_t> subroutines_;
};

// Turns that Error into a result's obstacle.
std::vector<WorstCase> worst_cases(const Listing& listing, const std::vector<std::string>& labels);

}  // namespace nnc64::assembler

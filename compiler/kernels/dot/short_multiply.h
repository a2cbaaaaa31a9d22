#pragma once

// The code of the short multiply, which staircase.h describes and proves exact.

#include <string>
#include <vector>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/channels.h"

namespace nnc64::kernels::dot {

// What requantization needs to know about each channel.
struct Factors {
  std::vector<int64_t> fractions;  // the mantissa after its leading one, as 32 bits
  std::vector<int64_t> shifts;     // normalising
  std::vector<int64_t> fraction_limits;

  [[nodiscard]] Factors only(int channel) const {
    return {{fractions[channel]}, {shifts[channel]}, {fraction_limits[channel]}};
  }
};

// How code that serves several channels learns which one it is on.
enum class ChannelChoice {
  in_x,      // anew for each output
  selected,  // from operands that `emit_selection` has set
};

struct ShortMultiplyCode {
  std::string label;
  Factors factors;
  Clamp clamp;
  ChannelChoice choice = ChannelChoice::in_x;

  // X is the channel.
  void emit_selection(Writer& code, ChannelTables& tables) const;
  // From a binary sum that is not negative to the output in A. It falls through, or jumps to
  // LABEL_requantized. Near a step it runs `near_step` instead, with the sum still in math_a, though without
  // its third byte if that is zero and no shift is to the right.
  void emit(Writer& code, ChannelTables& tables, std::string_view near_step) const;

 private:
  void emit_multiplier_choice(Writer& code, ChannelTables& tables) const;
  void emit_normalisation(Writer& code, ChannelTables& tables) const;
};

}  // namespace nnc64::kernels::dot

#pragma once

// The ways in which a Requantizer gets from v = sum / unit + bias to an output.

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "compiler/kernels/dot/channel_tables.h"
#include "compiler/kernels/dot/channels.h"
#include "compiler/kernels/dot/staircase.h"

namespace nnc64::kernels::dot {

// How code that serves several channels learns which one it is on.
enum class ChannelChoice {
  in_x,      // anew for each output
  selected,  // from operands that `Requantizer::emit_selection` has set
};

// One place where a Converter's code is written.
struct Site {
  Writer& code;
  ChannelTables& tables;
  std::string label;
  // For ChannelChoice::selected: collects the lines that set the code up for channel X.
  std::vector<std::string>* selection = nullptr;
  std::optional<int> channel;  // if the code serves only one
  // v is low_byte() + radix * (middle_byte() + 256 * A), and the flags are those of A.
  int radix = 256;

  [[nodiscard]] std::string_view low_byte() const { return radix == 256 ? "math_a" : "sum_low"; }
  [[nodiscard]] std::string_view middle_byte() const { return radix == 256 ? "math_a+1" : "sum_middle"; }

  // Those of the channels' values that the code can meet.
  [[nodiscard]] std::vector<int64_t> served(const std::vector<int64_t>& values) const;
  // The instruction `mnemonic`, on one byte of the present channel's value.
  void read(std::string_view mnemonic, std::string_view name, const std::vector<int64_t>& values,
            int byte = 0) const;
  // Lines that must run, with the channel in X, whenever it may have changed.
  void on_new_channel(std::string lines) const;
};

class Converter {
 public:
  virtual ~Converter() = default;

  // Whether the Requantizer may settle any v up to 0 as the low clamp. If so, `emit` defines LABEL_high, for
  // a v past 24 bits.
  [[nodiscard]] virtual bool tests_sign() const { return true; }
  [[nodiscard]] virtual bool takes_radix_255() const { return false; }
  [[nodiscard]] virtual bool can_inline() const { return false; }

  virtual void emit_start(Writer& /*code*/) const {}
  // Leaves the output in A, and falls through or jumps to LABEL_requantized. Without a sign test, a wide v
  // comes in three bytes of math_a and A.
  virtual void emit(const Site& site, bool is_wide) const = 0;
  virtual void emit_side_path(const Site& /*site*/) const {}

  // For each channel; no units stand for 1.
  std::vector<int64_t> biases;
  std::vector<int> units;
};

// How far from 0 the channel's sums can lie after adding `bias`.
int64_t reach_of(const Channel& channel, int64_t bias);

// Calls runtime6502/dot/requantize_to_byte.s, or without a clamp leaves the int32 sum. Takes any channels.
std::unique_ptr<Converter> routine_converter(const Channels& channels);
// Adds each channel's origin to the first `bytes` of math_a, which gives the model's own sum, and calls the
// same.
void emit_routine_call(const Site& site, const Channels& channels, const std::vector<int64_t>& origins,
                       int bytes);

// The rest need channels that rise, and may give nothing.

// The short multiply of staircase.h. `label` is that of the side path.
std::unique_ptr<Converter> multiplying_converter(const Channels& channels, std::string label);
// One search for all channels, in tables that take little more than the short multiply's.
std::unique_ptr<Converter> small_table_converter(Staircases stairs);
// A search of its own for each staircase.
std::unique_ptr<Converter> large_table_converter(Staircases stairs);
// The same for only the outputs near the zero point, which most are. Other sums go to `rest`. The channels
// may not share one staircase, nor have units.
std::unique_ptr<Converter> likely_table_converter(const Staircases& stairs, int zero_point,
                                                  std::unique_ptr<Converter> rest);
// Fetches the steps near v from the REU.
std::unique_ptr<Converter> fetching_converter(Staircases stairs, const Options& options);

}  // namespace nnc64::kernels::dot

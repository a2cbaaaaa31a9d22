#pragma once

// What becomes of a Dot's sums: each is requantized and stored, unless a pool takes their largest or mean.

#include <functional>
#include <optional>
#include <string>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/requantizer.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

// Where the upper two bytes of a sum in radix 255 lie. It is never negative.
struct SumPlace {
  std::string middle;
  std::string top;
};

// Lets a kernel leave a channel's sum unfinished once it is known to be too low to matter.
struct GiveUp {
  std::string code;                 // for a sum that cannot be above 0; it does not fall through
  std::optional<SumPlace> largest;  // with a max pool, the same holds for a sum that cannot be above this one
};

class Outputs {
 public:
  // The first two pointers of the kernel's Walk.
  enum Pointer { input, output };

  // A kernel that stores some outputs itself names a `pointer` in zero page, which all stores then use.
  Outputs(const DotGroup& group, Writer& code, std::string pointer = "");

  [[nodiscard]] const Requantizer& requantizer() const { return requantizer_; }
  [[nodiscard]] ChannelTables& tables() { return tables_; }
  [[nodiscard]] std::string pointer() const { return pointer_.empty() ? group_.output_pointer() : pointer_; }
  // The narrowest radix-255 form that holds the sums.
  [[nodiscard]] SumForm radix_255_form() const;
  // Whether many sums are likely to be too low to matter, and a bound on one has a sign that can be trusted.
  [[nodiscard]] bool may_give_up() const;
  // With a max pool and a ReLU, the channel's largest sum so far.
  [[nodiscard]] std::optional<SumPlace> largest(int channel) const;

  // Runs `window` with the input pointer at each window in turn. It hands over every channel's sum, or gives
  // that channel up, or does `emit_blank` for all of them.
  void emit_windows(Walk& walk, const std::function<void()>& window);
  // Takes the sum of channel X, and keeps X. Written once.
  void emit_take(SumForm form);
  // With a ReLU, a jump there stands for a sum that is not positive.
  [[nodiscard]] std::string low_entry() const {
    return label_ + (group_.keeps_largest() ? "_taken" : "_low");
  }
  // For a window that is all zero point. Changes all registers.
  void emit_blank();
  // The subroutines and tables that all these need. Nothing falls into them.
  void emit_rest();

 private:
  [[nodiscard]] std::vector<std::string> lower_bytes() const;
  [[nodiscard]] std::string kept(size_t byte) const;
  void emit_channel_loop(const std::function<void()>& body);
  void emit_store();
  void emit_store_in_place(std::string_view label);
  void emit_constants();
  void emit_output();
  void emit_keep_largest(std::string_view done);
  void emit_forget_largest();
  void emit_blank_sum();
  void emit_end_of_pool();

  const DotGroup& group_;
  const std::string& label_;
  Writer& code_;
  std::string pointer_;
  Requantizer requantizer_;
  ChannelTables tables_;
  SumForm form_ = SumForm::radix_255;
  bool has_blanks_ = false;
  int loops_ = 0;
};

}  // namespace nnc64::kernels::dot

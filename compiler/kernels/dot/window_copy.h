#pragma once

// For kernels with straight code for each channel: a copy of the window at fixed addresses, as far as
// possible in zero page. The bytes are unsigned, and count from `lowest`.

#include <string>
#include <vector>

#include "compiler/kernels/dot/group.h"
#include "compiler/kernels/dot/walk.h"

namespace nnc64::kernels::dot {

// The zero page of those kernels.
inline constexpr const char* input_place = "dot_work";
inline constexpr const char* output_place = "dot_work+2";
inline constexpr const char* scratch_place = "dot_work+4";  // 3 bytes

class WindowCopy {
 public:
  WindowCopy(const DotGroup& group, int lowest);

  // For each tap, an operand. It is empty if all the tap's weights are zero.
  [[nodiscard]] const std::vector<std::string>& inputs() const { return inputs_; }
  [[nodiscard]] int size() const { return size_; }
  [[nodiscard]] int zero_page_bytes() const { return zero_page_bytes_; }
  [[nodiscard]] int workspace_bytes() const { return workspace_bytes_; }
  // What is missing from a channel's sum of weight * copy.
  [[nodiscard]] int64_t offset(const Channel& channel) const;
  // Whether it is worth testing for a window that is all zero point, like the background of a picture.
  [[nodiscard]] bool may_be_blank() const;

  // The input is the walk's first pointer, at `input_place`.
  void emit_start(Writer& code, Walk& walk) const;
  void emit_copy(Writer& code, Walk& walk) const;
  // Falls through if the window is blank.
  void emit_blank_test(Writer& code, std::string_view not_blank) const;

 private:
  struct Kept {
    int tap = 0;
    int earlier_tap = 0;  // that read the same input at the position before
  };

  [[nodiscard]] bool moves() const;
  void find_kept_taps();
  [[nodiscard]] std::vector<int> taps(bool are_kept) const;
  void emit_reads(Writer& code, Walk& walk, const std::vector<int>& wanted) const;
  void emit_kept_taps(Writer& code, Walk& walk) const;
  void emit_change_of_page(Writer& code, const std::vector<int>& places) const;

  const DotGroup& group_;
  int lowest_;
  std::vector<std::string> inputs_;
  std::vector<Kept> kept_;  // in an order in which they can be moved
  int size_ = 0;
  int zero_page_bytes_ = least_zero_page_bytes;
  int workspace_bytes_ = 0;
};

}  // namespace nnc64::kernels::dot

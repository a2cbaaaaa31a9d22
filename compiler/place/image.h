#pragma once

#include <map>
#include <utility>

#include "compiler/place/machine.h"

namespace nnc64::place {

// Hands out the addresses of an REU or a cartridge, from 0 upwards.
class ImageSpace {
 public:
  int take(int bytes) {
    const auto hole = holes_.lower_bound(bytes);
    if (hole == holes_.end()) return std::exchange(end_, end_ + bytes);
    const auto [size, start] = *hole;
    holes_.erase(hole);
    holes_.emplace(size - bytes, start + bytes);
    return start;
  }

  int take_aligned(int bytes, int alignment) {
    const int start = (end_ + alignment - 1) / alignment * alignment;
    end_ = start + bytes;
    return start;
  }

  // What is read in place must lie in one bank.
  int take_in_one_bank(int bytes) {
    const int rest_of_bank = cartridge_window.bytes() - end_ % cartridge_window.bytes();
    if (bytes > rest_of_bank) holes_.emplace(rest_of_bank, std::exchange(end_, end_ + rest_of_bank));
    return take(bytes);
  }

  [[nodiscard]] int end() const { return end_; }

 private:
  int end_ = 0;
  std::multimap<int, int> holes_;  // size and start
};

}  // namespace nnc64::place

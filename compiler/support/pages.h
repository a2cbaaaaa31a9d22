#pragma once

namespace nnc64 {

inline constexpr int page_bytes = 256;

constexpr int page_down(int address) { return address & ~(page_bytes - 1); }
constexpr int page_up(int address) { return page_down(address + page_bytes - 1); }

}  // namespace nnc64

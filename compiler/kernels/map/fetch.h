#pragma once

// Code that reads entries of tables in the REU, each by a transfer of two bytes.

#include <string>

#include "compiler/kernels/map/number.h"

namespace nnc64::kernels::map {

// Must run first, after any other transfer.
void prepare_fetches(Code& code);

// The `size` bytes at table + offset + index * size, modulo 16 MB. The table and the offset are multiples of
// 64 KB, and the index has two or three bytes.
Number fetch_from_reu(Code& code, const std::string& table, int offset, const Number& index, int size);

}  // namespace nnc64::kernels::map

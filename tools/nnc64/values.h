#pragma once

// The values of options. Each function throws UsageError, naming the option.

#include <string_view>

#include "compiler/plan/options.h"

namespace nnc64::command {

// Decimal, `0x..` or `$..`, from `least` to `most`.
int parse_number(std::string_view option, std::string_view text, int least, int most);
plan::ZeroPage parse_zero_page(std::string_view text);
place::Span parse_reserved_range(std::string_view text);
int parse_reu_size(std::string_view text);

// The value of --max-loss.
double parse_points(std::string_view text);
double parse_temperature(std::string_view text);

}  // namespace nnc64::command

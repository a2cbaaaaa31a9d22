#include "tools/nnc64/values.h"

#include <algorithm>
#include <bit>
#include <charconv>

#include "compiler/support/error.h"
#include "compiler/support/text.h"
#include "compiler/text/writer.h"

namespace nnc64::command {

int parse_number(std::string_view option, std::string_view text, int least, int most) {
  const size_t prefix = text.starts_with('$') ? 1 : text.starts_with("0x") || text.starts_with("0X") ? 2 : 0;
  const char* end = text.data() + text.size();
  int number = 0;
  const auto result = std::from_chars(text.data() + prefix, end, number, prefix == 0 ? 10 : 16);
  if (result.ec != std::errc{} || result.ptr != end || number < least || number > most) {
    throw UsageError("{0}: \"{1}\" is not a number from {2} to {3} (${2:x} to ${3:x})", option, text, least,
                     most);
  }
  return number;
}

plan::ZeroPage parse_zero_page(std::string_view text) {
  // Addresses 0 and 1 are the processor's port.
  constexpr int first_free = 2;
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) throw UsageError("--zero-page takes a range, such as 0x40-0x7f");
  const int first = parse_number("--zero-page", text.substr(0, dash), first_free, 255);
  return {first, parse_number("--zero-page", text.substr(dash + 1), first, 255)};
}

place::Span parse_reserved_range(std::string_view text) {
  constexpr int above_the_stack = 0x0200;
  const size_t dash = text.find('-');
  if (dash == std::string_view::npos) throw UsageError("--reserve takes a range, such as 0x4000-0x7fff");
  const int first = parse_number("--reserve", text.substr(0, dash), 0, 0xffff);
  const int last = parse_number("--reserve", text.substr(dash + 1), std::max(first, above_the_stack), 0xffff);
  return {first, last + 1};
}

int parse_reu_size(std::string_view text) {
  const int kilobytes = parse_number("--reu-size", text, 128, 16384);
  if (!std::has_single_bit(static_cast<unsigned>(kilobytes))) {
    throw UsageError("--reu-size: there is no REU of {} KB; its size is a power of two", kilobytes);
  }
  return kilobytes;
}

double parse_points(std::string_view text) {
  const std::string_view number = text.substr(0, text.size() - (text.ends_with('%') ? 1 : 0));
  double points = 0;
  const auto [end, failure] = std::from_chars(number.data(), number.data() + number.size(), points);
  if (failure == std::errc() && end == number.data() + number.size() && points >= 0 && points <= 100)
    return points;
  throw UsageError("--max-loss takes percentage points from 0 to 100, such as 1 or 0.5, not \"{}\"",
                   printable(text));
}

double parse_temperature(std::string_view text) {
  double temperature = 0;
  const auto [end, failure] = std::from_chars(text.data(), text.data() + text.size(), temperature);
  if (failure == std::errc() && end == text.data() + text.size() && temperature >= 0 &&
      temperature <= text::highest_temperature) {
    return temperature;
  }
  throw UsageError("--temperature takes a number from 0 to {}, such as 0.8, not \"{}\"",
                   text::highest_temperature, printable(text));
}

}  // namespace nnc64::command

#pragma once

#include <string>
#include <string_view>

#include "compiler/support/bytes.h"

namespace nnc64::simulator {

// The text screen.
struct Screen {
  static constexpr int columns = 40;
  static constexpr int rows = 25;
  static constexpr int cells = rows * columns;

  Bytes codes;    // screen codes, row by row
  Bytes colours;  // 0 to 15 for each
  uint8_t background = 0;
  bool lower_case = false;  // which of the two character sets is shown

  // UTF-8, one line a row, without trailing spaces or trailing empty rows.
  [[nodiscard]] std::string text() const;
  // All 25 rows, with a terminal's escape codes for colour and reverse video.
  [[nodiscard]] std::string coloured_text() const;
};

// The screen that the VIC shows, given all RAM, the colour RAM, and the values of $DD00, $D018 and $D021.
Screen read_screen(ByteView ram, ByteView colour_ram, uint8_t bank, uint8_t layout, uint8_t background);

// The PETSCII codes for typing `text`. A letter of either case is the unshifted key. A newline or `\n` is
// RETURN, `\xHH` any code, and {up} {down} {left} {right} {return} {space} {del} {home} {clear} {stop} and
// {f1} to {f8} are those keys. Anything else that a C64 cannot type is a UsageError.
Bytes parse_keys(std::string_view text);

}  // namespace nnc64::simulator

#include "wrap.h"

#include <string.h>

#define LAST_ROW (PROGRESS_ROW - 2)
#define TOP (SCREEN + 40 * FIRST_ROW + 1)
#define BOTTOM (SCREEN + 40 * LAST_ROW + 1)
#define TO_COLOURS (0xd800U - 0x0400U)

/* ASCII, whatever the compiler makes of characters. */
enum { LINE_FEED = 10, SPACE = 32, QUOTE = 34, APOSTROPHE = 39, HYPHEN = 45, UNKNOWN = 63 };

static uint8_t* row = TOP;
static uint8_t column;
static uint8_t word; /* the column in which the last one starts */

uint8_t screen_code(uint8_t ascii) {
  if (ascii > 96 && ascii <= 122) return (uint8_t)(ascii - 96);
  if (ascii == 64 || ascii == 91 || ascii == 93) return (uint8_t)(ascii - 64);
  return ascii < SPACE || ascii > 90 ? UNKNOWN : ascii;
}

static void new_row(void) {
  column = word = 0;
  if (row != BOTTOM) {
    row += 40;
    return;
  }
  memmove(TOP, TOP + 40, BOTTOM - TOP);
  memmove(TOP + TO_COLOURS, TOP + TO_COLOURS + 40, BOTTOM - TOP);
  memset(BOTTOM, BLANK, TEXT_COLUMNS);
}

void start_paragraph(void) {
  if (column != 0) new_row();
  if (row != TOP) new_row();
}

/* Takes the last word along, unless it fills the row. */
static void wrap(void) {
  uint8_t moved = word == 0 ? 0 : (uint8_t)(TEXT_COLUMNS - word);
  uint8_t* from;
  new_row();
  from = row - (40 - TEXT_COLUMNS) - moved;
  memcpy(row, from, moved);
  memcpy(row + TO_COLOURS, from + TO_COLOURS, moved);
  memset(from, BLANK, moved);
  column = moved;
}

/* What to show for a byte of UTF-8, or 0. Typographers' quotes and dashes are E2 80 and one more byte. */
static uint8_t in_ascii(uint8_t byte) {
  static uint8_t awaited;
  if (byte < 0x80) return byte;
  if (byte >= 0xc0) {
    awaited = byte == 0xe2 ? 2 : 0;
    return awaited ? 0 : UNKNOWN;
  }
  if (awaited == 0 || --awaited != 0) return 0;
  if (byte == 0x93 || byte == 0x94) return HYPHEN;
  byte &= 0xfe;
  return byte == 0x98 ? APOSTROPHE : byte == 0x9c ? QUOTE : UNKNOWN;
}

void wrap_text(const uint8_t* utf8, uint16_t bytes, uint8_t colour) {
  uint8_t ascii;
  for (; bytes != 0; --bytes) {
    ascii = in_ascii(*utf8++);
    if (ascii == LINE_FEED) {
      new_row();
    } else if (ascii == SPACE) {
      if (column != 0 && column != TEXT_COLUMNS) ++column;
      word = column;
    } else if (ascii > SPACE) {
      if (column == TEXT_COLUMNS) wrap();
      row[column] = screen_code(ascii);
      (row + TO_COLOURS)[column] = colour;
      ++column;
    }
  }
}

/* A tensor of the current sample as a picture. A cell holds four dots, but only one colour on black. */
#include <string.h>

#include "page.h"

static Picture picture;
static uint8_t column, row; /* in dots */
static const uint8_t *upper, *lower;
static uint8_t dots[4];
static uint8_t darkest, shade_step;
static uint8_t i, level;

static void read_cell(uint16_t channel_offset) {
  const uint16_t* offsets = picture.column_offsets + column;
  uint16_t offset = offsets[0] + channel_offset;
  dots[0] = upper[offset] ^ picture.sign_bit;
  dots[2] = lower[offset] ^ picture.sign_bit;
  offset = offsets[1] + channel_offset;
  dots[1] = upper[offset] ^ picture.sign_bit;
  dots[3] = lower[offset] ^ picture.sign_bit;
}

/* Of `level`: from 0, for the darkest, to 4. */
static uint8_t shade(void) {
  uint8_t steps = 0;
  if (level < darkest) return 0;
  for (level -= darkest; level >= shade_step && steps != 4; level -= shade_step) ++steps;
  return steps;
}

/* Dots that are nearer to the cell's brightest than to black are lit, in their mean grey. */
static void draw_grey_cell(void) {
  static const uint8_t greys[5] = {BLACK, DARK_GREY, GREY, LIGHT_GREY, WHITE};
  uint8_t most = 0, lit = 0, count = 0, sum = 0;
  read_cell(0);
  for (i = 0; i != 4; ++i) {
    level = dots[i];
    level = shade();
    dots[i] = level;
    if (level >= most) most = level;
  }
  if (most != 0) {
    most >>= 1;
    for (i = 0; i != 4; ++i) {
      lit >>= 1;
      level = dots[i];
      if (most < level) {
        lit |= 8;
        sum += level;
        ++count;
      }
    }
    most = 0;
    for (sum += count >> 1; sum >= count; sum -= count) ++most;
  }
  put(quarter_blocks[lit], greys[most]);
}

#if HAS_COLOUR_PICTURE
static void draw_colour_cell(void) {
  uint8_t channel, mix = 0;
  for (channel = 0; channel != 3; ++channel) {
    read_cell(channel * picture.channel_offset);
    level = (uint8_t)((dots[0] + dots[1] + dots[2] + dots[3]) >> 2);
    mix = (uint8_t)(mix * 5 + shade());
  }
  put(BLOCK, nearest_colours[mix]);
}
#endif

void draw_picture(const Picture* chosen, uint8_t left) {
  memcpy(&picture, chosen, sizeof picture);
  darkest = picture.contrasts[2 * sample];
  shade_step = picture.contrasts[2 * sample + 1];
  for (row = 0; row != picture.rows; row += 2) {
    upper = picture.data + picture.row_offsets[row];
    lower = picture.data + picture.row_offsets[row + 1];
    go(left + ((2 * FRAME_CELLS - picture.columns) >> 2),
       FRAME_ROW + ((2 * FRAME_CELLS - picture.rows) >> 2) + (row >> 1));
    for (column = 0; column != picture.columns; column += 2) {
#if HAS_COLOUR_PICTURE
      if (picture.channel_offset != 0) {
        draw_colour_cell();
        continue;
      }
#endif
      draw_grey_cell();
    }
  }
}

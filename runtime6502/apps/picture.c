/* A tensor as a picture, stretched to full contrast. A cell holds four dots, but only one colour on black. */
#include <string.h>

#include "page.h"

static Picture picture;
static const uint8_t* cell_data; /* the channel being read */
static uint8_t column, row;      /* in dots */
static uint8_t dots[4];
static uint8_t darkest, brightest;
static uint8_t i;

static void read_cell(void) {
  for (i = 0; i != 4; ++i) {
    dots[i] = cell_data[picture.row_offsets[row + (i >> 1)] + picture.column_offsets[column + (i & 1)]] ^
              picture.sign_bit;
  }
}

static void measure_cell(void) {
  for (i = 0; i != 4; ++i) {
    if (dots[i] < darkest) darkest = dots[i];
    if (dots[i] > brightest) brightest = dots[i];
  }
}

static uint8_t shade_step;

/* From 0, for `darkest`, to 4. */
static uint8_t shade_of(uint8_t level) {
  uint8_t shade = 0;
  uint8_t rest = level;
  if (rest < darkest) return 0;
  for (rest -= darkest; rest >= shade_step && shade != 4; rest -= shade_step) ++shade;
  return shade;
}

/* Dots that are nearer to the cell's brightest than to black are lit, in their mean grey. */
static void draw_grey_cell(void) {
  static const uint8_t greys[5] = {BLACK, DARK_GREY, GREY, LIGHT_GREY, WHITE};
  uint8_t most = 0, lit = 0, count = 0, sum = 0;
  for (i = 0; i != 4; ++i) {
    dots[i] = shade_of(dots[i]);
    if (dots[i] > most) most = dots[i];
  }
  most >>= 1;
  for (i = 0; i != 4; ++i) {
    lit >>= 1;
    if (dots[i] > most) {
      lit |= 8;
      sum += dots[i];
      ++count;
    }
  }
  if (count != 0) sum = (uint8_t)((sum + (count >> 1)) / count);
  put(quarter_blocks[lit], greys[sum]);
}

#if HAS_COLOUR_PICTURE
static void draw_colour_cell(void) {
  uint8_t channel, mix = 0;
  for (channel = 0; channel != 3; ++channel) {
    read_cell();
    mix = (uint8_t)(mix * 5 + shade_of((uint8_t)((dots[0] + dots[1] + dots[2] + dots[3]) >> 2)));
    cell_data += picture.channel_offset;
  }
  cell_data = picture.data;
  put(BLOCK, nearest_colours[mix]);
}
#endif

void draw_picture(const Picture* chosen, uint8_t left) {
  memcpy(&picture, chosen, sizeof picture);
  cell_data = picture.data;
  darkest = 255;
  brightest = 0;
  for (row = 0; row != picture.rows; row += 2) {
    for (column = 0; column != picture.columns; column += 2) {
      read_cell();
      measure_cell();
    }
  }
  shade_step = (uint8_t)((uint8_t)(brightest - darkest) / 5 + 1);
  for (row = 0; row != picture.rows; row += 2) {
    go(left + ((2 * FRAME_CELLS - picture.columns) >> 2),
       FRAME_ROW + ((2 * FRAME_CELLS - picture.rows) >> 2) + (row >> 1));
    for (column = 0; column != picture.columns; column += 2) {
#if HAS_COLOUR_PICTURE
      if (picture.channel_offset != 0) {
        draw_colour_cell();
        continue;
      }
#endif
      read_cell();
      draw_grey_cell();
    }
  }
}

/* The curve of a model with one input and one output, each of 8 or 16 bits, over their whole ranges. */
#include "page.h"

enum { LEFT = SHORT_WIDTH + 1, COLUMNS = 32, ROWS = 18, BOTTOM = FIRST_ROW + ROWS };

/* `y` counts dots from the top. */
static void set_dot(uint8_t x, uint8_t y) {
  uint8_t column = (uint8_t)(LEFT + (x >> 1));
  uint8_t row = (uint8_t)(FIRST_ROW + (y >> 1));
  uint8_t code = SCREEN[40 * row + column];
  uint8_t lit = 15;
  while (lit != 0 && quarter_blocks[lit] != code) --lit;
  lit |= (uint8_t)((x & 1 ? 2 : 1) << (y & 1 ? 2 : 0));
  go(column, row);
  put(quarter_blocks[lit], LIGHT_GREEN);
}

static uint8_t height_of(int32_t value) {
  uint16_t from_top = (uint16_t)(highest_value() - value);
  if (edge.element_bytes == 2) from_top >>= 8;
  return (uint8_t)(from_top * (2 * ROWS) >> 8);
}

static void draw_axes(void) {
  uint8_t row;
  for (row = FIRST_ROW; row != BOTTOM; ++row) {
    go(LEFT - 1, row);
    put(UPRIGHT, GREY);
  }
  go(LEFT - 1, BOTTOM);
  put(109, GREY);
  repeat(ACROSS, GREY, COLUMNS);

  nnc64_print_text(IN_LIGHT_GREY);
  select_edge(inputs);
  go(LEFT - 3, BOTTOM + 1);
  print_short_value(lowest_value());
  go(LEFT + COLUMNS - SHORT_WIDTH, BOTTOM + 1);
  print_short_value(highest_value());

  select_edge(outputs);
  row = (uint8_t)(FIRST_ROW + (height_of(edge.quantization.zero_point) >> 1));
  go(LEFT, row);
  repeat(ACROSS, DARK_GREY, COLUMNS);
  go(0, row);
  print_short_value(edge.quantization.zero_point);
  go(0, FIRST_ROW);
  print_short_value(highest_value());
  go(0, BOTTOM - 1);
  print_short_value(lowest_value());
}

void plot_curve(void) {
  uint8_t x, y, height, level;
  open_page(KEY("SPACE", "back") KEY("Q", "quit"));
  draw_axes();
  for (x = y = 0; x != 2 * COLUMNS; ++x) {
    level = (uint8_t)(x << 2 | x >> 4); /* from 0 to 255 */
    inputs[0].data[0] = level;
    inputs[0].data[inputs[0].element_bytes - 1] = level ^ inputs[0].sign_bit;
    run_model();
    height = height_of(value_at(0));
    if (x == 0) y = height;
    /* Steep stretches are joined up. */
    do {
      if (y < height) ++y;
      if (y > height) --y;
      set_dot(x, y);
    } while (y != height);
  }
  show_status();
}

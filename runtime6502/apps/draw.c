/* Draw with the cursor keys or a joystick in port 2, and see what the model makes of it. The drawing is kept
 * nowhere but on the screen. */
#include <string.h>

#include "page.h"

#define JOYSTICK (*(volatile uint8_t*)0xdc00)
#define RASTER_CONTROL (*(volatile int8_t*)0xd011) /* negative at the foot of each frame */
enum { UP = 1, DOWN = 2, LEFT = 4, RIGHT = 8, FIRE = 16 };
enum { FRAMES_PER_STEP = 5, CURSOR = 91, CANVAS = 40 * FRAME_ROW + FRAME_COLUMN };

/* As in MNIST, a drawing fills five sevenths of a large picture, brush included. */
#define HAS_BRUSH (DRAW_SIDE >= 16)
#if HAS_BRUSH
#define SPAN (DRAW_SIDE * 5 / 7 - 3)
#define LEAST_EXTENT (SPAN / 2 + 1) /* enlarging a drawing any more would leave gaps in its strokes */
#else
#define SPAN (DRAW_SIDE - 1)
#define LEAST_EXTENT SPAN
#endif

#define PIXELS ((uint8_t*)nnc64_input0)

static uint8_t cursor_x, cursor_y;
static uint8_t cursor_is_on_ink;
static uint8_t pen_is_down;
static uint8_t left, right, top, bottom; /* of the ink */

static void go_to_cursor(void) { go(FRAME_COLUMN + cursor_x, FRAME_ROW + cursor_y); }

static void hide_cursor(void) {
  go_to_cursor();
  screen_put(cursor_is_on_ink ? PAIR(BLOCK, WHITE) : PAIR(FRAME_PAPER, DARK_GREY));
}

static void show_cursor(void) {
  if (pen_is_down) {
    if (cursor_x < left) left = cursor_x;
    if (cursor_x > right) right = cursor_x;
    if (cursor_y < top) top = cursor_y;
    if (cursor_y > bottom) bottom = cursor_y;
  }
  cursor_is_on_ink = pen_is_down || SCREEN[CANVAS + 40 * cursor_y + cursor_x] == BLOCK;
  go_to_cursor();
  put(cursor_is_on_ink ? CURSOR + 128 : CURSOR, pen_is_down ? LIGHT_GREEN : YELLOW);
}

/* ---- From the drawing to the model's input ---- */

static uint8_t x, y;
static uint8_t pixel_columns[FRAME_CELLS], pixel_rows[FRAME_CELLS];

/* Centres the cells from `first` to `last` along an axis of `size` pixels. */
static void place(uint8_t* pixels, uint8_t first, uint8_t last, uint8_t size, uint8_t extent) {
  uint16_t position = (uint16_t)((unsigned)size * extent - (unsigned)(last - first) * SPAN);
  for (; first <= last; ++first, position += 2 * SPAN) pixels[first] = (uint8_t)(position / (2U * extent));
}

#if HAS_BRUSH
/* Brightens a pixel of the 3x3 brush. cc65 makes quick work of a constant index from a register pointer. */
#define PAINT(row, column, level)                                               \
  if ((uint8_t)(corner[(row)*DRAW_WIDTH + (column)] ^ DRAW_SIGN_BIT) < (level)) \
  corner[(row)*DRAW_WIDTH + (column)] = (level) ^ DRAW_SIGN_BIT

static void stamp(void) {
  register uint8_t* corner = PIXELS + pixel_rows[y] * DRAW_WIDTH + pixel_columns[x] - (DRAW_WIDTH + 1);
  PAINT(0, 0, 100);
  PAINT(0, 1, 200);
  PAINT(0, 2, 100);
  PAINT(1, 0, 200);
  PAINT(1, 1, 255);
  PAINT(1, 2, 200);
  PAINT(2, 0, 100);
  PAINT(2, 1, 200);
  PAINT(2, 2, 100);
}
#else
static void stamp(void) { PIXELS[pixel_rows[y] * DRAW_WIDTH + pixel_columns[x]] = 255 ^ DRAW_SIGN_BIT; }
#endif

static void recognise(void) {
  const uint8_t* cells = SCREEN + CANVAS + 40 * top;
  uint8_t extent = LEAST_EXTENT;
  if (left == FRAME_CELLS) return;
  if (right - left > extent) extent = (uint8_t)(right - left);
  if (bottom - top > extent) extent = (uint8_t)(bottom - top);
  place(pixel_columns, left, right, DRAW_WIDTH, extent);
  place(pixel_rows, top, bottom, DRAW_HEIGHT, extent);
  memset(PIXELS, DRAW_SIGN_BIT, DRAW_WIDTH * DRAW_HEIGHT);
  for (y = top; y <= bottom; ++y, cells += 40) {
    for (x = left; x <= right; ++x) {
      if (cells[x] == BLOCK) stamp();
    }
  }
  nnc64_reset();
  run_with_progress();
  show_results();
  show_status();
}

/* ---- The controls ---- */

static void clear_drawing(void) {
  static const char* const help[] = {
      IN_WHITE "Draw a digit!", "", IN_GREY "Cursor keys move.", "SPACE puts the pen", "down, or lifts it",
      "for the answer.",        "", "Or hold fire on a",         "joystick (port 2)."};
  draw_frame();
  clear_panel();
  for (y = 0; y != sizeof help / sizeof *help; ++y) {
    go(PANEL_COLUMN, FRAME_ROW + y);
    nnc64_print_text(help[y]);
  }
  cursor_x = 5;
  cursor_y = 3;
  pen_is_down = right = bottom = 0;
  left = top = FRAME_CELLS;
}

static void move(uint8_t directions) {
  if ((directions & UP) && cursor_y != 0) --cursor_y;
  if ((directions & DOWN) && cursor_y != FRAME_CELLS - 1) ++cursor_y;
  if ((directions & LEFT) && cursor_x != 0) --cursor_x;
  if ((directions & RIGHT) && cursor_x != FRAME_CELLS - 1) ++cursor_x;
}

static void toggle_pen(void) {
  pen_is_down = !pen_is_down;
  if (!pen_is_down) recognise();
}

static void obey_key(uint8_t key) {
  switch (key) {
    case KEY_UP: move(UP); break;
    case KEY_DOWN: move(DOWN); break;
    case KEY_LEFT: move(LEFT); break;
    case KEY_RIGHT: move(RIGHT); break;
    case KEY_SPACE: toggle_pen(); break;
    case KEY_RETURN: recognise(); break;
    case KEY_C: clear_drawing(); break;
  }
}

static void obey_joystick(void) {
  static uint8_t fire;
  uint8_t pressed = (uint8_t)~JOYSTICK & 31;
  uint8_t frames;
  if (pressed == fire) return;
  hide_cursor();
  if ((pressed & FIRE) != fire) {
    fire ^= FIRE;
    pen_is_down = !fire;
    toggle_pen();
  } else {
    move(pressed);
  }
  show_cursor();
  for (frames = FRAMES_PER_STEP; frames != 0; --frames) {
    while (RASTER_CONTROL < 0) continue;
    while (RASTER_CONTROL >= 0) continue;
  }
}

void application(void) {
  uint8_t key;
  open_page(KEY("SPACE", "pen") KEY("RETURN", "ask") KEY("C", "clear") IN_YELLOW "Q" IN_GREY " quit");
  clear_drawing();
  run_self_test();
  for (;;) {
    show_cursor();
    while ((key = cbm_k_getin()) == 0) obey_joystick();
    hide_cursor();
    key = unshifted(key);
    if (means_quit(key)) break;
    obey_key(key);
  }
  close_page();
}

/* The full-screen layout: a title, a framed picture beside a panel, then progress, status and keys. */
#ifndef PAGE_H
#define PAGE_H

#include "app.h"

enum { FIRST_ROW = 2, STATUS_ROW = 23, KEYS_ROW = 24 };
enum { FRAME_CELLS = 18, FRAME_COLUMN = 1, FRAME_ROW = 3 }; /* its inside */
enum { PANEL_COLUMN = 21, PANEL_WIDTH = 18, PANEL_ROWS = 20 };

enum {
  BLACK = 0,
  WHITE = 1,
  CYAN = 3,
  GREEN = 5,
  YELLOW = 7,
  DARK_GREY = 11,
  GREY = 12,
  LIGHT_GREEN = 13,
  LIGHT_BLUE = 14,
  LIGHT_GREY = 15
};

/* PETSCII control codes that cc65 leaves as they are. */
#define IN_WHITE "\005"
#define IN_YELLOW "\236"
#define IN_RED "\226"
#define IN_GREEN "\231"
#define IN_BLUE "\232"
#define IN_GREY "\230"
#define IN_LIGHT_GREY "\233"
#define REVERSED "\022"
#define NOT_REVERSED "\222"
#define KEY(name, action) IN_YELLOW name IN_GREY " " action "  "

/* Screen codes. */
enum { BLANK = 32, BLOCK = 160, UPPER_HALF = 226, BAR_CELL = 239, ACROSS = 64, UPRIGHT = 93 };
#define BORDER (*(volatile uint8_t*)0xd020)
#define BACKGROUND (*(volatile uint8_t*)0xd021)

/* By the quarters that are lit: 1 top left, 2 top right, 4 bottom left, 8 bottom right. */
extern const uint8_t quarter_blocks[16];

/* screen.s. Two bytes travel as one argument. */
#define PAIR(low, high) ((uint16_t)((uint8_t)(low) | (uint16_t)(high) << 8))
LEAF void screen_go(uint16_t column_and_row);
LEAF void screen_put(uint16_t code_and_colour);
LEAF void screen_repeat(uint16_t code_and_colour);
extern uint8_t screen_count;
#define go(column, row) screen_go(PAIR(column, row))
#define put(code, colour) screen_put(PAIR(code, colour))
#define repeat(code, colour, count) (screen_count = (uint8_t)(count), screen_repeat(PAIR(code, colour)))

/* page.c. Printing in the last column would make the KERNAL move lines about, so nothing does. */
void open_page(const char* keys);
void close_page(void);
void clear_row(uint8_t row); /* and go to its second column */
void run_with_progress(void);
void show_status(void);
void run_self_test(void); /* of every sample */

/* scores.c */
typedef nnc64_output0_t Score;
uint16_t measure_scores(void); /* for the two below; returns the top class */
uint8_t score_in_parts(Score score, uint8_t parts);
void draw_bar(Score score, uint8_t cells, uint8_t colour);

/* panel.c */
void draw_frame(void);
void clear_panel(void);
void show_results(void);

/* picture.c. The host has worked out which element each dot shows: two dots a cell, each way. */
typedef struct {
  const uint8_t* data; /* the top byte of the first element */
  const uint16_t* column_offsets;
  const uint16_t* row_offsets;
  const uint8_t* contrasts; /* for each sample, the level of black and the step from shade to shade */
  uint16_t channel_offset;  /* 0 for grey */
  uint8_t columns;
  uint8_t rows;
  uint8_t sign_bit;
} Picture;
extern const Picture input_picture;
extern const Picture output_picture;
extern const uint8_t nearest_colours[125]; /* by five shades each of red, green and blue */
void draw_picture(const Picture* chosen, uint8_t left);

/* plot.c */
void plot_curve(void);

#endif

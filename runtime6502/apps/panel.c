/* The frame on the left, and the model's outputs on the right. */
#include "page.h"

static uint8_t row;

static void draw_frame_row(uint8_t left, uint8_t middle, uint8_t right) {
  go(FRAME_COLUMN - 1, row);
  put(left, DARK_GREY);
  repeat(middle, DARK_GREY, FRAME_CELLS);
  put(right, DARK_GREY);
  ++row;
}

void draw_frame(void) {
  row = FRAME_ROW - 1;
  draw_frame_row(112, ACROSS, 110);
  while (row != FRAME_ROW + FRAME_CELLS) draw_frame_row(UPRIGHT, FRAME_PAPER, UPRIGHT);
  draw_frame_row(109, ACROSS, 125);
}

static void next_row(void) {
  go(PANEL_COLUMN, row);
  ++row;
}

void clear_panel(void) {
  for (row = FIRST_ROW; row != FIRST_ROW + PANEL_ROWS;) {
    next_row();
    repeat(BLANK, BLACK, PANEL_WIDTH + 1);
  }
  row = FRAME_ROW;
}

#if SHOWS_SCORES
#define TOP_CLASSES 6

#ifdef CERTAINTY
static void show_percent(uint8_t percent) {
  go(PANEL_COLUMN + PANEL_WIDTH - (percent < 10 ? 2 : percent < 100 ? 3 : 4), row - 1);
  print_count(percent);
  nnc64_print_symbol('%');
}
#endif

static void show_score(uint16_t index, Score score, uint8_t is_best) {
  next_row();
  nnc64_print_text(is_best ? IN_WHITE : IN_GREY);
  print_class(index);
#ifdef CERTAINTY
  show_percent(score_in_parts(score, 100));
#elif SCORES_ARE_SHORT
  go(PANEL_COLUMN + PANEL_WIDTH - SHORT_WIDTH, row - 1);
  print_short_value(score);
#endif
  next_row();
  draw_bar(score, PANEL_WIDTH, is_best ? LIGHT_GREEN : LIGHT_BLUE);
  ++row;
}

/* Equal scores come in the order of their classes. */
void show_results(void) {
  uint16_t shown = measure_scores();
  uint16_t last, i;
  Score score = SCORES[shown];
  Score limit, candidate;
  uint8_t rank;
  clear_panel();
  for (rank = 0; rank != TOP_CLASSES && rank != edge.elements; ++rank) {
    show_score(shown, score, rank == 0);
    last = shown;
    limit = score;
    for (i = 0; i != edge.elements; ++i) {
      candidate = SCORES[i];
      if (candidate > limit || (candidate == limit && i <= last)) continue;
      if (shown == last || candidate > score) {
        shown = i;
        score = candidate;
      }
    }
  }
}

#elif SHOWS_OUTPUT_PICTURE
void show_results(void) {
  clear_panel();
  draw_picture(&output_picture, PANEL_COLUMN);
}

#else
/* The outputs share the rows. Each has a heading and at least one value. */
#if OUTPUT_COUNT < 5
#define LISTED_OUTPUTS OUTPUT_COUNT
#else
#define LISTED_OUTPUTS 5
#endif
#define LISTED_VALUES ((FRAME_CELLS - 2 * HAS_CLASSES) / LISTED_OUTPUTS - 2)

void show_results(void) {
  uint8_t output, i;
  clear_panel();
#if HAS_CLASSES
  next_row();
  nnc64_print_text(IN_GREEN);
  print_class(top_class());
  ++row;
#endif
  for (output = 0; output != LISTED_OUTPUTS; ++output) {
    select_edge(outputs + output);
    next_row();
    nnc64_print_text(IN_BLUE "Output ");
#if OUTPUT_COUNT > 1
    print_count(output + 1U);
#endif
    for (i = 0; i != edge.elements && i != LISTED_VALUES; ++i) {
      next_row();
      nnc64_print_text(i < 10 ? IN_GREY " " : IN_GREY);
      print_count(i);
      nnc64_print_text(IN_WHITE);
      nnc64_print_width = 12;
      print_value(value_at(i));
    }
    next_row();
    if (i != edge.elements) {
      nnc64_print_text(IN_GREY "and ");
      print_count(edge.elements - i);
      nnc64_print_text(" more");
    }
  }
}
#endif

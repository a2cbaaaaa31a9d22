/* Confidence bars for the first output. */
#include "page.h"

static int32_t no_score;
static uint32_t score_span;

/* A probability's bar runs from 0 to 1, and any other's from the lowest score to the highest. */
uint16_t measure_scores(void) {
  uint16_t best = top_class();
#ifdef CERTAINTY
  no_score = edge.quantization.zero_point;
  score_span = CERTAINTY;
#else
  uint16_t i;
  no_score = value_at(0);
  for (i = 1; i != edge.elements; ++i) {
    if (value_at(i) < no_score) no_score = value_at(i);
  }
  score_span = ((uint32_t)value_at(best) - (uint32_t)no_score) | 1;
#endif
  return best;
}

uint8_t score_in_parts(int32_t score, uint8_t parts) {
  if (score < no_score) return 0;
  nnc64_wide_set((uint32_t)score - (uint32_t)no_score);
  nnc64_wide_multiply_add(parts, score_span >> 1);
  nnc64_wide_divide(score_span);
  return nnc64_wide_length != 0 ? nnc64_wide[0] : 0;
}

void draw_bar(int32_t score, uint8_t cells, uint8_t colour) {
  uint8_t length = score_in_parts(score, cells);
  if (length > cells) length = cells;
  repeat(BAR_CELL, colour, length);
  repeat(BAR_CELL, DARK_GREY, cells - length);
}

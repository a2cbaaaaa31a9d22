/* Confidence bars for the first output. */
#include "page.h"

#if SCORE_BYTES < 4
typedef uint16_t Distance;
#else
typedef uint32_t Distance;
#endif

static Score no_score;
static uint16_t span; /* in steps of 2^shift, few enough to be multiplied by 100 */
static uint8_t shift;

/* A probability's bar runs from 0 to 1, and any other's from the lowest score to the highest. */
uint16_t measure_scores(void) {
  uint16_t best = top_class();
#ifdef CERTAINTY
  uint32_t whole = CERTAINTY;
  no_score = (Score)edge.quantization.zero_point;
#else
  Distance whole;
  uint16_t i;
  no_score = SCORES[0];
  for (i = 1; i != edge.elements; ++i) {
    if (SCORES[i] < no_score) no_score = SCORES[i];
  }
  whole = (Distance)((Distance)SCORES[best] - (Distance)no_score);
  if (whole == 0) whole = 1;
#endif
  for (shift = 0; whole > 512; ++shift) whole >>= 1;
  span = (uint16_t)whole;
  return best;
}

uint8_t score_in_parts(Score score, uint8_t parts) {
  Distance steps;
  if (score <= no_score) return 0;
  steps = (Distance)((Distance)score - (Distance)no_score) >> shift;
  return steps >= span ? parts : (uint8_t)(((uint16_t)steps * parts + (span >> 1)) / span);
}

void draw_bar(Score score, uint8_t cells, uint8_t colour) {
  uint8_t length = score_in_parts(score, cells);
  repeat(BAR_CELL, colour, length);
  repeat(ACROSS, DARK_GREY, cells - length);
}

#include <string.h>

#include "app.h"

Edge edge;
uint16_t sample;
uint8_t nnc64_self_test;

void select_edge(const Edge* chosen) { memcpy(&edge, chosen, sizeof edge); }

#if FETCHES_SAMPLES
void load_sample(void) {
  uint32_t position = (uint32_t)sample * SAMPLE_BYTES;
  const Edge* input;
  uint16_t piece;
  for (input = inputs; input != inputs + INPUT_COUNT; ++input) {
    for (select_edge(input); edge.bytes != 0; edge.bytes -= piece) {
      nnc64_cargo_page = (uint16_t)(position >> 8);
      nnc64_fetch_cargo();
      piece = 256U - (uint8_t)position;
      if (piece > edge.bytes) piece = edge.bytes;
      memcpy(edge.data, nnc64_cargo + (uint8_t)position, piece);
      edge.data += piece;
      position += piece;
    }
  }
}
#elif STORES_SAMPLES
void load_sample(void) {
  const uint8_t* from = stored_samples + sample * SAMPLE_BYTES;
  const Edge* input;
  for (input = inputs; input != inputs + INPUT_COUNT; ++input) {
    select_edge(input);
    memcpy(edge.data, from, edge.bytes);
    from += edge.bytes;
  }
}
#else
/* The built-in sample takes no memory. Each byte is the mean of two neighbours plus seeded noise, which as
 * a picture looks like clouds. compiler/apps/self_test.cpp does the same on the host. */
void load_sample(void) {
  const Edge* input;
  uint16_t random = SAMPLE_SEED;
  uint16_t i, moved;
  uint8_t level = 128;
  for (input = inputs; input != inputs + INPUT_COUNT; ++input) {
    select_edge(input);
    for (i = 0; i != edge.bytes; ++i) {
      random ^= (uint16_t)(random << 7);
      random ^= random >> 9;
      random ^= (uint16_t)(random << 8);
      if (i >= SAMPLE_ROW_BYTES)
        level = (uint8_t)((level + (edge.data[i - SAMPLE_ROW_BYTES] ^ edge.sign_bit)) >> 1);
      moved = level + (random & 63) - 31;
      if (moved < 256) level = (uint8_t)moved;
      /* Plain integers may be indices, of which only 0 is sure to be valid. */
      edge.data[i] = edge.places ? level ^ edge.sign_bit : 0;
    }
  }
}
#endif

void run_model(void) {
  timer_callee = nnc64_invoke;
  timer_run();
}

void check_sample(void) {
  const Edge* output;
  uint16_t checksum = 0;
  uint16_t i;
  for (output = outputs; output != outputs + OUTPUT_COUNT; ++output) {
    select_edge(output);
    for (i = 0; i != edge.bytes; ++i) checksum = (uint16_t)(checksum + (checksum << 5) + edge.data[i]);
  }
  if (checksum != host_checksums[sample]) nnc64_self_test = FAILED;
  if (nnc64_self_test != FAILED) nnc64_self_test = PASSED;
}

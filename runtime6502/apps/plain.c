/* For a model that leaves little room: the samples' results as lines of text. */
#include <string.h>

#include "app.h"

#define LISTED_VALUES 4

#if PRINTS_NUMBERS
static void print_results(void) {
  uint8_t i;
#if HAS_CLASSES
  print_class(top_class());
  nnc64_print_text("\n");
#endif
  select_edge(outputs);
  for (i = 0; i != edge.elements && i != LISTED_VALUES; ++i) {
    print_value(value_at(i));
    nnc64_print_symbol(' ');
  }
  nnc64_print_text(i != edge.elements ? "...\nTime " : "\nTime ");
  print_time();
}
#endif

void application(void) {
  uint8_t key;
  cbm_k_bsout(LOWER_CASE);
  do {
    cbm_k_bsout(CLEAR_SCREEN);
    nnc64_print_text("nnc64: " TITLE "\nPlain screen: memory is short.\n\nThinking...\n");
#if SHOWS_PROGRESS && PRINTS_NUMBERS
    memset(SCREEN + 40 * PROGRESS_ROW + 1, 160, PROGRESS_CELLS); /* black blocks */
    memset(COLOURS + 40 * PROGRESS_ROW + 1, 0, PROGRESS_CELLS);
    timer_bar_speed = PROGRESS_SPEED;
#endif
    if (sample == 0) nnc64_reset();
    load_sample();
    run_model();
    check_sample();
#if PRINTS_NUMBERS
    print_results();
#endif
    nnc64_print_text(nnc64_self_test == PASSED ? "\nSelf-test passed" : "\nSelf-test FAILED");
    nnc64_print_text("\nSPACE next, Q quit\n");
    key = wait_for_key();
    if (++sample == SAMPLE_COUNT) sample = 0;
  } while (!means_quit(key));
}

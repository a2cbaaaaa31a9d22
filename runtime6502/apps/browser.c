/* Steps through the samples, showing each beside the model's answer. */
#include "page.h"

/* A model with state is only right when it sees the samples in order. */
#define CAN_GO_BACK (SAMPLE_COUNT > 1 && !NNC64_STATEFUL)

#if CAN_GO_BACK
#define KEYS KEY("SPACE", "next") KEY("DEL", "back") KEY("Q", "quit")
#elif SAMPLE_COUNT > 1
#define KEYS KEY("SPACE", "next") KEY("Q", "quit")
#else
#define KEYS KEY("SPACE", "run again") KEY("Q", "quit")
#endif

static void show_sample(void) {
  draw_frame();
  clear_panel();
  go(FRAME_COLUMN + 1, FRAME_ROW - 1);
#if STORES_SAMPLES
  nnc64_print_text(IN_LIGHT_GREY "Sample ");
  print_count(sample + 1);
  nnc64_print_symbol('/');
  print_count(SAMPLE_COUNT);
#else
  nnc64_print_text(IN_LIGHT_GREY "Built-in sample");
#endif
  if (sample == 0) nnc64_reset();
  load_sample();
#if SHOWS_INPUT_PICTURE
  draw_picture(&input_picture, FRAME_COLUMN);
#endif
  run_with_progress();
  check_sample();
  show_results();
  show_status();
}

void application(void) {
  uint8_t key;
  open_page(KEYS);
  do {
    show_sample();
    key = wait_for_key();
#if CAN_GO_BACK
    if (key == KEY_DELETE || key == KEY_LEFT) {
      if (sample == 0) sample = SAMPLE_COUNT;
      --sample;
      continue;
    }
#endif
    if (++sample == SAMPLE_COUNT) sample = 0;
  } while (!means_quit(key));
  close_page();
}

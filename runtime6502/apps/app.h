/* What the applications share. nnc64 writes settings.h and settings.c for the model at hand. */
#ifndef APP_H
#define APP_H

#include "nnc64.h"
#include "print.h"
#include "print_wide.h"
#include "settings.h"

/* Marks assembly that calls no C, so that llvm-mos can give its callers fixed frames. */
#ifdef __mos__
#define LEAF __attribute__((leaf))
#else
#define LEAF
#endif

/* ---- The model's inputs and outputs ---- */

typedef struct {
  uint8_t* data;
  uint16_t bytes;
  uint16_t elements;
  uint8_t element_bytes;
  uint8_t sign_bit;     /* 0x80, or 0 if it is unsigned */
  uint8_t places;       /* that tell neighbouring values apart; 0 for plain integers */
  uint8_t short_places; /* that keep any value within SHORT_WIDTH columns */
  nnc64_quantization quantization;
} Edge;

#define SHORT_WIDTH 6

extern const Edge inputs[INPUT_COUNT];
extern const Edge outputs[OUTPUT_COUNT];

/* The edge that these functions work on. cc65 reaches a global in far fewer bytes than through a pointer. */
extern Edge edge;
void select_edge(const Edge* chosen);

/* values.c */
int32_t value_at(uint16_t index);
void print_value(int32_t value);
void print_short_value(int32_t value);
void print_count(uint16_t count);
void print_time(void); /* of the last inference */

#define SCORES nnc64_output0
extern const char class_names[]; /* each ends with a zero byte */
uint16_t top_class(void);        /* selects the first output */
void print_class(uint16_t index);

extern const nnc64_quantization element_scales[]; /* if each input value has its own */
extern const char input_names[];                  /* each ends with a zero byte */

/* quantize.c */
int32_t lowest_value(void);
int32_t highest_value(void);
/* Stores a typed decimal in an element, as the host would quantize it. */
enum { NOT_A_NUMBER, IN_RANGE, CLAMPED };
uint8_t store_decimal(const uint8_t* text, uint16_t index);

/* ---- model.c: running samples ---- */

enum { NOT_TESTED, PASSED, FAILED };
extern uint8_t nnc64_self_test;

extern const uint8_t stored_samples[];
/* Or they lie in the REU or the cartridge: see memory/cargo.s. */
extern uint8_t nnc64_cargo[256];
extern uint16_t nnc64_cargo_page;
LEAF void nnc64_fetch_cargo(void);

extern const uint16_t host_checksums[SAMPLE_COUNT];
extern uint16_t sample;

void load_sample(void);
void run_model(void);
void check_sample(void); /* against the host's answer */

/* ---- The machine ---- */

#define SCREEN ((uint8_t*)0x0400)
#define COLOURS ((uint8_t*)0xd800)
enum { LOWER_CASE = 14, CLEAR_SCREEN = 147 }; /* for CHROUT */

unsigned char cbm_k_getin(void);
uint8_t wait_for_key(void);

/* PETSCII. Shifted letters arrive unshifted. */
enum {
  KEY_STOP = 3,
  KEY_RETURN = 13,
  KEY_DOWN = 17,
  KEY_DELETE = 20,
  KEY_RIGHT = 29,
  KEY_SPACE = 32,
  KEY_C = 67,
  KEY_P = 80,
  KEY_Q = 81,
  KEY_UP = 145,
  KEY_LEFT = 157
};
#define unshifted(key) ((uint8_t)((key) > 192 ? (key)-128 : (key)))
#define means_quit(key) ((key) == KEY_Q || (key) == KEY_STOP)

/* timer.s lights the cells of a progress bar from the KERNAL's interrupt. That comes about every 16,500
 * cycles, of which the model gets 15,300. */
#define PROGRESS_ROW 22
#define PROGRESS_CELLS 38
#define INTERRUPTS (NNC64_ESTIMATED_CYCLES / 15300 + 1)
#define SHOWS_PROGRESS (INTERRUPTS > PROGRESS_CELLS)
#define PROGRESS_SPEED ((uint16_t)(PROGRESS_CELLS * 65536UL / INTERRUPTS))

extern void (*timer_callee)(void);
extern uint32_t timer_cycles;
extern uint16_t timer_bar_speed;
void timer_run(void); /* no leaf: it calls C */
LEAF uint8_t timer_is_pal(void);

/* What `main` calls once the model has started. It returns when the user quits. */
void application(void);

#endif

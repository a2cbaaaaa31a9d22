/* Typed decimals to a tensor's integers. The host reads the decimal as a float32, divides it by the scale in
 * float32, and rounds half away from zero. Making the same three roundings here gives the same integer. */
#include <string.h>

#include "app.h"

#define TOO_LARGE 0xffffffffUL

static uint8_t is_negative;
static uint8_t places;

int32_t highest_value(void) {
  if (edge.element_bytes == 1) return edge.sign_bit ? 127 : 255;
  return edge.element_bytes == 2 ? 32767 : 2147483647;
}

int32_t lowest_value(void) { return edge.sign_bit ? -1 - highest_value() : 0; }

/* Leaves the digits, without their point, in the wide number. */
static uint8_t parse(const uint8_t* text) {
  uint8_t has_digit = 0;
  uint8_t has_point = 0;
  uint8_t digit;
  nnc64_wide_set(0);
  places = 0;
  while (*text == ' ') ++text;
  is_negative = *text == '-';
  if (is_negative || *text == '+') ++text;
  for (;; ++text) {
    digit = (uint8_t)(*text - '0');
    if (digit < 10) {
      nnc64_wide_multiply_add(10, digit);
      places += has_point;
      has_digit = 1;
    } else if (*text == '.' && !has_point) {
      has_point = 1;
    } else {
      break;
    }
  }
  while (*text == ' ') ++text;
  return has_digit && *text == 0;
}

/* How many steps of the scale the parsed number is from zero. */
static uint32_t count_steps(void) {
  static uint32_t steps;
  /* Each quotient is scaled up first, so that it has more than 24 bits. A place costs less than 4. */
  int16_t exponent = (int16_t)(32 + 4 * places);
  if (nnc64_wide_length == 0) return 0;
  nnc64_wide_shift(exponent, 0);
  for (; places != 0; --places) nnc64_wide_divide(10);
  exponent = (int16_t)(nnc64_wide_round_to_float() - exponent);

  nnc64_wide_shift(32, 0);
  nnc64_wide_divide(edge.quantization.mantissa);
  exponent = (int16_t)(exponent + nnc64_wide_round_to_float() - 32 - edge.quantization.exponent);

  if (exponent > 8) return TOO_LARGE;
  nnc64_wide_shift(exponent, 1);
  if (nnc64_wide_length > 4) return TOO_LARGE;
  steps = 0;
  memcpy(&steps, nnc64_wide, nnc64_wide_length);
  return steps;
}

uint8_t store_decimal(const uint8_t* text, uint16_t index) {
  static uint32_t value;
  uint32_t steps, room;
  uint8_t* element = edge.data + index * edge.element_bytes;
  uint8_t outcome = IN_RANGE;
  if (!parse(text)) return NOT_A_NUMBER;
  steps = count_steps();
  value = (uint32_t)edge.quantization.zero_point;
#if ELEMENT_SCALES
  /* A feature that is far from 0, such as a year, has its zero point outside the type. Count from the end
   * that is nearest to it. */
  if ((int32_t)value < lowest_value() || (int32_t)value > highest_value()) {
    uint8_t is_above = (int32_t)value > 0;
    uint32_t end = (uint32_t)(is_above ? highest_value() : lowest_value());
    room = is_above ? value - end : end - value;
    if (is_negative != is_above || steps < room) {
      steps = room;
      outcome = CLAMPED;
    }
    steps -= room;
    value = end;
  }
#endif
  room = is_negative ? value - (uint32_t)lowest_value() : (uint32_t)highest_value() - value;
  if (steps > room) {
    steps = room;
    outcome = CLAMPED;
  }
  value += is_negative ? 0 - steps : steps;
  memset(element, value >> 31 ? 255 : 0, edge.element_bytes);
  memcpy(element, &value, edge.element_bytes > 4 ? 4 : edge.element_bytes);
  return outcome;
}

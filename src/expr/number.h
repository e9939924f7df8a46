/* Exact rational numbers. They are immutable, and their digits live in an arena. */
#pragma once

#include <gmp.h>

#include "base/error.h"
#include "base/wei.h"

/* digits / divisor * 10^exponent. The divisor is absent unless the decimal never ends, so changing
 * units, rounding and printing need no fractions. A zeroed struct is 0. */
struct number {
    const mp_limb_t *digits;
    const mp_limb_t *divisor;
    int size; /* In limbs, with the number's sign. */
    int divisor_size;
    int exponent;
    bool is_rounded; /* Digits were lost, so its trailing zeros are significant. */
};

enum { NUMBER_BITS_MAX = 4096, ENDLESS_DIGITS = 18 };

struct number number_of_integer(struct arena *arena, int64_t integer);
struct number number_of_mpz(struct arena *arena, mpz_srcptr integer);
/* From a 32-byte big-endian word. */
struct number number_of_word(struct arena *arena, const uint8_t *word, bool is_signed);
/* Such as 12, -0.25, 1_000, 1e18 or 0x1f. */
MUST_USE bool number_parse(struct arena *arena, struct number *out, const char *text);

/* These two are false for a fraction, or a number that does not fit. */
MUST_USE bool number_to_integer(int64_t *out, struct number number, int64_t min, int64_t max);
MUST_USE bool number_to_word(uint8_t *word, struct number number, size_t bits, bool is_signed);
/* Rounded down, and clamped to 0 and WEI_MAX. */
wei number_to_wei(struct number number);
double number_to_double(struct number number);

/* `symbol` is one of + - * /. Fails on a division by zero and beyond NUMBER_BITS_MAX. */
MUST_USE bool number_calculate(struct arena *arena, struct number *out, struct number a,
                               char symbol, struct number b, struct error *err);
int number_compare(struct number a, struct number b);
/* Times 10^places. */
struct number number_shift(struct number number, int places);
struct number number_negate(struct number number);

enum rounding { ROUND_DOWN, ROUND_UP, ROUND_NEAREST /* Halves go away from zero. */ };

struct number number_round(struct arena *arena, struct number number, int places,
                           enum rounding rounding);
struct number number_round_significant(struct arena *arena, struct number number, int digits);

/* Plain decimals, with trailing zeros only if it is_rounded. One that never ends is rounded to
 * ENDLESS_DIGITS significant digits, or to a whole number if that keeps more. */
void number_append(struct buffer *out, struct number number);

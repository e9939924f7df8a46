#include "expr/number.h"

#include <ctype.h>
#include <endian.h>
#include <stdlib.h>
#include <string.h>

#include "evm/types.h"

enum {
    WORD_BITS = 8 * WORD_BYTES,
    WORD_LIMBS = WORD_BYTES / sizeof(mp_limb_t),
    LITERAL_BYTES_MAX = 200,
    LITERAL_EXPONENT_MAX = 200,
};

static const mp_limb_t ONE = 1;

/* Read-only views, which are never cleared. */
static mpz_srcptr digits_of(mpz_ptr view, struct number number) {
    return mpz_roinit_n(view, number.size ? number.digits : &ONE, number.size);
}

static mpz_srcptr divisor_of(mpz_ptr view, struct number number) {
    return number.divisor ? mpz_roinit_n(view, number.divisor, number.divisor_size)
                          : mpz_roinit_n(view, &ONE, 1);
}

static void multiply_by_power(mpz_ptr out, mpz_srcptr integer, unsigned long base, size_t power) {
    mpz_ui_pow_ui(out, base, power);
    mpz_mul(out, out, integer);
}

/* Initialises `out` to the number, not in lowest terms. */
static void fraction_init(mpq_ptr out, struct number number) {
    mpz_t view;
    size_t power = (size_t)abs(number.exponent);
    mpq_init(out);
    multiply_by_power(mpq_numref(out), digits_of(view, number), 10,
                      number.exponent > 0 ? power : 0);
    multiply_by_power(mpq_denref(out), divisor_of(view, number), 10,
                      number.exponent < 0 ? power : 0);
}

static const mp_limb_t *copy_limbs(struct arena *arena, mpz_srcptr integer) {
    return arena_copy(arena, mpz_limbs_read(integer), mpz_size(integer) * sizeof(mp_limb_t));
}

struct number number_of_mpz(struct arena *arena, mpz_srcptr integer) {
    return (struct number){.digits = copy_limbs(arena, integer),
                           .size = mpz_sgn(integer) * (int)mpz_size(integer)};
}

/* Moves the twos and fives of the denominator into the exponent. */
static struct number number_of_fraction(struct arena *arena, mpq_ptr fraction) {
    mpz_ptr rest = mpq_denref(fraction);
    mpz_t factor, digits;
    mpz_init_set_ui(factor, 5);
    mpz_init(digits);
    size_t fives = mpz_remove(rest, rest, factor), twos = mpz_scan1(rest, 0);
    size_t places = twos > fives ? twos : fives;
    mpz_fdiv_q_2exp(rest, rest, twos);
    multiply_by_power(digits, mpq_numref(fraction), 5, places - fives);
    mpz_mul_2exp(digits, digits, places - twos);
    struct number number = number_shift(number_of_mpz(arena, digits), -(int)places);
    if (mpz_cmp_ui(rest, 1) != 0) {
        number.divisor = copy_limbs(arena, rest);
        number.divisor_size = (int)mpz_size(rest);
    }
    mpz_clears(factor, digits, NULL);
    return number;
}

struct number number_of_integer(struct arena *arena, int64_t integer) {
    mp_limb_t *limb = arena_alloc(arena, sizeof *limb);
    *limb = integer < 0 ? -(mp_limb_t)integer : (mp_limb_t)integer;
    return (struct number){.digits = limb, .size = (integer > 0) - (integer < 0)};
}

struct number number_of_word(struct arena *arena, const uint8_t *word, bool is_signed) {
    mp_limb_t *limbs = arena_alloc(arena, WORD_BYTES);
    for (size_t i = 0; i < WORD_LIMBS; i++) {
        memcpy(&limbs[i], word + WORD_BYTES - (i + 1) * sizeof *limbs, sizeof *limbs);
        limbs[i] = be64toh(limbs[i]);
    }
    bool negative = is_signed && word[0] >> 7;
    if (negative) mpn_neg(limbs, limbs, WORD_LIMBS);
    int size = WORD_LIMBS;
    while (size && !limbs[size - 1]) size--;
    return (struct number){.digits = limbs, .size = negative ? -size : size};
}

/* Appends digits, which single underscores may group, and gives how many there were. */
static int take_digits(char *out, const char **text, int (*is_digit)(int)) {
    int count = 0;
    for (out += strlen(out); is_digit((unsigned char)**text); count++) {
        out[count] = *(*text)++;
        if (**text == '_' && is_digit((unsigned char)(*text)[1])) ++*text;
    }
    return count;
}

bool number_parse(struct arena *arena, struct number *out, const char *text) {
    char digits[LITERAL_BYTES_MAX + 1] = "";
    if (strlen(text) > LITERAL_BYTES_MAX) return false;
    bool negative = *text == '-';
    text += negative;
    bool is_hex = strncasecmp(text, "0x", 2) == 0;
    if (is_hex) text += 2;
    long exponent = 0;
    take_digits(digits, &text, is_hex ? isxdigit : isdigit);
    if (!is_hex && *text == '.') {
        text++;
        exponent = -take_digits(digits, &text, isdigit);
    }
    if (tolower((unsigned char)*text) == 'e' && text[1] && !isspace((unsigned char)text[1])) {
        char *end;
        long written = strtol(text + 1, &end, 10);
        if (written < -LITERAL_EXPONENT_MAX || written > LITERAL_EXPONENT_MAX) return false;
        exponent += written;
        text = end;
    }
    if (*text || !*digits) return false;
    mpz_t integer;
    mpz_init_set_str(integer, digits, is_hex ? 16 : 10);
    if (negative) mpz_neg(integer, integer);
    *out = number_shift(number_of_mpz(arena, integer), (int)exponent);
    mpz_clear(integer);
    return true;
}

/* Initialises `out` to the number as a whole one, and gives whether that is exact. */
static bool whole_init(mpz_ptr out, struct number number, enum rounding rounding) {
    mpz_t rest;
    if (number.exponent == 0 && !number.divisor) {
        mpz_init_set(out, digits_of(rest, number));
        return true;
    }
    mpq_t fraction;
    fraction_init(fraction, number);
    mpz_inits(out, rest, NULL);
    mpz_fdiv_qr(out, rest, mpq_numref(fraction), mpq_denref(fraction));
    bool exact = mpz_sgn(rest) == 0;
    mpz_mul_2exp(rest, rest, 1);
    int past_half = mpz_cmp(rest, mpq_denref(fraction));
    bool nearer_above = past_half > 0 || (past_half == 0 && number.size > 0);
    if (rounding == ROUND_NEAREST ? nearer_above : rounding == ROUND_UP && !exact)
        mpz_add_ui(out, out, 1);
    mpz_clear(rest);
    mpq_clear(fraction);
    return exact;
}

bool number_to_integer(int64_t *out, struct number number, int64_t min, int64_t max) {
    mpz_t whole;
    bool fits = whole_init(whole, number, ROUND_DOWN) && mpz_fits_slong_p(whole);
    *out = mpz_get_si(whole);
    mpz_clear(whole);
    return fits && *out >= min && *out <= max;
}

bool number_to_word(uint8_t *word, struct number number, size_t bits, bool is_signed) {
    mpz_t made;
    bool negative = number.size < 0;
    /* Most arguments need no arithmetic, and so no memory. */
    bool is_plain = !negative && number.exponent == 0 && !number.divisor;
    bool fits = is_plain || (whole_init(made, number, ROUND_DOWN) && (is_signed || !negative));
    if (negative && fits) mpz_com(made, made);
    mpz_srcptr whole = is_plain ? digits_of(made, number) : made;
    fits = fits && mpz_sizeinbase(whole, 2) <= bits - is_signed;
    for (size_t i = 0; i < WORD_LIMBS; i++) {
        mp_limb_t limb = mpz_getlimbn(whole, (mp_size_t)(WORD_LIMBS - 1 - i));
        limb = htobe64(negative ? ~limb : limb);
        memcpy(word + i * sizeof limb, &limb, sizeof limb);
    }
    if (!is_plain) mpz_clear(made);
    return fits;
}

wei number_to_wei(struct number number) {
    if (number.size <= 0) return 0;
    struct arena arena = {0};
    uint8_t word[WORD_BYTES];
    bool fits = number_to_word(word, number_round(&arena, number, 0, ROUND_DOWN), WORD_BITS, false);
    arena_free(&arena);
    return fits ? wei_from_big_endian(BYTES_OF(word)) : WEI_MAX;
}

double number_to_double(struct number number) {
    mpq_t fraction;
    fraction_init(fraction, number);
    double result = mpq_get_d(fraction);
    mpq_clear(fraction);
    return result;
}

bool number_calculate(struct arena *arena, struct number *out, struct number a, char symbol,
                      struct number b, struct error *err) {
    if (symbol == '/' && b.size == 0) return failure(err, ERROR_FAULT, "division by zero");
    mpq_t left, right;
    fraction_init(left, a);
    fraction_init(right, b);
    mpq_canonicalize(left);
    mpq_canonicalize(right);
    switch (symbol) {
    case '+': mpq_add(left, left, right); break;
    case '-': mpq_sub(left, left, right); break;
    case '*': mpq_mul(left, left, right); break;
    default: mpq_div(left, left, right);
    }
    bool fits = mpz_sizeinbase(mpq_numref(left), 2) <= NUMBER_BITS_MAX &&
                mpz_sizeinbase(mpq_denref(left), 2) <= NUMBER_BITS_MAX;
    if (fits) *out = number_of_fraction(arena, left);
    mpq_clears(left, right, NULL);
    return fits || failure(err, ERROR_FAULT, "a number needs more than %d bits", NUMBER_BITS_MAX);
}

int number_compare(struct number a, struct number b) {
    mpz_t a_view, b_view;
    if (a.exponent == b.exponent && !a.divisor && !b.divisor)
        return mpz_cmp(digits_of(a_view, a), digits_of(b_view, b));
    mpq_t left, right;
    fraction_init(left, a);
    fraction_init(right, b);
    mpz_mul(mpq_numref(left), mpq_numref(left), mpq_denref(right));
    mpz_mul(mpq_numref(right), mpq_numref(right), mpq_denref(left));
    int order = mpz_cmp(mpq_numref(left), mpq_numref(right));
    mpq_clears(left, right, NULL);
    return order;
}

struct number number_shift(struct number number, int places) {
    number.exponent += places;
    number.is_rounded = false;
    return number;
}

struct number number_negate(struct number number) {
    number.size = -number.size;
    return number;
}

struct number number_round(struct arena *arena, struct number number, int places,
                           enum rounding rounding) {
    mpz_t whole;
    bool is_exact = whole_init(whole, number_shift(number, places), rounding);
    struct number rounded = number_shift(number_of_mpz(arena, whole), -places);
    rounded.is_rounded = !is_exact;
    mpz_clear(whole);
    return rounded;
}

/* The least n for which the number's size is below 10^n. */
static int magnitude(struct number number) {
    mpz_t view;
    int n = (int)mpz_sizeinbase(digits_of(view, number), 10) + number.exponent;
    if (number.divisor) n += 2 - (int)mpz_sizeinbase(divisor_of(view, number), 10);
    number.size = abs(number.size);
    /* GMP's counts may be one too high. */
    while (number_compare(number, (struct number){&ONE, .size = 1, .exponent = n - 1}) < 0) n--;
    return n;
}

struct number number_round_significant(struct arena *arena, struct number number, int digits) {
    if (number.size == 0) return number;
    int places = digits - magnitude(number);
    struct number rounded = number_round(arena, number, places, ROUND_NEAREST);
    bool gained_digit = magnitude(rounded) > digits - places; /* As from 9.996 to 10.00. */
    return gained_digit ? number_round(arena, number, places - 1, ROUND_NEAREST) : rounded;
}

static void append_zeros(struct buffer *out, int count) {
    for (; count > 0; count--) buffer_char(out, '0');
}

void number_append(struct buffer *out, struct number number) {
    if (number.divisor) {
        int places = ENDLESS_DIGITS - magnitude(number);
        number = number_round(out->arena, number, places > 0 ? places : 0, ROUND_NEAREST);
    }
    if (number.size < 0) buffer_char(out, '-');
    if (number.size == 0 && (number.exponent > 0 || !number.is_rounded)) number.exponent = 0;
    number.size = abs(number.size);
    mpz_t view;
    mpz_srcptr integer = digits_of(view, number);
    char *digits =
        mpz_get_str(arena_alloc(out->arena, mpz_sizeinbase(integer, 10) + 2), 10, integer);
    int count = (int)strlen(digits), point = count + number.exponent;
    while (!number.is_rounded && count > point && digits[count - 1] == '0') count--;
    int whole = point < 0 ? 0 : point < count ? point : count;
    buffer_append(out, digits, (size_t)whole);
    append_zeros(out, point > 0 ? point - whole : 1);
    if (whole == count) return;
    buffer_char(out, '.');
    append_zeros(out, -point);
    buffer_append(out, digits + whole, (size_t)(count - whole));
}

/* Values as text. Whatever a contract chose is made harmless on the way. */
#pragma once

#include "expr/value.h"

enum print_style {
    PRINT_FULL,  /* For people: no mention, tag or link survives in foreign text, and what can be
                  * of any length is cut. */
    PRINT_BRIEF, /* The same, cut much sooner. */
    PRINT_URL,   /* Foreign text is percent-encoded. */
    PRINT_EXACT, /* Different values of a type print differently; foreign text is in hex. */
};

/* True if PRINT_BRIEF would cut something. */
bool value_append(struct buffer *out, const struct value *value, enum print_style style);
char *value_text(struct arena *arena, const struct value *value, enum print_style style);

/* Whether a reader could take some part of the text for the word, which is ASCII. It errs toward
 * yes: a character outside ASCII may pass for any letter, or for none. */
bool text_resembles(struct bytes text, struct bytes word);
enum { RESEMBLED_BYTES_MAX = 32 };

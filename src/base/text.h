/* Text from people and from untrusted sources. */
#pragma once

#include "base/bytes.h"

#define NO_BREAK_SPACE "\u00A0" /* It comes along when text is copied from a web page. */

/* Reads one code point and moves on. Bad UTF-8 reads as U+FFFD, a byte at a time. */
int32_t text_next(struct bytes *text);
void text_append_code_point(struct buffer *out, int32_t code_point);

/* Valid UTF-8 on one line: control and line-break characters become spaces, and invisible
 * formatting characters are dropped, but for joiners between characters outside ASCII. */
void text_append_printable(struct buffer *out, struct bytes text);
char *text_printable(struct arena *arena, const char *text);

/* Bad UTF-8 becomes U+FFFD. */
char *text_valid(struct arena *arena, const char *text);

bool text_starts_with(const char *text, const char *prefix);
/* Whether it holds any of the phrases, which are separated by "|", in any letter case. */
bool text_mentions(const char *text, const char *phrases);
/* Whether it starts with http:// or https://. */
bool text_is_link(const char *text);

/* A copy without white space at either end. */
char *text_trim(struct arena *arena, const char *text, size_t size);

/* A copy with its ASCII letters in lower case. */
char *text_lower(struct arena *arena, const char *text);

struct text_list {
    const char **items;
    size_t count;
};

void text_list_add(struct arena *arena, struct text_list *list, const char *item);
bool text_list_has(struct text_list list, const char *text);
/* The index of the first item that is this text, whatever its letter case. */
MUST_USE bool text_list_find(size_t *out, struct text_list list, const char *text);
/* In place, by bytes. */
void text_list_sort(struct text_list list);
/* Splits at commas and white space, leaving out empty items. */
struct text_list text_split(struct arena *arena, const char *text);
char *text_join(struct arena *arena, struct text_list list, const char *separator);

/* A cause that lasts names another block or amount each time. */
bool text_same_but_for_numbers(const char *a, const char *b);

/* Edits between two names, whatever their letter case; a swap of neighbours is one edit. */
size_t text_distance(const char *a, const char *b);
/* The candidate that `name` is most likely a slip for, or NULL. */
const char *text_nearest(const char *name, struct text_list candidates);
/* "; did you mean x?", else "; expected one of: x, y", else "". */
const char *text_suggest(struct arena *arena, const char *name, struct text_list candidates);

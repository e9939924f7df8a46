#include "outbox/destinations/x_length.h"

#include <ctype.h>
#include <regex.h>
#include <stdlib.h>
#include <string.h>
#include <utf8proc.h>

#include "base/text.h"

enum { LINK_LENGTH = 23, SHORTEST_LINK_LENGTH = sizeof "a.co" - 1, PLAIN_LINK_BYTES_MAX = 1000 };

/* The sign for copyright (A9) and for registered (AE) are left out: they can be emoji. */
static const int32_t LIGHT_RANGES[][2] = {
    {0, 0xA8}, {0xAA, 0xAD}, {0xAF, 4351}, {8192, 8205}, {8208, 8223}, {8242, 8247},
};

static size_t weight(int32_t code_point) {
    for (size_t i = 0; i < COUNT_OF(LIGHT_RANGES); i++)
        if (code_point >= LIGHT_RANGES[i][0] && code_point <= LIGHT_RANGES[i][1]) return 1;
    return 2;
}

/* A word that X certainly takes for one link, from end to end. */
static bool is_plain_link(const char *word) {
    if (strncmp(word, "http", strlen("http")) != 0 || strlen(word) > PLAIN_LINK_BYTES_MAX)
        return false;
    regex_t pattern;
    INVARIANT(regcomp(&pattern,
                      "^https?://([a-z0-9]{1,63}\\.){1,3}(com|org|net|io|xyz|app|finance)"
                      "(/[A-Za-z0-9/_-]*)?$",
                      REG_EXTENDED | REG_NOSUB) == 0);
    bool matches = regexec(&pattern, word, 0, NULL, 0) == 0;
    regfree(&pattern);
    return matches;
}

static size_t word_length(const char *word) {
    if (is_plain_link(word)) return LINK_LENGTH;
    size_t length = 0;
    for (struct bytes rest = bytes_of_text(word); rest.size;) {
        int32_t code_point = text_next(&rest);
        length += weight(code_point);
        bool may_start_domain = rest.size && (isalpha(*rest.data) || !isascii(*rest.data));
        if (code_point == '.' && may_start_domain) length += LINK_LENGTH - SHORTEST_LINK_LENGTH;
    }
    return length;
}

size_t x_length(struct arena *arena, const char *text) {
    char *normal = (char *)utf8proc_NFC((const uint8_t *)text);
    char *rest = arena_strdup(arena, normal ? normal : text); /* Bad UTF-8 has no normal form. */
    free(normal);
    size_t length = 0;
    while (rest) {
        length += word_length(strsep(&rest, " \n"));
        if (rest) length++;
    }
    return length;
}

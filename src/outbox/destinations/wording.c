#include "outbox/destinations/wording.h"

#include <inttypes.h>
#include <string.h>

#include "base/digest.h"

enum { MARKER_DIGITS = 10, UTF16_UNIT_MAX = 0xFFFF };

size_t wording_utf16_length(struct arena *arena, const char *text) {
    (void)arena;
    size_t length = 0;
    for (struct bytes rest = bytes_of_text(text); rest.size;)
        length += text_next(&rest) > UTF16_UNIT_MAX ? 2 : 1;
    return length;
}

const char *wording_token(struct arena *arena, const struct post *post) {
    return post->first_seq ? arena_printf(arena, "%s:r%" PRId64, post->key, post->first_seq)
                           : post->key;
}

const char *wording_digest(struct arena *arena, const char *text, size_t digits) {
    struct sha256 digest = digest_sha256(bytes_of_text(text));
    return arena_copy(arena, hex_text(arena, BYTES_OF(digest.bytes)) + strlen("0x"), digits);
}

const char *wording_marker(struct arena *arena, const char *token) {
    return arena_printf(arena, "(ref %s)", wording_digest(arena, token, MARKER_DIGITS));
}

static struct wording assemble(struct arena *arena, const struct wording_rules *rules,
                               const struct post *post, const char *words, const char *link) {
    void (*append)(struct buffer *, const char *) = rules->escape ? rules->escape : buffer_puts;
    struct buffer out = {.arena = arena};
    append(&out, words);
    struct wording wording = {.link = link, .link_at = out.size + 1};
    if (link) {
        buffer_char(&out, ' ');
        append(&out, link);
    }
    if (rules->marked)
        buffer_printf(&out, " %s", wording_marker(arena, wording_token(arena, post)));
    wording.text = buffer_text(&out);
    wording.fits = !rules->length_max || rules->length(arena, wording.text) <= rules->length_max;
    return wording;
}

struct wording wording_fit(struct arena *arena, const struct wording_rules *rules,
                           const struct post *post) {
    const char *link = rules->linked ? post->link : NULL;
    struct wording wording = assemble(arena, rules, post, post->text, link);
    if (!wording.fits && link) wording = assemble(arena, rules, post, post->text, NULL);
    if (!wording.fits && post->brief) wording = assemble(arena, rules, post, post->brief, NULL);
    return wording;
}

/* A stored item that reads is written again to a text that reads the same. */
#include <string.h>

#include "expr/packed.h"
#include "fuzz.h"

enum { NUMBER_CHARS_MAX = 80 }; /* No log has a longer one. */

static const struct type *item_type(struct arena *arena) {
    const struct type_field pair[] = {{"ok", type_of_kind(VALUE_BOOL)},
                                      {"data", type_of_kind(VALUE_BYTES)}};
    const struct type *element =
        type_record_of(arena, arena_copy(arena, pair, sizeof pair), COUNT_OF(pair));
    const struct type_field fields[] = {{"key", type_of_kind(VALUE_NUMBER)},
                                        {"who", type_of_kind(VALUE_ADDRESS)},
                                        {"note", type_of_kind(VALUE_TEXT)},
                                        {"pairs", type_list_of(arena, element)}};
    return type_record_of(arena, arena_copy(arena, fields, sizeof fields), COUNT_OF(fields));
}

/* NULL if it does not read. */
static const char *rewrite(struct arena *arena, const char *text) {
    struct value item;
    struct buffer out = {.arena = arena};
    if (!packed_read(arena, &item, text, item_type(arena))) return NULL;
    for (size_t i = 0; i < item.count; i++) {
        packed_append(&out, &item.items[i]);
        buffer_char(&out, ';');
    }
    return buffer_text(&out);
}

static void fuzz(struct arena *arena, struct bytes input) {
    const char *text = rewrite(arena, (const char *)input.data);
    if (!text || strcspn(text, ";") > NUMBER_CHARS_MAX) return;
    const char *again = rewrite(arena, text);
    INVARIANT(again && strcmp(again, text) == 0);
    INVARIANT(strcmp(packed_merge(arena, text, text), text) == 0);
    INVARIANT(strcmp(packed_merge(arena, text, ";;;;"), text) == 0);
    INVARIANT(rewrite(arena, packed_merge(arena, text, ";;;+[1,0x,];")));
}

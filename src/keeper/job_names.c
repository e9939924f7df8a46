#include "keeper/job_names.h"

#include <ctype.h>
#include <string.h>

#include "evm/types.h"

/* Shorter bytes spell a word too often by chance. */
enum { HEX_TEXT_CHARS_MIN = 3 };
enum { START_CHARS_MIN = 6 }; /* 0x and four digits. */

static char *stored_key(struct arena *arena, const char *name) {
    const char *open = strchr(name, '[');
    size_t size = open ? strlen(open + 1) : 0;
    return size && open[size] == ']' ? arena_copy(arena, open + 1, size - 1) : NULL;
}

/* A string, or a word in a bytes32, which is padded with zeros. */
static const char *text_in_hex(struct arena *arena, const char *key) {
    struct bytes bytes;
    if (!text_starts_with(key, "0x") || !hex_parse(arena, &bytes, key)) return NULL;
    while (bytes.size && !bytes.data[bytes.size - 1]) bytes.size--;
    if (bytes.size < HEX_TEXT_CHARS_MIN || !isalnum(bytes.data[0])) return NULL;
    for (size_t i = 0; i < bytes.size; i++)
        if (!isalnum(bytes.data[i]) && (!bytes.data[i] || !strchr(" -_/.", bytes.data[i])))
            return NULL;
    const char *text = arena_copy(arena, bytes.data, bytes.size);
    return text_starts_with(text, "0x") ? NULL : text;
}

const char *job_key_text(struct arena *arena, const char *name) {
    const char *key = stored_key(arena, name), *text = key ? text_in_hex(arena, key) : NULL;
    return text ? text : key;
}

const char *job_label(struct arena *arena, const char *name) {
    const char *key = job_key_text(arena, name);
    return key ? arena_printf(arena, "%.*s %s", (int)strcspn(name, "["), name, key) : name;
}

static bool is_loosely_same(const char *a, const char *b) {
    static const char IGNORED[] = " \t\r\n\"'()[]";
    for (;; a++, b++) {
        a += strspn(a, IGNORED);
        b += strspn(b, IGNORED);
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b)) return false;
        if (!*a) return true;
    }
}

/* Of a key in hex, such as an address, or a log's key that starts with its transaction's hash. */
static bool is_start(const char *typed, const char *key) {
    size_t size = strlen(typed);
    return size >= START_CHARS_MIN && text_starts_with(key, "0x") &&
           strncasecmp(typed, key, size) == 0;
}

struct text_list job_names_meant(struct arena *arena, struct text_list names, const char *typed) {
    struct hash digest = keccak256(bytes_of_text(typed));
    /* A contract's text is stored in hex, and a long key as its hash. */
    const char *in_hex = hex_text(arena, bytes_of_text(typed)), *hashed = hash_text(arena, &digest);
    struct text_list exact = {0}, loose = {0}, started = {0};
    struct arena scratch = {0};
    for (size_t i = 0; i < names.count; i++, arena_reset(&scratch)) {
        const char *name = names.items[i], *key = stored_key(&scratch, name);
        if (!key) key = name;
        const char *text = text_in_hex(&scratch, key);
        if (strcmp(typed, name) == 0 || strcmp(typed, key) == 0 || strcmp(in_hex, key) == 0 ||
            strcmp(hashed, key) == 0 || (text && strcmp(typed, text) == 0))
            text_list_add(arena, &exact, name);
        else if (is_loosely_same(typed, name) || is_loosely_same(typed, key) ||
                 (text && is_loosely_same(typed, text)))
            text_list_add(arena, &loose, name);
        else if (is_start(typed, key))
            text_list_add(arena, &started, name);
    }
    arena_free(&scratch);
    return exact.count ? exact : loose.count ? loose : started;
}

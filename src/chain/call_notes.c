#include "chain/call_notes.h"

#include <string.h>
#include <sys/param.h>

enum {
    CALL_NOTES_BYTES_MAX = 32 << 20,
    GUESSED_GAS = 8000,
    SAMPLES_MAX = 256,
    REASON_BYTES = SELECTOR_BYTES + 3 * WORD_BYTES, /* Error(string), up to its 32nd character. */
};

static void *find_or_add(struct map *map, struct arena *arena, struct bytes key, size_t size) {
    map->arena = arena;
    return map_intern(map, key, size);
}

struct family *call_notes_family(struct call_notes *call_notes, const struct address *from,
                                 int64_t gas, const uint8_t *selector) {
    uint8_t key[ADDRESS_BYTES + SELECTOR_BYTES + sizeof gas];
    memcpy(key, from, ADDRESS_BYTES);
    memcpy(key + ADDRESS_BYTES, selector, SELECTOR_BYTES);
    memcpy(key + ADDRESS_BYTES + SELECTOR_BYTES, &gas, sizeof gas);
    struct family *family =
        find_or_add(&call_notes->families, &call_notes->arena, BYTES_OF(key), sizeof *family);
    if (!family->gas)
        *family = (struct family){GUESSED_GAS, WORD_BYTES, .refusals.arena = &call_notes->arena};
    return family;
}

void family_add_sample(struct family *family, int64_t gas, size_t answer_bytes) {
    family->samples = MIN(family->samples + 1, SAMPLES_MAX);
    family->gas += (gas - family->gas) / family->samples;
    /* Sizes are small, so one that grows is rounded up. */
    int64_t growth = (int64_t)answer_bytes - family->answer_bytes;
    family->answer_bytes += growth / family->samples + (growth > 0) - (growth < 0);
}

/* A custom error is known by its selector, since its arguments often name the item. */
struct check_record *family_refusal(struct family *family, struct bytes revert) {
    static const uint8_t ERROR_STRING[SELECTOR_BYTES] = {0x08, 0xC3, 0x79, 0xA0};
    bool is_text =
        revert.size >= SELECTOR_BYTES && memcmp(revert.data, ERROR_STRING, SELECTOR_BYTES) == 0;
    uint8_t key[REASON_BYTES];
    size_t size = 0, end = MIN(revert.size, is_text ? REASON_BYTES : SELECTOR_BYTES);
    /* So do the digits of a reason, and they change its length. */
    for (size_t i = 0; i < end; i++)
        if (i < SELECTOR_BYTES || (i >= REASON_BYTES - WORD_BYTES && revert.data[i] > '9'))
            key[size++] = revert.data[i];
    return find_or_add(&family->refusals, family->refusals.arena, (struct bytes){key, size},
                       sizeof(struct check_record));
}

struct check_record *call_notes_hash_check_record(struct call_notes *call_notes, struct bytes key) {
    return find_or_add(&call_notes->hash_check_records, &call_notes->arena, key,
                       sizeof(struct check_record));
}

struct call_note *call_notes_find(struct call_notes *call_notes, struct bytes key) {
    return map_find(&call_notes->calls, key);
}

struct call_note *call_notes_add(struct call_notes *call_notes, struct bytes key) {
    return find_or_add(&call_notes->calls, &call_notes->arena, key, sizeof(struct call_note));
}

void call_notes_trim(struct call_notes *call_notes) {
    if (arena_size(&call_notes->arena) <= CALL_NOTES_BYTES_MAX) return;
    arena_free(&call_notes->arena);
    *call_notes = (struct call_notes){0};
}

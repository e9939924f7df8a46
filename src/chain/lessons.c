#include "chain/lessons.h"

#include <string.h>
#include <sys/param.h>

enum {
    LESSONS_BYTES_MAX = 32 << 20,
    GUESSED_GAS = 8000,
    SAMPLES_MAX = 256,
    REASON_BYTES = SELECTOR_BYTES + 3 * WORD_BYTES, /* Error(string), up to its 32nd character. */
};

static void *find_or_add(struct map *map, struct arena *arena, struct bytes key, size_t size) {
    map->arena = arena;
    return map_intern(map, key, size);
}

struct family *lessons_family(struct lessons *lessons, const struct address *from, int64_t gas,
                              const uint8_t *selector) {
    uint8_t key[ADDRESS_BYTES + SELECTOR_BYTES + sizeof gas];
    memcpy(key, from, ADDRESS_BYTES);
    memcpy(key + ADDRESS_BYTES, selector, SELECTOR_BYTES);
    memcpy(key + ADDRESS_BYTES + SELECTOR_BYTES, &gas, sizeof gas);
    struct family *family =
        find_or_add(&lessons->families, &lessons->arena, BYTES_OF(key), sizeof *family);
    if (!family->gas)
        *family = (struct family){GUESSED_GAS, WORD_BYTES, .refusals.arena = &lessons->arena};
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
struct voucher *family_refusal(struct family *family, struct bytes revert) {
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
                       sizeof(struct voucher));
}

struct voucher *lessons_hash_voucher(struct lessons *lessons, struct bytes key) {
    return find_or_add(&lessons->hash_vouchers, &lessons->arena, key, sizeof(struct voucher));
}

struct lesson *lessons_find(struct lessons *lessons, struct bytes key) {
    return map_find(&lessons->calls, key);
}

struct lesson *lessons_add(struct lessons *lessons, struct bytes key) {
    return find_or_add(&lessons->calls, &lessons->arena, key, sizeof(struct lesson));
}

void lessons_trim(struct lessons *lessons) {
    if (arena_size(&lessons->arena) <= LESSONS_BYTES_MAX) return;
    arena_free(&lessons->arena);
    *lessons = (struct lessons){0};
}

#include "base/map.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

enum { CAPACITY_MIN = 16 };

struct map_entry {
    const uint8_t *key;
    uint32_t size;
    uint32_t hash;
    void *value;
};

/* Contracts choose many of the keys. A secret seed keeps them from choosing collisions. */
static unsigned char seed[crypto_shorthash_KEYBYTES];

static void draw_seed(void) {
    randombytes_buf(seed, sizeof seed);
}

static uint32_t hash_of(struct bytes key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_seed);
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, key.data, key.size, seed);
    return (uint32_t)hash;
}

static struct bytes key_of(const struct map_entry *entry) {
    return (struct bytes){entry->key, entry->size};
}

/* The key's entry, or the empty one where it belongs. */
static struct map_entry *find(const struct map *map, struct bytes key, uint32_t hash) {
    for (size_t at = hash;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && bytes_equal(key_of(entry), key))) return entry;
    }
}

static void grow(struct map *map) {
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : CAPACITY_MIN;
    map->entries = ARENA_NEW(map->arena, struct map_entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->key) *find(map, key_of(entry), entry->hash) = *entry;
    }
}

void *map_find(const struct map *map, struct bytes key) {
    return map->count ? find(map, key, hash_of(key))->value : NULL;
}

static struct map_entry *place(struct map *map, struct bytes key) {
    INVARIANT(key.data && key.size <= UINT32_MAX);
    if (4 * map->count >= 3 * map->capacity) grow(map);
    uint32_t hash = hash_of(key);
    struct map_entry *entry = find(map, key, hash);
    if (!entry->key) {
        *entry = (struct map_entry){key.data, (uint32_t)key.size, hash, NULL};
        map->count++;
    }
    return entry;
}

void **map_place(struct map *map, struct bytes key) {
    return &place(map, key)->value;
}

void *map_intern(struct map *map, struct bytes key, size_t size) {
    struct map_entry *entry = place(map, key);
    if (entry->value) return entry->value;
    uint8_t *memory = arena_zeroed(map->arena, 1, size + key.size + 1);
    entry->key = memcpy(memory + size, key.data, key.size);
    return entry->value = memory;
}

void *map_get(const struct map *map, const char *key) {
    return map_find(map, bytes_of_text(key));
}

void **map_slot(struct map *map, const char *key) {
    return map_place(map, bytes_of_text(key));
}

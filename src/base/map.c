#include "base/map.h"

#include <pthread.h>
#include <sodium.h>
#include <string.h>

enum { CAPACITY_MIN = 16 };

struct map_entry {
    const char *key;
    uint64_t hash;
    void *value;
};

/* Contracts choose many of the keys. A secret seed keeps them from choosing collisions. */
static unsigned char seed[crypto_shorthash_KEYBYTES];

static void draw_seed(void) {
    randombytes_buf(seed, sizeof seed);
}

static uint64_t hash_of(const char *key) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, draw_seed);
    uint64_t hash;
    crypto_shorthash((unsigned char *)&hash, (const unsigned char *)key, strlen(key), seed);
    return hash;
}

/* The key's entry, or the empty one where it belongs. */
static struct map_entry *find(const struct map *map, const char *key, uint64_t hash) {
    for (uint64_t at = hash;; at++) {
        struct map_entry *entry = &map->entries[at & (map->capacity - 1)];
        if (!entry->key || (entry->hash == hash && strcmp(entry->key, key) == 0)) return entry;
    }
}

static void grow(struct map *map) {
    struct map old = *map;
    map->capacity = old.capacity ? 2 * old.capacity : CAPACITY_MIN;
    map->entries = ARENA_NEW(map->arena, struct map_entry, map->capacity);
    for (size_t i = 0; i < old.capacity; i++) {
        const struct map_entry *entry = &old.entries[i];
        if (entry->key) *find(map, entry->key, entry->hash) = *entry;
    }
}

void *map_get(const struct map *map, const char *key) {
    return map->count ? find(map, key, hash_of(key))->value : NULL;
}

void **map_slot(struct map *map, const char *key) {
    if (4 * map->count >= 3 * map->capacity) grow(map);
    uint64_t hash = hash_of(key);
    struct map_entry *entry = find(map, key, hash);
    if (!entry->key) {
        *entry = (struct map_entry){key, hash, NULL};
        map->count++;
    }
    return &entry->value;
}

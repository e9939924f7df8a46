/* A hash map from texts or bytes to pointers. Start with `struct map map = {.arena = arena};`. It
 * keeps the keys that it is given, so they must live as long as it does. */
#pragma once

#include "base/bytes.h"

struct map {
    struct arena *arena;
    struct map_entry *entries;
    size_t capacity;
    size_t count;
};

/* NULL if the key is absent. */
void *map_get(const struct map *map, const char *key);
/* Where the key's value is kept, until the next call. A new key's value is NULL. */
void **map_slot(struct map *map, const char *key);
/* The same two for keys that are bytes. */
void *map_find(const struct map *map, struct bytes key);
void **map_place(struct map *map, struct bytes key);
/* The key's value, or else a new one of `size` zeroed bytes in the map's arena. A copy of the key
 * and a NUL stand right after those bytes. */
void *map_intern(struct map *map, struct bytes key, size_t size);

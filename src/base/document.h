/* A YAML or JSON file as a tree that knows its lines. Scalars stay text, so numbers stay exact. */
#pragma once

#include "base/error.h"
#include "base/text.h"

enum {
    DOCUMENT_BYTES_MAX = 4 << 20,
    DOCUMENT_DEPTH_MAX = 32,
    DOCUMENT_NODES_MAX = 500000, /* An alias counts as all that it stands for. */
    DOCUMENT_ANCHORS_MAX = 256,
};

enum document_kind { DOCUMENT_NULL, DOCUMENT_SCALAR, DOCUMENT_LIST, DOCUMENT_MAP };

struct document {
    enum document_kind kind;
    const char *file;
    size_t line;
    const char *key; /* In a map. */
    size_t key_line;
    const char *text;
    bool quoted;
    struct document *items;
    size_t count;
};

/* All errors here are usage errors that start with file and line. */
MUST_USE bool document_parse(struct arena *arena, const struct document **out, const char *file,
                             const char *text, struct error *err);

void document_error(const struct document *node, struct error *err, const char *format, ...)
    PRINTF_LIKE(3);
#define document_failure(...) (document_error(__VA_ARGS__), false)

/* NULL if the key is missing or has no value, or if `map` is NULL or no map. */
const struct document *document_get(const struct document *map, const char *key);
/* The same whatever the key's letter case, - and _, so that an optional key is not missed. */
const struct document *document_find(const struct document *map, const char *key);
bool document_same_key(const char *a, const char *b);
struct text_list document_keys(struct arena *arena, const struct document *map);

MUST_USE bool document_expect(const struct document *node, enum document_kind kind,
                              struct error *err);
/* A map with none but these keys, separated by commas. */
MUST_USE bool document_expect_keys(struct arena *arena, const struct document *map,
                                   const char *keys, struct error *err);
MUST_USE bool document_require(const struct document *map, const struct document **out,
                               const char *key, struct error *err);

struct document_list {
    const struct document *items;
    size_t count;
};

/* A list's items. NULL has none, and anything else is a list of one. */
struct document_list document_items(const struct document *node);

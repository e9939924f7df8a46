#include "profile/manifest.h"

#include <string.h>
#include <unistd.h>

#include "base/embedded.h"
#include "base/file.h"
#include "base/log.h"
#include "expr/value.h"

struct text_list source_built_in_names(struct arena *arena, const char *folder) {
    struct text_list names = {0};
    for (const struct embedded_file *file = embedded_files; file->path; file++) {
        if (!text_starts_with(file->path, folder)) continue;
        const char *name = file->path + strlen(folder);
        text_list_add(arena, &names, arena_copy(arena, name, strcspn(name, ".")));
    }
    return names;
}

bool source_load(struct arena *arena, const struct document **out, const char *setting,
                 const char *name, const char *folder, const char *extension, struct error *err) {
    const char *path = arena_printf(arena, "%s%s%s", folder, name, extension);
    const char *built_in = embedded_text(path);
    if (built_in)
        return document_parse(arena, out, arena_printf(arena, "built-in %s", path), built_in, err);
    if (!strpbrk(name, "./") && access(name, F_OK) != 0)
        return failure(err, ERROR_USAGE, "%s is \"%s\", which is neither a file nor built in%s",
                       setting, name,
                       text_suggest(arena, name, source_built_in_names(arena, folder)));
    char *text;
    if (!file_read_text(arena, &text, name, DOCUMENT_BYTES_MAX, err))
        return failure_in(err, "%s", setting);
    return document_parse(arena, out, name, text, err);
}

static bool read_integer(struct arena *arena, int64_t *out, const struct document *node,
                         int64_t min, struct error *err) {
    struct value value;
    return value_read(arena, &value, node, type_of_kind(VALUE_NUMBER), err) &&
           (number_to_integer(out, value.number, min, INT64_MAX) ||
            document_failure(node, err, "%s: expected a whole number from %d up, found %s",
                             node->key, (int)min, node->text));
}

static bool override_fact(struct arena *arena, struct chain *chain, const struct document *map,
                          const struct document *entry, struct error *err) {
    struct text_list facts = text_split(arena, CHAIN_FACTS);
    size_t i = 0;
    while (i < facts.count && !document_same_key(facts.items[i], entry->key)) i++;
    if (i == facts.count)
        return document_failure(entry, err, "%s: unknown key %s%s", map->key, entry->key,
                                text_suggest(arena, entry->key, facts));
    if (entry->kind == DOCUMENT_NULL) return true;
    if (document_find(map, facts.items[i]) != entry)
        return document_failure(entry, err, "%s: %s is given twice; keep one", map->key,
                                facts.items[i]);
    return document_expect(entry, DOCUMENT_SCALAR, err) &&
           (chain_set(arena, chain, facts.items[i], entry->text, err) ||
            document_failure(entry, err, "%s.%s: %s", map->key, entry->key, err->message));
}

enum { SLOT_MS_MIN = 100 }; /* A smaller figure is probably in seconds. */

/* A manifest's other keys are its author's and may hold anything: `explorer` counts only if it is
 * a web address, and overrides have a key that is ours by its name. */
static bool load_chain(struct arena *arena, struct manifest *manifest, struct error *err) {
    struct chain *chain = &manifest->chain;
    *chain = chain_find(arena, manifest->chain_id);
    const struct document *explorer = document_find(manifest->document, "explorer");
    struct chain with_explorer = *chain;
    if (explorer && explorer->kind == DOCUMENT_SCALAR &&
        chain_set(arena, &with_explorer, "explorer", explorer->text, &(struct error){0}))
        *chain = with_explorer;

    const struct document *map = document_find(manifest->document, "keepwatchChain");
    if (map && map->kind != DOCUMENT_MAP) {
        log_warning("%s:%zu: %s changes nothing, since it is not like {\"coin\": \"ETH\"}",
                    map->file, map->line, map->key);
        return true;
    }
    for (size_t i = 0; map && i < map->count; i++)
        if (!override_fact(arena, chain, map, &map->items[i], err)) return false;
    const struct document *kind = map ? document_find(map, "blockTime") : NULL;
    bool has_slots = chain->block_time == BLOCK_TIME_SLOTS || chain->block_time == BLOCK_TIME_STEPS;
    return !kind || !has_slots || chain->slot_ms >= SLOT_MS_MIN ||
           document_failure(kind, err,
                            "%s: this blockTime needs a slotMs of at least %d, such as 12000 for "
                            "12 seconds",
                            map->key, SLOT_MS_MIN);
}

bool manifest_load(struct arena *arena, const struct manifest **out, const char *name,
                   struct error *err) {
    struct manifest *manifest = ARENA_NEW(arena, struct manifest, 1);
    *out = manifest;
    manifest->name = name;
    if (!source_load(arena, &manifest->document, "DEPLOYMENT", name, "deployments/", ".json",
                     err) ||
        !document_expect(manifest->document, DOCUMENT_MAP, err))
        return false;
    const struct document *chain = document_find(manifest->document, "chainId");
    const struct document *block = document_find(manifest->document, "deployBlock");
    if (!chain)
        return document_failure(manifest->document, err,
                                "a manifest needs a chainId, such as \"chainId\": 1");
    return read_integer(arena, &manifest->chain_id, chain, 1, err) &&
           (!block || read_integer(arena, &manifest->deploy_block, block, 0, err)) &&
           load_chain(arena, manifest, err);
}

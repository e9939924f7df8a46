#include "relay/watch.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "deployment/identity.h"

static bool read_revision(const struct watch *watch, struct arena *arena, const char **out,
                          struct reader *reader, struct error *err) {
    struct scope *scope = scope_create(arena, watch->profile, watch->identity, reader, NULL);
    enum eval eval;
    while ((eval = scope_revision(scope, out, err)) == EVAL_PENDING)
        if (!reader_fetch(reader, err)) return false;
    return eval == EVAL_DONE;
}

/* A module that is replaced by a wrong one must not silence the relay, least of all about that. */
static bool tolerate_broken_link(struct watch *fresh, struct arena *scratch, struct reader *reader,
                                 const struct cursor *cursor, struct error *err) {
    if (err->kind != ERROR_USAGE || !cursor->modules[0]) return false;
    struct error mismatch = *err;
    if (!identity_resolve_unchecked(&fresh->arena, &fresh->identity, fresh->profile, reader, err))
        return false;
    *err = mismatch;
    fresh->broken_link = arena_strdup(&fresh->arena, mismatch.message);
    return strcmp(fresh->identity->revision, cursor->revision) != 0 &&
           watch_is_covered(fresh, scratch, cursor->modules, "");
}

static bool resolve(struct watch *fresh, struct arena *scratch, struct reader *reader,
                    const struct cursor *cursor, struct error *err) {
    if (!identity_resolve(&fresh->arena, &fresh->identity, fresh->profile, reader, err) &&
        !tolerate_broken_link(fresh, scratch, reader, cursor, err))
        return false;
    fresh->modules = identity_modules_text(&fresh->arena, fresh->identity);
    if (announce_filter(scratch, fresh->profile, fresh->identity).topic_count == 0)
        return failure(err, ERROR_USAGE,
                       "the profile %s gives a relay nothing to do: it has no `announce` entry",
                       fresh->profile->name);
    if (!announce_has_children(fresh->profile)) return true;

    struct scope *scope = scope_create(scratch, fresh->profile, fresh->identity, reader, NULL);
    struct child *children;
    size_t count;
    enum eval eval;
    while ((eval = announce_initial_children(scope, scratch, &children, &count, err)) ==
           EVAL_PENDING)
        if (!reader_fetch(reader, err)) return false;
    if (eval != EVAL_DONE) return false;
    for (size_t i = 0; i < count; i++)
        children_add(&fresh->arena, &fresh->initial_children, &children[i], -1, 0);
    children_sort(&fresh->initial_children);
    return true;
}

static bool refresh(struct watch *watch, struct arena *scratch, const struct header *block,
                    const struct cursor *cursor, struct error *err) {
    struct reader *reader = reader_create(scratch, watch->rpc, block);
    int64_t now_ms = clock_steady_ms();
    if (watch->identity && now_ms - watch->resolved_ms < watch->check_every_ms) {
        const char *revision;
        if (hash_equal(&watch->checked_at, &block->hash)) return true;
        if (!read_revision(watch, scratch, &revision, reader, err)) return false;
        if (strcmp(revision, watch->identity->revision) == 0) return true;
    } else if (watch->identity && !rpc_check_endpoints(watch->rpc, err)) {
        return false;
    }
    struct watch fresh = {watch->profile, watch->rpc, watch->check_every_ms, .resolved_ms = now_ms};
    bool ok = resolve(&fresh, scratch, reader, cursor, err);
    if (ok && fresh.broken_link && !watch->broken_link)
        log_warning("the revision moved from %s to %s, and the relay goes on although %s",
                    cursor->revision, fresh.identity->revision, fresh.broken_link);
    arena_free(ok ? &watch->arena : &fresh.arena);
    if (ok) *watch = fresh;
    return ok;
}

bool watch_refresh(struct watch *watch, const struct header *block, const struct cursor *cursor,
                   struct error *err) {
    struct arena scratch = {0};
    bool ok = refresh(watch, &scratch, block, cursor, err);
    arena_free(&scratch);
    if (ok) watch->checked_at = block->hash;
    return ok;
}

bool watch_is_covered(const struct watch *watch, struct arena *arena, const char *modules,
                      const char *other_modules) {
    struct log_filter filter = announce_filter(arena, watch->profile, watch->identity);
    for (size_t i = 0; i < filter.address_count; i++) {
        const char *address = address_text(arena, &filter.addresses[i]);
        if (!strcasestr(modules, address) && !strcasestr(other_modules, address)) return false;
    }
    return true;
}

/* The present identity with the addresses that a stored identity_modules_text gives. */
static const struct identity *identity_as_stored(struct arena *arena,
                                                 const struct identity *present, const char *text) {
    struct identity *former = arena_copy(arena, present, sizeof *present);
    struct module *modules =
        arena_copy(arena, present->modules, present->module_count * sizeof *modules);
    struct text_list stored = text_split(arena, text);
    for (size_t i = 0; i < present->module_count; i++) {
        const char *prefix = arena_printf(arena, "%s=", modules[i].name);
        for (size_t j = 0; j < stored.count; j++) {
            struct address address;
            if (strncmp(stored.items[j], prefix, strlen(prefix)) == 0 &&
                hex_parse_exact(address.bytes, ADDRESS_BYTES, stored.items[j] + strlen(prefix)))
                modules[i].address = address;
        }
    }
    former->modules = modules;
    return former;
}

struct addresses {
    struct address *items;
    size_t count;
};

static void add_addresses(struct arena *arena, struct addresses *list, struct log_filter filter,
                          const struct log_filter *unless_in) {
    for (size_t i = 0; i < filter.address_count; i++)
        if (!unless_in || !filter_has_address(unless_in, &filter.addresses[i]))
            *ARENA_PUSH(arena, list->items, list->count) = filter.addresses[i];
}

static void set_addresses(struct log_filter *filter, struct addresses *list) {
    if (list->count > 0) qsort(list->items, list->count, sizeof *list->items, address_compare);
    filter->addresses = list->items;
    filter->address_count = list->count;
}

static struct log_filter filter_of(struct arena *arena, const struct reading *reading,
                                   const struct identity *identity) {
    return reading->only_children ? announce_origin_filter(arena, reading->profile, identity)
                                  : announce_filter(arena, reading->profile, identity);
}

int64_t watch_sought(const struct watch *watch, struct arena *arena) {
    struct log_filter filter = announce_filter(arena, watch->profile, watch->identity);
    /* A sum, so that the order of the profile's entries does not matter. */
    uint64_t sum = announce_has_children(watch->profile);
    for (size_t i = 0; i < filter.topic_count; i++)
        sum += (uint64_t)fingerprint_of(BYTES_OF(filter.topics[i].bytes));
    return (int64_t)(sum % INT64_MAX);
}

void watch_aim(const struct watch *watch, struct arena *arena, struct reading *reading,
               const struct ledger *ledger) {
    struct addresses all = {0}, retired = {0};
    reading->profile = watch->profile;
    reading->identity = watch->identity;
    reading->children = &ledger->children;
    reading->filter = filter_of(arena, reading, watch->identity);
    add_addresses(arena, &all, reading->filter, NULL);
    set_addresses(&reading->filter, &all);

    /* A replaced contract may have spoken between the cursor and its replacement. */
    const struct identity *former =
        identity_as_stored(arena, watch->identity, ledger->cursor.modules);
    add_addresses(arena, &retired, filter_of(arena, reading, former), &reading->filter);
    set_addresses(&reading->retired, &retired);
    reading->former = retired.count > 0 ? former : NULL;

    add_addresses(arena, &all, reading->retired, NULL);
    for (size_t i = 0; i < ledger->children.count; i++)
        if (reading_hears(reading, &ledger->children.items[i].child))
            *ARENA_PUSH(arena, all.items, all.count) = ledger->children.items[i].address;
    set_addresses(&reading->filter, &all);
}

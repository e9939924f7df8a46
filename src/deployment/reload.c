#include "deployment/reload.h"

#include <string.h>

#include "base/digest.h"

enum { FINGERPRINT_BYTES = 8 };

static bool refuse(const char *what, struct error *err) {
    return failure(err, ERROR_USAGE, "%s has changed, which needs a restart", what);
}

bool reload_check_fixed(const struct setup *fresh, const struct setup *old, const char *names,
                        struct error *err) {
    struct text_list list = text_split(fresh->arena, names);
    for (size_t i = 0; i < list.count; i++) {
        const char *now, *before;
        if (!settings_text(fresh->settings, &now, list.items[i], err) ||
            !settings_text(old->settings, &before, list.items[i], err))
            return false;
        if (strcmp(now ? now : "", before ? before : "") != 0) return refuse(list.items[i], err);
    }
    return true;
}

bool reload_read(struct setup *fresh, const struct setup *old, struct error *err) {
    struct arena empty = {0};
    struct arena *arena = ARENA_NEW(&empty, struct arena, 1);
    *arena = empty;
    *fresh = (struct setup){.arena = arena};
    bool ok = settings_reread(arena, &fresh->settings, old->settings, err) &&
              setup_load(fresh, arena, fresh->settings, old->clock, err);
    fresh->reloads = old->reloads + 1;
    if (!ok) return false;
    if (fresh->place.chain_id != old->place.chain_id) return refuse("the chainId", err);
    if (!address_equal(&fresh->profile->core, &old->profile->core))
        return refuse("the core contract", err);
    return reload_check_fixed(fresh, old, "STATE_DIR, DATABASE_URL, LEASE_S", err);
}

static bool fits_chain(const struct setup *setup, struct error *err) {
    struct arena arena = {0};
    struct header head;
    const struct identity *identity;
    bool ok = header_fetch(setup->rpc, &head, "latest", err) &&
              identity_resolve(&arena, &identity, setup->profile,
                               reader_create(&arena, setup->rpc, &head), LINKS_CHECKED, err);
    arena_free(&arena);
    return ok;
}

bool reload_check_chain(const struct setup *fresh, const struct setup *old, struct error *err) {
    return fits_chain(fresh, err) || !fits_chain(old, &(struct error){0});
}

void reload_commit(struct setup *setup, const struct setup *fresh) {
    struct setup old = *setup;
    *setup = *fresh;
    setup->store = old.store;
    old.store = NULL;
    setup_close(&old);
}

static void put_document(struct buffer *out, const struct document *node) {
    const char *key = node->key ? node->key : "", *text = node->text ? node->text : "";
    buffer_printf(out, "%d %zu %zu:%s %zu:%s\n", (int)node->kind, node->count, strlen(key), key,
                  strlen(text), text);
    for (size_t i = 0; i < node->count; i++) put_document(out, &node->items[i]);
}

static const char *document_text(struct arena *arena, const struct document *root) {
    struct buffer text = {.arena = arena};
    put_document(&text, root);
    return buffer_text(&text);
}

struct fingerprint {
    const char *file;
    const char *label; /* How its line starts. */
    const char *line;
};

static struct fingerprint fingerprint_of(struct arena *arena, const char *role, const char *file,
                                         const char *content) {
    struct sha256 digest = digest_sha256(bytes_of_text(content));
    const char *label = arena_printf(arena, "\n%s=", role);
    const char *hex = hex_text(arena, (struct bytes){digest.bytes, FINGERPRINT_BYTES});
    return (struct fingerprint){file, label, arena_printf(arena, "%s%s", label, hex)};
}

static size_t list_fingerprints(struct arena *arena, struct fingerprint **out,
                                const struct setup *setup) {
    const struct profile *profile = setup->profile;
    const struct document *manifest = profile->manifest->document;
    struct text_list paths = settings_paths(setup->settings);
    struct fingerprint *items = *out = ARENA_NEW(arena, struct fingerprint, paths.count + 2);
    for (size_t i = 0; i < paths.count; i++)
        *items++ = fingerprint_of(
            arena, text_printable(arena, paths.items[i]), paths.items[i],
            settings_plain_text(arena, setup->settings, paths.items[i], profile->param_names));
    *items++ = fingerprint_of(arena, "DEPLOYMENT", manifest->file, document_text(arena, manifest));
    *items++ = fingerprint_of(arena, "PROFILE", profile->document->file,
                              document_text(arena, profile->document));
    return (size_t)(items - *out);
}

char *reload_fingerprints(struct arena *arena, const struct setup *setup) {
    struct buffer text = {.arena = arena};
    struct fingerprint *items;
    for (size_t i = 0, count = list_fingerprints(arena, &items, setup); i < count; i++)
        buffer_puts(&text, items[i].line);
    buffer_printf(&text, "\ndigest=%s", setup->profile->digest);
    return buffer_text(&text);
}

struct text_list reload_changed_files(struct arena *arena, const struct setup *setup,
                                      const char *fingerprints) {
    struct text_list changed = {0};
    struct fingerprint *items;
    for (size_t i = 0, count = list_fingerprints(arena, &items, setup); i < count; i++)
        if (strstr(fingerprints, items[i].label) && !strstr(fingerprints, items[i].line))
            text_list_add(arena, &changed, items[i].file);
    /* Only the digest shows an edit of an ABI file, or of a param in the environment. */
    if (*fingerprints && !changed.count && !strstr(fingerprints, setup->profile->digest))
        text_list_add(arena, &changed, setup->profile->document->file);
    return changed;
}

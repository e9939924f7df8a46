#include "cli/init/bind.h"

#include <string.h>

struct role {
    const struct document *contract;
    struct abi expected;
    const struct init_source *source; /* NULL while it keeps the built-in ABI. */
};

struct comparison {
    struct arena *arena;
    struct text_list *differences;
};

#define NOTE(comparison, ...)                                                                      \
    text_list_add((comparison).arena, (comparison).differences,                                    \
                  arena_printf((comparison).arena, __VA_ARGS__))

/* Of that kind and name; among overloads, the one with the same types. */
static struct abi_item *find_item(const struct abi *abi, const struct abi_item *like) {
    struct abi_item *found = NULL;
    for (struct abi_item *item = abi->items; item < abi->items + abi->count; item++)
        if (item->kind == like->kind && strcmp(item->name, like->name) == 0 &&
            (!found || hash_equal(&item->hash, &like->hash)))
            found = item;
    return found;
}

static size_t shared_names(const struct role *role, const struct init_source *source) {
    size_t count = 0;
    for (size_t i = 0; i < role->expected.count; i++)
        count += find_item(&source->abi, &role->expected.items[i]) != NULL;
    return count;
}

static bool assign(struct role *roles, size_t count, const struct init_source *source,
                   struct error *err) {
    struct role *best = roles;
    for (struct role *role = roles; role < roles + count; role++)
        if (shared_names(role, source) > shared_names(best, source)) best = role;
    if (shared_names(best, source) == 0)
        return failure(err, ERROR_USAGE, "%s shares no name with any contract of this profile",
                       source->path);
    for (struct role *role = roles; role < roles + count; role++) {
        if (role != best && shared_names(role, source) < role->expected.count) continue;
        if (role->source)
            return failure(err, ERROR_USAGE, "both %s and %s look like the profile's %s",
                           role->source->path, source->path, role->contract->key);
        role->source = source;
    }
    return true;
}

/* The tuple's size if no field has that name. */
static size_t position_of(const struct abi_type *tuple, const char *name) {
    size_t i = 0;
    while (i < tuple->size && (!*name || strcmp(tuple->fields[i].name, name) != 0)) i++;
    return i;
}

/* Their field of the same name, else the one in the same place unless its name is another of ours.
 */
static size_t counterpart(const struct abi_type *ours, const struct abi_type *theirs, size_t i) {
    size_t named = position_of(theirs, ours->fields[i].name);
    if (named < theirs->size || i >= theirs->size) return named;
    return position_of(ours, theirs->fields[i].name) == ours->size ? i : theirs->size;
}

static const char *field_path(struct arena *arena, const char *where, const struct abi_type *tuple,
                              size_t i) {
    const char *name = tuple->fields[i].name;
    if (*name) return arena_printf(arena, "%s %s", where, name);
    return tuple->size == 1 ? where : arena_printf(arena, "%s #%zu", where, i + 1);
}

static void compare_fields(struct comparison comparison, const char *where,
                           const struct abi_type *ours, const struct abi_type *theirs) {
    bool *is_matched = ARENA_NEW(comparison.arena, bool, theirs->size + 1);
    for (size_t i = 0; i < ours->size; i++) {
        const char *path = field_path(comparison.arena, where, ours, i);
        size_t j = counterpart(ours, theirs, i);
        is_matched[j] = true;
        if (j == theirs->size) {
            NOTE(comparison, "%s: missing from your ABI", path);
            continue;
        }
        const struct abi_field *our = &ours->fields[i], *their = &theirs->fields[j];
        if (*our->name && *their->name && strcmp(our->name, their->name) != 0)
            NOTE(comparison, "%s: your ABI has %s in its place", path, their->name);
        if (j != i) NOTE(comparison, "%s: number %zu in your ABI, not %zu", path, j + 1, i + 1);
        if (our->indexed != their->indexed)
            NOTE(comparison, "%s: %sindexed in your ABI", path, their->indexed ? "" : "not ");
        if (our->type->kind == ABI_TUPLE && their->type->kind == ABI_TUPLE)
            compare_fields(comparison, path, our->type, their->type);
        else if (strcmp(our->type->canonical, their->type->canonical) != 0)
            NOTE(comparison, "%s: %s in your ABI, not %s", path, their->type->canonical,
                 our->type->canonical);
    }
    for (size_t j = 0; j < theirs->size; j++)
        if (!is_matched[j])
            NOTE(comparison, "%s: only in your ABI, as %s",
                 field_path(comparison.arena, where, theirs, j), theirs->fields[j].type->canonical);
}

static void note_missing(struct comparison comparison, const char *where, const struct abi *theirs,
                         const struct abi_item *ours) {
    struct text_list names = {0};
    for (size_t i = 0; i < theirs->count; i++)
        if (theirs->items[i].kind == ours->kind)
            text_list_add(comparison.arena, &names, theirs->items[i].name);
    const char *nearest = text_nearest(ours->name, names);
    NOTE(comparison, "%s: missing from your ABI%s%s", where, nearest ? ", which has " : "",
         nearest ? nearest : "");
}

static void compare(struct comparison comparison, const struct role *role) {
    struct arena *arena = comparison.arena;
    for (size_t i = 0; i < role->expected.count; i++) {
        const struct abi_item *ours = &role->expected.items[i];
        struct abi_item *theirs = find_item(&role->source->abi, ours);
        const char *where = arena_printf(arena, "%s.%s", role->contract->key, ours->name);
        if (!theirs) {
            note_missing(comparison, where, &role->source->abi, ours);
            continue;
        }
        if ((ours->mutability >= ABI_VIEW) != (theirs->mutability >= ABI_VIEW))
            NOTE(comparison, "%s: %s view in your ABI", where,
                 theirs->mutability >= ABI_VIEW ? "a" : "no");
        compare_fields(comparison, arena_printf(arena, "%s argument", where), ours->inputs,
                       theirs->inputs);
        compare_fields(comparison, arena_printf(arena, "%s result", where), ours->outputs,
                       theirs->outputs);
        /* The profile reads a lone result by a name that Solidity authors often leave out. */
        const struct abi_type *results = theirs->outputs;
        if (results->size == 1 && !*results->fields->name && results->depth == 1 &&
            strcmp(results->canonical, ours->outputs->canonical) == 0)
            theirs->outputs = ours->outputs;
    }
}

/* The built-in text with the block under each bound contract's `abi:` replaced. */
static void append_rebound(struct buffer *out, const char *text, const struct role *roles,
                           size_t count) {
    size_t skip_deeper_than = SIZE_MAX;
    for (size_t line = 1, size; *text; line++, text += size) {
        size_t indent = strspn(text, " ");
        size = strcspn(text, "\n");
        size += text[size] == '\n';
        if (indent > skip_deeper_than) continue;
        const struct role *role = roles;
        while (role < roles + count &&
               !(role->source && document_get(role->contract, "abi")->key_line == line))
            role++;
        skip_deeper_than = role < roles + count ? indent : SIZE_MAX;
        if (role == roles + count) {
            buffer_append(out, text, size);
            continue;
        }
        buffer_printf(out, "%*sabi: # From %s\n", (int)indent, "",
                      text_printable(out->arena, role->source->path));
        for (size_t i = 0; i < role->source->abi.count; i++)
            buffer_printf(out, "%*s  - %s\n", (int)indent, "",
                          abi_signature_text(out->arena, &role->source->abi.items[i]));
    }
}

bool init_bind(struct arena *arena, struct init_binding *out, const char *text,
               const struct document *root, const struct init_source *sources, size_t source_count,
               struct error *err) {
    *out = (struct init_binding){0};
    const struct document *contracts = document_get(root, "contracts");
    struct role *roles = NULL;
    size_t count = 0;
    for (size_t i = 0; i < contracts->count; i++) {
        struct role role = {.contract = &contracts->items[i]};
        struct document_list lines = document_items(document_get(role.contract, "abi"));
        for (size_t j = 0; j < lines.count; j++)
            if (!abi_add_signature(arena, &role.expected, lines.items[j].text, err)) return false;
        if (role.expected.count) *ARENA_PUSH(arena, roles, count) = role;
    }
    INVARIANT(roles);
    for (size_t i = 0; i < source_count; i++)
        if (!assign(roles, count, &sources[i], err)) return false;
    for (const struct role *role = roles; role < roles + count; role++) {
        const char *origin = role->source ? text_printable(arena, role->source->path)
                                          : "the built-in ABI, as no file matched";
        text_list_add(arena, &out->bound,
                      arena_printf(arena, "%s: %s", role->contract->key, origin));
        if (role->source) compare((struct comparison){arena, &out->differences}, role);
    }
    struct buffer profile = {.arena = arena};
    buffer_puts(&profile,
                "# A copy of a built-in profile. Each abi marked \"From\" is your own.\n");
    for (size_t i = 0; i < out->differences.count; i++)
        buffer_printf(&profile, "#   %s\n", out->differences.items[i]);
    buffer_char(&profile, '\n');
    append_rebound(&profile, text, roles, count);
    out->text = buffer_text(&profile);
    return true;
}

#include "deployment/inspect.h"

#include <strings.h>

#include "base/log.h"

static bool holds_address(const struct document *node, const char *address) {
    for (size_t i = 0; i < node->count; i++)
        if (holds_address(&node->items[i], address)) return true;
    return node->text && strcasecmp(node->text, address) == 0;
}

static bool has_running_service(struct arena *arena, const struct store_place *place) {
    struct store *store;
    struct state_summary *states;
    size_t count;
    struct error ignored;
    bool runs = false;
    if (store_open(&store, place, STORE_EXISTING, &ignored) && store &&
        state_list(store, arena, &states, &count, &ignored))
        for (size_t i = 0; i < count; i++) runs |= states[i].running;
    store_close(store);
    return runs;
}

/* The profile names the core contract, and so the store. This finds it without the profile. */
static bool find_place(struct setup *setup, const struct manifest *manifest) {
    struct arena *arena = setup->arena;
    struct store_place place;
    struct text_list cores;
    struct error ignored;
    if (!store_place_read(arena, &place, setup->settings, manifest->chain_id, "", &ignored) ||
        !store_list_cores(arena, &cores, &place, &ignored))
        return false;
    size_t found = 0;
    for (size_t i = 0; i < cores.count; i++) {
        if (!holds_address(manifest->document, cores.items[i]) ||
            !store_place_read(arena, &place, setup->settings, manifest->chain_id, cores.items[i],
                              &ignored) ||
            !has_running_service(arena, &place))
            continue;
        setup->place = place;
        found++;
    }
    return found == 1;
}

bool inspect_load(struct setup *out, struct arena *arena, struct settings *settings,
                  struct clock *clock, struct error *err) {
    if (setup_load(out, arena, settings, clock, err)) return true;
    struct profile *bare = ARENA_NEW(arena, struct profile, 1);
    const char *deployment;
    struct error ignored;
    if (out->profile || !settings_require(settings, &deployment, "DEPLOYMENT", &ignored) ||
        !manifest_load(arena, &bare->manifest, deployment, &ignored) ||
        !find_place(out, bare->manifest))
        return false;
    out->profile = bare;
    log_warning("the profile does not load, so this shows what runs for %s: %s",
                out->place.deployment, err->message);
    return true;
}

bool inspect_has_profile(const struct setup *setup) {
    return setup->profile->rules;
}

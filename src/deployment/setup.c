#include "deployment/setup.h"

#include "profile/load.h"

bool setup_load(struct setup *out, struct arena *arena, struct settings *settings,
                struct clock *clock, struct error *err) {
    *out = (struct setup){.arena = arena, .settings = settings, .clock = clock};
    return profile_load(arena, &out->profile, settings, err) &&
           settings_check_names(settings, out->profile->setting_names, err) &&
           store_place_read(arena, &out->place, settings, out->profile->manifest->chain_id,
                            hex_text(arena, BYTES_OF(out->profile->core.bytes)), err);
}

bool setup_node(struct setup *setup, struct error *err) {
    struct rpc_options options;
    if (setup->rpc) return true;
    if (!rpc_options_read(&options, setup->settings, setup->profile->manifest->chain_id, err))
        return false;
    options.clock = setup->clock;
    setup->rpc = rpc_create(&options);
    return true;
}

bool setup_store(struct setup *setup, enum store_opening opening, struct error *err) {
    if (setup->store) return true;
    if (!store_open(&setup->store, &setup->place, opening, err)) return false;
    return setup->store ||
           failure(
               err, ERROR_USAGE,
               "this deployment has no state in %s; check STATE_DIR, DATABASE_URL and DEPLOYMENT",
               store_place_name(setup->arena, &setup->place));
}

void setup_close(struct setup *setup) {
    if (setup->store) store_close(setup->store);
    if (setup->rpc) rpc_destroy(setup->rpc);
    if (!setup->reloads) return;
    struct arena arena = *setup->arena; /* It lives in its own memory. */
    arena_free(&arena);
}

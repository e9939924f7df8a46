#include "cli/setup.h"

#include <inttypes.h>

#include "cli/output.h"

bool setup_open(struct setup *out, const struct invocation *invocation, struct error *err) {
    bool ok = setup_load(out, invocation->arena, invocation->settings, invocation->clock, err);
    out->invocation = invocation;
    return ok;
}

void setup_put_identity(const struct setup *setup, struct buffer *out,
                        const struct identity *identity, bool accepted) {
    const struct profile *profile = setup->profile;
    json_put_integer(out, "chainId", profile->manifest->chain_id);
    json_put_text(out, "deployment", profile->manifest->name);
    json_put_text(out, "profile", profile->name);
    json_put_text(out, "digest", profile->digest);
    json_open(out, "contracts", '{');
    for (size_t i = 0; i < identity->module_count; i++)
        json_put_text(out, identity->modules[i].name,
                      address_text(out->arena, &identity->modules[i].address));
    json_close(out, '}');
    json_put_text(out, "revision", identity->revision);
    json_put_bool(out, "accepted", accepted);
    json_put_text(out, "store", store_place_name(out->arena, &setup->place));
}

static void describe_identity(const struct setup *setup, struct buffer *out,
                              const struct identity *identity, int64_t block, bool accepted) {
    const struct profile *profile = setup->profile;
    struct arena *arena = out->arena;
    output_field(out, "Network",
                 arena_printf(arena, "chain %" PRId64 " at block %" PRId64 ", from %s",
                              profile->manifest->chain_id, block, rpc_endpoint_name(setup->rpc)));
    output_field(out, "Deployment", profile->manifest->name);
    output_field(out, "Profile", profile->name);
    for (size_t i = 0; i < identity->module_count; i++)
        output_field(out, arena_printf(arena, "  %s", identity->modules[i].name),
                     address_text(arena, &identity->modules[i].address));
    output_field(out, "Revision", *identity->revision ? identity->revision : "none");
    output_field(out, "Acceptance",
                 accepted ? "accepted" : "not accepted; live use needs `keepwatch accept`");
    output_field(out, "Store", store_place_name(arena, &setup->place));
}

const char *setup_identity_text(struct arena *arena, const struct identity *identity,
                                bool accepted) {
    return arena_printf(
        arena, "revision %s, %s: %s", *identity->revision ? identity->revision : "none",
        accepted ? "accepted" : "not accepted", identity_modules_text(arena, identity));
}

void setup_print_identity(const struct setup *setup, const struct identity *identity, int64_t block,
                          bool accepted) {
    struct arena arena = {0};
    struct buffer out = {.arena = &arena};
    if (setup->invocation->json) {
        output_open_line(&out, "identity");
        json_put_integer(&out, "block", block);
        setup_put_identity(setup, &out, identity, accepted);
        output_close_line(&out);
    } else {
        describe_identity(setup, &out, identity, block, accepted);
    }
    output_flush(&out);
    arena_free(&arena);
}

void setup_print_store(const struct setup *setup) {
    struct buffer out = {.arena = setup->invocation->arena};
    const char *name = store_place_name(out.arena, &setup->place);
    if (setup->invocation->json) {
        output_open_line(&out, "store");
        json_put_text(&out, "store", name);
        json_put_bool(&out, "exists", setup->store);
        output_close_line(&out);
    } else {
        output_field(&out, "Store", name);
    }
    output_flush(&out);
}

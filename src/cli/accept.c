/* keepwatch accept */
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/setup.h"
#include "profile/verify.h"
#include "signer/signer.h"

/* The keeper's wallet where it can be told, for contracts that admit only certain callers. No key
 * is needed, so one that cannot be opened is passed over. */
static bool choose_sender(struct address *out, struct settings *settings, struct error *err) {
    const char *named;
    struct signer *signer = NULL;
    if (!settings_text(settings, &named, "KEEPER_ADDRESS", err)) return false;
    if (!address_parse(out, named ? named : STAND_IN_WALLET, err))
        return failure_in(err, "%s", "KEEPER_ADDRESS");
    if (!named && signer_open(&signer, settings, err) && signer) {
        *out = *signer_address(signer);
        signer_close(signer);
    }
    settings_wipe_keys(settings);
    return true;
}

static void print_findings(const struct setup *setup, const struct verification *verification) {
    struct buffer out = {.arena = setup->invocation->arena};
    for (size_t i = 0; i < verification->finding_count; i++) {
        const struct finding *finding = &verification->findings[i];
        if (setup->invocation->json) {
            output_open_line(&out, "check");
            json_put_text(&out, "subject", finding->subject);
            json_put_text(&out, "outcome", finding->exercised ? "passed" : "not_exercised");
            json_put_text(&out, "detail", finding->detail);
            output_close_line(&out);
        } else {
            output_field(&out, finding->exercised ? "Passed" : "Not exercised",
                         arena_printf(out.arena, "%s: %s", finding->subject, finding->detail));
        }
    }
    output_flush(&out);
}

/* From modules in the form "name=address name=address". */
static const char *module_address(struct text_list modules, const char *module) {
    for (size_t i = 0; i < modules.count; i++)
        if (strncmp(modules.items[i], module, strcspn(module, "=") + 1) == 0)
            return strchr(modules.items[i], '=') + 1;
    return "none";
}

struct change {
    const char *what;
    const char *old;
    const char *current;
};

struct changes {
    struct change *items;
    size_t count;
};

static void add_change(struct arena *arena, struct changes *out, struct change change) {
    if (strcmp(change.old, change.current) != 0)
        *ARENA_PUSH(arena, out->items, out->count) = change;
}

static struct changes compare(struct arena *arena, const struct acceptance *old,
                              const struct acceptance *current) {
    struct changes changes = {0};
    struct text_list before = text_split(arena, old->modules),
                     after = text_split(arena, current->modules);
    add_change(arena, &changes, (struct change){"revision", old->revision, current->revision});
    add_change(arena, &changes, (struct change){"profile digest", old->digest, current->digest});
    for (size_t i = 0; i < after.count + before.count; i++) {
        const char *module = i < after.count ? after.items[i] : before.items[i - after.count];
        struct change change = {arena_copy(arena, module, strcspn(module, "=")),
                                module_address(before, module), module_address(after, module)};
        if (i < after.count || strcmp(change.current, "none") == 0)
            add_change(arena, &changes, change);
    }
    return changes;
}

static void print_changes(const struct setup *setup, struct changes changes) {
    struct buffer out = {.arena = setup->invocation->arena};
    for (size_t i = 0; i < changes.count; i++) {
        const struct change *change = &changes.items[i];
        if (setup->invocation->json) {
            output_open_line(&out, "change");
            json_put_text(&out, "what", change->what);
            json_put_text(&out, "old", change->old);
            json_put_text(&out, "new", change->current);
            output_close_line(&out);
        } else {
            output_field(&out, "Changed",
                         arena_printf(out.arena, "%s from %s to %s", change->what, change->old,
                                      change->current));
        }
    }
    output_flush(&out);
}

static bool record(struct setup *setup, const struct verification *verification,
                   struct error *err) {
    struct arena *arena = setup->invocation->arena;
    struct acceptance *old,
        current = {verification->identity->revision, setup->profile->digest,
                   identity_modules_text(arena, verification->identity), clock_wall_ms()};
    struct history_entry entry = {
        .at_ms = current.at_ms,
        .kind = "accept",
        .detail = arena_printf(arena, "profile %s at block %" PRId64 ": %s", setup->profile->name,
                               verification->block, current.modules),
        .digest = current.digest,
        .revision = current.revision,
    };
    if (!store_begin(setup->store, err) ||
        !store_end(setup->store,
                   acceptance_latest(setup->store, arena, &old, NULL, err) &&
                       acceptance_add(setup->store, &current, err) &&
                       history_add(setup->store, &entry, err),
                   err))
        return false;
    if (old) print_changes(setup, compare(arena, old, &current));
    setup_print_identity(setup, verification->identity, verification->block, true);
    return true;
}

static bool verify_and_record(struct setup *setup, struct error *err) {
    struct address sender;
    struct verification verification;
    if (!choose_sender(&sender, setup->invocation->settings, err) || !setup_node(setup, err))
        return false;
    bool passed = profile_verify(setup->invocation->arena, &verification, setup->profile,
                                 setup->rpc, &sender, err);
    print_findings(setup, &verification);
    return passed && setup_store(setup, STORE_CREATE, err) && record(setup, &verification, err);
}

bool command_accept(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    bool ok = setup_open(&setup, invocation, err) && verify_and_record(&setup, err);
    setup_close(&setup);
    return ok;
}

/* keepwatch accept */
#include <inttypes.h>
#include <string.h>

#include "cli/output.h"
#include "cli/setup.h"
#include "deployment/verify.h"
#include "keeper/preview.h"
#include "keeper/schedule.h"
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

static const char *module_address(struct arena *arena, const struct identity *identity,
                                  const char *name) {
    const struct address *address = identity_address(identity, name);
    return address ? address_text(arena, address) : "none";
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
    struct identity before = identity_parse(arena, old->revision, old->modules),
                    after = identity_parse(arena, current->revision, current->modules);
    add_change(arena, &changes, (struct change){"revision", old->revision, current->revision});
    add_change(arena, &changes, (struct change){"profile digest", old->digest, current->digest});
    for (size_t i = 0; i < after.module_count + before.module_count; i++) {
        bool is_current = i < after.module_count;
        const char *name =
            is_current ? after.modules[i].name : before.modules[i - after.module_count].name;
        if (is_current || !identity_address(&after, name))
            add_change(arena, &changes,
                       (struct change){name, module_address(arena, &before, name),
                                       module_address(arena, &after, name)});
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

/* A line of the report, which under --json has its text as `detail`. Close it there. */
static void open_note(const struct setup *setup, struct buffer *out, const char *type,
                      const char *label, const char *text) {
    if (!setup->invocation->json) {
        output_field(out, label, text);
        return;
    }
    output_open_line(out, type);
    json_put_text(out, "detail", text);
}

static void put_first_run(const struct setup *setup, struct buffer *out,
                          const struct first_run *run) {
    enum { NAMED_MAX = 5 };
    struct buffer text = {.arena = out->arena};
    struct text_list named = {run->jobs.items,
                              run->jobs.count < NAMED_MAX ? run->jobs.count : NAMED_MAX};
    buffer_puts(&text, text_join(out->arena, named, ", "));
    if (run->jobs.count > named.count)
        buffer_printf(&text, " and %zu more", run->jobs.count - named.count);
    if (action_has_interval(run->action))
        buffer_printf(&text,
                      "; if something else has run it lately, accept again with --last-run %s=WHEN",
                      run->action->name);
    open_note(setup, out, "first_run", "Runs at once", buffer_text(&text));
    if (!setup->invocation->json) return;
    json_put_text(out, "action", run->action->name);
    json_put_integer(out, "jobs", (int64_t)run->jobs.count);
    output_close_line(out);
}

static void print_preview(const struct setup *setup, const struct preview *preview,
                          const struct limits *limits, struct given_runs given) {
    struct buffer out = {.arena = setup->invocation->arena};
    bool json = setup->invocation->json;
    for (size_t i = 0; i < given.count; i++) {
        open_note(setup, &out, "last_run", "Last run", given.items[i].text);
        if (json) output_close_line(&out);
    }
    for (size_t i = 0; i < preview->first_run_count; i++)
        put_first_run(setup, &out, &preview->first_runs[i]);
    wei most = limits->daily_spend_max + preview->cancel_max;
    open_note(
        setup, &out, "cost", "Cost",
        arena_printf(
            out.arena,
            "at most %s in a day, net of bounties: MAX_DAILY_SPEND_ETH, and %s for a last cancel",
            chain_amount(out.arena, limits->chain, most),
            chain_amount(out.arena, limits->chain, preview->cancel_max)));
    if (json) json_put_wei(&out, "dailyMax", most);
    if (json) output_close_line(&out);
    for (size_t i = 0; i < preview->warnings.count; i++) {
        open_note(setup, &out, "warning", "Warning", preview->warnings.items[i]);
        if (json) output_close_line(&out);
    }
    output_flush(&out);
}

static bool give_runs(struct store *store, struct given_runs given, struct error *err) {
    for (const struct given_run *run = given.items; run < given.items + given.count; run++)
        if (!schedule_give_run(store, run->job_id, run->block, run->block_time, err)) return false;
    return true;
}

static bool record(struct setup *setup, const struct verification *verification,
                   struct given_runs given, struct error *err) {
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
                       give_runs(setup->store, given, err) &&
                       history_add(setup->store, &entry, err),
                   err))
        return false;
    if (old) print_changes(setup, compare(arena, old, &current));
    setup_print_identity(setup, verification->identity, verification->block, true);
    return true;
}

static bool has_keeper_work(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].enabled) return true;
    return false;
}

static bool verify_and_record(struct setup *setup, struct error *err) {
    struct arena *arena = setup->invocation->arena;
    struct settings *settings = setup->invocation->settings;
    const struct profile *profile = setup->profile;
    struct preview_options options = {.profile = profile};
    struct verification verification;
    if (!choose_sender(&options.wallet, settings, err) || !setup_node(setup, err) ||
        !limits_read(&options.limits, settings, &profile->manifest->chain, err))
        return false;
    bool passed = profile_verify(arena, &verification, profile, setup->rpc, &options.wallet, err);
    print_findings(setup, &verification);
    if (!passed || !setup_store(setup, STORE_CREATE, err)) return false;

    options.identity = verification.identity;
    options.rpc = setup->rpc;
    options.store = setup->store;
    struct given_runs given;
    struct preview preview;
    if (!preview_read_runs(arena, &given, &options, setup->invocation->repeats[OPTION_LAST_RUN],
                           err) ||
        !record(setup, &verification, given, err))
        return false;
    if (!has_keeper_work(profile)) return true;
    if (!preview_make(arena, &preview, &options, err))
        return failure_in(err, "%s", "it is accepted, but what will run at once is unknown");
    print_preview(setup, &preview, &options.limits, given);
    return true;
}

bool command_accept(const struct invocation *invocation, struct error *err) {
    struct setup setup;
    bool ok = setup_open(&setup, invocation, err) && verify_and_record(&setup, err);
    setup_close(&setup);
    return ok;
}

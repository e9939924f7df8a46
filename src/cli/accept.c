/* `accept`: prints the checks, what has changed since the last acceptance, and what will run. */
#include <string.h>

#include "cli/command.h"
#include "service/operator.h"
#include "signer/signer.h"

enum { JOBS_NAMED_MAX = 5 };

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

static void print_finding(struct printer *out, const struct finding *finding) {
    print_result(out, "check", finding->exercised ? "Passed" : "Not exercised",
                 "{subject}: {detail}",
                 FIELDS(TEXT_FIELD("subject", finding->subject),
                        TEXT_FIELD("outcome", finding->exercised ? "passed" : "not_exercised"),
                        TEXT_FIELD("detail", finding->detail)));
}

static const char *module_address(struct arena *arena, const struct identity *identity,
                                  const char *name) {
    const struct address *address = identity_address(identity, name);
    return address ? address_text(arena, address) : "none";
}

static void print_change(struct printer *out, const char *what, const char *old,
                         const char *current) {
    if (strcmp(old, current) == 0) return;
    print_result(
        out, "change", "Changed", "{what} from {old} to {new}",
        FIELDS(TEXT_FIELD("what", what), TEXT_FIELD("old", old), TEXT_FIELD("new", current)));
}

static void print_changes(struct printer *out, const struct acceptance *old,
                          const struct profile *profile, const struct identity *after) {
    struct arena *arena = &out->arena;
    struct identity before = identity_parse(arena, old->revision, old->modules);
    print_change(out, "revision", old->revision, after->revision);
    print_change(out, "profile digest", old->digest, profile->digest);
    for (size_t i = 0; i < after->module_count; i++) {
        const char *name = after->modules[i].name;
        print_change(out, name, module_address(arena, &before, name),
                     module_address(arena, after, name));
    }
    for (size_t i = 0; i < before.module_count; i++) {
        const char *name = before.modules[i].name;
        if (!identity_address(after, name))
            print_change(out, name, module_address(arena, &before, name), "none");
    }
}

static void print_first_run(struct printer *out, const struct first_run *run) {
    struct buffer text = {.arena = &out->arena};
    struct text_list named = {run->jobs.items,
                              run->jobs.count < JOBS_NAMED_MAX ? run->jobs.count : JOBS_NAMED_MAX};
    buffer_puts(&text, text_join(&out->arena, named, ", "));
    if (run->jobs.count > named.count)
        buffer_printf(&text, " and %zu more", run->jobs.count - named.count);
    if (action_has_interval(run->action))
        buffer_printf(&text,
                      "; if something else has run it lately, accept again with --last-run %s=WHEN",
                      run->action->name);
    print_result(out, "first_run", "Runs at once", "{detail}",
                 FIELDS(TEXT_FIELD("detail", buffer_text(&text)),
                        TEXT_FIELD("action", run->action->name),
                        INTEGER_FIELD("jobs", (int64_t)run->jobs.count)));
}

static void print_preview(struct printer *out, const struct preview *preview,
                          const struct limits *limits, struct given_runs given) {
    for (size_t i = 0; i < given.count; i++)
        print_result(out, "last_run", "Last run", "{detail}",
                     FIELDS(TEXT_FIELD("detail", given.items[i].text)));
    for (size_t i = 0; i < preview->first_run_count; i++)
        print_first_run(out, &preview->first_runs[i]);
    struct field most =
        AMOUNT_FIELD("dailyMax", limits->chain, limits->daily_spend_max + preview->cancel_max);
    const char *cost =
        fields_word(&out->arena,
                    "at most {dailyMax} in a day, net of bounties: MAX_DAILY_SPEND_ETH, and "
                    "{cancel} for the last cancels",
                    FIELDS(most, AMOUNT_FIELD("cancel", limits->chain, preview->cancel_max)));
    print_result(out, "cost", "Cost", "{detail}", FIELDS(TEXT_FIELD("detail", cost), most));
    for (size_t i = 0; i < preview->warnings.count; i++)
        print_result(out, "warning", "Warning", "{detail}",
                     FIELDS(TEXT_FIELD("detail", preview->warnings.items[i])));
}

static bool has_keeper_work(const struct profile *profile) {
    for (size_t i = 0; i < profile->action_count; i++)
        if (profile->actions[i].enabled) return true;
    return false;
}

bool command_accept(const struct invocation *invocation, struct error *err) {
    struct setup *setup = invocation->setup;
    struct printer *out = invocation->out;
    struct arena *arena = invocation->arena;
    struct settings *settings = invocation->settings;
    const struct profile *profile = setup->profile;
    struct preview_options options = {.profile = profile};
    struct verification verification;
    if (!choose_sender(&options.wallet, settings, err) || !setup_node(setup, err) ||
        !limits_read(&options.limits, settings, &profile->manifest->chain, err))
        return false;
    bool passed = profile_verify(arena, &verification, profile, setup->rpc, &options.wallet, err);
    for (size_t i = 0; i < verification.finding_count; i++)
        print_finding(out, &verification.findings[i]);
    printer_flush(out);
    if (!passed || !setup_store(setup, STORE_CREATE, err)) return false;

    options.identity = verification.identity;
    options.rpc = setup->rpc;
    options.store = setup->store;
    options.place = &setup->place;
    struct given_runs given;
    struct acceptance *old;
    if (!preview_read_runs(arena, &given, &options, invocation->repeats[OPTION_LAST_RUN], err) ||
        !operator_accept(setup, &old, &verification, given, err))
        return false;
    if (old) print_changes(out, old, profile, verification.identity);
    print_identity(out, setup, verification.identity, verification.block, true);
    printer_flush(out);

    struct preview preview;
    if (!has_keeper_work(profile)) return true;
    if (!preview_make(arena, &preview, &options, err))
        return failure_in(err, "%s", "it is accepted, but what will run at once is unknown");
    print_preview(out, &preview, &options.limits, given);
    print_bill(out, &options, settings);
    return true;
}

#include "deployment/verify.h"

#include <inttypes.h>

#include "chain/market.h"
#include "deployment/sample.h"
#include "profile/job.h"
#include "profile/rules.h"

enum { SIMULATED_JOBS_MAX = 20, SLOTS_SHOWN = 3 };

struct verifier {
    struct arena *arena;
    struct verification *out;
    const struct profile *profile;
    struct reader *reader;
    struct scope *scope;
    bool is_ready; /* What the profile's `ready` came out as. */
    struct error *err;
};

/* Adds a finding, and gives true. */
PRINTF_LIKE(4)
static bool note(struct verifier *verifier, bool exercised, const char *subject, const char *format,
                 ...) {
    struct verification *out = verifier->out;
    va_list arguments;
    va_start(arguments, format);
    *ARENA_PUSH(verifier->arena, out->findings, out->finding_count) =
        (struct finding){subject, arena_vprintf(verifier->arena, format, arguments), exercised};
    va_end(arguments);
    return true;
}

static bool fetch_code(struct verifier *verifier, struct bytes *out, const char *name,
                       const struct address *address) {
    const struct rpc_call *call = reader_account(verifier->reader, "eth_getCode", address);
    if (!reader_fetch(verifier->reader, verifier->err) ||
        !read_bytes(verifier->arena, out, call, verifier->err))
        return false;
    return out->size || failure(verifier->err, ERROR_USAGE,
                                "%s (%s) has no code on chain %" PRId64 " at block %" PRId64
                                "; check DEPLOYMENT and RPC_URL",
                                name, address_text(verifier->arena, address),
                                verifier->profile->manifest->chain_id, verifier->out->block);
}

static bool verify_code_hash(struct verifier *verifier, const struct document *entry) {
    struct arena *arena = verifier->arena;
    const struct document *where = document_find(entry, "address");
    const struct document *stated = document_find(entry, "keccak256");
    struct value address, hash;
    struct bytes code;
    if (!where || !stated)
        return document_failure(entry, verifier->err,
                                "each of runtimeCodeHashes needs an address and a keccak256");
    if (!value_read(arena, &address, where, type_of_kind(VALUE_ADDRESS), verifier->err) ||
        !value_read(arena, &hash, stated, type_of_kind(VALUE_BYTES), verifier->err) ||
        !fetch_code(verifier, &code, "an entry of runtimeCodeHashes", &address.address))
        return false;
    struct hash found = keccak256(code);
    return bytes_equal(hash.bytes, BYTES_OF(found.bytes)) ||
           document_failure(
               stated, verifier->err,
               "the code hash of %s is %s, not %s; this is another chain or deployment",
               where->text, hash_text(arena, &found), stated->text);
}

static bool verify_code(struct verifier *verifier) {
    const struct identity *identity = verifier->out->identity;
    for (size_t i = 0; i < identity->module_count; i++) {
        const struct module *module = &identity->modules[i];
        struct bytes code;
        if (address_is_zero(&module->address))
            note(verifier, false, module->name, "this deployment has none");
        else if (!fetch_code(verifier, &code, module->name, &module->address))
            return false;
    }
    note(verifier, true, "code", "every contract has code");
    struct document_list hashes =
        document_items(document_find(verifier->profile->manifest->document, "runtimeCodeHashes"));
    for (size_t i = 0; i < hashes.count; i++)
        if (!verify_code_hash(verifier, &hashes.items[i])) return false;
    return hashes.count
               ? note(verifier, true, "code hashes", "%zu match", hashes.count)
               : note(verifier, false, "code hashes", "the manifest has no runtimeCodeHashes");
}

static enum eval reads_step(void *context, struct error *err) {
    struct verifier *verifier = context;
    enum eval outcome = scope_ready(verifier->scope, &verifier->is_ready, err);
    return verifier->is_ready ? scope_reads(verifier->scope, READS_ALL, err) : outcome;
}

struct trial {
    struct scope *scope;
    const struct action *action;
    struct job *jobs;
    size_t count;
    struct job *job;
    const char *why_not;
    struct execution execution;
    struct simulation simulation;
    bool skipped;
};

static enum eval jobs_step(void *context, struct error *err) {
    struct trial *trial = context;
    return jobs_of_action(trial->scope, &trial->jobs, &trial->count, trial->action, err);
}

static enum eval job_step(void *context, struct error *err) {
    struct trial *trial = context;
    const struct action_rules *rules = trial->action->rules;
    enum eval outcome = job_name(trial->job, err);
    bool is_due = false;
    trial->why_not = NULL;
    if (outcome == EVAL_DONE) outcome = job_due(trial->job, &is_due, err);
    if (outcome == EVAL_DONE && !is_due) outcome = job_why_not(trial->job, &trial->why_not);
    /* What a check gives along with its "no" is not meant to be sent. */
    const struct expr *input = rules->call ? rules->call->operands[CALL_ARGUMENTS] : rules->data;
    trial->skipped = trial->why_not && (input->needs_node || trial->action->asks_apis);
    if (outcome != EVAL_DONE || trial->skipped) return outcome;
    outcome = job_gather(trial->job, err);
    if (outcome == EVAL_DONE) outcome = job_call(trial->job, &trial->execution.call, err);
    if (outcome != EVAL_DONE) return outcome;
    return job_simulate(trial->job, &trial->simulation, &trial->execution, err);
}

static void aim_at(struct trial *trial, size_t index) {
    const struct evaluator *evaluator = &trial->scope->evaluator;
    trial->job = &trial->jobs[index];
    trial->execution = (struct execution){evaluator->wallet, .gas = trial->action->gas,
                                          .price = reader_price(evaluator->reader)};
}

/* Asks for all that the trials will need, so that they share their round trips. */
static enum eval ask_ahead_step(void *context, struct error *err) {
    struct scope *scope = context;
    const struct profile *profile = scope->profile;
    bool is_pending = false;
    for (size_t i = 0; i < profile->action_count; i++) {
        struct trial trial = {scope, .action = &profile->actions[i]};
        if (trial.action->rules->feed) continue;
        enum eval listed = jobs_step(&trial, err);
        is_pending |= listed == EVAL_PENDING;
        for (size_t j = 0; listed == EVAL_DONE && j < trial.count && j < SIMULATED_JOBS_MAX; j++) {
            aim_at(&trial, j);
            is_pending |= job_step(&trial, err) == EVAL_PENDING;
        }
    }
    return is_pending ? EVAL_PENDING : EVAL_DONE;
}

/* An action that is off cannot keep the others from being accepted. */
static bool action_failed(struct verifier *verifier, const struct trial *trial, const char *subject,
                          enum eval outcome) {
    struct error *err = verifier->err;
    if (outcome == EVAL_UNANSWERED) return false;
    if (!trial->action->enabled) return note(verifier, false, subject, "off, and %s", err->message);
    /* What an old log asked for may long have been done. */
    if (trial->action->rules->feed)
        return note(verifier, false, subject, "for a past log, %s", err->message);
    const struct expr *call = trial->action->rules->call;
    const struct rpc_call *answer = trial->execution.call.data.size
                                        ? reader_execute(verifier->reader, &trial->execution)
                                        : NULL;
    if (call && answer && answer->status == RPC_REVERT && !answer->revert.size)
        error_set(err, ERROR_USAGE, "as if the contract had no %s, %s", call->function->canonical,
                  err->message);
    return failure_in(err, "%s, from %s", subject,
                      address_text(verifier->arena, verifier->scope->evaluator.wallet));
}

static enum eval gather_step(void *context, struct error *err) {
    return job_gather(((struct trial *)context)->job, err);
}

static enum eval settle_with_apis(struct verifier *verifier, eval_step *step, struct trial *trial) {
    enum eval outcome;
    int64_t until_ms = 0;
    do outcome = reader_settle(verifier->reader, step, trial, verifier->err);
    while (outcome == EVAL_AWAITED && fetcher_wait(verifier->scope->evaluator.fetcher, &until_ms));
    return outcome;
}

/* A job that is not due may ask a question that makes no sense yet, so this fails nothing. */
static void note_answers(struct verifier *verifier, struct trial *trial) {
    const char *subject = arena_printf(verifier->arena, "apis of %s", trial->job->name);
    if (settle_with_apis(verifier, gather_step, trial) != EVAL_DONE)
        note(verifier, false, subject, "%s", verifier->err->message);
    else
        note(verifier, true, subject, "%s", inputs_text(verifier->arena, job_inputs(trial->job)));
}

static bool verify_job(struct verifier *verifier, struct trial *trial) {
    struct arena *arena = verifier->arena;
    enum eval outcome = settle_with_apis(verifier, job_step, trial);
    const char *subject = arena_printf(arena, "action %s", trial->job->name);
    if (outcome != EVAL_DONE) return action_failed(verifier, trial, subject, outcome);
    if (trial->action->asks_apis && trial->job == trial->jobs) note_answers(verifier, trial);
    if (trial->skipped)
        return note(verifier, false, subject, "its call is known only when it is due (%s)",
                    trial->why_not);
    if (trial->simulation.refusal)
        return note(verifier, true, subject, "refused as expected: %s", trial->simulation.refusal);
    const char *finding = trial->why_not                       ? "simulates, though it is not due"
                          : action_has_interval(trial->action) ? "simulates"
                                                               : "is due and simulates";
    return note(verifier, true, subject, "%s", finding);
}

static void note_slots(struct verifier *verifier, const struct action *action) {
    struct arena *arena = verifier->arena;
    struct text_list slots = {0};
    for (int64_t time = reader_block(verifier->reader)->timestamp; slots.count < SLOTS_SHOWN;) {
        time = cron_next(action->cron, time);
        text_list_add(arena, &slots, clock_text(arena, time * MS_PER_SECOND));
    }
    note(verifier, true, arena_printf(arena, "cron of %s", action->name), "its next slots are %s",
         text_join(arena, slots, ", "));
}

static bool verify_action(struct verifier *verifier, const struct action *action) {
    struct trial trial = {verifier->scope, .action = action};
    const char *subject = arena_printf(verifier->arena, "action %s", action->name);
    if (action->cron) note_slots(verifier, action);
    const struct feed_rules *feed = action->rules->feed;
    if (feed && !sample_feed(verifier->scope, feed, verifier->err)) return false;
    enum eval outcome = reader_settle(verifier->reader, jobs_step, &trial, verifier->err);
    if (outcome != EVAL_DONE) return action_failed(verifier, &trial, subject, outcome);
    if (trial.count == 0)
        return note(verifier, false, subject, "%s",
                    !feed            ? "its list is empty"
                    : feed->children ? "its contracts are found only while running"
                                     : "no recent log gives it a job");
    for (size_t i = 0; i < trial.count; i++) {
        if (i == SIMULATED_JOBS_MAX)
            return note(verifier, false, subject, "the other %zu elements of its list",
                        trial.count - i);
        aim_at(&trial, i);
        if (!verify_job(verifier, &trial)) return false;
    }
    return true;
}

static bool verify_calls(struct verifier *verifier) {
    const struct profile *profile = verifier->profile;
    enum eval outcome = reader_settle(verifier->reader, reads_step, verifier, verifier->err);
    if (outcome != EVAL_DONE)
        return outcome == EVAL_FAILED && profile_mismatch(profile, verifier->err);
    if (!verifier->is_ready)
        return note(verifier, false, "reads, actions", "%s is still false",
                    profile->rules->ready->text);
    for (size_t i = 0; i < profile->rules->read_count; i++)
        note(verifier, true,
             arena_printf(verifier->arena, "read %s", profile->rules->reads[i].name), "decodes");
    if (reader_settle(verifier->reader, ask_ahead_step, verifier->scope, verifier->err) !=
        EVAL_DONE)
        return false;
    for (size_t i = 0; i < profile->action_count; i++)
        if (!verify_action(verifier, &profile->actions[i])) return false;
    return true;
}

static void add_source(struct arena *arena, struct event_sources *out, struct event_source source) {
    for (size_t i = 0; i < out->count; i++)
        if (out->items[i].event == source.event) return;
    if (source.event) *ARENA_PUSH(arena, out->items, out->count) = source;
}

static struct event_sources used_events(struct arena *arena, const struct profile *profile) {
    const struct profile_rules *rules = profile->rules;
    struct event_sources used = {0};
    for (size_t i = 0; i < rules->entry_count; i++)
        add_source(arena, &used, rules->entries[i].source);
    for (size_t i = 0; i < rules->origin_count; i++)
        add_source(arena, &used, rules->origins[i].source);
    for (size_t i = 0; i < profile->action_count; i++) {
        const struct action_rules *action = profile->actions[i].rules;
        for (size_t j = 0; action->feed && j < action->feed->sources.count; j++)
            add_source(arena, &used, action->feed->sources.items[j]);
        for (size_t j = 0; j < action->effects.count; j++)
            add_source(arena, &used, action->effects.items[j]);
        for (size_t j = 0; j < action->bounty_event_count; j++)
            add_source(arena, &used, action->bounty_events[j].source);
    }
    return used;
}

/* Narrows *blocks until the node takes the range. */
static const struct rpc_call *fetch_recent(struct verifier *verifier, int64_t *blocks,
                                           struct event_source source) {
    struct log_filter filter = {scope_address(verifier->scope, source.contract), 1,
                                &source.event->hash, 1};
    const struct rpc_call *call;
    while ((call = sample_logs(verifier->scope, blocks, &filter))->status == RPC_PENDING)
        if (!reader_fetch(verifier->reader, verifier->err) && call->status != RPC_TOO_MUCH)
            return NULL;
    return call;
}

/* One stray log proves nothing against the ABI, so an event fails only if none decodes. */
static bool verify_event(struct verifier *verifier, int64_t *blocks, struct event_source source) {
    struct arena *arena = verifier->arena;
    struct error *err = verifier->err;
    const char *subject =
        arena_printf(arena, "event %s.%s", source.contract->name, source.event->name);
    if (!source.contract->address)
        return note(verifier, false, subject, "its contracts are found only while running");
    const struct rpc_call *call = fetch_recent(verifier, blocks, source);
    if (!call) return false;
    if (!rpc_succeeded(call, err)) return note(verifier, false, subject, "%s", err->message);
    struct evm_log *logs;
    size_t count, decoded = 0;
    if (!read_logs(arena, &logs, &count, call->result, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct abi_value arguments;
        decoded += abi_decode_log(arena, &arguments, source.event, &logs[i], err);
    }
    if (count && !decoded) {
        error_set(err, ERROR_USAGE,
                  "no recent log of the %s decodes (are the right arguments indexed?): %s", subject,
                  err->message);
        return profile_mismatch(verifier->profile, err);
    }
    const char *found =
        count ? arena_printf(arena, "%zu of %zu logs decode", decoded, count) : "no log";
    return note(verifier, count, subject, "%s in the last %" PRId64 " blocks", found, *blocks);
}

static bool verify_events(struct verifier *verifier) {
    struct event_sources used = used_events(verifier->arena, verifier->profile);
    int64_t blocks = sample_blocks(verifier->scope);
    for (size_t i = 0; i < used.count; i++)
        if (!verify_event(verifier, &blocks, used.items[i])) return false;
    return true;
}

bool profile_verify(struct arena *arena, struct verification *out, const struct profile *profile,
                    struct rpc *rpc, const struct address *sender, struct error *err) {
    *out = (struct verification){0};
    struct header head;
    struct bytes code;
    if (!header_fetch(rpc, &head, "latest", err)) return false;
    out->block = head.number;
    struct verifier verifier = {arena, out, profile, reader_create(arena, rpc, &head), .err = err};
    note(&verifier, true, "chain", "is %" PRId64, profile->manifest->chain_id);
    if (!fetch_code(&verifier, &code, "the core contract", &profile->core) ||
        !identity_resolve(arena, &out->identity, profile, verifier.reader, LINKS_CHECKED, err))
        return false;
    size_t checks = profile->rules->checks.count;
    note(&verifier, checks, "links", "%s",
         checks ? arena_printf(arena, "%zu hold", checks) : "the profile has no checks");
    wei tip; /* Only the price that views see depends on it. */
    if (!market_fetch_tip(verifier.reader, &tip, err)) tip = 0;
    reader_set_price(verifier.reader, market_quote(&profile->manifest->chain, &head, tip).price);
    verifier.scope = scope_create(arena, profile, out->identity, verifier.reader, sender);
    struct fetcher *fetcher = verifier.scope->evaluator.fetcher = fetcher_create();
    bool ok = verify_code(&verifier) && verify_calls(&verifier) && verify_events(&verifier);
    fetcher_destroy(fetcher);
    return ok;
}

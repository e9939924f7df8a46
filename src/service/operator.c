#include "service/operator.h"

#include <inttypes.h>
#include <string.h>

#include "keeper/log_actions.h"
#include "keeper/schedule.h"
#include "sender/journal.h"
#include "sender/resolve.h"
#include "sender/tracker.h"
#include "sender/wallet.h"
#include "store/lineage.h"

static bool give_runs(struct store *store, struct given_runs given, struct error *err) {
    for (const struct given_run *run = given.items; run < given.items + given.count; run++)
        if (!schedule_give_run(store, run->job_id, run->block, run->block_time, err)) return false;
    return true;
}

bool operator_accept(struct setup *setup, struct acceptance **old,
                     const struct verification *verification, struct given_runs given,
                     struct error *err) {
    struct arena *arena = setup->arena;
    struct acceptance current = {verification->identity->revision, setup->profile->digest,
                                 identity_modules_text(arena, verification->identity),
                                 clock_wall_ms()};
    struct history_entry entry = {
        .at_ms = current.at_ms,
        .kind = "accept",
        .detail = arena_printf(arena, "profile %s at block %" PRId64 ": %s", setup->profile->name,
                               verification->block, current.modules),
        .digest = current.digest,
        .revision = current.revision,
    };
    bool ok = store_begin(setup->store, err) &&
              acceptance_latest(setup->store, arena, old, NULL, err) &&
              acceptance_add(setup->store, &current, err) && give_runs(setup->store, given, err) &&
              history_add(setup->store, &entry, err);
    return store_end(setup->store, ok, err);
}

/* Says which blocks are in doubt, if the wallet's nonce shows calls that the store does not know.
 */
static bool check_logs_in_doubt(struct setup *setup, struct state *state, struct reader *reader,
                                const struct address *address, int64_t confirmed, int64_t oldest,
                                const struct halt *halt, struct error *err) {
    struct journal journal = {.state = state};
    bool ok = journal_refresh(&journal, err);
    bool is_own = strcmp(halt->kind, HALT_RESTORED) != 0;
    bool is_explained = confirmed <= journal.summary.nonce + (int64_t)journal.nonce_count;
    journal_close(&journal);
    if (!ok || (is_explained && strcmp(halt->kind, HALT_UNEXPLAINED_NONCE) == 0)) return ok;
    struct nonce_use last;
    if (!is_own || !wallet_find_use(reader, setup->arena, &last, address, confirmed - 1))
        last.block = reader_block(reader)->number;
    return failure(err, ERROR_OPERATOR,
                   "nothing changed: logs from block %" PRId64 " on may have had calls that this "
                   "store does not know. After a restore, add --from-block %" PRId64
                   ", and earlier logs get no call. If those transactions were not a keeper's, add "
                   "--from-block 0",
                   oldest, last.block);
}

/* Only the operator knows whether transactions that the journal lacks have served logs. */
static bool check_from_block(struct setup *setup, struct state *state, const struct halt *halt,
                             int64_t from_block, struct error *err) {
    int64_t oldest;
    struct address address;
    struct reader *reader;
    struct wallet_facts wallet;
    if (!log_actions_find_oldest(setup->store, setup->arena, &oldest, err)) return false;
    if (oldest < 0)
        return from_block < 0 ||
               failure(err, ERROR_USAGE,
                       "--from-block applies only to a relay's halt, or to a keeper that serves "
                       "logs with `on`");
    if (!address_parse(&address, state->key.wallet, err) ||
        !wallet_fetch_latest(setup->rpc, setup->arena, &reader, &wallet, &address, err))
        return false;
    if (from_block < 0)
        return check_logs_in_doubt(setup, state, reader, &address, wallet.confirmed, oldest, halt,
                                   err);
    return from_block <= reader_block(reader)->number + 1 ||
           failure(err, ERROR_USAGE,
                   "--from-block %" PRId64 " would skip future blocks: the chain is at %" PRId64,
                   from_block, reader_block(reader)->number);
}

static bool resolve_keeper_halt(struct setup *setup, struct state *state, const char **detail,
                                const struct halt *halt, int64_t from_block, struct error *err) {
    struct acceptance *acceptance;
    if (!acceptance_latest(setup->store, setup->arena, &acceptance, NULL, err)) return false;
    struct history_entry entry = {.state_id = state->id,
                                  .at_ms = clock_wall_ms(),
                                  .kind = "resolve",
                                  .digest = setup->profile->digest,
                                  .revision = acceptance ? acceptance->revision : ""};
    if (!setup_node(setup, err) || !check_from_block(setup, state, halt, from_block, err))
        return false;
    if (from_block > 0)
        entry.detail =
            arena_printf(setup->arena, "logs before block %" PRId64 " count as served", from_block);
    bool ok = sender_resolve(state, setup->rpc, setup->arena, &entry, halt, err) &&
              log_actions_pass_over(setup->store, from_block, err);
    *detail = entry.detail;
    return store_end(setup->store, ok, err);
}

bool operator_resolve_halt(struct setup *setup, struct resolution *out, const char *id,
                           int64_t from_block, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(setup->store, setup->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        struct state *state = &states[i].state;
        struct halt *halt;
        if (!halt_current(state, setup->arena, &halt, err)) return false;
        if (!halt || strcmp(id, arena_printf(setup->arena, "%" PRId64, halt->id)) != 0) continue;
        *out = (struct resolution){.halt_id = halt->id};
        if (state->key.service == SERVICE_RELAY)
            return relay_resolve(setup, state, &out->rewound, halt, from_block, err);
        return resolve_keeper_halt(setup, state, &out->detail, halt, from_block, err);
    }
    return failure(err, ERROR_OPERATOR,
                   "nothing changed: %s is not a current halt; see `keepwatch status`", id);
}

bool operator_resolve_post(struct setup *setup, const char *destination, const char *key,
                           enum post_answer answer, struct error *err) {
    struct state_summary *states;
    size_t count;
    if (!state_list(setup->store, setup->arena, &states, &count, err)) return false;
    for (size_t i = 0; i < count; i++) {
        const struct state *state = &states[i].state;
        if (state->key.live && state->key.service == SERVICE_RELAY)
            return outbox_resolve(state, setup->arena, destination, key, answer, err);
    }
    return failure(err, ERROR_OPERATOR, "no relay has published from this store");
}

#include "relay/relay.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "deployment/halt.h"
#include "deployment/identity.h"

enum {
    CHAIN_CHANGES_MAX = 3,
    /* Views are read at the pass's head, whose state a node keeps for only a few minutes. */
    PASS_MS_MAX = MS_PER_MINUTE,
};

static int64_t steady_ms(const struct relay *relay) {
    struct clock *clock = rpc_clock(relay->options.rpc);
    return clock->now_ms(clock);
}

static int64_t wall_ms(const struct relay *relay) {
    struct clock *clock = rpc_clock(relay->options.rpc);
    return clock->wall_ms(clock);
}

static void allow_sending(struct relay *relay, bool allowed) {
    relay->sending = allowed;
    if (!relay->options.outbox) return;
    if (allowed)
        outbox_resume(relay->options.outbox, relay->first_head.number);
    else
        outbox_pause(relay->options.outbox);
}

static void update_health(struct relay *relay) {
    const struct relay_summary *summary = &relay->summary;
    const struct error *broken_link = &relay->deployment.broken_link;
    struct relay_health *health = &relay->health;
    health->broken_link = broken_link->kind == ERROR_NONE ? NULL : broken_link->message;
    if (!relay->scan.cursor.exists || !relay->scan.loaded) return;
    health->cursor_block = relay->scan.cursor.block;
    health->undecodable_count = summary->undecodable_count;
    if (health->head >= 0) return;
    health->head = summary->head;
    health->head_moved_ms = summary->head_moved_ms;
}

static const char *revision_of(const struct relay *relay) {
    return relay->deployment.identity ? relay->deployment.identity->revision : "";
}

/* Inside a transaction. */
static bool record(struct relay *relay, const char *kind, const char *detail, bool routine,
                   struct error *err) {
    struct history_entry entry = {
        relay->state->id,   wall_ms(relay), kind, detail, relay->options.profile->digest,
        revision_of(relay), routine};
    return history_add(relay->state->store, &entry, err);
}

static bool on_commit(void *context, struct range *const *ranges, size_t count, struct error *err) {
    struct relay *relay = context;
    relay->summary.head = relay->health.head;
    relay->summary.head_moved_ms = relay->health.head_moved_ms;
    return relay_add_posts(relay->state, &relay->summary, &relay->orphans, ranges, count,
                           wall_ms(relay), err);
}

static void on_committed(void *context, struct range *const *ranges, size_t count,
                         const struct scan_progress *progress) {
    struct relay *relay = context;
    const struct relay_listener *listener = &relay->options.listener;
    for (size_t i = 0; i < count; i++) listener->stored(listener->context, ranges[i]->decoded);
    allow_sending(relay, true);
    update_health(relay);
    if (!progress) return;
    relay->health.progress_ms = wall_ms(relay);
    listener->progressed(listener->context, progress);
}

static bool on_rewind(void *context, int64_t block, struct error *err) {
    struct relay *relay = context;
    if (!relay_withdraw_posts(relay->state, &relay->scratch, &relay->rewound, &relay->summary,
                              block, err))
        return false;
    int64_t count = relay->rewound.withdrawn_count;
    const char *detail = arena_printf(
        &relay->scratch, "%s; went back to block %" PRId64 ", withdrawing %" PRId64 " posts",
        relay->reorg_cause, block, count);
    return record(relay, "reorg", detail, count == 0, err);
}

void relay_init(struct relay *relay, struct state *state, const struct relay_options *options) {
    const struct profile *profile = options->profile;
    *relay = (struct relay){
        .options = *options,
        .health = {.cursor_block = -1, .head = -1},
        .new_block = true,
        .state = state,
        .deployment = {profile, state->store, .binding = BINDS_ANNOUNCED,
                       .former_is_accepted = options->outbox != NULL},
        .decoder = {&relay->deployment, .with_payload = options->with_payload},
        .first_head = {.number = -1},
    };
    struct scan_options scan = {
        .state = state,
        .rpc = options->rpc,
        .consumer = {.name = RELAY_CONSUMER,
                     .context = relay,
                     .decoder = &relay->decoder,
                     .filter = decode_filter,
                     .decode = decode_posts,
                     .commit = on_commit,
                     .committed = on_committed,
                     .rewind = on_rewind,
                     .find_children = announce_has_children(profile) ? decode_children : NULL,
                     .is_factory = decode_is_factory},
        .deploy_block = profile->manifest->deploy_block,
        .slot_ms = profile->manifest->chain.slot_ms,
        .heads_are_finalized =
            options->finality.tag && strcmp(options->finality.tag, "finalized") == 0,
    };
    scan_init(&relay->scan, &scan);
}

void relay_free(struct relay *relay) {
    scan_free(&relay->scan);
    deployment_close(&relay->deployment);
    arena_free(&relay->arena);
    arena_free(&relay->children_arena);
    arena_free(&relay->scratch);
}

static bool load(struct relay *relay, struct error *err) {
    struct relay_summary *summary = &relay->summary;
    if (!relay->scan.loaded) {
        arena_reset(&relay->arena);
        if (!relay_summary_load(relay->state, &relay->arena, summary, err) ||
            !relay_load_orphans(relay->state, &relay->arena, &relay->orphans, err) ||
            !scan_load(&relay->scan, err))
            return false;
        relay->deployment.former =
            identity_parse(&relay->arena, summary->revision, summary->modules);
    }
    update_health(relay);
    return true;
}

static bool halted(struct relay *relay, const struct halt *halt, struct error *err) {
    allow_sending(relay, false);
    relay->health.halt_id = halt->id;
    relay->scan.loaded = false; /* The operator's answer moves the cursor. */
    halt_describe(halt, err);
    return false;
}

static bool halt(struct relay *relay, const char *kind, const char *detail, struct error *err) {
    struct halt halt = {.kind = kind, .detail = detail, .at_ms = wall_ms(relay)};
    allow_sending(relay, false);
    bool ok =
        state_begin(relay->state, COMMIT_DURABLE, err) &&
        halt_raise(relay->state, &halt, relay->options.profile->digest, revision_of(relay), err);
    return store_end(relay->state->store, ok, err) && halted(relay, &halt, err);
}

static bool check_store(struct relay *relay, struct error *err) {
    struct halt *current;
    if (!halt_current(relay->state, &relay->scratch, &current, err) || !load(relay, err))
        return false;
    if (current) return halted(relay, current, err);
    relay->health.halt_id = 0;
    const char *stored = relay->summary.deployment;
    if (!relay->scan.cursor.exists || strcmp(stored, relay->options.deployment) == 0) return true;
    return halt(relay, "foreign_cursor",
                arena_printf(&relay->scratch, "the cursor is of chain and core %s, not of %s",
                             stored, relay->options.deployment),
                err);
}

static bool fetch_head(struct relay *relay, struct error *err) {
    struct relay_health *health = &relay->health;
    if (!finality_fetch(relay->options.rpc, &relay->head, &relay->options.finality, err))
        return false;
    if (relay->first_head.number < 0) relay->first_head = relay->head;
    if (relay->head.number > health->head) health->head_moved_ms = wall_ms(relay);
    health->head = relay->head.number;
    return true;
}

static bool check_chain(struct relay *relay, struct error *err) {
    const struct cursor *cursor = &relay->scan.cursor;
    struct arena *arena = &relay->scratch;
    struct checkpoint fork;
    struct hash found;
    enum cursor_check check = reorg_check(cursor, relay->options.rpc, &found, &relay->head, err);
    if (check != CURSOR_REPLACED) return check == CURSOR_ON_CHAIN;
    allow_sending(relay, false);
    if (!reorg_find_fork(cursor, relay->options.rpc, &fork, err)) return false;
    const char *cause = arena_printf(arena, "block %" PRId64 " was %s and is now %s", cursor->block,
                                     hash_text(arena, &cursor->hash), hash_text(arena, &found));
    switch (reorg_judge(cursor, &fork, relay->scan.options.deploy_block)) {
    case REORG_OF_FINALIZED_BLOCK:
        return halt(relay, "finalized_block_changed",
                    arena_printf(arena, "a finalized block has changed: %s", cause), err);
    case REORG_TOO_DEEP:
        return halt(relay, "deep_reorg",
                    arena_printf(arena, "%s, and no block back to %" PRId64 " is as it was", cause,
                                 fork.block),
                    err);
    case REORG_ORDINARY: break;
    }
    relay->reorg_cause = cause;
    if (!scan_rewind(&relay->scan, &fork, err)) return false;
    relay->options.listener.reorged(relay->options.listener.context, &relay->rewound);
    return load(relay, err);
}

/* Brings the identity up to the reader's block. That costs one call while the revision stays. */
static bool follow_deployment(struct relay *relay, struct reader *reader, struct error *err) {
    struct deployment *deployment = &relay->deployment;
    const struct profile *profile = deployment->profile;
    int64_t changes = deployment->changes;
    if (steady_ms(relay) >= relay->resolve_at_ms) {
        if ((deployment->identity && !rpc_check_endpoints(relay->options.rpc, err)) ||
            !deployment_resolve(deployment, reader, err))
            return false;
    } else {
        if (hash_equal(&relay->checked_at, &relay->viewed.hash)) return true;
        struct scope *scope =
            scope_create(&relay->scratch, profile, deployment->identity, reader, NULL);
        if (!deployment_follow(deployment, reader, scope, err)) return false;
        if (deployment->changes == changes) return true;
    }
    relay->resolve_at_ms = 0; /* Until what the identity brings is known too. */
    if (announce_filter(&relay->scratch, profile, deployment->identity, LOGS_ALL).topic_count == 0)
        return failure(err, ERROR_USAGE,
                       "the profile %s gives a relay nothing to do: it has no `announce` entry",
                       profile->name);
    arena_reset(&relay->children_arena);
    if (announce_has_children(profile) &&
        !scan_initial_children(
            &relay->children_arena, &relay->initial_children,
            scope_create(&relay->children_arena, profile, relay->deployment.identity, reader, NULL),
            err))
        return false;
    relay->resolve_at_ms = steady_ms(relay) + relay->options.check_every_ms;
    return true;
}

enum contracts {
    CONTRACTS_FINAL,
    CONTRACTS_TOO_YOUNG, /* They are there, but not yet in the final block. */
    CONTRACTS_STATE_PRUNED,
    CONTRACTS_UNKNOWN,
};

static enum contracts identify_at(struct relay *relay, const struct header *block,
                                  struct error *err) {
    struct reader *reader = reader_create(&relay->scratch, relay->options.rpc, block);
    relay->viewed = *block;
    if (!follow_deployment(relay, reader, err))
        return err->kind == ERROR_FAULT && reader_met_pruned_state(reader) ? CONTRACTS_STATE_PRUNED
                                                                           : CONTRACTS_UNKNOWN;
    relay->checked_at = block->hash;
    return CONTRACTS_FINAL;
}

static enum contracts identify(struct relay *relay, bool is_pruned, struct error *err) {
    bool is_young = relay->head.number < relay->scan.options.deploy_block;
    if (!is_young && !is_pruned) {
        enum contracts at_head = identify_at(relay, &relay->head, err);
        is_young =
            at_head == CONTRACTS_UNKNOWN && err->kind == ERROR_USAGE && !relay->summary.modules[0];
        if (!is_young) return at_head;
    }
    struct header latest;
    if (!header_fetch(relay->options.rpc, &latest, "latest", err)) return CONTRACTS_UNKNOWN;
    enum contracts at_latest =
        identify_at(relay, latest.number < relay->head.number ? &relay->head : &latest, err);
    return at_latest == CONTRACTS_FINAL && is_young ? CONTRACTS_TOO_YOUNG : at_latest;
}

static bool check_acceptance(struct relay *relay, struct error *err) {
    const struct identity *identity = relay->deployment.identity;
    enum standing standing = deployment_standing(&relay->deployment, err);
    if (standing == STANDING_UNKNOWN) return false;
    bool accepted = standing == STANDING_ACCEPTED;
    if (relay->reported_changes != relay->deployment.changes ||
        relay->health.accepted != accepted) {
        relay->reported_changes = relay->deployment.changes;
        relay->health.accepted = accepted;
        relay->options.listener.identified(relay->options.listener.context, identity,
                                           relay->viewed.number, accepted);
    }
    if (accepted || !relay->options.outbox) return true;
    allow_sending(relay, false);
    return false;
}

static bool create_cursor(struct relay *relay, struct error *err) {
    const struct relay_options *options = &relay->options;
    int64_t start = options->from_block, deploy_block = relay->scan.options.deploy_block;
    if (start < 0)
        start = options->outbox && relay->first_head.number >= deploy_block ? START_AFTER_HEAD
                                                                            : deploy_block;
    scan_start(&relay->scan, start, &relay->first_head);
    relay->summary.deployment = options->deployment;
    return scan_save(&relay->scan, options->outbox ? COMMIT_DURABLE : COMMIT_RELAXED, err);
}

static void adopt_identity(struct relay *relay) {
    struct relay_summary *summary = &relay->summary;
    summary->revision = arena_strdup(&relay->arena, revision_of(relay));
    summary->modules = identity_modules_text(&relay->arena, relay->deployment.identity);
    summary->changed_block = 0;
    relay->deployment.former = identity_parse(&relay->arena, summary->revision, summary->modules);
}

/* Stores what the identity brings: itself if it is the first, and children that no log announces.
 */
static bool prepare_scan(struct relay *relay, struct error *err) {
    if (!relay->summary.modules[0]) {
        adopt_identity(relay);
        if (relay->options.outbox && !scan_save(&relay->scan, COMMIT_RELAXED, err)) return false;
    }
    return scan_add_children(&relay->scan, &relay->initial_children, err);
}

/* Once the cursor has passed it, so that a replaced contract is heard out across restarts. */
static bool note_revision(struct relay *relay, struct error *err) {
    struct relay_summary *summary = &relay->summary;
    int64_t block = relay->scan.cursor.block;
    if (block != relay->head.number || relay->deployment.broken_link.kind != ERROR_NONE)
        return true;
    const char *modules = identity_modules_text(&relay->scratch, relay->deployment.identity);
    if (strcmp(summary->revision, revision_of(relay)) == 0 &&
        strcmp(summary->modules, modules) == 0) {
        summary->changed_block = 0;
        return true;
    }
    if (!summary->changed_block && relay->viewed.number > block) {
        summary->changed_block = relay->viewed.number;
        return scan_save(&relay->scan, COMMIT_RELAXED, err);
    }
    if (block < summary->changed_block) return true;
    const char *detail =
        arena_printf(&relay->scratch, "the revision moved from %s to %s; the modules are now %s",
                     summary->revision, revision_of(relay), modules);
    adopt_identity(relay);
    bool ok = state_begin(relay->state, COMMIT_RELAXED, err) &&
              record(relay, "revision", detail, false, err) &&
              relay_summary_save(relay->state, summary, err);
    relay->scan.loaded = store_end(relay->state->store, ok, err);
    if (relay->scan.loaded) log_info("%s", detail);
    return relay->scan.loaded;
}

static bool has_failed(enum scan_result result) {
    return result != SCAN_CAUGHT_UP && result != SCAN_UNFINISHED;
}

static enum scan_result pass(struct relay *relay, bool is_pruned, struct error *err) {
    arena_reset(&relay->scratch);
    /* The chain is checked first: on another one, the contracts would fail for a lesser reason. */
    if (!check_store(relay, err) || !fetch_head(relay, err) || !check_chain(relay, err))
        return SCAN_FAILED;
    enum contracts contracts = identify(relay, is_pruned, err);
    if (contracts == CONTRACTS_STATE_PRUNED) return SCAN_STATE_PRUNED;
    if (contracts == CONTRACTS_UNKNOWN || !check_acceptance(relay, err)) return SCAN_FAILED;
    if (!relay->scan.cursor.exists && !create_cursor(relay, err)) return SCAN_FAILED;
    allow_sending(relay, true);
    if (contracts == CONTRACTS_TOO_YOUNG) return SCAN_CAUGHT_UP;
    if (!prepare_scan(relay, err)) return SCAN_FAILED;
    struct scan_goal goal = {relay->head, relay->viewed, relay->new_block, PASS_MS_MAX};
    enum scan_result result = scan_step(&relay->scan, &goal, err);
    return has_failed(result) || note_revision(relay, err) ? result : SCAN_FAILED;
}

static enum scan_result pass_on_one_chain(struct relay *relay, bool is_pruned, struct error *err) {
    enum scan_result result = SCAN_CHAIN_CHANGED;
    for (int tries = 0; result == SCAN_CHAIN_CHANGED && tries < CHAIN_CHANGES_MAX; tries++) {
        result = pass(relay, is_pruned, err);
        if (result == SCAN_CHAIN_CHANGED) allow_sending(relay, false);
    }
    return result;
}

bool relay_pass(struct relay *relay, struct error *err) {
    bool is_pruned = steady_ms(relay) < relay->pruned_until_ms;
    enum scan_result result = pass_on_one_chain(relay, is_pruned, err);
    /* On many rollups a block is final only long after a full node has dropped its state. */
    if (result == SCAN_STATE_PRUNED && !is_pruned) {
        result = pass_on_one_chain(relay, true, err);
        if (!has_failed(result) && !relay->pruned_until_ms)
            log_info("the node keeps no state of the final block; views are read at the latest");
        if (!has_failed(result))
            relay->pruned_until_ms = steady_ms(relay) + relay->options.check_every_ms;
    }
    bool ok = !has_failed(result);
    relay->caught_up = result == SCAN_CAUGHT_UP;
    if (ok && relay->new_block && relay->head.number >= relay->scan.cursor.block) {
        relay->health.progress_ms = wall_ms(relay);
        relay->new_block = false;
    }
    update_health(relay);
    return ok;
}

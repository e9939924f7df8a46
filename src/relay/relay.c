#include "relay/relay.h"

#include <inttypes.h>
#include <string.h>

#include "base/log.h"
#include "chain/classify.h"
#include "relay/prefetch.h"
#include "relay/scan.h"

enum { CHAIN_CHANGES_MAX = 3 };

void relay_init(struct relay *relay, struct state *state, const struct relay_options *options) {
    *relay = (struct relay){
        .options = *options,
        .health = {.cursor_block = -1, .head = -1},
        .new_block = true,
        .ledger = {.state = state},
        .watch = {.profile = options->profile,
                  .rpc = options->rpc,
                  .check_every_ms = options->check_every_ms},
        .prefetch = prefetch_create(options->rpc),
        .first_head = {.number = -1},
    };
}

void relay_free(struct relay *relay) {
    prefetch_destroy(relay->prefetch);
    ledger_free(&relay->ledger);
    arena_free(&relay->watch.arena);
    arena_free(&relay->scratch);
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
    const struct cursor *cursor = &relay->ledger.cursor;
    struct relay_health *health = &relay->health;
    health->broken_link = relay->watch.broken_link;
    if (!cursor->exists || !relay->ledger.loaded) return;
    health->cursor_block = cursor->block;
    health->post_count = cursor->post_count;
    health->withdrawn_count = cursor->withdrawn_count;
    health->undecodable_count = cursor->undecodable_count;
    health->child_count = (int64_t)relay->ledger.children.count;
    if (health->head >= 0) return;
    health->head = cursor->head;
    health->head_moved_ms = cursor->head_moved_ms;
}

static bool load(struct relay *relay, struct error *err) {
    struct ledger *ledger = &relay->ledger;
    if (!ledger->loaded && !ledger_load(ledger, announce_has_children(relay->options.profile), err))
        return false;
    update_health(relay);
    return true;
}

/* Inside a transaction. */
static bool record(struct relay *relay, const char *kind, const char *detail, bool routine,
                   struct error *err) {
    struct state *state = relay->ledger.state;
    struct history_entry entry = {
        .state_id = state->id,
        .at_ms = clock_wall_ms(),
        .kind = kind,
        .detail = detail,
        .digest = relay->options.profile->digest,
        .revision = relay->watch.identity ? relay->watch.identity->revision : "",
        .routine = routine,
    };
    return history_add(state->store, &entry, err);
}

static bool halted(struct relay *relay, const struct halt *halt, struct error *err) {
    allow_sending(relay, false);
    relay->health.halt_id = halt->id;
    relay->ledger.loaded = false; /* The operator's answer moves the cursor. */
    halt_describe(halt, err);
    return false;
}

static bool halt(struct relay *relay, const char *kind, const char *detail, struct error *err) {
    struct state *state = relay->ledger.state;
    struct halt halt = {
        .state_id = state->id, .kind = kind, .detail = detail, .at_ms = clock_wall_ms()};
    allow_sending(relay, false);
    bool ok = state_begin(state, COMMIT_DURABLE, err) && halt_raise(state, &halt, err) &&
              record(relay, "halt", detail, false, err);
    return store_end(state->store, ok, err) && halted(relay, &halt, err);
}

static bool check_store(struct relay *relay, struct error *err) {
    const struct cursor *cursor = &relay->ledger.cursor;
    struct halt *current;
    if (!halt_current(relay->ledger.state, &relay->scratch, &current, err) || !load(relay, err))
        return false;
    if (current) return halted(relay, current, err);
    relay->health.halt_id = 0;
    if (!cursor->exists || strcmp(cursor->deployment, relay->options.deployment) == 0) return true;
    return halt(relay, "foreign_cursor",
                arena_printf(&relay->scratch, "the cursor is of chain and core %s, not of %s",
                             cursor->deployment, relay->options.deployment),
                err);
}

static bool fetch_head(struct relay *relay, struct error *err) {
    struct relay_health *health = &relay->health;
    if (!finality_fetch(relay->options.rpc, &relay->head, &relay->options.finality, err))
        return false;
    if (relay->first_head.number < 0) relay->first_head = relay->head;
    if (relay->head.number > health->head) health->head_moved_ms = clock_wall_ms();
    health->head = relay->head.number;
    return true;
}

static bool undo_reorg(struct relay *relay, const struct checkpoint *fork, const char *change,
                       struct error *err) {
    struct state *state = relay->ledger.state;
    struct rewound rewound;
    relay->ledger.loaded = false;
    bool ok =
        state_begin(state, COMMIT_DURABLE, err) &&
        rewind_to(state, &relay->scratch, &rewound, &relay->ledger.cursor, fork, err) &&
        record(relay, "reorg",
               arena_printf(&relay->scratch,
                            "%s; went back to block %" PRId64 ", withdrawing %" PRId64 " posts",
                            change, fork->block, rewound.withdrawn_count),
               rewound.withdrawn_count == 0, err);
    if (!store_end(state->store, ok, err)) return false;
    relay->options.listener.reorged(relay->options.listener.context, &rewound);
    return load(relay, err);
}

static bool reconcile(struct relay *relay, const struct hash *found, struct error *err) {
    const struct cursor *cursor = &relay->ledger.cursor;
    struct arena *arena = &relay->scratch;
    struct checkpoint fork;
    allow_sending(relay, false);
    if (!rewind_find_fork(relay->ledger.state, relay->options.rpc, &fork, cursor, err))
        return false;
    const char *change =
        arena_printf(arena, "block %" PRId64 " was %s and is now %s", cursor->block,
                     hash_text(arena, &cursor->hash), hash_text(arena, found));
    if (cursor->final_block > fork.block || (cursor->final_block == fork.block && !fork.has_hash))
        return halt(relay, "finalized_block_changed",
                    arena_printf(arena, "a finalized block has changed: %s", change), err);
    /* A relay that started on the way may see the very block that it started from replaced. */
    bool is_at_start = fork.block == cursor->start_block - 1 &&
                       cursor->start_block > relay->options.profile->manifest->deploy_block &&
                       fork.block > 0;
    if (!fork.has_hash && !is_at_start)
        return halt(relay, "deep_reorg",
                    arena_printf(arena, "%s, and no block back to %" PRId64 " is as it was", change,
                                 fork.block),
                    err);
    return undo_reorg(relay, &fork, change, err);
}

static bool check_cursor(struct relay *relay, struct error *err) {
    const struct cursor *cursor = &relay->ledger.cursor;
    struct header header = relay->head;
    if (!cursor->has_hash) return true;
    if (header.number == cursor->block + 1 && !hash_is_zero(&header.parent))
        header.hash = header.parent;
    else if (header.number != cursor->block &&
             !header_fetch_at(relay->options.rpc, &header, cursor->block, err))
        return failure_in(err, "cannot verify the checkpoint at block %" PRId64, cursor->block);
    return hash_equal(&header.hash, &cursor->hash) || reconcile(relay, &header.hash, err);
}

/* *deployed is false while the contracts are too young to be final. */
static bool identify(struct relay *relay, bool *deployed, bool is_pruned, struct error *err) {
    struct watch *watch = &relay->watch;
    const struct cursor *cursor = &relay->ledger.cursor;
    *deployed = relay->head.number >= relay->options.profile->manifest->deploy_block;
    if (*deployed && !is_pruned) {
        relay->viewed = relay->head;
        if (watch_refresh(watch, &relay->viewed, cursor, err)) return true;
        if (err->kind != ERROR_USAGE || cursor->modules[0]) return false;
        *deployed = false;
    }
    if (!header_fetch(watch->rpc, &relay->viewed, "latest", err)) return false;
    if (relay->viewed.number < relay->head.number) relay->viewed = relay->head;
    return watch_refresh(watch, &relay->viewed, cursor, err);
}

static void report_identity(struct relay *relay) {
    const struct watch *watch = &relay->watch;
    struct hash digest =
        keccak256(bytes_of_text(arena_printf(&relay->scratch, "%d %s %s", relay->health.accepted,
                                             watch->identity->revision, watch->modules)));
    if (hash_equal(&digest, &relay->reported_identity)) return;
    relay->reported_identity = digest;
    relay->options.listener.identified(relay->options.listener.context, watch->identity,
                                       relay->viewed.number, relay->health.accepted);
}

/* An acceptance outlasts a revision, as long as the announced contracts are ones that it saw or
 * that this relay has published before. */
static bool check_acceptance(struct relay *relay, struct error *err) {
    bool publishing = relay->options.outbox;
    struct acceptance *acceptance;
    if (!acceptance_latest(relay->ledger.state->store, &relay->scratch, &acceptance,
                           relay->options.profile->digest, err))
        return false;
    relay->health.accepted =
        acceptance && watch_is_covered(&relay->watch, &relay->scratch, acceptance->modules,
                                       publishing ? relay->ledger.cursor.modules : "");
    report_identity(relay);
    if (relay->health.accepted || !publishing) return true;
    allow_sending(relay, false);
    return failure(err, ERROR_OPERATOR, "not accepted: %s; run `keepwatch accept`",
                   acceptance ? "a contract that is announced has been replaced"
                              : "publishing needs an acceptance of this profile and deployment");
}

static bool create_cursor(struct relay *relay, struct error *err) {
    const struct relay_options *options = &relay->options;
    int64_t deploy_block = options->profile->manifest->deploy_block;
    bool from_now =
        options->outbox && options->from_block < 0 && relay->first_head.number >= deploy_block;
    int64_t start = options->from_block < 0 ? deploy_block : options->from_block;
    if (from_now) start = relay->first_head.number + 1;
    /* The search for earlier children may meet a lagging backend too. */
    int64_t settled = announce_has_children(options->profile)
                          ? relay->first_head.number - LAG_BLOCKS_MAX
                          : start - 1;
    if (settled < deploy_block - 1) settled = deploy_block - 1;
    relay->ledger.cursor = (struct cursor){
        .exists = true,
        .deployment = options->deployment,
        .start_block = start,
        .block = start - 1,
        .has_hash = from_now,
        .hash = relay->first_head.hash,
        .settled_block = settled < start ? settled : start - 1,
        .final_block = from_now && scan_is_finalized(relay) ? start - 1 : -1,
        .children_block = (start < deploy_block ? start : deploy_block) - 1,
        .head = relay->health.head,
        .head_moved_ms = relay->health.head_moved_ms,
        .revision = "",
        .modules = "",
    };
    return ledger_save(&relay->ledger, &(struct children){0},
                       options->outbox ? COMMIT_DURABLE : COMMIT_RELAXED, err);
}

static void adopt_identity(struct relay *relay) {
    struct ledger *ledger = &relay->ledger;
    ledger->cursor.revision = arena_strdup(&ledger->arena, relay->watch.identity->revision);
    ledger->cursor.modules = arena_strdup(&ledger->arena, relay->watch.modules);
    ledger->cursor.changed_block = 0;
}

/* Stores what the identity brings before a scan: the children that no log announces. */
static bool prepare_scan(struct relay *relay, struct error *err) {
    struct ledger *ledger = &relay->ledger;
    const struct children *initial = &relay->watch.initial_children;
    struct children unknown = {0};
    for (size_t i = 0; i < initial->count; i++)
        if (!children_find(&ledger->children, &initial->items[i].address))
            *ARENA_PUSH(&relay->scratch, unknown.items, unknown.count) = initial->items[i];
    ledger->cursor.head = relay->health.head;
    ledger->cursor.head_moved_ms = relay->health.head_moved_ms;
    /* An event that the profile has gained is announced from the cursor on. */
    int64_t sought = watch_sought(&relay->watch, &relay->scratch);
    if (ledger->cursor.sought && ledger->cursor.sought != sought)
        ledger->cursor.settled_block = ledger->cursor.block;
    ledger->cursor.sought = sought;
    bool is_first = !ledger->cursor.modules[0];
    if (is_first) adopt_identity(relay);
    return (unknown.count == 0 && !(is_first && relay->options.outbox)) ||
           ledger_save(ledger, &unknown, COMMIT_RELAXED, err);
}

/* Once the cursor has passed it, so that a replaced contract is heard out across restarts. */
static bool note_revision(struct relay *relay, struct error *err) {
    struct ledger *ledger = &relay->ledger;
    const struct watch *watch = &relay->watch;
    struct cursor *cursor = &ledger->cursor;
    if (cursor->block != relay->head.number || watch->broken_link) return true;
    if (strcmp(cursor->revision, watch->identity->revision) == 0 &&
        strcmp(cursor->modules, watch->modules) == 0) {
        cursor->changed_block = 0;
        return true;
    }
    if (!cursor->changed_block && relay->viewed.number > cursor->block) {
        cursor->changed_block = relay->viewed.number;
        return ledger_save(ledger, &(struct children){0}, COMMIT_RELAXED, err);
    }
    if (cursor->block < cursor->changed_block) return true;
    const char *detail =
        arena_printf(&relay->scratch, "the revision moved from %s to %s; the modules are now %s",
                     cursor->revision, watch->identity->revision, watch->modules);
    adopt_identity(relay);
    bool ok = state_begin(ledger->state, COMMIT_RELAXED, err) &&
              record(relay, "revision", detail, false, err) &&
              cursor_save(ledger->state, &relay->scratch, cursor, err);
    ledger->loaded = store_end(ledger->state->store, ok, err);
    if (ledger->loaded) log_info("%s", detail);
    return ledger->loaded;
}

static void note_commit(struct relay *relay) {
    allow_sending(relay, true);
    update_health(relay);
}

static bool pass(struct relay *relay, bool is_pruned, struct error *err) {
    bool deployed;
    if (!check_store(relay, err) || !fetch_head(relay, err)) return false;
    /* The chain is checked first: on another one, the contracts would fail for a lesser reason. */
    if (!check_cursor(relay, err) || !identify(relay, &deployed, is_pruned, err) ||
        !check_acceptance(relay, err) ||
        (!relay->ledger.cursor.exists && !create_cursor(relay, err)))
        return false;
    allow_sending(relay, true);
    relay->caught_up = !deployed;
    return !deployed || (prepare_scan(relay, err) && scan_to_head(relay, note_commit, err) &&
                         note_revision(relay, err));
}

static bool pass_on_one_chain(struct relay *relay, bool is_pruned, struct error *err) {
    bool ok = false;
    for (int tries = 0; !ok && tries < CHAIN_CHANGES_MAX; tries++) {
        arena_reset(&relay->scratch);
        relay->caught_up = relay->ledger.chain_changed = false;
        ok = pass(relay, is_pruned, err);
        if (!relay->ledger.chain_changed) break;
        allow_sending(relay, false);
    }
    return ok;
}

bool relay_pass(struct relay *relay, struct error *err) {
    bool is_pruned = clock_steady_ms() < relay->pruned_until_ms;
    bool ok = pass_on_one_chain(relay, is_pruned, err);
    /* On many rollups a block is final only long after a full node has dropped its state. */
    if (!ok && !is_pruned && err->kind == ERROR_FAULT && classify_is_pruned_state(err->message)) {
        ok = pass_on_one_chain(relay, true, err);
        if (ok && !relay->pruned_until_ms)
            log_info("the node keeps no state of the final block; views are read at the latest");
        if (ok) relay->pruned_until_ms = clock_steady_ms() + relay->options.check_every_ms;
    }
    if (ok && relay->new_block && relay->head.number >= relay->ledger.cursor.block) {
        relay->health.progress_ms = clock_wall_ms();
        relay->new_block = false;
    }
    update_health(relay);
    return ok;
}

#include "keeper/feed_rows.h"

#include <inttypes.h>

#include "deployment/halt.h"
#include "sender/journal.h"
#include "sender/wallet.h"
#include "store/lineage.h"

#define FOR_EACH_TABLE(before, after)                                                              \
    {before "scan_cursor" after, before "scan_checkpoint" after, before "scan_child" after,        \
     before "feed_item" after, before "feed_undo" after}

enum { TABLE_COUNT = 5 };

/* The halt, if there is one, comes in the same commit. */
static bool run_all(struct state *state, const char *const statements[TABLE_COUNT],
                    struct sql_values values, struct halt *halt, struct error *err) {
    bool ok = state_begin(state, COMMIT_DURABLE, err) &&
              (!halt || halt_raise(state, halt, NULL, NULL, err));
    for (size_t i = 0; ok && i < TABLE_COUNT; i++)
        ok = store_exec(state->store, statements[i], values, err);
    return store_end(state->store, ok, err);
}

bool feed_rows_erase(struct state *state, const char *consumer, struct error *err) {
    static const char *const ERASE[] = FOR_EACH_TABLE("DELETE FROM ", OF_CURSOR);
    return run_all(state, ERASE, SQL_VALUES(sql_integer(state->id), sql_text(consumer)), NULL, err);
}

bool feed_rows_keep_only(struct state *state, struct text_list consumers, struct error *err) {
    struct arena arena = {0};
    struct sql_rows rows;
    bool ok = store_query(state->store, &arena, &rows,
                          "SELECT consumer FROM scan_cursor WHERE state_id = $1",
                          SQL_VALUES(sql_integer(state->id)), err);
    for (size_t i = 0; ok && i < rows.count; i++)
        if (!text_list_has(consumers, rows.items[i][0].text))
            ok = feed_rows_erase(state, rows.items[i][0].text, err);
    arena_free(&arena);
    return ok;
}

static bool find_state(struct store *store, struct arena *arena, struct state_summary **out,
                       int64_t id, struct error *err) {
    size_t count;
    if (!state_list(store, arena, out, &count, err)) return false;
    for (; count > 0; count--, ++*out)
        if ((*out)->state.id == id) return true;
    return failure(err, ERROR_FAULT, "the store has a cursor without its keeper");
}

enum { NO_BLOCK = -1 };

/* Sets *out if the wallet has used nonces that its journal does not explain. If that is empty, a
 * wallet that takes over must have sent nothing since the logs were read up to `read_block`. */
static bool find_doubt(struct state *keeper, struct rpc *rpc, struct arena *arena, const char **out,
                       int64_t read_block, struct error *err) {
    struct journal journal = {.state = keeper};
    struct address address;
    struct reader *reader;
    struct wallet_facts wallet;
    bool ok = journal_refresh(&journal, err) && address_parse(&address, keeper->key.wallet, err) &&
              wallet_fetch_latest(rpc, arena, &reader, &wallet, &address, err);
    int64_t known = journal.summary.nonce + (int64_t)journal.nonce_count;
    bool is_new = read_block != NO_BLOCK && !journal.summary.receipts && !journal.nonce_count;
    if (ok && is_new && !wallet_nonce_at(reader, arena, &known, &address, read_block)) known = 0;
    if (ok && (is_new || journal.summary.nonce != NONCE_UNKNOWN) && wallet.confirmed > known)
        *out = arena_printf(arena,
                            "the wallet %s has sent %" PRId64
                            " transactions that are not in its journal and may have served logs, "
                            "so the store may be an older copy",
                            keeper->key.wallet, wallet.confirmed - known);
    journal_close(&journal);
    return ok;
}

static bool take_over(struct state *state, struct rpc *rpc, struct arena *arena, struct claim *out,
                      struct state *owner, const char *consumer, int64_t read_block,
                      struct error *err) {
    static const char *const MOVE[] = FOR_EACH_TABLE("UPDATE ", " SET state_id = $3" OF_CURSOR);
    struct halt halt = {.kind = HALT_RESTORED, .at_ms = clock_wall_ms()}, *current;
    if (!find_doubt(owner, rpc, arena, &halt.detail, NO_BLOCK, err) ||
        !find_doubt(state, rpc, arena, &halt.detail, read_block, err) ||
        !halt_current(state, arena, &current, err))
        return false;
    out->has_halted = halt.detail || current;
    if (!run_all(state, MOVE,
                 SQL_VALUES(sql_integer(owner->id), sql_text(consumer), sql_integer(state->id)),
                 halt.detail && !current ? &halt : NULL, err))
        return false;
    if (out->has_halted) halt_describe(current ? current : &halt, err);
    return !out->has_halted;
}

bool feed_rows_claim(struct state *state, struct rpc *rpc, struct arena *arena, struct claim *out,
                     const char *consumer, struct error *err) {
    struct sql_rows rows;
    *out = (struct claim){0};
    if (!store_query(state->store, arena, &rows,
                     "SELECT s.state_id, c.block FROM state s "
                     "JOIN scan_cursor c ON c.state_id = s.state_id "
                     "WHERE s.deployment = $1 AND s.live = 1 AND c.consumer = $2 "
                     "ORDER BY c.start_block, s.state_id",
                     SQL_VALUES(sql_deployment(state->store), sql_text(consumer)), err))
        return false;
    /* Two first starts at one moment leave two cursors. The first counts. */
    if (rows.count == 0 || rows.items[0][0].integer == state->id) return true;
    struct state_summary *owner;
    out->has_moved = true;
    if (!find_state(state->store, arena, &owner, rows.items[0][0].integer, err) ||
        (rows.count > 1 && !feed_rows_erase(state, consumer, err)))
        return false;
    out->holder = owner->running ? owner->state.key.wallet : NULL;
    return out->holder || take_over(state, rpc, arena, out, &owner->state, consumer,
                                    rows.items[0][1].integer, err);
}

bool feed_rows_seal(const struct cursor *cursor, int64_t block, const struct hash *hash,
                    struct error *err) {
    struct arena arena = {0};
    bool ok =
        cursor_add_checkpoint(cursor, &arena, block, hash, err) &&
        store_exec(cursor->state->store, "DELETE FROM scan_checkpoint" OF_CURSOR " AND block < $3",
                   SQL_VALUES(CURSOR_KEY(cursor), sql_integer(block)), err);
    arena_free(&arena);
    return ok;
}

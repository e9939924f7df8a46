#include "sender/entries.h"

#include <string.h>

#include "base/map.h"

#define ATTEMPT_COLUMNS                                                                            \
    "nonce, kind, action, job, target, calldata, gas, fee_cap, tip, extra_fee, bounty, block, "    \
    "at_ms, hash, raw, job_id, ordinal, value, inputs"
#define RECEIPT_COLUMNS                                                                            \
    "nonce, hash, action, job, outcome, failures, block, block_hash, block_time, gas_used, cost, " \
    "bounty, income, at_ms, peak_before, job_id, value"

static const char *const KIND_NAMES[] = {[ATTEMPT_CALL] = "call", [ATTEMPT_CANCEL] = "cancel"};
static const char *const OUTCOME_NAMES[] = {
    [OUTCOME_SUCCESS] = "success",     [OUTCOME_NO_EFFECT] = "no_effect",
    [OUTCOME_REVERTED] = "reverted",   [OUTCOME_CANCELLED] = "cancelled",
    [OUTCOME_ABANDONED] = "abandoned",
};

struct job_ref job_ref_copy(struct arena *arena, struct job_ref job) {
    return (struct job_ref){arena_strdup(arena, job.action), arena_strdup(arena, job.name),
                            arena_strdup(arena, job.id),
                            job.inputs ? arena_strdup(arena, job.inputs) : NULL};
}

struct attempt attempt_copy(struct arena *arena, const struct attempt *attempt) {
    struct attempt copy = *attempt;
    copy.job = job_ref_copy(arena, copy.job);
    copy.tx.call.data.data = arena_copy(arena, copy.tx.call.data.data, copy.tx.call.data.size);
    copy.raw.data = arena_copy(arena, copy.raw.data, copy.raw.size);
    return copy;
}

bool outcome_is_failure(enum outcome outcome) {
    return outcome == OUTCOME_REVERTED || outcome == OUTCOME_NO_EFFECT;
}

const char *attempt_kind_name(enum attempt_kind kind) {
    return KIND_NAMES[kind];
}

const char *outcome_name(enum outcome outcome) {
    return OUTCOME_NAMES[outcome];
}

wei attempt_worst_cost(const struct attempt *attempt) {
    return wei_times(attempt->tx.fees.cap, attempt->tx.gas) + attempt->extra_fee +
           attempt->tx.call.value;
}

static bool damaged(struct error *err) {
    return failure(err, ERROR_FAULT,
                   "the keeper's journal is damaged, so nothing is sent; restore a backup");
}

struct sql_value sql_wei(struct arena *arena, wei amount) {
    return sql_text(wei_text(arena, wei_min(amount, WEI_MAX), UNIT_WEI));
}

bool sql_read_wei(wei *out, struct sql_value cell, struct error *err) {
    return wei_parse(out, cell.text, UNIT_WEI) || damaged(err);
}

enum { ATTEMPT_VALUES = 20 };

static void write_attempt(struct arena *arena, struct sql_value *out, const struct state *state,
                          const struct attempt *attempt) {
    const struct tx *tx = &attempt->tx;
    struct sql_value row[ATTEMPT_VALUES] = {
        sql_integer(state->id),
        sql_integer(tx->nonce),
        sql_text(KIND_NAMES[attempt->kind]),
        sql_text(attempt->job.action),
        sql_text(attempt->job.name),
        sql_text(hex_text(arena, BYTES_OF(tx->call.to.bytes))),
        sql_text(hex_text(arena, tx->call.data)),
        sql_integer(tx->gas),
        sql_wei(arena, tx->fees.cap),
        sql_wei(arena, tx->fees.tip),
        sql_wei(arena, attempt->extra_fee),
        sql_wei(arena, attempt->bounty),
        sql_integer(attempt->block),
        sql_integer(attempt->at_ms),
        sql_text(hash_text(arena, &attempt->hash)),
        sql_text(hex_text(arena, attempt->raw)),
        sql_text(attempt->job.id),
        sql_integer(attempt->ordinal),
        sql_wei(arena, tx->call.value),
        sql_text(attempt->job.inputs ? attempt->job.inputs : "")};
    memcpy(out, row, sizeof row);
}

bool attempts_insert(const struct state *state, struct arena *arena, const struct attempt *attempts,
                     size_t count, struct error *err) {
    struct sql_value *values = ARENA_NEW(arena, struct sql_value, count * ATTEMPT_VALUES);
    for (size_t i = 0; i < count; i++)
        write_attempt(arena, values + i * ATTEMPT_VALUES, state, &attempts[i]);
    return store_insert(state->store, "attempt (state_id, " ATTEMPT_COLUMNS ")", ATTEMPT_VALUES,
                        (struct sql_values){values, count * ATTEMPT_VALUES}, err);
}

static bool read_attempt(struct arena *arena, struct attempt *out, const struct sql_value *row,
                         struct error *err) {
    bool cancels = strcmp(row[1].text, KIND_NAMES[ATTEMPT_CANCEL]) == 0;
    *out = (struct attempt){
        .kind = cancels ? ATTEMPT_CANCEL : ATTEMPT_CALL,
        .job = {row[2].text, row[3].text, row[15].text, *row[18].text ? row[18].text : NULL},
        .ordinal = row[16].integer,
        .tx = {.nonce = row[0].integer, .gas = row[6].integer},
        .block = row[11].integer,
        .at_ms = row[12].integer,
    };
    struct tx *tx = &out->tx;
    if (!hex_parse_exact(tx->call.to.bytes, ADDRESS_BYTES, row[4].text) ||
        !hex_parse(arena, &tx->call.data, row[5].text) || !hash_parse(&out->hash, row[13].text) ||
        !hex_parse(arena, &out->raw, row[14].text))
        return damaged(err);
    struct hash computed = keccak256(out->raw);
    return (hash_equal(&computed, &out->hash) || damaged(err)) &&
           sql_read_wei(&tx->fees.cap, row[7], err) && sql_read_wei(&tx->fees.tip, row[8], err) &&
           sql_read_wei(&out->extra_fee, row[9], err) && sql_read_wei(&out->bounty, row[10], err) &&
           sql_read_wei(&tx->call.value, row[17], err);
}

#define SELECT_ATTEMPTS "SELECT " ATTEMPT_COLUMNS " FROM attempt WHERE state_id = $1 AND "

bool attempts_from(const struct state *state, struct arena *arena, struct attempt **out,
                   size_t *count, int64_t nonce, struct error *err) {
    struct sql_rows rows;
    if (!store_query(
            state->store, arena, &rows,
            SELECT_ATTEMPTS "(nonce, ordinal) > ($2, COALESCE((SELECT max(ordinal) FROM "
                            "attempt WHERE state_id = $1 AND nonce = $2), 0) - $3) "
                            "ORDER BY nonce, ordinal",
            SQL_VALUES(sql_integer(state->id), sql_integer(nonce), sql_integer(ATTEMPTS_LOADED)),
            err))
        return false;
    *out = ARENA_NEW(arena, struct attempt, rows.count);
    for (*count = 0; *count < rows.count; ++*count)
        if (!read_attempt(arena, &(*out)[*count], rows.items[*count], err)) return false;
    return true;
}

bool attempt_by_hash(const struct state *state, struct arena *arena, struct attempt **out,
                     int64_t nonce, const struct hash *hash, struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows, SELECT_ATTEMPTS "nonce = $2 AND hash = $3 LIMIT 1",
                     SQL_VALUES(sql_integer(state->id), sql_integer(nonce),
                                sql_text(hash_text(arena, hash))),
                     err))
        return false;
    *out = rows.count ? ARENA_NEW(arena, struct attempt, 1) : NULL;
    return !*out || read_attempt(arena, *out, rows.items[0], err);
}

bool settlement_insert(const struct state *state, struct arena *arena,
                       const struct settlement *settlement, struct error *err) {
    struct sql_values values = SQL_VALUES(
        sql_integer(state->id), sql_integer(settlement->nonce),
        sql_text(hash_text(arena, &settlement->hash)), sql_text(settlement->job.action),
        sql_text(settlement->job.name), sql_text(OUTCOME_NAMES[settlement->outcome]),
        sql_integer(settlement->failures), sql_integer(settlement->block),
        sql_text(hash_text(arena, &settlement->block_hash)), sql_integer(settlement->block_time),
        sql_integer(settlement->gas_used), sql_wei(arena, settlement->cost),
        sql_wei(arena, settlement->bounty), sql_wei(arena, settlement->income),
        sql_integer(settlement->at_ms), sql_wei(arena, settlement->peak_before),
        sql_text(settlement->job.id), sql_wei(arena, settlement->value));
    return store_insert(state->store, "receipt (state_id, " RECEIPT_COLUMNS ")", values.count,
                        values, err);
}

static bool read_settlement(struct settlement *out, const struct sql_value *row,
                            struct error *err) {
    size_t outcome = 0;
    while (outcome < COUNT_OF(OUTCOME_NAMES) && strcmp(row[4].text, OUTCOME_NAMES[outcome]) != 0)
        outcome++;
    *out = (struct settlement){
        .nonce = row[0].integer,
        .job = {row[2].text, row[3].text, .id = row[15].text},
        .outcome = (enum outcome)outcome,
        .failures = row[5].integer,
        .block = row[6].integer,
        .block_time = row[8].integer,
        .gas_used = row[9].integer,
        .at_ms = row[13].integer,
    };
    if (outcome == COUNT_OF(OUTCOME_NAMES) || !hash_parse(&out->hash, row[1].text) ||
        !hash_parse(&out->block_hash, row[7].text))
        return damaged(err);
    return sql_read_wei(&out->cost, row[10], err) && sql_read_wei(&out->bounty, row[11], err) &&
           sql_read_wei(&out->income, row[12], err) &&
           sql_read_wei(&out->peak_before, row[14], err) && sql_read_wei(&out->value, row[16], err);
}

bool settlements_newest(const struct state *state, struct arena *arena, struct settlement **out,
                        size_t *count, int64_t limit, struct error *err) {
    return settlements_before(state, arena, out, count, INT64_MAX, false, limit, err);
}

bool settlements_before(const struct state *state, struct arena *arena, struct settlement **out,
                        size_t *count, int64_t nonce, bool unsuccessful_only, int64_t limit,
                        struct error *err) {
    struct sql_rows rows;
    if (!store_query(state->store, arena, &rows,
                     "SELECT " RECEIPT_COLUMNS " FROM receipt WHERE state_id = $1 AND nonce < $2 "
                     "AND outcome <> $3 ORDER BY nonce DESC LIMIT $4",
                     SQL_VALUES(sql_integer(state->id), sql_integer(nonce),
                                sql_text(unsuccessful_only ? outcome_name(OUTCOME_SUCCESS) : ""),
                                sql_integer(limit)),
                     err))
        return false;
    *out = rows.count ? ARENA_NEW(arena, struct settlement, rows.count) : NULL;
    for (*count = 0; *count < rows.count; ++*count)
        if (!read_settlement(&(*out)[*count], rows.items[*count], err)) return false;
    return true;
}

bool settlements_count_failures(const struct state *state, struct arena *arena,
                                struct settlement *settlements, size_t count, struct error *err) {
    struct sql_query *queries = NULL;
    size_t asked = 0;
    for (struct settlement *it = settlements; it < settlements + count; it++)
        if (it->outcome != OUTCOME_SUCCESS)
            *ARENA_PUSH(arena, queries, asked) =
                sql_query(arena, "SELECT " OF_NEWEST_RECEIPT("failures", "$1", "job_id", "$2", ""),
                          SQL_VALUES(sql_integer(state->id), sql_text(it->job.id)));
    if (!store_query_all(state->store, arena, queries, asked, err)) return false;
    struct map newest = {.arena = arena}; /* A job can close two nonces at once. */
    for (struct settlement *it = settlements; asked && it < settlements + count; it++) {
        const struct settlement **before =
            (const struct settlement **)map_slot(&newest, it->job.id);
        if (it->outcome != OUTCOME_SUCCESS) {
            int64_t stored = queries++->rows.items[0][0].integer;
            it->failures = *before ? (*before)->failures : stored;
            it->failures += outcome_is_failure(it->outcome);
        }
        *before = it;
    }
    return true;
}

#define IF_MINED(column) "CASE WHEN r.hash = t.hash THEN r." column " END"

/* clang-format off */
const struct listing TRANSACTION_LISTING = {
    "wallet nonce hash kind action job to signed_time max_fee_wei tip_wei outcome block block_time "
    "gas_used cost_wei bounty_wei value_wei inputs",
    "SELECT t.nonce, s.wallet, t.nonce, t.hash, t.kind, t.action, t.job, t.target, t.at_ms, "
    "t.fee_cap, t.tip, "
    "CASE WHEN r.hash IS NULL THEN 'open' WHEN r.hash = t.hash THEN r.outcome ELSE 'replaced' END, "
    IF_MINED("block") ", " IF_MINED("block_time * 1000") ", " IF_MINED("gas_used") ", "
    IF_MINED("cost") ", " IF_MINED("bounty") ", t.value, NULLIF(t.inputs, '')"
    " FROM attempt t" LISTING_WITH_STATE
    " LEFT JOIN receipt r ON r.state_id = t.state_id AND r.nonce = t.nonce"
    LISTING_PAGE("attempt", "state_id", "nonce") ", t.ordinal",
};
/* clang-format on */

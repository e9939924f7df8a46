#include "monitor/status.h"

#include <inttypes.h>
#include <string.h>

#include "monitor/keeper_results.h"
#include "outbox/operator.h"
#include "relay/rows.h"
#include "scan/cursor.h"
#include "sender/wallet.h"

enum { RECEIPTS_SHOWN = 10, PARKED_LINES_MAX = 10 };

struct fields identity_fields(struct arena *arena, const struct setup *setup,
                              const struct identity *identity, bool accepted) {
    const struct profile *profile = setup->profile;
    struct fields contracts = {0};
    for (size_t i = 0; i < identity->module_count; i++) {
        const char *address = address_text(arena, &identity->modules[i].address);
        fields_add(arena, &contracts, FIELDS(TEXT_FIELD(identity->modules[i].name, address)));
    }
    return fields_keep(
        arena, FIELDS(INTEGER_FIELD("chainId", profile->manifest->chain_id),
                      TEXT_FIELD("deployment", profile->manifest->name),
                      TEXT_FIELD("profile", profile->name), TEXT_FIELD("digest", profile->digest),
                      OBJECT_FIELD("contracts", contracts),
                      TEXT_FIELD("revision", identity->revision), BOOL_FIELD("accepted", accepted),
                      TEXT_FIELD("store", store_place_name(arena, &setup->place))));
}

const char *mode_name(const struct state_key *key) {
    return key->live ? "live" : "dry_run";
}

const char *mode_text(const struct state_key *key) {
    return key->live ? "live" : "dry run";
}

struct keeper_view {
    struct printer *out;
    const struct chain *chain;
    int64_t now_ms;
    struct journal journal;
};

/* Each of a keeper's results begins with its wallet. */
static struct fields with_wallet(const struct keeper_view *view, struct fields more) {
    struct arena *arena = &view->out->arena;
    struct fields fields =
        fields_keep(arena, FIELDS(TEXT_FIELD("wallet", view->journal.state->key.wallet)));
    fields_add(arena, &fields, more);
    return fields;
}

static struct field nonce_field(const char *name, int64_t nonce) {
    return nonce == NONCE_UNKNOWN ? TEXT_FIELD(name, NULL) : INTEGER_FIELD(name, nonce);
}

static bool ask_node(const struct keeper_view *view, struct rpc *rpc, struct wallet_facts *out,
                     struct error *node_problem) {
    struct address address;
    struct reader *reader;
    struct error problem = {ERROR_FAULT, "RPC_URL is not set"};
    if (node_problem->kind) return false;
    if (rpc && address_parse(&address, view->journal.state->key.wallet, &problem) &&
        wallet_fetch_latest(rpc, &view->out->arena, &reader, out, &address, &problem))
        return true;
    *node_problem = problem;
    return false;
}

static void print_nonces(const struct keeper_view *view, struct rpc *rpc,
                         struct error *node_problem) {
    struct printer *out = view->out;
    const struct journal_summary *summary = &view->journal.summary;
    struct wallet_facts wallet;
    bool known = ask_node(view, rpc, &wallet, node_problem);
    const char *journal = summary->nonce == NONCE_UNKNOWN
                              ? "empty"
                              : arena_printf(&out->arena, "at %" PRId64, summary->nonce);
    struct fields fields = with_wallet(
        view, FIELDS(nonce_field("next", summary->nonce),
                     nonce_field("confirmed", known ? wallet.confirmed : NONCE_UNKNOWN),
                     nonce_field("pending", known ? wallet.pending : NONCE_UNKNOWN),
                     FIELD_IF(known, AMOUNT_FIELD("balance", view->chain, wallet.balance)),
                     BOOL_FIELD("paused", summary->paused_ms), WORDS_FIELD("journal", journal),
                     WORDS_FIELD("problem", node_problem->message)));
    print_result(out, "nonces", "  Nonces",
                 known ? "journal {journal}, confirmed {confirmed}, pending {pending}"
                       : "journal {journal}; the chain's are unknown: {problem}",
                 fields);
    if (known) print_result(out, NULL, "  Balance", "{balance}", fields);
    if (summary->paused_ms && !view->journal.halt)
        print_line(out, "  Paused", "since %s", clock_text(&out->arena, summary->paused_ms));
}

static void print_totals(const struct keeper_view *view) {
    const struct journal_summary *summary = &view->journal.summary;
    struct fields fields = with_wallet(
        view,
        FIELDS(INTEGER_FIELD("transactions", summary->receipts),
               AMOUNT_FIELD("gasPaid", view->chain, summary->gas_paid),
               AMOUNT_FIELD("valuePaid", view->chain, summary->value_paid),
               AMOUNT_FIELD("bounties", view->chain, summary->bounties),
               AMOUNT_FIELD("spentInDay", view->chain, journal_spent(&view->journal, view->now_ms)),
               WORDS_FIELD("s", summary->receipts == 1 ? "" : "s")));
    print_result(
        view->out, "totals", "  Totals",
        summary->value_paid
            ? "{transactions} transaction{s}, gas {gasPaid}, value {valuePaid}, bounties {bounties}"
            : "{transactions} transaction{s}, gas {gasPaid}, bounties {bounties}",
        fields);
    print_result(view->out, NULL, "  Last 24 h", "{spentInDay} counts against MAX_DAILY_SPEND_ETH",
                 fields);
}

static void print_urgent_job(const struct keeper_view *view, const struct job_status *job) {
    struct arena *arena = &view->out->arena;
    bool overdue = job_deadline_ms(job) <= view->now_ms;
    struct fields fields = with_wallet(view, job_fields(arena, job));
    fields_add(arena, &fields, FIELDS(BOOL_FIELD("overdue", overdue)));
    print_result(view->out, "job", "  Job",
                 overdue ? NULL : "{job} is {state} since {since}: {reason}", fields);
    if (overdue) print_line(view->out, "  OVERDUE", "%s", job_overdue_text(arena, job));
}

static bool print_jobs(const struct keeper_view *view, struct error *err) {
    const struct state *state = view->journal.state;
    struct arena *arena = &view->out->arena;
    struct job_tally tally;
    struct job_summary summary;
    struct job_counts counts;
    const char *last_missed;
    if (!jobs_tally(state, arena, &tally, err) ||
        !jobs_urgent(state, arena, &summary, view->now_ms, err) ||
        !job_rows_counts(state, arena, &counts, err) ||
        !job_rows_last_missed(state, arena, &last_missed, err))
        return false;
    struct fields fields = with_wallet(
        view, FIELDS(OBJECT_FIELD("states", job_counts_fields(arena, tally.counts)),
                     INTEGER_FIELD("overdue", summary.overdue),
                     INTEGER_FIELD("missed", counts.missed), TEXT_FIELD("lastMissed", last_missed),
                     WORDS_FIELD("counts", job_counts_text(arena, tally.counts))));
    print_result(view->out, "jobs", "  Jobs", "{counts}; {overdue} overdue", fields);
    for (size_t i = 0; i < summary.urgent_count; i++) print_urgent_job(view, summary.urgent[i]);
    if (last_missed)
        print_result(view->out, NULL, "  Missed runs", "{missed}; the last {lastMissed}", fields);
    return true;
}

static void print_transaction(const struct keeper_view *view, const char *state,
                              const char *wording, struct fields transaction) {
    struct arena *arena = &view->out->arena;
    struct fields fields = with_wallet(view, FIELDS(TEXT_FIELD("state", state)));
    fields_add(arena, &fields, transaction);
    print_result(view->out, "transaction", arena_printf(arena, "  %s", state), wording, fields);
}

static bool print_keeper(struct printer *out, const struct setup *setup, struct state *state,
                         struct error *node_problem, struct error *err) {
    struct arena *arena = &out->arena;
    struct keeper_view view = {
        out, &setup->profile->manifest->chain, clock_wall_ms(), {.state = state}};
    struct settlement *receipts;
    size_t receipt_count;
    bool ok = journal_refresh(&view.journal, err) &&
              settlements_newest(state, arena, &receipts, &receipt_count, RECEIPTS_SHOWN, err);
    if (ok) {
        print_nonces(&view, setup->rpc, node_problem);
        print_totals(&view);
        ok = print_jobs(&view, err);
        for (size_t i = receipt_count; i-- > 0;)
            print_transaction(
                &view, receipts[i].block <= view.journal.summary.final_block ? "final" : "mined",
                SETTLEMENT_WORDING, settlement_fields(arena, view.chain, &receipts[i]));
        for (size_t i = 0; i < view.journal.open_count; i++)
            print_transaction(&view, "open", ATTEMPT_WORDING,
                              attempt_fields(arena, &view.journal.open[i]));
    }
    journal_close(&view.journal);
    return ok;
}

static bool print_cursor(struct printer *out, const struct state *state,
                         const struct cursor *cursor, struct error *err) {
    struct arena *arena = &out->arena;
    const char *undecodable;
    struct relay_summary summary;
    if (!relay_summary_load(state, arena, &summary, err) ||
        !relay_last_undecodable(state, arena, &undecodable, err))
        return false;
    struct fields fields = FIELDS(
        BOOL_FIELD("live", state->key.live), INTEGER_FIELD("block", cursor->block),
        TEXT_FIELD("hash", cursor->has_hash ? hash_text(arena, &cursor->hash) : NULL),
        INTEGER_FIELD("start_block", cursor->start_block), INTEGER_FIELD("head", summary.head),
        TEXT_FIELD("head_moved_at", clock_text(arena, summary.head_moved_ms)),
        INTEGER_FIELD("posts", summary.post_count),
        INTEGER_FIELD("withdrawn", summary.withdrawn_count),
        INTEGER_FIELD("undecodable", summary.undecodable_count), WORDS_FIELD("last", undecodable));
    print_result(out, "cursor", "  Cursor",
                 cursor->has_hash ? "block {block} {hash}" : "block {block} (not read)", fields);
    print_result(out, NULL, "  Final head", "block {head}, seen {head_moved_at}", fields);
    print_result(out, NULL, "  Posts", "{posts} since block {start_block}, {withdrawn} withdrawn",
                 fields);
    if (undecodable)
        print_result(out, NULL, "  Undecodable", "{undecodable}; the last is {last}", fields);
    return true;
}

/* What keeps a queue from moving, and the commands that answer for its posts. */
static void print_queue_advice(struct printer *out, const struct queue_status *queue) {
    struct arena *arena = &out->arena;
    if (queue->problem)
        print_line(out, queue->held_key ? "    held" : "    problem", "%s", queue->problem);
    if (queue->held_key) {
        print_line(out, "", "%s", queue->held_body);
        print_line(out, "", "%s", outbox_held_advice(arena, queue->destination, queue->held_key));
    }
    for (size_t i = 0; i < queue->parked_post_count && i < PARKED_LINES_MAX; i++) {
        const struct parked_post *post = &queue->parked_posts[i];
        print_line(out, "    parked", "%s", post->reason);
        print_line(out, "", "%s", outbox_parked_advice(arena, queue->destination, post->key));
    }
    if (queue->parked_post_count > PARKED_LINES_MAX)
        print_line(out, "", "--json lists every parked post.");
}

static void print_queue(struct printer *out, const struct queue_status *queue) {
    struct arena *arena = &out->arena;
    struct fields parked = {0};
    for (size_t i = 0; i < queue->parked_post_count; i++) {
        const struct parked_post *post = &queue->parked_posts[i];
        struct fields item =
            FIELDS(TEXT_FIELD("key", post->key), TEXT_FIELD("reason", post->reason));
        fields_add(arena, &parked, FIELDS(OBJECT_FIELD(NULL, fields_keep(arena, item))));
    }
    const char *since = queue->waiting_since_ms ? clock_text(arena, queue->waiting_since_ms) : NULL;
    const char *parked_count =
        parked.count ? arena_printf(arena, ", %zu parked", parked.count) : "";
    print_result(
        out, "queue", arena_printf(arena, "  %s", queue->destination),
        "{posted} posted, {waiting} waiting{since}{waiting_since}{parked_count}{skipped_count}",
        FIELDS(TEXT_FIELD("destination", queue->destination),
               INTEGER_FIELD("posted", queue->posted), INTEGER_FIELD("waiting", queue->waiting),
               TEXT_FIELD("waiting_since", since), TEXT_FIELD("held", queue->held_key),
               TEXT_FIELD("held_body", queue->held_body), TEXT_FIELD("problem", queue->problem),
               ARRAY_FIELD("parked", parked), WORDS_FIELD("since", since ? " since " : ""),
               WORDS_FIELD("parked_count", parked_count), INTEGER_FIELD("skipped", queue->skipped),
               WORDS_FIELD("skipped_count",
                           queue->skipped
                               ? arena_printf(arena, ", %" PRId64 " skipped", queue->skipped)
                               : "")));
    print_queue_advice(out, queue);
}

static bool print_relay(struct printer *out, const struct state *state, struct error *err) {
    struct cursor cursor;
    if (!cursor_load(state, &cursor, RELAY_CONSUMER, err) ||
        (cursor.exists && !print_cursor(out, state, &cursor, err)))
        return false;
    if (!cursor.exists) print_line(out, "  Cursor", "none yet");
    struct queue_status *queues = NULL;
    size_t count = 0;
    if (state->key.live && !outbox_status(state, &out->arena, &queues, &count, err)) return false;
    for (size_t i = 0; i < count; i++) print_queue(out, &queues[i]);
    return true;
}

bool status_print_work(struct printer *out, const struct setup *setup, struct state *state,
                       struct error *node_problem, struct error *err) {
    if (state->key.service == SERVICE_RELAY) return print_relay(out, state, err);
    return !state->key.live || print_keeper(out, setup, state, node_problem, err);
}

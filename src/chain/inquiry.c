#include "chain/inquiry.h"

#include <string.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "chain/crosscheck.h"
#include "chain/proof.h"

enum {
    BULK_CALLS_MAX = 2500, /* So that a large pass keeps several of the node's cores busy. */
    BULK_CALLS_LEAST_LIMIT = 32,
    GUESSED_NODE_GAS = 25000000,
    FIRST_LANE_QUESTIONS_MAX = 500,
    PARTS_IN_FLIGHT_MAX = LANES_IN_FLIGHT_MAX - 4,
    PART_ROUNDS_MAX = 12,
    PART_PATIENCE_MS = 1000,
    REST_FACTOR_MAX = 32,
};

struct inquiry {
    struct rpc *rpc;
    struct arena *arena;
    struct viewpoint *viewpoint;
    int64_t now_ms;         /* At the start of the round. */
    struct buffer key;      /* Room for one key of the call notes. */
    struct questions queue; /* For the next round. */
    struct parcels parts;   /* Of parcels that failed. Each is to travel in its own request. */
    int part_rounds;
    bool is_wary;                  /* A request has got no answer, from a node that works. */
    const struct endpoint *tested; /* For its overrides, in this inquiry. */
    size_t least_failed_bulk;      /* 0 if none has failed. */
    bool found_culprit;
    struct crosschecks crosschecks;
};

/* The price is left out, as it changes with each block. */
static struct bytes note_key(struct inquiry *inquiry, const struct question *question) {
    struct buffer *key = &inquiry->key;
    key->size = 0;
    buffer_char(key, (char)question->party->role);
    buffer_append(key, execution_sender(&question->party->execution), ADDRESS_BYTES);
    buffer_append(key, question->target.data, question->target.size);
    return bytes_of_buffer(key);
}

static struct call_note *find_note(struct inquiry *inquiry, const struct question *question) {
    struct call_notes *call_notes = &inquiry->rpc->call_notes;
    return question->party && call_notes->calls.count
               ? call_notes_find(call_notes, note_key(inquiry, question))
               : NULL;
}

static struct call_note *add_note(struct inquiry *inquiry, const struct question *question) {
    return call_notes_add(&inquiry->rpc->call_notes, note_key(inquiry, question));
}

static void give_up(struct question *question, enum rpc_status status, const char *message) {
    question->family = NULL;
    question->call = (struct rpc_call){question->call.method, "", status, .message = message};
}

static void ask_again(struct inquiry *inquiry, struct question *question, bool alone) {
    if (alone) question->family = NULL;
    question->call.status = RPC_PENDING;
    questions_add(inquiry->arena, &inquiry->queue, question);
}

static void ask_all_again(struct inquiry *inquiry, const struct parcel *parcel, bool alone) {
    for (size_t i = 0; i < parcel->questions.count; i++)
        ask_again(inquiry, parcel->questions.items[i], alone);
}

/* Decides how each question sets out. Neighbours mostly belong to one family. */
static void admit(struct inquiry *inquiry, struct question **items, size_t count) {
    const struct question *last = NULL;
    struct family *family = NULL;
    for (struct question **item = items; item < items + count; item++) {
        struct question *question = *item;
        if (question->call.status != RPC_PENDING) continue;
        const struct call_note *note = find_note(inquiry, question);
        if (note && note->timeouts) {
            if (note->rests_until_ms > inquiry->now_ms)
                give_up(question, RPC_TIMED_OUT, "it is not asked for a while, after a timeout");
            else
                parcel_split(inquiry->arena, &inquiry->parts,
                             &(struct parcel){.questions = {item, 1}});
            continue;
        }
        questions_add(inquiry->arena, &inquiry->queue, question);
        if (!question_may_share(question) || (note && note->alone_until_ms > inquiry->now_ms))
            continue;
        const uint8_t *selector = question->target.data + ADDRESS_BYTES;
        if (!last || last->party != question->party ||
            memcmp(last->target.data + ADDRESS_BYTES, selector, SELECTOR_BYTES) != 0)
            family = call_notes_family(&inquiry->rpc->call_notes,
                                       execution_sender(&question->party->execution),
                                       question->party->execution.gas, selector);
        last = question;
        question->family = family->is_misled ? NULL : family;
    }
}

/* Takes what the next round can ask off the queue. */
static struct parcels take_parcels(struct inquiry *inquiry) {
    struct pool *pool = inquiry->rpc->pool;
    const struct endpoint *endpoint = pool_best(pool);
    bool lacks_ahead = endpoint_support(pool, endpoint, OVERRIDE_ESTIMATE) == SUPPORT_LACKING;
    struct questions queue = inquiry->queue, asked = {.items = queue.items};
    inquiry->queue = (struct questions){0};
    for (size_t i = 0; i < queue.count; i++) {
        struct question *question = queue.items[i];
        if (!inquiry->viewpoint->takes_overrides) question->family = NULL;
        if (lacks_ahead || inquiry->viewpoint->outlook == OUTLOOK_HEAD)
            question->form = MAX(question->form, ESTIMATE_AT_NUMBER);
        if (!inquiry->viewpoint->takes_overrides && question->party &&
            question->party->execution.code.size)
            give_up(question, RPC_UNSUPPORTED, "the node takes no state overrides");
        else
            asked.items[asked.count++] = question;
    }
    struct bulk_limits limits = {
        endpoint->call_gas ? endpoint->call_gas : GUESSED_NODE_GAS,
        inquiry->now_ms < endpoint->bulk_limit_until_ms ? endpoint->bulk_limit : BULK_CALLS_MAX};
    struct parcels parcels = {0};
    parcels_pack(inquiry->arena, &parcels, asked, limits);
    struct questions crosschecks = {0};
    crosschecks_choose(&inquiry->crosschecks, &crosschecks, asked);
    parcels_pack(inquiry->arena, &parcels, crosschecks, limits);

    /* The newest parts first, so that a search with many suspects finds some of them. */
    inquiry->part_rounds += inquiry->parts.count > 0;
    for (size_t i = 0; i < PARTS_IN_FLIGHT_MAX && inquiry->parts.count; i++)
        *ARENA_PUSH(inquiry->arena, parcels.items, parcels.count) =
            inquiry->parts.items[--inquiry->parts.count];
    return parcels;
}

/* Small parcels share the first request, and each of the others has a lane. */
static bool send_parcels(struct inquiry *inquiry, struct parcels parcels, struct error *err) {
    struct arena *arena = inquiry->arena;
    struct rpc_call **calls = NULL, control;
    size_t count = 0, first_questions = 0;
    bool has_suspects = false;
    for (size_t i = 0; i < parcels.count; i++) {
        struct parcel *parcel = &parcels.items[i];
        parcel_write(arena, parcel, inquiry->viewpoint);
        size_t size = parcel_call_count(parcel);
        bool runs_code = question_runs_code(parcel->questions.items[0]);
        struct lane lane = {(int)i + 1, .may_hang = parcel->is_part || inquiry->is_wary};
        if (parcel->questions.count > 1 && lane.may_hang) lane.patience_ms = PART_PATIENCE_MS;
        first_questions += parcel->questions.count;
        bool fits_first = count + size <= BATCH_CALLS_MAX && !lane.may_hang &&
                          first_questions <= FIRST_LANE_QUESTIONS_MAX;
        if (!runs_code || fits_first) lane = (struct lane){0};
        has_suspects |= lane.may_hang;
        for (size_t j = 0; j < size; j++) {
            parcel->calls[j].lane = lane;
            *ARENA_PUSH(arena, calls, count) = &parcel->calls[j];
        }
    }
    if (has_suspects) {
        control = proof_control(arena, inquiry->viewpoint);
        *ARENA_PUSH(arena, calls, count) = &control;
    }
    return rpc_batch(inquiry->rpc, arena, calls, count, err);
}

static bool is_refusal(enum rpc_status status) {
    return status == RPC_INVALID || status == RPC_UNSUPPORTED || status == RPC_NO_FUNDS;
}

/* Whether the endpoint is proven to lack the override. An answer that casts doubt on it has it
 * tested, unless the answer is vague and a recent proof speaks against that. */
static bool lacks(struct inquiry *inquiry, enum override override, enum rpc_status doubt) {
    struct rpc *rpc = inquiry->rpc;
    struct endpoint *endpoint = rpc->answerer;
    enum support support = endpoint_support(rpc->pool, endpoint, override);
    bool is_open = support == SUPPORT_UNKNOWN || (support == SUPPORT_PROVEN && is_refusal(doubt));
    if (is_open && inquiry->tested != endpoint)
        inquiry->tested = proof_seek(rpc, endpoint, inquiry->arena, inquiry->viewpoint,
                                     inquiry->viewpoint->outlook == OUTLOOK_OVERRIDES);
    return endpoint_support(rpc->pool, endpoint, override) == SUPPORT_LACKING;
}

/* Whether the answer is void, as its call had an override that the endpoint lacks. Later calls then
 * go without. `sent` is the viewpoint that the call was written for. */
static bool is_void(struct inquiry *inquiry, const struct viewpoint *sent, enum rpc_status status,
                    bool overrides_state) {
    if (status == RPC_LAGGING || status == RPC_TIMED_OUT) return false;
    bool lacks_block = sent->outlook == OUTLOOK_OVERRIDES && lacks(inquiry, OVERRIDE_BLOCK, status);
    if (lacks_block) viewpoint_look_back(inquiry->viewpoint);
    bool lacks_state = overrides_state && (is_refusal(status) || status == RPC_UNKNOWN) &&
                       lacks(inquiry, OVERRIDE_STATE, status);
    if (lacks_state) inquiry->viewpoint->takes_overrides = false;
    return lacks_block || lacks_state;
}

static void split(struct inquiry *inquiry, const struct parcel *parcel) {
    size_t count = parcel->questions.count;
    if (parcel->is_bulk && (!inquiry->least_failed_bulk || count < inquiry->least_failed_bulk))
        inquiry->least_failed_bulk = count;
    parcel_split(inquiry->arena, &inquiry->parts, parcel);
}

static void take_bulk_answers(struct inquiry *inquiry, const struct parcel *parcel,
                              struct bulk_output *output) {
    for (size_t i = 0; i < parcel->questions.count; i++) {
        struct question *question = parcel->questions.items[i];
        struct bulk_answer answer = bulk_next(output);
        if (answer.outcome == BULK_NOT_RUN) {
            ask_again(inquiry, question, i == 0);
        } else if (answer.outcome == BULK_UNSURE && parcel->is_static) {
            question->family->may_write = true;
            ask_again(inquiry, question, false);
        } else if (answer.outcome == BULK_UNSURE) {
            add_note(inquiry, question)->alone_until_ms = inquiry->now_ms + REFUSAL_KEPT_MS;
            ask_again(inquiry, question, true);
        } else {
            family_add_sample(question->family, answer.gas, answer.data.size);
            bool has_returned = answer.outcome == BULK_RETURNED;
            question->call.status = has_returned ? RPC_OK : RPC_REVERT;
            question->call.message = has_returned ? NULL : "execution reverted";
            *(has_returned ? &question->call.output : &question->call.revert) = answer.data;
        }
    }
}

static void read_bulk(struct inquiry *inquiry, const struct viewpoint *sent,
                      const struct parcel *parcel) {
    struct rpc *rpc = inquiry->rpc;
    const struct rpc_call *call = parcel->calls;
    struct bulk_output output;
    bool looked_ahead = sent->outlook == OUTLOOK_OVERRIDES;
    if (proof_read(inquiry->arena, &output, call) &&
        (!looked_ahead || proof_shows_block(&output, sent))) {
        endpoint_note(rpc->pool, rpc->answerer, OVERRIDE_STATE, SUPPORT_PROVEN);
        rpc->answerer->call_gas = output.gas;
        take_bulk_answers(inquiry, parcel, &output);
        return;
    }
    /* A result without the program's proof is as good as a refusal. */
    if (is_void(inquiry, sent, call->status == RPC_OK ? RPC_UNSUPPORTED : call->status, true)) {
        ask_all_again(inquiry, parcel, false);
    } else if (call->status == RPC_LAGGING) {
        for (size_t i = 0; i < parcel->questions.count; i++)
            give_up(parcel->questions.items[i], call->status, call->message);
    } else if (call->status == RPC_TIMED_OUT || call->status == RPC_TOO_MUCH || !parcel->is_part) {
        split(inquiry, parcel);
    } else {
        ask_all_again(inquiry, parcel, true);
    }
}

/* A call that has timed out rests for a multiple of the time that it cost. */
static void note_duration(struct inquiry *inquiry, const struct question *question) {
    bool timed_out = question->call.status == RPC_TIMED_OUT;
    inquiry->found_culprit |= timed_out;
    if (!question->party) return;
    struct call_note *note = timed_out ? add_note(inquiry, question) : find_note(inquiry, question);
    if (!note) return;
    note->timeouts = timed_out ? note->timeouts + 1 : 0;
    int64_t now_ms = pool_now_ms(inquiry->rpc->pool);
    if (timed_out)
        note->rests_until_ms =
            now_ms + (now_ms - inquiry->now_ms) * backoff_after(note->timeouts, 2, REST_FACTOR_MAX);
}

static bool needs_another_try(struct inquiry *inquiry, const struct viewpoint *sent,
                              struct question *question, enum rpc_status status) {
    const struct party *party = question->party;
    if (!party) return false;
    if (party->role != ROLE_ESTIMATE)
        return is_void(inquiry, sent, status,
                       sent->takes_overrides && execution_needs_override(&party->execution));
    if (status != RPC_INVALID || question->form == ESTIMATE_BARE) return false;
    if (question->form++ == ESTIMATE_AHEAD)
        endpoint_note(inquiry->rpc->pool, inquiry->rpc->answerer, OVERRIDE_ESTIMATE,
                      SUPPORT_LACKING);
    return true;
}

static void read_singles(struct inquiry *inquiry, const struct viewpoint *sent,
                         const struct parcel *parcel) {
    size_t count = parcel->questions.count, timeouts = 0;
    for (size_t i = 0; i < count; i++) timeouts += parcel->calls[i].status == RPC_TIMED_OUT;
    if (count > 1 && timeouts == count) {
        split(inquiry, parcel);
        return;
    }
    for (size_t i = 0; i < count; i++) {
        struct question *question = parcel->questions.items[i];
        if (needs_another_try(inquiry, sent, question, parcel->calls[i].status)) {
            ask_again(inquiry, question, true);
        } else {
            question->call = parcel->calls[i];
            note_duration(inquiry, question);
        }
    }
}

/* After a round without an answer: whether one of its calls may be the cause. */
static bool may_blame_a_call(struct inquiry *inquiry, struct parcels parcels) {
    bool has_suspects = false;
    for (struct parcel *it = parcels.items; it < parcels.items + parcels.count; it++)
        has_suspects |= question_runs_code(it->questions.items[0]) &&
                        it->calls[parcel_call_count(it) - 1].status == RPC_NO_ANSWER;
    if (!has_suspects || inquiry->is_wary || rpc_is_stopping(inquiry->rpc)) return false;
    struct rpc_call control = proof_control(inquiry->arena, inquiry->viewpoint);
    struct error outage;
    return rpc_one(inquiry->rpc, inquiry->arena, &control, &outage);
}

/* The "pending" tag names no block, so its answers count only if the head is still the same. */
static bool has_outrun_pending(struct inquiry *inquiry, struct parcels parcels) {
    if (inquiry->viewpoint->outlook != OUTLOOK_PENDING) return false;
    bool has_executions = false;
    for (size_t i = 0; i < parcels.count; i++)
        has_executions |= question_runs_code(parcels.items[i].questions.items[0]);
    struct header head;
    struct error unknown;
    return has_executions && (!header_fetch(inquiry->rpc, &head, "latest", &unknown) ||
                              !hash_equal(&head.hash, &inquiry->viewpoint->block.hash));
}

static bool run_round(struct inquiry *inquiry, struct error *err) {
    inquiry->now_ms = pool_now_ms(inquiry->rpc->pool);
    struct parcels parcels = take_parcels(inquiry);
    struct viewpoint sent = *inquiry->viewpoint;
    bool is_answered = send_parcels(inquiry, parcels, err);
    if (!is_answered && !may_blame_a_call(inquiry, parcels)) return false;
    inquiry->is_wary |= !is_answered;
    bool is_outrun = is_answered && has_outrun_pending(inquiry, parcels);
    if (is_outrun) viewpoint_look_back(inquiry->viewpoint);
    for (struct parcel *it = parcels.items; it < parcels.items + parcels.count; it++) {
        if (is_outrun)
            ask_all_again(inquiry, it, false);
        else if (is_answered)
            (it->is_bulk ? read_bulk : read_singles)(inquiry, &sent, it);
        else if (question_runs_code(it->questions.items[0]))
            split(inquiry, it);
        else
            ask_all_again(inquiry, it, true);
    }
    for (; inquiry->part_rounds >= PART_ROUNDS_MAX && inquiry->parts.count;
         inquiry->parts.count--) {
        struct questions left = inquiry->parts.items[inquiry->parts.count - 1].questions;
        for (size_t i = 0; i < left.count; i++)
            give_up(left.items[i], RPC_TIMED_OUT, "it travelled with calls that run too long");
    }
    return true;
}

/* Queues what the crosschecks have overturned, and further crosschecks for new refusals. */
static void review(struct inquiry *inquiry, struct questions questions) {
    if (crosschecks_judge(&inquiry->crosschecks))
        for (size_t i = 0; i < questions.count; i++) {
            struct question *question = questions.items[i];
            if (question->family && question->family->is_misled) ask_again(inquiry, question, true);
        }
    crosschecks_choose(&inquiry->crosschecks, &inquiry->queue, questions);
}

/* A bulk call that failed through no single call's fault was too large for the endpoint. */
static void note_bulk_limit(struct inquiry *inquiry) {
    size_t limit = inquiry->least_failed_bulk / 2;
    if (inquiry->found_culprit || limit < BULK_CALLS_LEAST_LIMIT) return;
    inquiry->rpc->answerer->bulk_limit = limit;
    inquiry->rpc->answerer->bulk_limit_until_ms = inquiry->now_ms + REFUSAL_KEPT_MS;
}

bool inquire(struct rpc *rpc, struct arena *arena, struct viewpoint *viewpoint,
             struct questions questions, struct error *err) {
    int64_t now_ms = pool_now_ms(rpc->pool);
    struct inquiry inquiry = {
        rpc,
        arena,
        viewpoint,
        now_ms,
        .key.arena = arena,
        .crosschecks = {arena, now_ms, .turn = (size_t)viewpoint->block.number}};
    call_notes_trim(&rpc->call_notes);
    admit(&inquiry, questions.items, questions.count);
    bool ok = true;
    while (ok && (inquiry.queue.count || inquiry.parts.count)) {
        ok = run_round(&inquiry, err);
        if (ok && !inquiry.queue.count && !inquiry.parts.count) review(&inquiry, questions);
    }
    if (ok) {
        note_bulk_limit(&inquiry);
        return true;
    }
    crosschecks_judge(&inquiry.crosschecks);
    const char *message = arena_strdup(arena, err->message);
    for (size_t i = 0; i < questions.count; i++)
        if (questions.items[i]->call.status == RPC_PENDING)
            give_up(questions.items[i], RPC_NO_ANSWER, message);
    return false;
}

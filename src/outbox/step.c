#include "outbox/step.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "store/lineage.h"

enum { TARGET_DIGITS = 16, SHORT_WAIT_MS_MAX = 2 * MS_PER_MINUTE };

/* The head of a queue as the store has it, and what is to be done with it. */
struct head {
    struct queue_row row;
    bool exists;
    struct pending pending;
    const struct post *post; /* NULL if it is withdrawn. */
    bool is_passed_over;     /* This destination has had its event, began later or is left out. */
    bool is_new;             /* The queue has yet to take it. */
    enum pending_action action;
};

struct planner {
    const struct step_input *input;
    struct head_memory *memory;
    struct arena *arena;
    struct step *step;
    struct head head;
};

struct pending pending_after_send(struct pending pending) {
    if (pending.attempts++ == 0) pending.first_sent_ms = clock_wall_ms();
    pending.status = PENDING_UNCLEAR;
    pending.reason = "the relay ended before it had the answer";
    return pending;
}

static const char *current_target(const struct planner *planner) {
    return wording_digest(planner->arena, planner->input->destination->target, TARGET_DIGITS);
}

static void announce(struct planner *planner, const struct pending *pending,
                     enum delivery_outcome outcome, const char *detail) {
    planner->step->deliveries[planner->step->delivery_count++] =
        (struct delivery){planner->input->queue.destination, pending->key, outcome, detail};
}

/* A post of an event that a reorg has brought back. */
static bool recall_event(struct planner *planner, struct error *err) {
    struct head *head = &planner->head;
    struct queue_id queue = planner->input->queue;
    int64_t event_seq = head->pending.event_seq;
    bool is_finished;
    struct pending *earlier;
    if (!queue_has_finished(queue, planner->arena, &is_finished, event_seq, err) ||
        !pending_of_event(queue, planner->arena, &earlier, event_seq, err))
        return false;
    head->is_passed_over |= is_finished || event_seq <= head->row.start_seq;
    if (earlier && (earlier->status == PENDING_SHELVED || earlier->status == PENDING_UNCLEAR)) {
        head->pending = *earlier;
        head->pending.seq = head->post->seq;
        head->pending.status = PENDING_UNCLEAR;
    }
    return true;
}

/* Makes this pending post the head, or else the next one that the queue has not taken. */
static bool load_head(struct planner *planner, const struct pending *pending, struct error *err) {
    struct head *head = &planner->head;
    struct queue_id queue = planner->input->queue;
    struct post *post;
    size_t count;
    *head = (struct head){.row = head->row};
    if (!posts_after(queue.state, planner->arena, &post, &count,
                     pending ? pending->seq - 1 : head->row.taken_seq, 1, err))
        return false;
    head->exists = pending || count;
    if (pending) {
        head->pending = *pending;
        head->post = count && post->seq == pending->seq ? post : NULL;
    } else if (count) {
        head->is_new = true;
        head->post = post;
        head->pending = (struct pending){.event_seq = post_event_seq(post),
                                         .seq = post->seq,
                                         .key = post->key,
                                         .token = wording_token(planner->arena, post),
                                         .body = "",
                                         .target = "",
                                         .reason = "",
                                         .waiting_since_ms = clock_wall_ms()};
        head->is_passed_over =
            post->block <= head->row.start_block || !post_is_for(post, queue.destination);
        if (post->first_seq) return recall_event(planner, err);
    }
    return true;
}

static bool read_head(struct planner *planner, struct error *err) {
    struct queue_id queue = planner->input->queue;
    struct pending *pending;
    return queue_load(queue, planner->arena, &planner->head.row, err) &&
           pending_head(queue, planner->arena, &pending, err) && load_head(planner, pending, err);
}

/* Puts a later post in the doubted head's place, if there is one: best one that is untried. */
static bool read_probe(struct planner *planner, struct error *err) {
    struct head doubted = planner->head;
    struct pending *tried = NULL;
    if (!load_head(planner, NULL, err)) return false;
    if (!planner->head.exists && !pending_least_tried(planner->input->queue, planner->arena, &tried,
                                                      doubted.pending.seq, err))
        return false;
    if (tried && !load_head(planner, tried, err)) return false;
    planner->step->is_probe = planner->head.exists;
    if (planner->step->is_probe) return true;
    planner->memory->doubt = DOUBT_PROBE_LACKING;
    planner->head = doubted;
    return true;
}

/* A new post ends the back-off. The head is tried before it, since that might pass by now. */
static bool await_probe(struct planner *planner, struct error *err) {
    struct head_memory *memory = planner->memory;
    struct post *post;
    size_t count;
    if (!posts_after(planner->input->state, planner->arena, &post, &count,
                     planner->head.row.taken_seq, 1, err))
        return false;
    if (count == 0) return true;
    memory->doubt = DOUBT_NONE;
    memory->retry_at_ms = 0;
    memory->is_failing = false;
    return true;
}

static bool is_retargeted(const struct planner *planner) {
    return strcmp(planner->head.pending.target, current_target(planner)) != 0;
}

/* The limit that keeps the next request waiting longest. */
struct limit {
    int64_t until_ms; /* By the wall clock. */
    const char *cause;
    bool is_fault;
};

static bool find_limit(struct planner *planner, struct limit *out, struct error *err) {
    const struct destination *destination = planner->input->destination;
    const struct sign_ins *sign_ins = &destination->sign_ins;
    *out = (struct limit){destination->not_before_ms, .cause = "its rate limit is reached"};
    if (sign_ins_next_ms(sign_ins) > out->until_ms) {
        out->until_ms = sign_ins_next_ms(sign_ins);
        out->cause = "its ration of sign-ins is used up, as each start of the relay takes one";
    }
    if (sign_ins->is_refused) {
        out->cause = "it has refused this handle and password, so change them";
        out->is_fault = true;
    }
    int64_t oldest_ms = 0;
    if (planner->step->kind == STEP_SEND && destination->posts_per_day_max &&
        !queue_posted_at(planner->input->queue, planner->arena, &oldest_ms,
                         destination->posts_per_day_max, clock_wall_ms() - MS_PER_DAY, err))
        return false;
    if (oldest_ms && oldest_ms + MS_PER_DAY > out->until_ms) {
        out->until_ms = oldest_ms + MS_PER_DAY;
        out->cause =
            arena_printf(planner->arena, "its ceiling of %" PRId64 " posts a day is reached",
                         destination->posts_per_day_max);
    }
    return true;
}

/* Delays a request for the back-off, the pause between sends, or a limit. */
static bool pace(struct planner *planner, struct error *err) {
    struct head_memory *memory = planner->memory;
    struct step *step = planner->step;
    struct limit limit;
    if (!find_limit(planner, &limit, err)) return false;
    int64_t ready_ms = step->is_probe ? 0 : memory->retry_at_ms;
    int64_t paused_until_ms = planner->input->destination->paused_until_ms;
    if (step->kind == STEP_SEND && paused_until_ms > ready_ms) ready_ms = paused_until_ms;
    int64_t limit_ms = limit.until_ms - clock_wall_ms(), rest_ms = ready_ms - clock_steady_ms();
    step->wait_ms = limit_ms > rest_ms ? limit_ms : rest_ms;
    if (step->wait_ms > 0) step->kind = limit_ms > SHORT_WAIT_MS_MAX ? STEP_DEFER : STEP_WAIT;
    if (step->kind == STEP_DEFER && !memory->is_failing) {
        snprintf(memory->problem, sizeof memory->problem, "%s; posts wait until %s", limit.cause,
                 clock_text(planner->arena, limit.until_ms));
        memory->is_failing = limit.is_fault;
    }
    return true;
}

static enum step_kind kind_for(enum pending_action action) {
    if (action == ACTION_SEND || action == ACTION_REPEAT) return STEP_SEND;
    if (action == ACTION_LOOK_UP) return STEP_LOOK_UP;
    if (action == ACTION_SETTLE) return STEP_WAIT;
    return action == ACTION_AWAIT_OPERATOR ? STEP_AWAIT_OPERATOR : STEP_AGAIN;
}

/* Reads the head and chooses the step; writes nothing. */
static bool plan(struct planner *planner, struct error *err) {
    const struct destination *destination = planner->input->destination;
    struct head *head = &planner->head;
    struct head_memory *memory = planner->memory;
    struct step *step = planner->step;
    if (!read_head(planner, err)) return false;
    int64_t now_ms = clock_steady_ms();
    if (memory->seq != head->pending.seq)
        *memory = (struct head_memory){.seq = head->pending.seq, .last_send_ended_ms = now_ms};
    step->kind = STEP_IDLE;
    step->is_probe = false;
    if (!head->exists) return true;
    if (memory->doubt == DOUBT_PROBE_LACKING && !await_probe(planner, err)) return false;
    if (memory->doubt == DOUBT_PROBE_DUE && !read_probe(planner, err)) return false;

    step->pending = head->pending;
    step->newest_id = head->row.newest_id;
    step->wait_ms = memory->last_send_ended_ms + planner->input->settle_ms + 1 - now_ms;
    step->settled = step->wait_ms <= 0;
    struct pending_facts facts = {
        .status = head->pending.status,
        .attempts = head->pending.attempts,
        .withdrawn = !head->post,
        .contested = head->pending.contested,
        .retargeted = is_retargeted(planner),
        .settled = step->settled,
        .finding = memory->finding,
        .age_ms = clock_wall_ms() - head->pending.first_sent_ms,
        .key_lifetime_ms = destination->kind->key_lifetime_ms,
        .can_look_up = destination->kind->read_page != NULL,
        .policy = destination->policy,
    };
    head->action = head->is_passed_over ? ACTION_DROP : pending_decide(&facts);
    step->kind = kind_for(head->action);
    return (step->kind != STEP_SEND && step->kind != STEP_LOOK_UP) || pace(planner, err);
}

static const char *why_unknown(const struct planner *planner) {
    if (is_retargeted(planner)) return "it went to another channel or account than is set now";
    if (!planner->input->destination->kind->read_page) return "it cannot be looked up there";
    if (planner->memory->finding == FINDING_UNREADABLE)
        return arena_printf(planner->arena, "it cannot be looked up: %s",
                            planner->memory->lookup_problem);
    return "it is not there now, but a leader that fell silent may still send it";
}

static bool change_status(struct planner *planner, enum pending_status status, struct error *err) {
    struct pending *pending = &planner->head.pending;
    pending->status = status;
    if (status == PENDING_HELD) announce(planner, pending, DELIVERY_HELD, pending->reason);
    if (status == PENDING_PARKED) announce(planner, pending, DELIVERY_PARKED, pending->reason);
    return pending_save(planner->input->queue, pending, err);
}

static bool prepare_send(struct planner *planner, struct error *err) {
    const struct destination *destination = planner->input->destination;
    struct pending *pending = &planner->head.pending;
    if (planner->head.action == ACTION_SEND) {
        bool fits = destination_compose(destination, planner->arena, &pending->body,
                                        planner->head.post, pending->token);
        pending->target = current_target(planner);
        pending->contested = false;
        if (!fits) {
            pending->reason = arena_printf(planner->arena, "its text is over the limit of %zu",
                                           destination->kind->wording.length_max);
            planner->step->kind = STEP_AGAIN;
            return change_status(planner, PENDING_PARKED, err);
        }
    }
    planner->step->pending = *pending;
    struct pending sent = pending_after_send(*pending);
    return lineage_note_send(planner->input->state, err) &&
           pending_save(planner->input->queue, &sent, err);
}

static bool apply(struct planner *planner, struct error *err) {
    struct queue_id queue = planner->input->queue;
    struct pending *pending = &planner->head.pending;
    enum pending_action action = planner->head.action;
    if (planner->head.is_new && !queue_take(queue, pending->seq, err)) return false;
    if (action == ACTION_HOLD || action == ACTION_SKIP)
        pending->reason =
            arena_printf(planner->arena, "%s; %s", pending->reason, why_unknown(planner));
    switch (action) {
    case ACTION_SEND:
    case ACTION_REPEAT: return prepare_send(planner, err);
    case ACTION_RELEASE: return change_status(planner, PENDING_UNSENT, err);
    case ACTION_PARK: return change_status(planner, PENDING_PARKED, err);
    case ACTION_SHELVE: return change_status(planner, PENDING_SHELVED, err);
    case ACTION_HOLD: return change_status(planner, PENDING_HELD, err);
    case ACTION_DROP: return pending_drop(queue, pending->event_seq, err);
    case ACTION_CREDIT:
        announce(planner, pending, DELIVERY_POSTED, "");
        return pending_finish(queue, planner->arena, pending->event_seq, "", err);
    case ACTION_SKIP:
        announce(planner, pending, DELIVERY_SKIPPED, pending->reason);
        return pending_skip(queue, planner->arena, pending, err);
    case ACTION_LOOK_UP:
    case ACTION_SETTLE:
    case ACTION_AWAIT_OPERATOR: break;
    }
    return true;
}

static bool record(struct planner *planner, const struct result *result, struct error *err) {
    const struct pending *pending = &result->pending;
    if (result->service_id) {
        announce(planner, pending, DELIVERY_POSTED, result->service_id);
        return pending_finish(planner->input->queue, planner->arena, pending->event_seq,
                              result->service_id, err);
    }
    if (pending->status == PENDING_PARKED)
        announce(planner, pending, DELIVERY_PARKED, pending->reason);
    return pending_save(planner->input->queue, pending, err);
}

static bool changes_rows(enum step_kind kind) {
    return kind == STEP_SEND || kind == STEP_AGAIN;
}

static bool write_step(struct planner *planner, struct error *err) {
    const struct step_input *input = planner->input;
    if (!queue_lock(input->queue, err) || (input->result && !record(planner, input->result, err)))
        return false;
    if (planner->head.row.start_block == START_BLOCK_UNKNOWN &&
        !queue_set_start_block(input->queue, input->first_head, err))
        return false;
    if (input->may_advance &&
        (!plan(planner, err) || (changes_rows(planner->step->kind) && !apply(planner, err))))
        return false;
    return queue_note(input->queue, input->destination, planner->memory->problem, err);
}

bool step_take(struct head_memory *memory, struct arena *arena, struct step *out,
               const struct step_input *input, struct error *err) {
    *out = (struct step){.kind = STEP_IDLE};
    struct planner planner = {.input = input, .memory = memory, .arena = arena, .step = out};
    if (!input->result) {
        if (!input->may_advance) return true;
        if (!plan(&planner, err)) return false;
        const struct queue_row *row = &planner.head.row;
        if (!changes_rows(out->kind) && queue_is_noted(row, input->destination, memory->problem) &&
            row->start_block != START_BLOCK_UNKNOWN)
            return true;
    }
    /* The plan is made again in here, so that a post withdrawn meanwhile is not sent. */
    struct state *state = input->state;
    return store_end(state->store,
                     state_begin(state, COMMIT_DURABLE, err) && write_step(&planner, err), err);
}

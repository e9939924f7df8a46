#include "keeper/feeds.h"

#include <stdlib.h>

#include "keeper/feed_rows.h"
#include "keeper/live_feed.h"
#include "keeper/log_actions.h"
#include "scan/receipts.h"

enum { GAP_BLOCKS_MAX = 32, ADDRESSES_MAX = 100, RECHECKS_MS = 100 };

/* What a pass has asked about the blocks that the linked feeds have not seen. */
struct news {
    struct checkpoint seen;
    const struct rpc_call *header; /* At that block; NULL if it is the head's parent. */
    const struct rpc_call *logs;   /* NULL if the bloom rules them out. */
    bool was_hinted;
};

struct slot {
    struct live_feed feed;
    bool is_open;
    bool awaits_news;
};

struct feeds {
    const struct profile *profile;
    struct state *state;
    struct rpc *rpc;
    enum feeds_mode mode;
    struct slot *slots; /* One for each of the profile's feeds. */
    size_t count;
    bool are_open;
    bool spares_children;
    int64_t identity_changes;
    struct error fault; /* Why they could not be opened. */
    size_t next_recheck;
    int64_t now_ms;
    struct header head;
    struct news news;
    struct backlog backlog;
    struct arena arena;       /* Until they are closed. */
    struct log_filter racing; /* Of the actions that answer a log at once. */
};

struct feeds *feeds_create(const struct profile *profile, struct state *state, struct rpc *rpc,
                           enum feeds_mode mode) {
    size_t count = profile->rules->feed_count;
    struct feeds *feeds = malloc(sizeof *feeds);
    struct slot *slots = calloc(count + 1, sizeof *slots);
    INVARIANT(feeds && slots);
    *feeds = (struct feeds){profile,
                            state,
                            rpc,
                            mode,
                            slots,
                            .count = count,
                            .backlog.lock = PTHREAD_MUTEX_INITIALIZER};
    return feeds;
}

void feeds_close(struct feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) feeds->slots[i].feed.reading.is_cancelled = true;
    backlog_join(&feeds->backlog);
    for (struct slot *slot = feeds->slots; slot < feeds->slots + feeds->count; slot++) {
        if (slot->is_open) live_feed_free(&slot->feed);
        *slot = (struct slot){0};
    }
    feeds->are_open = false;
    feeds->racing = (struct log_filter){0};
    arena_free(&feeds->arena);
}

void feeds_destroy(struct feeds *feeds) {
    feeds_close(feeds);
    free(feeds->slots);
    free(feeds);
}

static struct log_filter join_filters(struct arena *arena, struct log_filter a,
                                      struct log_filter b) {
    struct hash *topics = ARENA_NEW(arena, struct hash, a.topic_count + b.topic_count);
    for (size_t i = 0; i < a.topic_count + b.topic_count; i++)
        topics[i] = i < a.topic_count ? a.topics[i] : b.topics[i - a.topic_count];
    a.topics = topics;
    a.topic_count += b.topic_count;
    return filter_add(arena, a, b.addresses, b.address_count);
}

static bool answers_at_once(const struct feed_rules *rules) {
    return rules->kind == FEED_LOGS && !rules->confirmations && !feed_follows_children(rules);
}

static bool open_slot(struct feeds *feeds, struct scope *scope, struct text_list *kept,
                      const struct feed_rules *rules, struct log_actions actions,
                      struct error *err) {
    struct slot *slot = &feeds->slots[rules->index];
    if (slot->is_open) return true;
    slot->is_open = true;
    slot->feed.backlog = &feeds->backlog;
    slot->feed.result = FEED_UNFINISHED;
    const char *id = actions.ids[rules->index];
    if (!feed_scan_init(&slot->feed.reading, rules, id, scope, feeds->state, feeds->rpc, err))
        return false;
    slot->feed.reading.first_block = id ? actions.first_block : 0;
    if (answers_at_once(rules))
        feeds->racing = join_filters(&feeds->arena, feeds->racing, slot->feed.reading.filter);
    slot->feed.reading.includes_first_head = feeds->mode == FEEDS_PAST;
    text_list_add(scope->evaluator.arena, kept, slot->feed.reading.scan.options.consumer.name);
    return true;
}

/* An action that is only turned off keeps its place among the logs. */
static bool open_all(struct feeds *feeds, struct scope *scope, struct error *err) {
    const struct profile *profile = feeds->profile;
    struct arena *arena = scope->evaluator.arena;
    struct text_list kept = {0};
    struct log_actions known;
    if (!log_actions_identify(feeds->state, arena, &known, profile, err)) return false;
    for (const struct action *action = profile->actions;
         action < profile->actions + profile->action_count; action++) {
        const struct feed_rules *rules = action->rules->feed;
        if (!rules) continue;
        if (rules->kind == FEED_LOGS) text_list_add(arena, &kept, known.ids[rules->index]);
        if (feed_is_used(action) && !open_slot(feeds, scope, &kept, rules, known, err))
            return false;
    }
    for (size_t i = 0; feeds->mode != FEEDS_PAST && i < profile->rules->alert_count; i++) {
        const struct feed_rules *rules = profile->rules->alerts[i].feed;
        if (rules && !feed_is_empty(rules) && !open_slot(feeds, scope, &kept, rules, known, err))
            return false;
    }
    return feed_rows_keep_only(feeds->state, kept, err);
}

/* By its hash, a backend that lacks the block cannot answer as if it were empty. */
static const struct rpc_call *ask_logs(struct arena *arena, struct reader *reader, int64_t from,
                                       const struct log_filter *filter) {
    const struct header *head = reader_block(reader);
    const struct hash *block = from == head->number ? &head->hash : NULL;
    return reader_ask(reader, "eth_getLogs",
                      logs_params(arena, from, head->number, block, filter,
                                  filter->address_count > ADDRESSES_MAX));
}

/* Nothing tidies between past blocks. A pass that is repeated must find its logs again. */
static void leave_past_pass(struct feeds *feeds, const struct header *head) {
    if (head->number != feeds->head.number) {
        feeds_tidy(feeds, &feeds->head, feeds->head.number);
        return;
    }
    for (struct slot *slot = feeds->slots; slot < feeds->slots + feeds->count; slot++) {
        const struct members *members = &slot->feed.reading.members;
        for (size_t i = 0; i < members->count; i++) members->items[i]->is_dismissed = false;
    }
}

/* A feed is unlinked until the answer links it, so that a failed request is not asked again. */
void feeds_ask_ahead(struct feeds *feeds, struct arena *arena, struct reader *reader,
                     int64_t now_ms) {
    const struct header *head = reader_block(reader);
    struct news *news = &feeds->news;
    struct log_filter wanted = {0};
    *news = (struct news){0};
    feeds->now_ms = now_ms;
    if (feeds->mode == FEEDS_PAST) leave_past_pass(feeds, head);
    feeds->head = *head;
    for (struct slot *slot = feeds->slots; slot < feeds->slots + feeds->count; slot++) {
        struct live_feed *feed = &slot->feed;
        slot->awaits_news = false;
        if (slot->is_open) live_feed_collect(feed, now_ms);
        if (!feed->is_linked || hash_equal(&feed->seen.hash, &head->hash)) continue;
        feed->is_linked = false;
        int64_t gap = head->number - feed->seen.block;
        bool is_parent = gap == 1 && hash_equal(&feed->seen.hash, &head->parent);
        if ((gap <= 1 && !is_parent) || gap > GAP_BLOCKS_MAX || feed_scan_is_full(&feed->reading) ||
            (news->seen.has_hash && !hash_equal(&news->seen.hash, &feed->seen.hash)))
            continue;
        slot->awaits_news = true;
        news->seen = feed->seen;
        if (!is_parent) news->header = reader_header(reader, feed->seen.block);
        struct log_filter filter = live_feed_filter(arena, feed);
        if (!is_parent || feed->distrusts_blooms || header_may_hold(head, &filter))
            wanted = join_filters(arena, wanted, filter);
    }
    if (wanted.address_count && wanted.topic_count)
        news->logs = ask_logs(arena, reader, news->seen.block + 1, &wanted);
}

const struct log_filter *feeds_racing_filter(const struct feeds *feeds) {
    return feeds->racing.address_count ? &feeds->racing : NULL;
}

void feeds_try_hints(struct feeds *feeds, const struct log_hints *hints,
                     const struct deployment *deployment, struct reader *reader,
                     struct arena *arena) {
    struct log_list logs = {hints->items, log_hints_count(hints, reader_block(reader))};
    if (logs.count == 0 || !feeds->news.logs) return;
    struct scope *scope = scope_create(arena, feeds->profile, deployment->identity, reader, NULL);
    for (struct slot *slot = feeds->slots; slot < feeds->slots + feeds->count; slot++) {
        if (slot->awaits_news && answers_at_once(slot->feed.reading.rules))
            live_feed_try(&slot->feed, scope, logs);
        feeds->news.was_hinted |= slot->feed.is_on_trial;
    }
}

/* A condition that still awaits its views is taken to hold, if the log is just ripe. */
void feeds_ask_calls(struct feeds *feeds, const struct candidates *candidates,
                     const struct pricing *pricing, size_t places) {
    struct lineup_call **calls = NULL;
    size_t count = 0;
    bool has_news = false;
    for (const struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end;
         jobs++) {
        if (!rules_serve_logs(jobs->action->rules)) continue;
        for (const struct candidate *job = jobs->jobs;
             job < jobs->jobs + jobs->count && count < places; job++) {
            bool is_new = job->job.trigger->ripe_block == feeds->head.number;
            if (job->open || !(job->stage == CANDIDATE_SEEMS_DUE ||
                               (job->stage == CANDIDATE_UNCHECKED && is_new)))
                continue;
            has_news |= is_new;
            struct lineup_call call = {.job = &job->job};
            *ARENA_PUSH(pricing->arena, calls, count) =
                arena_copy(pricing->arena, &call, sizeof call);
        }
    }
    if (has_news) lineup_try(pricing, calls, count);
}

void feeds_end_hints(struct feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) live_feed_end_trial(&feeds->slots[i].feed);
}

static bool read_news(const struct news *news, struct arena *arena, struct log_list *out) {
    struct error unknown; /* The scan then asks in its own way. */
    struct header header;
    *out = (struct log_list){0};
    if (news->header && (!read_header(&header, news->header, &unknown) ||
                         !hash_equal(&header.hash, &news->seen.hash)))
        return false;
    if (!news->logs) return true;
    return news->logs->status == RPC_OK &&
           read_logs(arena, &out->items, &out->count, news->logs->result, &unknown) &&
           (out->count == 0 || !count_is_usual_cap(out->count));
}

bool feeds_follow(struct feeds *feeds, const struct deployment *deployment, struct reader *reader,
                  struct arena *arena) {
    struct scope *scope = scope_create(arena, feeds->profile, deployment->identity, reader, NULL);
    bool has_changed = !feeds->are_open || feeds->identity_changes != deployment->changes;
    if (has_changed) {
        feeds_close(feeds);
        feeds->identity_changes = deployment->changes;
        feeds->are_open = open_all(feeds, scope, &feeds->fault);
        if (!feeds->are_open) feeds_close(feeds);
    }
    bool spares_children = deployment->spares_children && feeds->state->key.live;
    has_changed |= feeds->spares_children != spares_children || feeds->news.was_hinted;
    feeds->spares_children = spares_children;
    struct log_list logs;
    bool has_news = read_news(&feeds->news, arena, &logs);
    for (struct slot *slot = feeds->slots; slot < feeds->slots + feeds->count; slot++) {
        struct live_feed *feed = &slot->feed;
        if (slot->awaits_news && has_news) has_changed |= live_feed_advance(feed, scope, logs);
        if (!slot->is_open || feed->is_linked || feed->has_thread) continue;
        live_feed_catch_up(feed, reader_block(reader), feeds->mode != FEEDS_RUN, feeds->now_ms);
        has_changed = true;
    }
    return has_changed && feeds->count;
}

const struct supply *feeds_supplies(struct feeds *feeds, struct arena *arena) {
    struct supply *supplies = ARENA_NEW(arena, struct supply, feeds->count);
    for (size_t i = 0; i < feeds->count; i++) {
        if (feeds->spares_children && feeds->profile->rules->feeds[i]->children)
            supplies[i] = (struct supply){
                SUPPLY_BEHIND,
                .reason = "calls to children are not accepted; run `keepwatch accept`"};
        else if (feeds->slots[i].is_open)
            supplies[i] = live_feed_supply(&feeds->slots[i].feed, arena, feeds->head.number);
        else if (!feeds->are_open)
            supplies[i] =
                (struct supply){SUPPLY_FAILED, .reason = arena_strdup(arena, feeds->fault.message)};
    }
    return supplies;
}

/* While its call is open, a reorg may yet change the verdict. A dry run shows each log once. */
static bool is_dismissed(const struct feeds *feeds, const struct candidate *job) {
    const struct lineup_call *call = job->call;
    bool is_refused = job->verdict.is_simulated && job->verdict.state == JOB_WAITING && call &&
                      call->outcome == EVAL_DONE && call->offer.refusal;
    bool is_shown = feeds->mode == FEEDS_PAST ? job->verdict.state == JOB_DUE && job->verdict.offer
                                              : !feeds->state->key.live && job->verdict.is_chosen;
    return !job->open && (job->is_declined || is_refused || is_shown);
}

void feeds_conclude(struct feeds *feeds, const struct candidates *candidates) {
    for (const struct action_jobs *jobs = candidates->actions; jobs < candidates->actions_end;
         jobs++) {
        const struct feed_rules *rules = jobs->action->rules->feed;
        if (!rules || rules->kind != FEED_LOGS) continue;
        const struct members *members = &feeds->slots[rules->index].feed.reading.members;
        for (const struct candidate *job = jobs->jobs; job < jobs->jobs + jobs->count; job++) {
            struct member *member = map_get(&members->by_key, job->job.trigger->key);
            member->mined_block = job->mined_block;
            member->is_dismissed = is_dismissed(feeds, job);
        }
    }
}

/* Each recheck costs a round trip, so many quiet feeds take turns, lest the next head wait. */
void feeds_tidy(struct feeds *feeds, const struct header *head, int64_t final_block) {
    struct clock *clock = rpc_clock(feeds->rpc);
    int64_t end_ms = clock->now_ms(clock) + RECHECKS_MS;
    for (size_t i = 0, first = feeds->next_recheck; i < feeds->count; i++) {
        size_t index = (first + i) % feeds->count;
        bool may_recheck = i == 0 || clock->now_ms(clock) < end_ms;
        if (may_recheck) feeds->next_recheck = index + 1;
        if (feeds->slots[index].is_open)
            live_feed_tidy(&feeds->slots[index].feed, head, final_block, may_recheck,
                           feeds->now_ms);
    }
}

void feeds_doubt_calls(struct feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++) feeds->slots[i].feed.doubts_calls = true;
}

bool feeds_have_halted(const struct feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++)
        if (feeds->slots[i].feed.reading.has_halted) return true;
    return false;
}

bool feeds_are_catching_up(const struct feeds *feeds) {
    for (size_t i = 0; i < feeds->count; i++)
        if (feeds->slots[i].feed.has_thread) return true;
    return false;
}

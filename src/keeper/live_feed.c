#include "keeper/live_feed.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "expr/packed.h"

enum {
    INLINE_MS = 250, /* For so long a read may hold up the other jobs. */
    INLINE_BLOCKS_MAX = 1000,
    /* Views are read at the goal's head, whose state a node keeps for only a few minutes. */
    THREAD_MS = MS_PER_MINUTE,
    TURN_MS_MIN = MS_PER_SECOND,
    READ_EVERY_MS = MS_PER_MINUTE, /* A bloom or a backend may have hidden a log. */
    FAULTS_FORGIVEN = 3,
    RETRY_MS_MIN = MS_PER_SECOND,
    RETRY_MS_MAX = MS_PER_MINUTE,
};

void live_feed_free(struct live_feed *feed) {
    feed_scan_free(&feed->reading);
    arena_free(&feed->guess_arena);
}

static void conclude(struct live_feed *feed, enum feed_result result, const struct header *head,
                     int64_t now_ms) {
    feed->result = result;
    feed->is_linked = result == FEED_CAUGHT_UP;
    feed->has_caught_up |= feed->is_linked;
    feed->seen = (struct checkpoint){head->number, true, head->hash};
    feed->read_ms = now_ms;
    feed->faults = result == FEED_FAILED ? feed->faults + 1 : 0;
    int64_t faults = feed->faults - FAULTS_FORGIVEN;
    feed->pause_ms = faults > 0 ? backoff_after(faults, RETRY_MS_MIN, RETRY_MS_MAX) : 0;
}

/* NULL ends the thread. */
static struct live_feed *take_turn(struct backlog *backlog) {
    pthread_mutex_lock(&backlog->lock);
    struct live_feed *feed = backlog->first;
    backlog->is_working = feed;
    if (feed) {
        feed->thread_goal.duration_ms = MAX(THREAD_MS / (int64_t)backlog->count, TURN_MS_MIN);
        backlog->first = feed->next;
        backlog->count--;
    }
    pthread_mutex_unlock(&backlog->lock);
    return feed;
}

static void *work_off(void *backlog) {
    for (struct live_feed *feed; (feed = take_turn(backlog)); feed->thread_is_done = true)
        if (!feed->reading.is_cancelled)
            feed->thread_result =
                feed_scan_read(&feed->reading, &feed->thread_goal, &feed->thread_fault);
    return NULL;
}

void backlog_join(struct backlog *backlog) {
    if (backlog->has_thread) pthread_join(backlog->thread, NULL);
    backlog->has_thread = false;
}

static void join_backlog(struct live_feed *feed, const struct header *head) {
    struct backlog *backlog = feed->backlog;
    feed->thread_goal = (struct feed_goal){.head = *head};
    feed->thread_is_done = false;
    feed->has_thread = true;
    feed->next = NULL;
    pthread_mutex_lock(&backlog->lock);
    struct live_feed **link = &backlog->first;
    while (*link) link = &(*link)->next;
    *link = feed;
    backlog->count++;
    bool was_working = backlog->is_working;
    backlog->is_working = true;
    pthread_mutex_unlock(&backlog->lock);
    if (was_working) return;
    backlog_join(backlog);
    backlog->has_thread = true;
    INVARIANT(pthread_create(&backlog->thread, NULL, work_off, backlog) == 0);
}

void live_feed_collect(struct live_feed *feed, int64_t now_ms) {
    if (!feed->has_thread || !feed->thread_is_done) return;
    feed->has_thread = false;
    feed->fault = feed->thread_fault;
    conclude(feed, feed->thread_result, &feed->thread_goal.head, now_ms);
}

struct log_filter live_feed_filter(struct arena *arena, const struct live_feed *feed) {
    const struct feed_scan *reading = &feed->reading;
    const struct children *children = &reading->scan.children;
    struct address *heard = NULL;
    size_t count = 0;
    for (size_t i = 0; i < children->count; i++)
        if (feed_hears(reading->profile, reading->rules, &children->items[i].child))
            *ARENA_PUSH(arena, heard, count) = children->items[i].address;
    return count ? filter_add(arena, reading->filter, heard, count) : reading->filter;
}

/* Keeps the feed's own logs, and notes them. False if they need the scan. */
static bool note_news(const struct live_feed *feed, struct scope *scope, struct feed_notes *out,
                      struct log_list *logs) {
    struct arena *arena = scope->evaluator.arena;
    const struct feed_scan *reading = &feed->reading;
    const struct header *head = reader_block(scope->evaluator.reader);
    struct log_query query = {feed->seen.block + 1, head->number,
                              .filter = live_feed_filter(arena, feed)};
    if (logs->count)
        logs->items = arena_copy(arena, logs->items, logs->count * sizeof *logs->items);
    logs_tidy(logs, &query);
    for (size_t i = 0; i < logs->count; i++)
        if (logs_is_doubtful(*logs, i) || (logs->items[i].block_number == head->number &&
                                           !hash_equal(&logs->items[i].block_hash, &head->hash)))
            return false;
    if (logs->count && feed_follows_children(reading->rules)) {
        query.filter =
            announce_filter(arena, reading->profile, &reading->identity, LOGS_OF_ORIGINS);
        query.any_address = true;
        if (logs_count_asked(*logs, &query)) return false;
    }
    return feed_scan_note(reading, scope, out, *logs, &(struct error){0}) == EVAL_DONE;
}

void live_feed_try(struct live_feed *feed, struct scope *scope, struct log_list logs) {
    struct members *members = &feed->reading.members;
    struct feed_notes notes = {.arena = scope->evaluator.arena};
    if (!note_news(feed, scope, &notes, &logs) || notes.count == 0) return;
    feed->is_on_trial = true;
    feed->before_trial = (struct members_mark){members->count, members->guess_count};
    members_guess(members, &notes);
}

void live_feed_end_trial(struct live_feed *feed) {
    if (feed->is_on_trial) members_return(&feed->reading.members, feed->before_trial);
    feed->is_on_trial = false;
}

bool live_feed_advance(struct live_feed *feed, struct scope *scope, struct log_list logs) {
    const struct header *head = reader_block(scope->evaluator.reader);
    struct feed_notes notes = {.arena = &feed->guess_arena};
    if (!note_news(feed, scope, &notes, &logs)) return true;
    members_guess(&feed->reading.members, &notes);
    for (size_t i = 0; i < notes.count; i++)
        *ARENA_PUSH(notes.arena, feed->guesses.items, feed->guesses.count) = notes.items[i];
    feed->is_linked = true;
    feed->seen = (struct checkpoint){head->number, true, head->hash};
    return logs.count > 0;
}

/* Keeps those of later blocks. */
static void drop_guesses(struct live_feed *feed, int64_t last_block) {
    struct feed_notes old = feed->guesses;
    size_t first = 0;
    while (first < old.count && old.items[first].block <= last_block) first++;
    feed->guesses = (struct feed_notes){0};
    if (first == old.count) arena_reset(&feed->guess_arena);
    for (size_t i = first; i < old.count; i++)
        *ARENA_PUSH(&feed->guess_arena, feed->guesses.items, feed->guesses.count) = old.items[i];
}

void live_feed_catch_up(struct live_feed *feed, const struct header *head, bool waits,
                        int64_t now_ms) {
    struct feed_scan *reading = &feed->reading;
    if (feed->has_thread || llabs(now_ms - feed->read_ms) < feed->pause_ms) return;
    members_unguess(&reading->members);
    drop_guesses(feed, INT64_MAX);
    struct feed_goal goal = {*head, .duration_ms = waits ? MS_PER_DAY : INLINE_MS};
    int64_t distance;
    enum feed_result result = FEED_UNFINISHED;
    if (!feed_scan_distance(reading, &distance, head->number, &feed->fault))
        result = FEED_FAILED;
    else if (waits || distance <= INLINE_BLOCKS_MAX || feed->has_caught_up ||
             feed->result == FEED_FULL || feed->result == FEED_ELSEWHERE ||
             feed_scan_is_full(reading))
        result = feed_scan_read(reading, &goal, &feed->fault);
    if (result != FEED_UNFINISHED || waits)
        conclude(feed, result, head, now_ms);
    else
        join_backlog(feed, head);
}

static struct value list_children(const struct feed_scan *reading, struct arena *arena) {
    const struct children *children = &reading->scan.children;
    struct value *items = ARENA_NEW(arena, struct value, children->count);
    size_t count = 0;
    for (size_t i = 0; i < children->count; i++)
        if (strcmp(children->items[i].child.kind, reading->rules->name) == 0)
            items[count++] = value_of_address(&children->items[i].address);
    return (struct value){VALUE_LIST, .items = items, .count = count};
}

static struct supply list_items(struct feed_scan *reading, struct arena *arena) {
    struct members *members = &reading->members;
    struct value *items = arena_alloc(arena, members->live_count * sizeof *items);
    size_t count = 0;
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        struct value item;
        if (!member->cells) continue;
        if (!member->unpacked &&
            !packed_read(&members->arena, &item, member->cells, reading->rules->item))
            return (struct supply){SUPPLY_FAILED,
                                   .reason = "its stored items are damaged; restore the store's "
                                             "backup, or rename the set to have it read anew"};
        if (!member->unpacked) member->unpacked = arena_copy(&members->arena, &item, sizeof item);
        items[count++] = *(const struct value *)member->unpacked;
    }
    return (struct supply){.list = {VALUE_LIST, .items = items, .count = count}};
}

static void list_triggers(struct live_feed *feed, struct arena *arena, struct supply *out) {
    struct members *members = &feed->reading.members;
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        if (feed->doubts_calls) member->mined_block = 0;
        if (!member->cells || member->mined_block || member->is_dismissed ||
            out->trigger_count == WAITING_LOGS_MAX)
            continue;
        if (!member->unpacked) {
            struct trigger *trigger =
                trigger_unpack(&members->arena, feed->reading.rules, member->key, member->cells);
            if (trigger) trigger->action_id = feed->reading.scan.options.consumer.name;
            member->unpacked = trigger;
        }
        member->is_dismissed = !member->unpacked;
        if (member->unpacked)
            *ARENA_PUSH(arena, out->triggers, out->trigger_count) = member->unpacked;
    }
    feed->doubts_calls = false;
}

struct supply live_feed_supply(struct live_feed *feed, struct arena *arena, int64_t head) {
    struct feed_scan *reading = &feed->reading;
    const struct feed_rules *rules = reading->rules;
    struct supply supply = {0};
    switch (feed->has_thread ? FEED_UNFINISHED : feed->result) {
    case FEED_CAUGHT_UP: break;
    case FEED_UNFINISHED:
        return (struct supply){
            SUPPLY_BEHIND,
            .reason = arena_printf(arena, "%s is catching up: block %" PRId64 " of %" PRId64,
                                   rules->name, (int64_t)reading->reached, head)};
    case FEED_ELSEWHERE:
        return (struct supply){
            SUPPLY_ELSEWHERE,
            .reason = arena_printf(arena, "the keeper of %s serves its logs", reading->holder)};
    case FEED_FAILED:
        return (struct supply){SUPPLY_FAILED,
                               .reason = arena_printf(arena, "the logs of %s cannot be read: %s",
                                                      rules->name, feed->fault.message)};
    case FEED_FULL:
        supply.state = SUPPLY_BEHIND;
        supply.reason = arena_printf(
            arena,
            "too many logs await their calls, so those after block %" PRId64 " are not read yet",
            reading->scan.cursor.block);
    }
    if (rules->kind == FEED_SET) return list_items(reading, arena);
    if (rules->kind == FEED_CHILDREN) supply.list = list_children(reading, arena);
    if (rules->kind == FEED_LOGS) list_triggers(feed, arena, &supply);
    return supply;
}

/* A served log stays until no reorg can take its call away. */
static bool remove_done_logs(struct live_feed *feed, int64_t final_block, struct error *err) {
    struct scan *scan = &feed->reading.scan;
    struct members *members = &feed->reading.members;
    if (feed->reading.rules->kind != FEED_LOGS || !scan->loaded) return true;
    for (size_t i = 0; i < members->count; i++) {
        struct member *member = members->items[i];
        bool is_final =
            member->mined_block && member->mined_block <= final_block && !feed->doubts_calls;
        if (member->cells && (member->is_dismissed || is_final)) members_remove(members, member);
    }
    return members->unsaved_count == 0 || scan_save(scan, COMMIT_RELAXED, err);
}

void live_feed_tidy(struct live_feed *feed, const struct header *head, int64_t final_block,
                    bool may_recheck, int64_t now_ms) {
    struct feed_scan *reading = &feed->reading;
    if (feed->has_thread) return;
    const struct cursor *cursor = &reading->scan.cursor;
    bool is_time = llabs(now_ms - feed->read_ms) >= READ_EVERY_MS ||
                   head->number - cursor->block >= LAG_BLOCKS_MAX;
    if (!feed->is_linked && feed->guesses.count) return; /* The next pass reads them anew. */
    members_unguess(&reading->members);
    if (!feed->guesses.count) members_compact(&reading->members); /* False hints cause no save. */
    if (feed->is_linked && hash_equal(&feed->seen.hash, &head->hash) &&
        (feed->guesses.count || (is_time && may_recheck))) {
        size_t expected = reading->noted_count + feed->guesses.count;
        struct feed_goal goal = {*head, .is_on_chain = true, INLINE_MS};
        conclude(feed, feed_scan_read(reading, &goal, &feed->fault), head, now_ms);
        feed->distrusts_blooms |= reading->noted_count > expected;
        drop_guesses(feed, cursor->settled_block);
    }
    if (final_block < head->number - REORG_DEPTH_BLOCKS)
        final_block = head->number - REORG_DEPTH_BLOCKS;
    if (!remove_done_logs(feed, final_block, &feed->fault))
        conclude(feed, FEED_FAILED, head, now_ms);
    if (feed->is_linked) members_guess(&reading->members, &feed->guesses);
}

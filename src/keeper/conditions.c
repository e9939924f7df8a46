#include "keeper/conditions.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "profile/feed.h"
#include "profile/job.h"
#include "profile/rules.h"

/* For how long a node may fail an alert's views, while it answers the keeper's. */
enum { UNANSWERED_MS_MAX = 5 * MS_PER_MINUTE };

struct condition_memory {
    bool is_known;
    int64_t unanswered_ms; /* Since when; else 0. */
    const char **keys;     /* Of the items that hold, */
    int64_t *since_ms;     /* and since when. */
    size_t count;
    const char *text;
};

/* What one alert comes to at this block. */
struct finding {
    enum eval outcome;
    struct error err;
    struct text_list keys;
    int64_t *since_ms;
    int64_t oldest_ms;
    const char *text; /* Of the item that has held longest. */
};

struct look {
    struct scope *scope;
    const struct profile_rules *rules;
    struct map *earlier; /* For each alert: since when each key has held. */
    struct finding *findings;
    int64_t now_ms;
    bool is_ready;
};

bool conditions_exist(const struct profile *profile) {
    return profile->rules->alert_count > 0;
}

static struct frame frame_of(struct scope *scope, const struct value *item) {
    struct frame frame = scope_frame(scope);
    frame.inputs[INPUT_ITEM] = item;
    return frame;
}

/* A tuple's figures change while it stays the same thing, so in a list it goes by its place. */
static const char *key_of(struct arena *arena, const struct alert_rules *alert,
                          const struct value *item, size_t index) {
    return item && (alert->feed || item->kind < VALUE_LIST) ? value_text(arena, item, PRINT_EXACT)
                                                            : arena_printf(arena, "#%zu", index);
}

static void add_key(const struct look *look, size_t number, const char *key) {
    struct finding *finding = &look->findings[number];
    const int64_t *earlier = map_get(&look->earlier[number], key);
    int64_t since_ms = earlier && *earlier < look->now_ms ? *earlier : look->now_ms;
    size_t count = finding->keys.count;
    *ARENA_PUSH(look->scope->evaluator.arena, finding->since_ms, count) = since_ms;
    text_list_add(look->scope->evaluator.arena, &finding->keys, key);
    if (count == 1 || since_ms < finding->oldest_ms) finding->oldest_ms = since_ms;
}

/* A text that fails must not silence its alert. */
static enum eval word(struct frame *frame, const char **out, const struct alert_rules *alert) {
    struct error err;
    bool holds;
    enum eval outcome = expr_holds(frame, &holds, alert->when, &err);
    struct rendering text;
    if (outcome == EVAL_FAILED) {
        *out = arena_printf(frame->arena, "it cannot be checked: %s", err.message);
        return EVAL_DONE;
    }
    outcome =
        alert->text ? template_render(frame, &text, alert->text, PRINT_FULL, &err) : EVAL_FAILED;
    const struct value *item = frame->inputs[INPUT_ITEM];
    *out =
        outcome == EVAL_DONE
            ? text.text
            : arena_printf(frame->arena, "%s is true%s%s", alert->when->text, item ? " for " : "",
                           item ? value_text(frame->arena, item, PRINT_FULL) : "");
    return outcome == EVAL_PENDING ? outcome : EVAL_DONE;
}

static enum eval list_items(struct scope *scope, struct value *out, const struct alert_rules *alert,
                            struct error *err) {
    struct frame frame = scope_frame(scope);
    if (!alert->feed)
        return alert->for_each ? expr_eval(&frame, out, alert->for_each, err) : EVAL_DONE;
    const struct supply *supply = scope->supplies ? &scope->supplies[alert->feed->index] : NULL;
    if (supply && supply->state == SUPPLY_CURRENT) {
        *out = supply->list;
        return EVAL_DONE;
    }
    error_set(err, ERROR_FAULT, "%s: %s", alert->feed->name,
              supply ? supply->reason : "the keeper reads no logs for now");
    return EVAL_UNANSWERED;
}

static enum eval find(const struct look *look, size_t number) {
    const struct alert_rules *alert = &look->rules->alerts[number];
    struct finding *finding = &look->findings[number];
    struct error *err = &finding->err;
    struct frame frame = scope_frame(look->scope);
    struct value list = {.count = 1};
    *finding = (struct finding){0};
    enum eval outcome = list_items(look->scope, &list, alert, err);
    if (outcome == EVAL_DONE && list.count > JOBS_MAX)
        outcome = eval_failure(err, "its list has more than %d elements", JOBS_MAX);
    if (outcome == EVAL_FAILED && look->is_ready) {
        add_key(look, number, "");
        finding->text = arena_printf(frame.arena, "it cannot be checked: %s", err->message);
    }
    if (outcome != EVAL_DONE) return outcome == EVAL_FAILED ? EVAL_DONE : outcome;

    const struct value *oldest = NULL;
    for (size_t i = 0; i < list.count; i++) {
        const struct value *item = alert->for_each ? &list.items[i] : NULL;
        bool holds = false;
        frame = frame_of(look->scope, item);
        enum eval checked = expr_holds(&frame, &holds, alert->when, err);
        if (checked == EVAL_UNANSWERED) return checked;
        if (checked == EVAL_PENDING) outcome = checked;
        /* Before the protocol's launch, its views may revert. */
        if (checked == EVAL_FAILED ? !look->is_ready : checked != EVAL_DONE || !holds) continue;
        int64_t before_ms = finding->oldest_ms;
        add_key(look, number, key_of(frame.arena, alert, item, i));
        if (!oldest || finding->oldest_ms != before_ms) oldest = item;
    }
    frame = frame_of(look->scope, oldest);
    return outcome == EVAL_DONE && finding->keys.count ? word(&frame, &finding->text, alert)
                                                       : outcome;
}

static enum eval find_all(void *context, struct error *err) {
    struct look *look = context;
    enum eval ready = scope_ready(look->scope, &look->is_ready, err);
    look->is_ready |= ready != EVAL_DONE;
    bool is_pending = ready == EVAL_PENDING;
    for (size_t i = 0; i < look->rules->alert_count; i++) {
        look->findings[i].outcome = find(look, i);
        is_pending |= look->findings[i].outcome == EVAL_PENDING;
    }
    return is_pending ? EVAL_PENDING : EVAL_DONE;
}

static struct condition_memory remember(struct arena *arena, const struct condition_memory *from) {
    struct condition_memory memory = *from;
    if (!from->count) return memory;
    memory.keys = ARENA_NEW(arena, const char *, from->count);
    for (size_t i = 0; i < from->count; i++) memory.keys[i] = arena_strdup(arena, from->keys[i]);
    memory.since_ms = arena_copy(arena, from->since_ms, from->count * sizeof *from->since_ms);
    memory.text = text_printable(arena, from->text);
    return memory;
}

/* False if the alert has nothing to say. */
static bool describe(struct condition *out, const struct condition_memory *memory,
                     const struct alert_rules *alert, const struct error *fault, int64_t now_ms) {
    *out = (struct condition){.count = memory->count ? (int64_t)memory->count : 1};
    snprintf(out->name, sizeof out->name, "%s", alert->name);
    if (!memory->count) {
        snprintf(out->text, sizeof out->text, "it cannot be checked: %.500s", fault->message);
        out->fires_ms = now_ms;
        return memory->unanswered_ms && now_ms - memory->unanswered_ms >= UNANSWERED_MS_MAX;
    }
    int64_t since_ms = now_ms;
    for (size_t i = 0; i < memory->count; i++) {
        if (memory->since_ms[i] < since_ms) since_ms = memory->since_ms[i];
        out->passing_count += now_ms < memory->since_ms[i] + alert->wait_s * MS_PER_SECOND;
    }
    out->passing_count -= out->passing_count == out->count;
    out->fires_ms = since_ms + alert->wait_s * MS_PER_SECOND;
    if (memory->count > 1)
        snprintf(out->text, sizeof out->text, "%.500s (and %zu more)", memory->text,
                 memory->count - 1);
    else
        snprintf(out->text, sizeof out->text, "%.500s", memory->text);
    return true;
}

static void take_findings(struct conditions *conditions, const struct look *look,
                          const struct error *fetch_fault) {
    struct arena *arena = &conditions->arenas[++conditions->looks % 2];
    arena_reset(arena);
    size_t count = look->rules->alert_count;
    struct condition_memory *memories = ARENA_NEW(arena, struct condition_memory, count);
    struct condition *items = ARENA_NEW(arena, struct condition, count);
    conditions->count = 0;
    conditions->are_known = true;
    for (size_t i = 0; i < count; i++) {
        const struct finding *found = &look->findings[i];
        struct condition_memory memory = {0};
        if (conditions->memories) memory = conditions->memories[i];
        bool has_held = memory.count;
        if (found->outcome == EVAL_DONE)
            memory = (struct condition_memory){
                true, 0, found->keys.items, found->since_ms, found->keys.count, found->text};
        else if (!memory.unanswered_ms)
            memory.unanswered_ms = look->now_ms;
        memories[i] = remember(arena, &memory);
        struct condition *item = &items[conditions->count];
        bool is_listed =
            describe(item, &memories[i], &look->rules->alerts[i],
                     found->outcome == EVAL_UNANSWERED ? &found->err : fetch_fault, look->now_ms);
        conditions->count += is_listed;
        conditions->are_known &= memory.is_known || is_listed;
        if (memory.count && !has_held) log_warning("alert %s: %s", item->name, item->text);
    }
    conditions->items = items;
    conditions->memories = memories;
}

static struct look begin_look(const struct profile *profile, struct scope *scope, int64_t now_ms) {
    struct arena *arena = scope->evaluator.arena;
    const struct profile_rules *rules = profile->rules;
    return (struct look){scope, rules, ARENA_NEW(arena, struct map, rules->alert_count),
                         ARENA_NEW(arena, struct finding, rules->alert_count), .now_ms = now_ms};
}

bool conditions_rehearse(const struct profile *profile, struct scope *scope, struct reader *reader,
                         struct error *err) {
    struct look look = begin_look(profile, scope, 0);
    return !conditions_exist(profile) || reader_settle(reader, find_all, &look, err) == EVAL_DONE;
}

void conditions_look(struct conditions *conditions, const struct keeper_options *options,
                     const struct keeper_report *report, struct next_block next) {
    struct arena arena = {0};
    const struct profile *profile = options->profile;
    struct reader *reader = reader_create(&arena, options->rpc, &report->head);
    next.may_use_pending = false; /* What is not mined yet wakes nobody. */
    reader_look_ahead(reader, &next);
    struct scope *scope = scope_create(&arena, profile, report->identity, reader, &options->wallet);
    scope->supplies = report->supplies;
    struct look look = begin_look(profile, scope, report->round.now_ms);
    for (size_t i = 0; conditions->memories && i < look.rules->alert_count; i++) {
        const struct condition_memory *memory = &conditions->memories[i];
        look.earlier[i].arena = &arena;
        for (size_t j = 0; j < memory->count; j++)
            *map_slot(&look.earlier[i], memory->keys[j]) = &memory->since_ms[j];
    }
    struct error fault = {0};
    reader_settle(reader, find_all, &look, &fault);
    take_findings(conditions, &look, &fault);
    arena_free(&arena);
}

void conditions_clear(struct conditions *conditions) {
    for (size_t i = 0; i < COUNT_OF(conditions->arenas); i++) arena_free(&conditions->arenas[i]);
    *conditions = (struct conditions){0};
}

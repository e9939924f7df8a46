#include "monitor/alerts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/digest.h"
#include "base/secret.h"

enum {
    CLEAR_MS_MIN = 5000, /* For how long a problem must be absent before its alert ends. */
    CLEAR_MS_MAX = 30 * MS_PER_MINUTE,
    WAIT_FACTOR = 6,            /* For each time that it has come back. */
    PAUSE_MS_MAX = MS_PER_HOUR, /* Before one more alert of a name that is firing. */
    MEMORY_MS = 2 * MS_PER_HOUR,
    CAUSE_BYTES_MAX = 560,
    INCIDENT_DIGITS = 24,
};

const char *const ALERT_DESTINATIONS[] = {"pagerduty", "email",    "webhook",
                                          "slack",     "telegram", "discord"};

void alert_copy_text(char *out, size_t size, const char *text) {
    size_t length = strnlen(text, size - 1);
    while (length && (text[length] & 0xC0) == 0x80) length--;
    snprintf(out, size, "%.*s", (int)length, text);
}

static const char *shortened(struct arena *arena, const char *text, size_t bytes_max) {
    char *copy = text_printable(arena, text);
    secret_scrub(copy);
    if (strlen(copy) < bytes_max) return copy;
    char *start = arena_alloc(arena, bytes_max);
    alert_copy_text(start, bytes_max - strlen("..."), copy);
    return arena_printf(arena, "%s...", start);
}

static const char *subject_of(const struct problem *problem) {
    return problem->alerts_by_subject ? problem->subject : "";
}

static bool is_about(const struct alert_book *book, const struct alert *alert,
                     const struct problem *problem) {
    return !alert->is_inherited && alert->is_live == book->is_live &&
           strncmp(alert->name, problem->name, sizeof alert->name - 1) == 0 &&
           strncmp(alert->subject, subject_of(problem), sizeof alert->subject - 1) == 0;
}

/* A problem has a part for each power of two that its count has reached. */
static int64_t key_of(const struct alert_book *book, struct arena *arena,
                      const struct problem *problem, int64_t size) {
    const char *text = arena_printf(arena, "%d %s %s %" PRId64 " %s", book->is_live, problem->name,
                                    subject_of(problem), size, problem->part ? problem->part : "");
    return (number_from_text(text) & ALERT_NUMBER_MAX) | 1;
}

static struct alert_part *find_part(const struct alert_book *book, int64_t key) {
    for (size_t i = 0; i < book->part_count; i++)
        if (book->parts[i].key == key) return &book->parts[i];
    return NULL;
}

/* Whether no alert has told of some part that has lasted. Those go to `owner`, if it is given. */
static bool take_news(struct alert_book *book, struct arena *arena, const struct problem *problem,
                      const struct alert *owner) {
    bool has_news = false;
    if (!problem->wakes || problem->is_single || problem->may_pass) return false;
    for (int64_t size = 1; size <= problem->count - problem->passing_count; size *= 2) {
        int64_t key = key_of(book, arena, problem, size);
        if (find_part(book, key)) continue;
        has_news = true;
        if (!owner) break;
        struct alert_part *part = find_part(book, 0);
        if (!part) part = ARENA_PUSH(book->arena, book->parts, book->part_count);
        *part = (struct alert_part){key, .alert = (size_t)(owner - book->alerts)};
    }
    return has_news;
}

static int64_t wait_after(int64_t beginnings, int64_t max_ms) {
    int64_t wait_ms = CLEAR_MS_MIN;
    for (int64_t i = 1; i < beginnings && wait_ms < max_ms; i++) wait_ms *= WAIT_FACTOR;
    return wait_ms < max_ms ? wait_ms : max_ms;
}

static int64_t beginnings_of(const struct alert *alert) {
    return (alert->changes + 1) / 2;
}

static struct alert *add_alert(struct alert_book *book) {
    for (size_t i = 0; i < book->count; i++)
        if (!*book->alerts[i].name) return &book->alerts[i];
    return ARENA_PUSH(book->arena, book->alerts, book->count);
}

/* An ended alert is used again, so that it remembers its returns. NULL while news must wait. */
static struct alert *choose_alert(struct alert_book *book, const struct problem *problem,
                                  int64_t now_ms) {
    struct alert *ended = NULL;
    int64_t beginnings = 0, last_ms = 0, created_ms = now_ms;
    bool fires = false;
    for (struct alert *it = book->alerts; it < book->alerts + book->count; it++) {
        if (!is_about(book, it, problem)) continue;
        beginnings += beginnings_of(it);
        fires |= alert_is_firing(it);
        if (it->began_ms > last_ms && it->began_ms <= now_ms) last_ms = it->began_ms;
        if (it->created_ms >= created_ms) created_ms = it->created_ms + 1;
        if (!ended && !alert_is_firing(it)) ended = it;
    }
    if (fires && now_ms - last_ms < wait_after(beginnings, PAUSE_MS_MAX)) return NULL;
    if (ended) return ended;
    struct alert *alert = add_alert(book);
    *alert = (struct alert){.is_live = book->is_live, .created_ms = created_ms};
    alert_copy_text(alert->name, sizeof alert->name, problem->name);
    alert_copy_text(alert->subject, sizeof alert->subject, subject_of(problem));
    alert_copy_text(alert->source, sizeof alert->source, book->source);
    return alert;
}

/* For this problem, and for the news of any like it further down the list. */
static void begin(struct alert_book *book, struct alert *alert, const struct health *health,
                  const struct problem *first) {
    struct arena *arena = health->arena;
    size_t count = 0;
    for (const struct problem *it = first; it < health->problems + health->problem_count; it++)
        count += is_about(book, alert, it) && take_news(book, arena, it, alert);
    const char *cause = first->cause;
    if (first->detail) cause = arena_printf(arena, "%s (%s)", cause, first->detail);
    snprintf(alert->text, sizeof alert->text, "%s%s%s%s", shortened(arena, cause, CAUSE_BYTES_MAX),
             count > 1 ? arena_printf(arena, "\nAnd %zu more like it.", count - 1) : "",
             first->command ? "\nRun: " : "", first->command ? first->command : "");
    alert->is_critical = alert->is_live;
    alert->is_handed_over = false;
    alert->began_ms = health->now_ms;
    alert->clear_ms = 0;
    alert->changes++;
}

static bool is_undelivered(const struct alert_book *book, const struct alert *alert) {
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
        if (book->sends_to[i] && alert->told[i] < alert->changes) return true;
    return false;
}

/* Starts the count if need be, also after the clock was set back. */
static int64_t absent_ms(int64_t *clear_ms, int64_t now_ms) {
    if (!*clear_ms || *clear_ms > now_ms) *clear_ms = now_ms;
    return now_ms - *clear_ms;
}

/* Drops the parts that have been absent for long enough. Gives which alerts have any left. */
static const bool *follow_parts(struct alert_book *book, const struct health *health,
                                bool is_complete) {
    bool *is_present = ARENA_NEW(health->arena, bool, book->part_count);
    bool *has_parts = ARENA_NEW(health->arena, bool, book->count);
    for (const struct problem *it = health->problems; it < health->problems + health->problem_count;
         it++)
        for (int64_t size = 1; it->wakes && !it->is_single && size <= it->count; size *= 2) {
            const struct alert_part *part = find_part(book, key_of(book, health->arena, it, size));
            if (part) is_present[part - book->parts] = true;
        }
    for (size_t i = 0; i < book->part_count; i++) {
        struct alert_part *part = &book->parts[i];
        if (!part->key) continue;
        const struct alert *alert = &book->alerts[part->alert];
        if (is_present[i] || !(is_complete || problem_is_always_seen(alert->name)))
            part->clear_ms = 0;
        else if (absent_ms(&part->clear_ms, health->now_ms) >=
                 wait_after(beginnings_of(alert), CLEAR_MS_MAX))
            part->key = 0;
        has_parts[part->alert] |= part->key != 0;
    }
    return has_parts;
}

void alerts_note(struct alert_book *book, const struct health *health, bool is_complete) {
    const bool *has_parts = follow_parts(book, health, is_complete);
    for (size_t i = 0; i < book->count; i++) {
        struct alert *alert = &book->alerts[i];
        /* A destination that is added later hears only of what fires then. */
        for (size_t j = 0; j < ALERT_DESTINATION_COUNT; j++)
            if (!book->sends_to[j]) alert->told[j] = alert->changes - alert_is_firing(alert);
        if (!alert_is_firing(alert)) {
            if (absent_ms(&alert->clear_ms, health->now_ms) >= MEMORY_MS &&
                !is_undelivered(book, alert))
                *alert = (struct alert){0};
        } else if (!has_parts[i] && (is_complete || problem_is_always_seen(alert->name))) {
            alert->is_handed_over |= health->is_standby && !problem_is_always_seen(alert->name);
            alert->changes++;
        }
    }
    for (const struct problem *it = health->problems; it < health->problems + health->problem_count;
         it++) {
        if (!take_news(book, health->arena, it, NULL)) continue;
        struct alert *alert = choose_alert(book, it, health->now_ms);
        if (alert) begin(book, alert, health, it);
    }
}

static const char *incident_of(struct arena *arena, const struct alert *alert) {
    return wording_digest(arena,
                          arena_printf(arena, "%s %s %s %" PRId64, alert->source, alert->name,
                                       alert->subject, alert->created_ms),
                          INCIDENT_DIGITS);
}

static struct alert_message message_of(struct arena *arena, const struct alert *alert,
                                       int64_t change) {
    bool fires = change % 2 == 1;
    const char *incident = incident_of(arena, alert);
    const char *ending =
        alert->is_handed_over
            ? "The lead has passed on. If this still holds, the leader says so."
            : arena_printf(arena, "It began at %s, as: %.*s", clock_text(arena, alert->began_ms),
                           (int)strcspn(alert->text, "\n"), alert->text);
    const char *title =
        arena_printf(arena, "%s %s%s: %s", fires ? "FIRING" : "RESOLVED", alert->name,
                     alert->is_live ? "" : " (dry run)", alert->source);
    title = shortened(arena, title, 2 * (size_t)ALERT_NAME_BYTES_MAX);
    return (struct alert_message){
        .name = arena_strdup(arena, alert->name),
        .is_firing = fires,
        .is_critical = alert->is_critical,
        .is_live = alert->is_live,
        .source = arena_strdup(arena, alert->source),
        .incident = incident,
        .token = arena_printf(arena, "%s-%" PRId64, incident, change),
        .title = title,
        .text = arena_printf(arena, "%s\n%s", title, fires ? alert->text : ending),
    };
}

static bool goes_before(const struct alert *alert, const struct alert *other, size_t destination) {
    int64_t failed_at = alert->failed_at[destination], other_at = other->failed_at[destination];
    return failed_at != other_at ? failed_at < other_at : alert->began_ms < other->began_ms;
}

bool alerts_next(const struct alert_book *book, struct arena *arena, struct due_alert *out,
                 size_t destination) {
    const struct alert *next = NULL;
    for (const struct alert *it = book->alerts; it < book->alerts + book->count; it++)
        if (it->told[destination] < it->changes && (!next || goes_before(it, next, destination)))
            next = it;
    if (!next) return false;
    /* After an outage, the last beginning and end stand for all that it has missed. */
    int64_t missed = next->changes - next->told[destination];
    int64_t change = next->changes - (missed % 2 == 0);
    *out =
        (struct due_alert){message_of(arena, next, change), (size_t)(next - book->alerts), change};
    return true;
}

void alerts_told(struct alert_book *book, const struct due_alert *due, size_t destination) {
    book->alerts[due->index].told[destination] = due->change;
    for (size_t i = 0; i < book->count; i++) book->alerts[i].failed_at[destination] = 0;
}

void alerts_failed(struct alert_book *book, const struct due_alert *due, size_t destination) {
    book->alerts[due->index].failed_at[destination] = ++book->failures;
}

bool alerts_any_unheard(const struct alert_book *book) {
    for (const struct alert *it = book->alerts; it < book->alerts + book->count; it++) {
        bool is_heard = false;
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
            is_heard |= book->sends_to[i] && it->told[i] == it->changes;
        if (alert_is_firing(it) && !is_heard) return true;
    }
    return false;
}

static void inherit(struct alert_book *book, struct arena *arena, const struct alert *alert) {
    struct alert *place = NULL;
    for (struct alert *it = book->alerts; it < book->alerts + book->count; it++)
        if (strcmp(incident_of(arena, it), incident_of(arena, alert)) == 0) place = it;
    if (place && (!place->is_inherited || place->changes >= alert->changes)) return;
    if (!place) place = add_alert(book);
    *place = *alert;
    place->is_inherited = true;
    if (!alert_is_firing(alert)) return;
    place->is_handed_over = true;
    /* Its beginning may have gone out after the text was saved, and is not worth repeating. */
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) place->told[i] = alert->changes;
}

void alerts_inherit(struct alert_book *book, struct arena *arena, const char *text) {
    struct alert_book last = {.arena = arena};
    if (!alerts_load(&last, arena, text)) return;
    /* That leader may have ended this book's alerts, so whatever still holds must begin anew. */
    if (last.id != (book->id & ALERT_NUMBER_MAX)) {
        book->part_count = 0;
        for (struct alert *it = book->alerts; it < book->alerts + book->count; it++)
            it->is_handed_over |= alert_is_firing(it);
    }
    for (const struct alert *it = last.alerts; it < last.alerts + last.count; it++)
        if (alert_is_firing(it) || is_undelivered(book, it)) inherit(book, arena, it);
}

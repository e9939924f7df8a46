#include "monitor/alerts.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"
#include "base/secret.h"
#include "monitor/result.h"

enum {
    CALM_MS_MIN = 5000, /* For how long a problem must be absent before its alert ends. */
    CALM_MS_MAX = 30 * MS_PER_MINUTE,
    CALM_FACTOR = 6, /* For each time that it has come back. */
    MEMORY_MS = 2 * MS_PER_HOUR,
    CAUSE_BYTES_MAX = 560,
    INCIDENT_DIGITS = 24,
};

const char *const ALERT_DESTINATIONS[] = {"pagerduty", "email",    "webhook",
                                          "slack",     "telegram", "discord"};

static bool is_firing(int64_t changes) {
    return changes % 2 == 1;
}

static const char *shortened(struct arena *arena, const char *text, size_t bytes_max) {
    char *copy = text_printable(arena, text);
    secret_scrub(copy);
    if (strlen(copy) < bytes_max) return copy;
    size_t size = bytes_max - sizeof "...";
    while ((copy[size] & 0xC0) == 0x80) size--; /* Not within a character. */
    return arena_printf(arena, "%.*s...", (int)size, copy);
}

static bool is_about(const struct alert_book *book, const struct alert *alert,
                     const struct problem *problem) {
    const char *subject = problem->alerts_by_subject ? problem->subject : "";
    return problem->wakes && alert->is_live == book->is_live &&
           strncmp(alert->name, problem->name, sizeof alert->name - 1) == 0 &&
           strncmp(alert->subject, subject, sizeof alert->subject - 1) == 0;
}

static void add_if_new(struct alert_book *book, const struct problem *problem, int64_t now_ms) {
    if (!problem->wakes || problem->may_pass) return;
    struct alert *alert = NULL;
    for (struct alert *it = book->alerts; it < book->alerts + book->count; it++) {
        if (is_about(book, it, problem)) return;
        if (!it->changes && !*it->name) alert = it;
    }
    if (!alert) alert = ARENA_PUSH(book->arena, book->alerts, book->count);
    *alert = (struct alert){.is_live = book->is_live, .created_ms = now_ms};
    snprintf(alert->name, sizeof alert->name, "%s", problem->name);
    if (problem->alerts_by_subject)
        snprintf(alert->subject, sizeof alert->subject, "%s", problem->subject);
}

static void begin(struct alert *alert, const struct health *health, const struct problem *first,
                  bool has_more) {
    struct arena *arena = health->arena;
    const char *cause = first->cause;
    if (first->detail) cause = arena_printf(arena, "%s (%s)", cause, first->detail);
    snprintf(alert->text, sizeof alert->text, "%s%s%s%s", shortened(arena, cause, CAUSE_BYTES_MAX),
             has_more ? "\nThere are more like it." : "", first->command ? "\nRun: " : "",
             first->command ? first->command : "");
    alert->is_critical = alert->is_live;
    alert->began_ms = health->now_ms;
    alert->changes++;
}

static int64_t calm_ms(const struct alert *alert) {
    int64_t wait_ms = CALM_MS_MIN;
    for (int64_t i = 1; i < alert->changes && wait_ms < CALM_MS_MAX; i += 2) wait_ms *= CALM_FACTOR;
    return wait_ms < CALM_MS_MAX ? wait_ms : CALM_MS_MAX;
}

static bool is_owed(const struct alert_book *book, const struct alert *alert) {
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
        if (book->sends_to[i] && alert->told[i] < alert->changes) return true;
    return false;
}

static void note_absence(const struct alert_book *book, struct alert *alert, int64_t now_ms) {
    if (!alert->clear_ms || alert->clear_ms > now_ms) alert->clear_ms = now_ms;
    int64_t absent_ms = now_ms - alert->clear_ms;
    if (is_firing(alert->changes))
        alert->changes += absent_ms >= calm_ms(alert);
    else if (absent_ms >= MEMORY_MS && !is_owed(book, alert))
        *alert = (struct alert){0};
}

static void follow(const struct alert_book *book, struct alert *alert, const struct health *health,
                   bool is_complete) {
    const struct problem *first = NULL;
    size_t count = 0;
    for (size_t i = 0; i < health->problem_count; i++)
        if (is_about(book, alert, &health->problems[i]) && count++ == 0)
            first = &health->problems[i];
    if (first && !first->may_pass && !is_firing(alert->changes))
        begin(alert, health, first, count > 1);
    if (!first && (is_complete || problem_is_always_seen(alert->name)))
        note_absence(book, alert, health->now_ms);
    else if (is_firing(alert->changes))
        alert->clear_ms = 0;
}

void alerts_note(struct alert_book *book, const struct health *health, bool is_complete) {
    for (size_t i = 0; i < health->problem_count; i++)
        add_if_new(book, &health->problems[i], health->now_ms);
    for (struct alert *alert = book->alerts; alert < book->alerts + book->count; alert++) {
        if (!*alert->name) continue;
        /* A destination that is added later hears only of what fires then. */
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
            if (!book->sends_to[i]) alert->told[i] = alert->changes - is_firing(alert->changes);
        follow(book, alert, health, is_complete);
    }
}

static struct alert_message word(const struct alert_book *book, struct arena *arena,
                                 const struct alert *alert, int64_t change) {
    bool fires = is_firing(change);
    const char *incident =
        wording_digest(arena,
                       arena_printf(arena, "%s %s %s %" PRId64, book->source, alert->name,
                                    alert->subject, alert->created_ms),
                       INCIDENT_DIGITS);
    const char *title = arena_printf(arena, "%s %s%s: %s", fires ? "FIRING" : "RESOLVED",
                                     alert->name, alert->is_live ? "" : " (dry run)", book->source);
    title = shortened(arena, title, 2 * (size_t)ALERT_NAME_BYTES_MAX);
    return (struct alert_message){
        .name = arena_strdup(arena, alert->name),
        .is_firing = fires,
        .is_critical = alert->is_critical,
        .is_live = alert->is_live,
        .source = book->source,
        .incident = incident,
        .token = arena_printf(arena, "%s-%" PRId64, incident, change),
        .title = title,
        .text = fires ? arena_printf(arena, "%s\n%s", title, alert->text)
                      : arena_printf(arena, "%s\nIt began at %s, as: %.*s", title,
                                     clock_text(arena, alert->began_ms),
                                     (int)strcspn(alert->text, "\n"), alert->text),
    };
}

bool alerts_next(const struct alert_book *book, struct arena *arena, struct due_alert *out,
                 size_t destination) {
    const struct alert *oldest = NULL;
    for (const struct alert *it = book->alerts; it < book->alerts + book->count; it++)
        if (it->told[destination] < it->changes && (!oldest || it->began_ms < oldest->began_ms))
            oldest = it;
    if (!oldest) return false;
    /* After an outage, the last beginning and end stand for all that it has missed. */
    int64_t missed = oldest->changes - oldest->told[destination];
    int64_t change = oldest->changes - (missed % 2 == 0);
    *out = (struct due_alert){word(book, arena, oldest, change), (size_t)(oldest - book->alerts),
                              change};
    return true;
}

void alerts_told(struct alert_book *book, const struct due_alert *due, size_t destination) {
    book->alerts[due->index].told[destination] = due->change;
}

char *alerts_save(const struct alert_book *book, struct arena *arena) {
    struct fields list = {0};
    for (const struct alert *it = book->alerts; it < book->alerts + book->count; it++) {
        if (!*it->name) continue;
        struct fields fields = fields_keep(
            arena,
            FIELDS(TEXT_FIELD("name", it->name), TEXT_FIELD("subject", it->subject),
                   TEXT_FIELD("text", it->text), BOOL_FIELD("live", it->is_live),
                   BOOL_FIELD("critical", it->is_critical),
                   INTEGER_FIELD("createdMs", it->created_ms),
                   INTEGER_FIELD("beganMs", it->began_ms), INTEGER_FIELD("changes", it->changes)));
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
            fields_add(arena, &fields, FIELDS(INTEGER_FIELD(ALERT_DESTINATIONS[i], it->told[i])));
        fields_add_object(arena, &list, fields);
    }
    return fields_json(arena, FIELDS(ARRAY_FIELD("alerts", list)));
}

static int64_t load_integer(const cJSON *item, const char *key) {
    double value = cJSON_GetNumberValue(json_member(item, key));
    return value >= 0 && value < (double)(INT64_C(1) << 53) ? (int64_t)value : 0;
}

static void load_text(char *out, size_t size, const cJSON *item, const char *key) {
    const char *text = json_text(item, key);
    snprintf(out, size, "%s", text ? text : "");
}

bool alerts_load(struct alert_book *book, struct arena *arena, const char *text) {
    const cJSON *list = json_member(json_parse(arena, text, strlen(text)), "alerts"), *item;
    if (!cJSON_IsArray(list)) return false;
    cJSON_ArrayForEach(item, list) {
        struct alert alert = {.is_live = cJSON_IsTrue(json_member(item, "live")),
                              .is_critical = cJSON_IsTrue(json_member(item, "critical")),
                              .created_ms = load_integer(item, "createdMs"),
                              .began_ms = load_integer(item, "beganMs"),
                              .changes = load_integer(item, "changes")};
        load_text(alert.name, sizeof alert.name, item, "name");
        load_text(alert.subject, sizeof alert.subject, item, "subject");
        load_text(alert.text, sizeof alert.text, item, "text");
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
            alert.told[i] = load_integer(item, ALERT_DESTINATIONS[i]);
        if (*alert.name) *ARENA_PUSH(book->arena, book->alerts, book->count) = alert;
    }
    return true;
}

#include "monitor/vitals.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "base/clock.h"

void note_set(char note[NOTE_BYTES_MAX], const char *text) {
    snprintf(note, NOTE_BYTES_MAX, "%s", text ? text : "");
}

static void add_note(struct checkup *checkup, struct text_list *list, const char *note) {
    if (*note) text_list_add(checkup->arena, list, note);
}

/* NULL while blocks are being processed. */
static const char *stall(const struct checkup *checkup, const struct vitals *vitals) {
    struct arena *arena = checkup->arena;
    int64_t age_ms = checkup->now_ms - vitals->block_ms;
    if (vitals->role == ROLE_NONE)
        return "neither leading nor standing by: no answer from the store";
    if (vitals->block_ms == 0) return "no block has been processed yet";
    if (age_ms <= vitals->block_age_max_ms) return NULL;
    return arena_printf(arena,
                        "stalled: no new block has been processed for %s, since block %" PRId64,
                        clock_duration_text(arena, age_ms), vitals->block);
}

static void examine_work(struct checkup *checkup, const struct vitals *vitals) {
    struct text_list *problems = &checkup->problems, *warnings = &checkup->warnings;
    add_note(checkup, problems, vitals->halt_note);
    add_note(checkup, problems, vitals->acceptance_note);
    add_note(checkup, problems, vitals->drift_note);
    bool long_pause = checkup->now_ms - vitals->pause_since_ms > LONG_PAUSE_MS;
    add_note(checkup, long_pause ? problems : warnings, vitals->pause_note);
    /* Any of these explains a stall better than the stall does. */
    bool stopped = *vitals->halt_note || *vitals->acceptance_note || *vitals->drift_note;
    const char *stalled = stopped ? NULL : stall(checkup, vitals);
    if (stalled) add_note(checkup, problems, stalled);

    struct metrics *metrics = &checkup->metrics;
    int64_t since_ms = vitals->block_ms ? vitals->block_ms : vitals->role_since_ms;
    if (vitals->block_ms) metrics_add(metrics, METRIC_LAST_BLOCK, NULL, (double)vitals->block);
    metrics_add(metrics, METRIC_LAST_BLOCK_AGE, NULL, seconds_since(since_ms, checkup->now_ms));
    metrics_add(metrics, METRIC_LAST_BLOCK_AGE_LIMIT, NULL,
                (double)vitals->block_age_max_ms / MS_PER_SECOND);
}

static bool lists(struct text_list list, const char *text) {
    for (size_t i = 0; i < list.count; i++)
        if (strcmp(list.items[i], text) == 0) return true;
    return false;
}

void vitals_examine(struct checkup *checkup, const struct vitals *vitals) {
    if (vitals->role != ROLE_STANDBY) examine_work(checkup, vitals);
    const char *fault = vitals->fault_note;
    if (!lists(checkup->problems, fault) && !lists(checkup->warnings, fault))
        add_note(checkup, &checkup->warnings, fault);

    struct metrics *metrics = &checkup->metrics;
    metrics_add(metrics, METRIC_HEALTHY, NULL, checkup->problems.count == 0);
    metrics_add(metrics, METRIC_STANDBY, NULL, vitals->role == ROLE_STANDBY);
    metrics_add(metrics, METRIC_HALTED, NULL, *vitals->halt_note != '\0');
    metrics_add(metrics, METRIC_AWAITS_ACCEPTANCE, NULL, *vitals->acceptance_note != '\0');
    metrics_add(metrics, METRIC_CONFIG_DRIFT, NULL,
                *vitals->drift_note || *vitals->acceptance_note);
    metrics_add(metrics, METRIC_FAULTS, NULL, (double)vitals->faults);
}

const char *checkup_verdict(const struct checkup *checkup, const struct vitals *vitals) {
    return checkup->problems.count ? "unhealthy" : vitals->role == ROLE_STANDBY ? "standby" : "ok";
}

static void write_findings(struct buffer *out, const char *prefix, struct text_list findings) {
    for (size_t i = 0; i < findings.count; i++)
        buffer_printf(out, "%s%s\n", prefix, text_printable(out->arena, findings.items[i]));
}

void checkup_write(const struct checkup *checkup, struct buffer *out, const struct vitals *vitals) {
    buffer_printf(out, "%s\n", checkup_verdict(checkup, vitals));
    if (*vitals->standby_note) buffer_printf(out, "%s\n", vitals->standby_note);
    write_findings(out, "", checkup->problems);
    write_findings(out, "warning: ", checkup->warnings);
}

/* What a running service knows of itself, and the health and metrics that follow from it. It holds
 * stamps (wall clock, 0 for none) rather than ages, so a stuck service is seen to be stuck. */
#pragma once

#include "base/error.h"
#include "base/text.h"
#include "base/wei.h"
#include "monitor/metrics.h"

enum {
    NOTE_BYTES_MAX = ERROR_MESSAGE_BYTES_MAX,
    /* The alert rules have the same two figures. */
    LOW_GAS_ACTIONS = 20,
    LONG_PAUSE_MS = 300000,
};

enum role {
    ROLE_NONE, /* Starting, or cut off from the database. */
    ROLE_STANDBY,
    ROLE_LEADER,
};

/* A note is a sentence for the operator, and empty while it does not apply. */
struct vitals {
    enum role role;
    int64_t role_since_ms;
    int64_t block;
    int64_t block_ms; /* When it was processed. */
    int64_t block_age_max_ms;
    int64_t pause_since_ms;
    int64_t faults;
    char revision[NOTE_BYTES_MAX];

    char standby_note[NOTE_BYTES_MAX];
    char halt_note[NOTE_BYTES_MAX];
    char acceptance_note[NOTE_BYTES_MAX];
    char drift_note[NOTE_BYTES_MAX];
    char pause_note[NOTE_BYTES_MAX];
    char fault_note[NOTE_BYTES_MAX];
};

/* NULL empties it. */
void note_set(char note[NOTE_BYTES_MAX], const char *text);

/* One look at a service. Any problem makes it unhealthy; warnings do not. */
struct checkup {
    struct arena *arena;
    int64_t now_ms;
    struct text_list problems;
    struct text_list warnings;
    struct metrics metrics;
};

#define checkup_problem(checkup, ...)                                                              \
    text_list_add((checkup)->arena, &(checkup)->problems,                                          \
                  arena_printf((checkup)->arena, __VA_ARGS__))
#define checkup_warning(checkup, ...)                                                              \
    text_list_add((checkup)->arena, &(checkup)->warnings,                                          \
                  arena_printf((checkup)->arena, __VA_ARGS__))

/* Adds what the vitals show. It settles METRIC_HEALTHY, so add any other problem first. */
void vitals_examine(struct checkup *checkup, const struct vitals *vitals);
/* "ok", "standby" or "unhealthy". */
const char *checkup_verdict(const struct checkup *checkup, const struct vitals *vitals);
/* The body of /healthz: the verdict, then a line for each finding. */
void checkup_write(const struct checkup *checkup, struct buffer *out, const struct vitals *vitals);

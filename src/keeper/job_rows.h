/* The jobs' states in the store. Only changes are written, and only the newest of those are kept.
 */
#pragma once

#include "keeper/jobs.h"
#include "store/listing.h"
#include "store/records.h"

enum { JOB_CHANGES_KEPT = 100000 };

struct job_counts {
    int64_t changes;
    int64_t missed;
    int64_t nonce; /* The states take in the receipts of all nonces below it. */
};

/* A state is stored as its place in the order in which people want to see jobs: 0 is failing. */
int64_t job_state_urgency(enum job_state state);
enum job_state job_state_by_urgency(int64_t urgency);

#define JOB_COLUMNS                                                                                \
    "j.action, j.job, j.urgency, j.reason, j.since_ms, j.undone_ms, j.overdue_after_ms, "          \
    "j.was_due, j.last_block, j.last_time, j.next_block, j.next_time"
enum { JOB_COLUMN_COUNT = 12 };
struct job_status job_row_read(const struct sql_value *row);

MUST_USE bool job_rows_counts(const struct state *state, struct arena *arena,
                              struct job_counts *out, struct error *err);
MUST_USE bool job_rows_load(const struct state *state, struct job_table *out,
                            struct job_counts *counts, struct error *err);
/* Writes the table's changes in one commit, and counts them. With `whole`, it also writes every row
 * anew, as is needed after a failure. */
MUST_USE bool job_rows_save(struct state *state, const struct job_table *table,
                            struct job_counts *counts, bool whole, int64_t block, int64_t now_ms,
                            struct error *err);

/* The runs that the table's pass found missed, as a sentence; NULL if there are none. */
const char *job_rows_missed_text(struct arena *arena, const struct job_table *table);
/* The newest such sentence in the history, with its time; NULL if there is none. */
MUST_USE bool job_rows_last_missed(const struct state *state, struct arena *arena, const char **out,
                                   struct error *err);

extern const struct listing JOB_LISTING;

/* A keeper's passes, for people and as JSON. */
#pragma once

#include "cli/setup.h"
#include "keeper/keeper.h"

/* These add members to a JSON object. */
void keeper_put_decision(struct buffer *out, const struct profile *profile,
                         const struct keeper_report *report);
void keeper_put_attempt(struct buffer *out, const struct attempt *attempt);
void keeper_put_settlement(struct buffer *out, const struct settlement *settlement);
void keeper_put_job(struct buffer *out, const struct job_status *status);

const char *keeper_attempt_text(struct arena *arena, const struct attempt *attempt);
const char *keeper_settlement_text(struct arena *arena, const struct chain *chain,
                                   const struct settlement *settlement);

/* Remembers what it has said, so that a service is quiet while nothing changes. */
struct keeper_printer {
    const struct setup *setup;
    const struct keeper_options *options;
    bool once;
    struct arena arena;
    struct hash shown_identity;
    enum job_state *shown_states; /* One for each action. */
};

void keeper_print(struct keeper_printer *printer, const struct keeper_report *report);

/* What keeper and relay share as processes: taking the lead, standing by, outliving faults. */
#pragma once

#include "cli/monitor.h"
#include "cli/relief.h"

struct service {
    struct setup *setup;
    struct state_key key;
    bool once;
    void *context;
    /* Works until done (`once`), until a stop is requested, or until !state_still_leads. */
    bool (*work)(struct service *service, struct state *state, struct error *err);
    struct monitor monitor; /* It serves only under `run`. */

    struct state *lead; /* NULL unless it works. */
    struct relief relief;
    int64_t lead_since_ms;
    const char *resumes; /* What it found unfinished on taking the lead, or NULL. */
    bool start_recorded;
    struct error last_fault;
    int64_t last_fault_ms;
};

/* Opens the store, leads and works. Under `run` on PostgreSQL it stands by while another leads or
 * the database is away, and again after losing the lead. */
MUST_USE bool service_run(struct service *service, struct error *err);

/* For `run`: logs a fault that it outlives, without repeating itself; NULL says all is well.
 * Call it after each pass, on the thread that uses the node: a leader that reaches none may retire
 * here, which ends state_still_leads. */
void service_note_fault(struct service *service, const struct error *fault);

/* Logs what an earlier leader left unfinished. */
void service_note_resumption(struct service *service, const char *what);
/* Keeps the start, and what it resumes, in the store's history, unless that is done. Call it once
 * the revision is known; a start that never learns it is recorded when its work ends. */
void service_record_start(struct service *service, struct state *state, const char *revision);

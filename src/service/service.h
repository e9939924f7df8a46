/* What the keeper and the relay share as processes. service_run takes the lead of a state, or
 * stands by until it can, and then drives the service with one loop: wait until the last step asked
 * to be woken, take the next step, note how it went. Heads come through the setup's node, and time,
 * sleep and the stop request through its clock, so the simulator runs this very loop.
 *
 * SIGHUP ends the kind's work, replaces the setup and begins again, all within one lead. So what a
 * kind makes in `begin` needs no other care, and what outlasts `end` must not point into the setup.
 */
#pragma once

#include "base/backoff.h"
#include "chain/heads.h"
#include "monitor/alerter.h"
#include "service/failover.h"

enum wake_cause {
    WOKEN_BY_HEAD,
    WOKEN_BY_TIME,
    WOKEN_BY_NODE_FAULT, /* Asking for the head failed. */
    WOKEN_BY_STOP,       /* Only under `once`, for a last step that sums up. */
};

/* What the loop gives a step. */
struct turn {
    enum wake_cause cause;
    struct header head;      /* The newest so far; zeroed before the first. */
    struct error node_fault; /* With WOKEN_BY_NODE_FAULT. */
    int64_t now_ms;          /* Steady. */
};

#define WAKE_NEVER INT64_MAX

/* What a step asks of the loop. Zeroed, it asks for the next step at once. */
struct wake {
    int64_t at_ms;  /* Steady, or WAKE_NEVER. */
    bool at_head;   /* Or sooner, at a new head. Without this, no node is asked meanwhile. */
    bool is_urgent; /* Look for that head a little sooner than usual. */
    bool is_behind; /* Look for it at once, as it is probably there. */
    int64_t rests_until_ms; /* Before this, nothing wakes it and no node is asked. */
    bool is_done;           /* Under `once`: the step's error, if any, is the command's result. */
};

struct service;

struct service_kind {
    /* At the start of each lead, and after a reload; `end` follows whatever the result. */
    bool (*begin)(struct service *service, struct error *err);
    struct wake first_wake;
    /* Sets `err`, which comes as ERROR_NONE, if the step went wrong. `run` outlives most faults. */
    struct wake (*step)(struct service *service, const struct turn *turn, struct error *err);
    void (*end)(struct service *service);
    /* After each try for a lead that another holds; may be NULL. */
    bool (*stand_by)(struct service *service, struct state *state, struct error *err);
    /* For a reload, while the old setup still runs: reads and checks the kind's options from the
     * fresh one, and keeps them aside. `settle_reload` follows whatever the result. */
    bool (*prepare_reload)(struct service *service, struct setup *fresh, struct error *err);
    /* Takes those options, service->options included, or drops them. It takes them after `end`. */
    void (*settle_reload)(struct service *service, bool takes);
};

struct service_options {
    bool once;
    struct heads_options heads;
    struct monitor_options monitor; /* Zeroed under `once`. */
};

/* The first member of each kind's own struct. Fill in the first group, and zero the rest. */
struct service {
    const struct service_kind *kind;
    struct setup *setup; /* With its node. */
    struct service_options options;
    struct state_key key;
    bool settles_takeover; /* By itself, since a leader that fell silent may have left it work. */
    struct monitor monitor;

    struct alerter *alerter;
    struct state *state; /* NULL unless it leads. */
    struct heads *heads; /* From before `begin` until after `end`; else NULL. */
    struct backoff retry;
    struct failover failover;
    int64_t head_seen_ms; /* By service_agreed_ms; 0 before the first head. */
    int64_t lead_since_ms;
    const char *resumes; /* What it found unfinished on taking the lead, or NULL. */
    bool start_recorded;
    bool has_reloaded; /* During this lead. */
    bool files_recorded;
    struct error last_fault;
    int64_t last_fault_ms;
};

MUST_USE bool service_options_read(struct service_options *out, struct settings *settings,
                                   bool once, struct error *err);
/* Works until done (`once`) or until the stop. Under `run` on PostgreSQL it stands by while another
 * leads or the database is away, and again after losing the lead. */
MUST_USE bool service_run(struct service *service, struct error *err);

int64_t service_now_ms(const struct service *service);
int64_t service_wall_ms(const struct service *service);
/* The earlier of that and the node's own clock, so that ours alone cannot make a block old. */
int64_t service_agreed_ms(const struct service *service);
/* Under `run`, once `begin` can no longer fail. */
void service_log_start(const struct service *service);
/* Logs what an earlier leader left unfinished. */
void service_note_resumption(struct service *service, const char *what);
/* Keeps the start, and what it resumes, in the store's history, unless that is done. Call it once
 * the revision is known; a start that never learns it is recorded when its lead ends. */
void service_record_start(struct service *service, const char *revision);

/* The keeper as a service. `run` makes a pass for each new head, and repeats a pass that went
 * wrong. `once` makes one pass that may start a job, and more only until its transaction is mined.
 */
#pragma once

#include "keeper/keeper.h"
#include "service/keeper_timing.h"

struct keeper_service_options {
    struct service_options service;
    struct keeper_options keeper; /* Each lead fills in the state. */
    struct timing_options timing;
    int64_t receipt_timeout_ms;
    bool never_signs; /* Whatever DRY_RUN says. */
    void (*on_pass)(void *context, const struct keeper_report *report);
    void *context;
};

/* Reads all but the last three from the settings, and opens the node and the signer. The caller
 * closes the signer, if there is one, whatever the result. */
MUST_USE bool keeper_service_read(struct keeper_service_options *out, struct setup *setup,
                                  bool once, struct error *err);
MUST_USE bool keeper_service_run(struct setup *setup, const struct keeper_service_options *options,
                                 struct error *err);

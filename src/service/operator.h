/* What an operator decides beside a running service: to accept a deployment, to end a halt, and
 * what becomes of a held post. Each decision is one commit, with its entry in the history. The
 * setup must have its store. */
#pragma once

#include "deployment/verify.h"
#include "keeper/preview.h"
#include "outbox/operator.h"
#include "relay/resolve.h"

/* *old is the acceptance before this one, or NULL. */
MUST_USE bool operator_accept(struct setup *setup, struct acceptance **old,
                              const struct verification *verification, struct given_runs given,
                              struct error *err);

struct resolution {
    int64_t halt_id;
    const char *detail;      /* Of a keeper's halt: what was known and done. Else NULL. */
    struct rewound *rewound; /* Of a relay that went back. Else NULL. */
};

/* `from_block` is -1 unless it was given. */
MUST_USE bool operator_resolve_halt(struct setup *setup, struct resolution *out, const char *id,
                                    int64_t from_block, struct error *err);
MUST_USE bool operator_resolve_post(struct setup *setup, const char *destination, const char *key,
                                    enum post_answer answer, struct error *err);

/* The results that several commands print. */
#pragma once

#include "monitor/status.h"
#include "relay/rows.h"

/* Network, deployment, profile, resolved addresses, revision, acceptance and store. A service's log
 * gets one line. */
void print_identity(struct printer *out, const struct setup *setup, const struct identity *identity,
                    int64_t block, bool accepted);
void print_store(struct printer *out, const struct setup *setup);
void print_rewound(struct printer *out, const struct rewound *rewound);
/* Its key, block and event, and then `more`. */
struct fields post_fields(struct printer *out, const struct post *post, struct fields more);

/* A reader of stdout that has gone away stops no service, and is reported here. */
MUST_USE bool output_check(struct error *err);

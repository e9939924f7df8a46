/* Inside src/chain: a reader's questions, and how they are packed for the node. A parcel is either
 * one bulk call or a batch of single calls. No I/O. */
#pragma once

#include "chain/call_notes.h"
#include "chain/execution.h"

enum role { ROLE_VIEW, ROLE_EXECUTION, ROLE_ESTIMATE };

struct questions {
    struct question **items;
    size_t count;
};

/* The executions that differ only in their target and data. */
struct party {
    enum role role;
    struct execution execution;
    struct questions waiting; /* While they are being packed. */
};

struct question {
    struct rpc_call call; /* Without a party, it has its params from the start. */
    struct party *party;  /* NULL unless it is an execution or an estimate. */
    struct bytes target;  /* The address, followed by the data. */
    struct family
        *family; /* Set while it may travel in bulk, and stays if it was answered there. */
    enum estimate_form form;
    struct question *follower; /* The execution that was asked after it, last time. */
};

struct parcel {
    struct questions questions;
    bool is_bulk;
    bool is_static;         /* Once it is sent in bulk. */
    bool is_part;           /* Of a parcel that failed. */
    struct rpc_call *calls; /* Once it is sent: one if it is bulk, else one for each question. */
};

struct parcels {
    struct parcel *items;
    size_t count;
};

/* What one bulk call may hold. */
struct bulk_limits {
    int64_t gas; /* The node's limit on a call. */
    size_t calls;
};

void questions_add(struct arena *arena, struct questions *list, struct question *question);
const struct address *question_address(const struct question *question);
bool question_is_call(const struct question *question, const struct evm_call *call);
struct execution question_execution(const struct question *question);
/* Whether a contract decides how long the answer takes. */
bool question_runs_code(const struct question *question);
bool question_may_share(const struct question *question);

/* Those with a family go in bulk where enough of them belong to one party. The others lose their
 * family. Questions that run no code come first, in their order, and in a parcel of their own. */
void parcels_pack(struct arena *arena, struct parcels *out, struct questions questions,
                  struct bulk_limits limits);
/* Adds its parts, which are few enough to travel at the same time. */
void parcel_split(struct arena *arena, struct parcels *out, const struct parcel *parcel);

size_t parcel_call_count(const struct parcel *parcel);
void parcel_write(struct arena *arena, struct parcel *parcel, const struct viewpoint *viewpoint);

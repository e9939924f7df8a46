/* Questions about one block. Asking does no I/O: it gives a call that is RPC_PENDING until the next
 * reader_fetch, which sends all that is pending at once. Asking again gives the same call, so
 * a decision can simply be run again until it lacks nothing. reader_settle does that. */
#pragma once

#include "chain/execution.h"

struct reader;

/* The reader and its calls live in the arena. */
struct reader *reader_create(struct arena *arena, struct rpc *rpc, const struct header *block);
const struct header *reader_block(const struct reader *reader);

/* From now on views, executions, estimates and simulations run in that block, if the endpoint is
 * proven to honour that. Call it before asking for any. It may make a request, for the proof.
 * A fetch that fails over to an endpoint without that proof returns the reader to the head. */
void reader_look_ahead(struct reader *reader, const struct next_block *next);
/* The block that calls really see: the head, unless the reader looks ahead. With its base fee. */
const struct next_block *reader_next(const struct reader *reader);
bool reader_looks_ahead(const struct reader *reader);

/* `params` is a whole JSON array. */
const struct rpc_call *reader_ask(struct reader *reader, const char *method, const char *params);
/* `before` and `after` are the JSON around the block parameter; `after` brings its own comma. The
 * block goes by its hash where the endpoint takes that, else by its number. */
const struct rpc_call *reader_ask_at_block(struct reader *reader, const char *method,
                                           const char *before, const char *after);
/* eth_getCode, eth_getBalance or eth_getTransactionCount. */
const struct rpc_call *reader_account(struct reader *reader, const char *method,
                                      const struct address *address);
/* Of any block, by its number. */
const struct rpc_call *reader_header(struct reader *reader, int64_t number);

/* eth_call. */
const struct rpc_call *reader_execute(struct reader *reader, const struct execution *execution);
/* A view, at the reader's price. Many travel in one call. `is_static` if it is declared to write
 * nothing. */
const struct rpc_call *reader_call(struct reader *reader, const struct address *from,
                                   const struct evm_call *call, int64_t gas, bool is_static);
const struct rpc_call *reader_estimate(struct reader *reader, const struct address *from,
                                       const struct evm_call *call);

/* The block overrides of an eth_simulateV1, for calls that pay at least `price`. */
void reader_put_simulated_block(const struct reader *reader, struct buffer *out, const char *key,
                                wei price);

/* The price that later views see. A new reader has none. */
void reader_set_price(struct reader *reader, wei price);
wei reader_price(const struct reader *reader);
/* While this stays the same, so does the question that a view's call gives. */
int64_t reader_version(const struct reader *reader);
/* True unless the endpoint is proven to refuse or ignore state overrides. A fetch may find that. */
bool reader_takes_overrides(const struct reader *reader);

/* Fails as rpc_batch does. Afterwards nothing is pending, either way. */
MUST_USE bool reader_fetch(struct reader *reader, struct error *err);
/* The first call that has had this answer, or NULL. */
const struct rpc_call *reader_find(const struct reader *reader, enum rpc_status status);
/* Whether a call has failed because the node no longer keeps the block's state. */
bool reader_met_pruned_state(const struct reader *reader);

/* How far a step has got. A step does no I/O: it asks the reader for what it lacks. */
enum eval {
    EVAL_DONE,
    EVAL_PENDING,
    EVAL_UNANSWERED, /* The node failed; err says how. Worth another try. */
    EVAL_FAILED,     /* A view reverted or did not decode, or a value is out of range; see err. */
    EVAL_AWAITED,    /* It needs an API's answer, which no fetch of the reader brings; see err. */
};

static inline bool eval_has_failed(enum eval outcome) {
    return outcome == EVAL_UNANSWERED || outcome == EVAL_FAILED;
}

/* The outcome of two steps that are both needed, where `first` has not failed. */
static inline enum eval eval_join(enum eval first, enum eval second) {
    bool is_weaker = second == EVAL_DONE || (second == EVAL_AWAITED && first == EVAL_PENDING);
    return is_weaker ? first : second;
}

typedef enum eval eval_step(void *context, struct error *err);
/* Runs the step and fetches what it asks for, until it lacks nothing. */
enum eval reader_settle(struct reader *reader, eval_step *step, void *context, struct error *err);

/* Evaluates compiled expressions at one block, without I/O. A view call is put to the reader, and
 * the result is EVAL_PENDING until the caller has fetched and evaluates again. */
#pragma once

#include "base/map.h"
#include "chain/reader.h"
#include "expr/expr.h"
#include "expr/print.h"

/* What all expressions at one block share. */
struct evaluator {
    struct arena *arena;
    struct reader *reader;
    const struct address *wallet; /* May be NULL. */
    const struct abi *errors;     /* Gives reverts their names. */
    bool counts_l1_blocks;        /* Contracts read the parent chain's block number. */
    const struct value **globals; /* A slot for each EXPR_GLOBAL, NULL until it is known. */
    struct large_result *large_results;
    size_t large_result_count;
    struct fetcher *fetcher; /* NULL where no API is asked. */
    struct map replies;      /* Parsed, by their questions. */
};

/* Collects the answers that an evaluation uses, as the members of a JSON object. */
struct used_answers {
    struct buffer json;
    struct map names;
};

/* The view that a job's evaluation has waited for. The next one need not encode it again. */
struct awaited_view {
    const struct expr *call;
    const struct rpc_call *answer;
    int64_t reader_version;
};

/* What one job or log adds to that. */
struct frame {
    struct evaluator *evaluator;
    struct arena *arena;
    const struct evm_log *log; /* If set, `block` is the log's. */
    const struct value *inputs[INPUT_GIVEN_COUNT];
    const struct local *locals;   /* Those that are known so far. */
    int64_t view_gas;             /* 0 for the node's own limit. */
    bool asks_apis;               /* Else it makes do with the answers that are there. */
    const cJSON *pinned;          /* Answers that go before the fetcher's, or NULL. */
    struct awaited_view *awaited; /* Or NULL. */
    struct used_answers *used;    /* Or NULL. */
};

void frame_set_local(struct frame *frame, size_t index, const struct value *value);

/* `return eval_failure(err, "...")`: what the profile asks for cannot be had at this block. */
#define eval_failure(err, ...) (error_set(err, ERROR_FAULT, __VA_ARGS__), EVAL_FAILED)

enum eval expr_eval(struct frame *frame, struct value *out, const struct expr *expr,
                    struct error *err);
/* A NULL condition holds. */
enum eval expr_holds(struct frame *frame, bool *out, const struct expr *condition,
                     struct error *err);
/* Such as "a >= b is false (3 >= 5)", for a condition that has come out false. */
const char *expr_explain(struct frame *frame, const struct expr *condition);

/* Where an EXPR_CALL goes, and its calldata. */
enum eval expr_encode_call(struct frame *frame, struct evm_call *out, const struct expr *call,
                           struct error *err);
MUST_USE bool expr_decode_result(struct arena *arena, struct value *out, const struct expr *call,
                                 struct bytes data, struct error *err);

struct rendering {
    const char *text;
    bool is_long; /* PRINT_BRIEF would give a shorter one. */
};

enum eval template_render(struct frame *frame, struct rendering *out, const struct expr *template,
                          enum print_style style, struct error *err);

/* Whether the node has answered a call, be it with a revert. */
enum eval eval_answer(const struct rpc_call *call, struct error *err);
/* What a call that did not succeed ran into. */
struct abi_revert eval_revert(struct frame *frame, const struct rpc_call *call);

/* For an EXPR_API whose arguments have been evaluated. */
enum eval answers_eval(struct frame *frame, struct value *out, const struct expr *expr,
                       const struct value *arguments, struct error *err);
/* An answer may be meant for one call, so those in the journaled `inputs` are asked for anew. */
void answers_forget(struct fetcher *fetcher, struct arena *arena, const char *inputs);
